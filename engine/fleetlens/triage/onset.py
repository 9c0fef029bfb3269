"""When a selection of hosts departed from its peers.

Each host is set against twins: the peers that were most like it early on. The median gap between hosts and
twins is flat until the departure, whatever cycles they share.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fleetlens.compute import serial_blas
from fleetlens.summaries.profiles import evenly, percentiles
from fleetlens.triage.jumps import median_of_three
from fleetlens.triage.leads import others
from fleetlens.triage.scan import FEWEST_STEPS, frames_of, units_of
from fleetlens.yading.frames import even_edges

_MOST_MEMBERS = 40
_MOST_PEERS = 512
_MOST_VALUES = 1_000_000
_FEWEST_TRIPLES = 7
_LEVEL_WEIGHT = 0.3  # Twins should share a shape above all; a constant gap does no harm.


class Twins(NamedTuple):
    """Some hosts beside the peers that were most like them."""

    rows: np.ndarray  # of the twins
    series: np.ndarray  # (host and three twins, matches, steps), each less its early mean
    gap: np.ndarray  # (steps,) the median of host less twins
    company: float  # how many other hosts were like these, for each one of them
    n_members: int


class Excursion(NamedTuple):
    """A course stays ``size`` away from its baseline from ``start`` up to ``stop``."""

    start: int
    stop: int
    size: float
    clarity: float  # the size over the largest swing at other times
    abrupt: bool


def departure(values: np.ndarray, rows: ArrayLike, peers: ArrayLike | None = None) -> int | None:
    """The step at which the hosts ``rows`` of ``values``, (hosts, steps), departed from ``peers``.

    The peers are by default all other hosts. Going silent counts. None if the hosts never clearly
    departed, as when they differ throughout, or again and again.
    """
    rows = np.asarray(rows, np.intp)
    pool = others(len(values), rows) if peers is None else np.asarray(peers, np.intp)
    if not len(rows) or not len(pool) or values.shape[1] < FEWEST_STEPS:
        return None
    own, usual = (_last_heard(values[evenly(part, _MOST_MEMBERS)]) for part in (rows, pool))
    if own > 0 and usual - own > 2:
        return own
    with serial_blas():
        found = find_departure(values, rows, pool)
    return None if found is None else found[1].start


def _last_heard(series: np.ndarray) -> int:
    """The step after the last at which half of the series have a value."""
    return int(np.flatnonzero(np.isfinite(series).mean(axis=0) >= 0.5).max(initial=-1)) + 1


def find_departure(values: np.ndarray, rows: np.ndarray, pool: np.ndarray) -> tuple[Twins, Excursion] | None:
    """The twins of ``rows`` in ``pool`` and their clearest excursion, if it is clear."""
    n_steps = values.shape[1]
    early = max(n_steps // 12, 3)
    twins = match_twins(values, rows, pool, max(n_steps // 8, early))
    found = strongest_excursion(twins, early, n_steps, early)
    if found is not None and found.start > n_steps // 4:  # More history makes better twins.
        twins = match_twins(values, rows, pool, found.start - found.start // 8)
        found = strongest_excursion(twins, early, n_steps, found.start // 2)
    return (twins, found) if found is not None and found.clarity >= 2 else None


def match_twins(values: np.ndarray, rows: np.ndarray, pool: np.ndarray, until: int) -> Twins:
    """Match a sample of ``rows`` with hosts of ``pool``, by the steps before ``until``."""
    members = evenly(rows, _MOST_MEMBERS)
    sample = evenly(pool, int(np.clip(_MOST_VALUES // until, 64, _MOST_PEERS)))
    before = values[np.concatenate([members, sample]), :until]
    units = units_of(before[:, -256:])
    frames = frames_of(before, even_edges(until, min(until, 32)), *units)
    frames = likeness(frames)
    squares = (frames**2).sum(axis=1)
    distances = squares[: len(members), None] + squares - 2 * frames[: len(members)] @ frames.T
    within, across = np.split(distances, [len(members)], axis=1)

    # A few hosts get several triples of twins each, which takes the twins' own noise out of the gap.
    n_triples = max(min(_FEWEST_TRIPLES // len(members), len(sample) // 12), 1)
    ranks = np.arange(3 * n_triples) % len(sample)
    twins = sample[np.argsort(across, axis=1)[:, ranks]].reshape(-1, 3)
    involved, places = np.unique(np.column_stack([members.repeat(n_triples), twins]), return_inverse=True)
    series = frames_of(values[involved], np.arange(values.shape[1] + 1), *units)
    series -= series[:, :until].mean(axis=1, keepdims=True)
    series = series[places.reshape(-1, 4).T]
    gap = percentiles(series[0] - median_of_three(*series[1:]), [0.5])[0]

    # Count the other hosts that are as near to a member as a quarter of its fellows are.
    n_fellows = (len(members) + 2) // 4
    reach = np.sort(within, axis=1)[:, [n_fellows]]
    company = (
        np.median((across <= reach).sum(axis=1))
        * len(pool)
        / len(sample)
        / (len(rows) * max(n_fellows, 1) / len(members))
    )
    return Twins(np.unique(twins), series, gap, float(company), len(members))


def likeness(frames: np.ndarray) -> np.ndarray:
    """Frames in which twins lie close together."""
    return frames - (1 - _LEVEL_WEIGHT) * frames.mean(axis=1, keepdims=True, dtype=np.float64)


def strongest_excursion(twins: Twins, first: int, stop: int, look_back: int) -> Excursion | None:
    """The clearest excursion of the gap that starts from step ``first`` up to ``stop``."""
    course = twins.gap
    if twins.n_members < 5:  # Too few for their median to hide one host's spikes.
        course = np.pad(median_of_three(course[:-2], course[1:-1], course[2:]), 1, mode="edge")
    origin = max(first - look_back, 0)
    course = course - np.median(course[origin : max(first, origin + look_back)])
    totals = np.append(0, np.cumsum(course))

    best, peak, size = 0.0, first, 0.0
    for width in (
        2**power for power in range(int(min(len(course) - first, 4 * (stop - first))).bit_length())
    ):
        means = _window_means(totals[first : stop + width], width)
        place = int(np.abs(means).argmax())
        if abs(means[place]) * np.sqrt(width) > best:
            best, peak, size = abs(means[place]) * np.sqrt(width), first + place + width // 2, means[place]
    if not best:
        return None
    rising = course * np.sign(size)
    start, end = _extent(rising - abs(size) / 2, origin, peak)
    height = float(rising[start:end].mean())
    if start - origin < 3 or height <= 0:
        return None
    foot = _foot(rising, origin, start, height, 1 / 20)
    width = max(min(end - start, len(rising) // 32, (foot - origin) // 3), 1)
    abrupt = rising[start : start + width].mean() - rising[start - width : start].mean() > 0.6 * height
    swing = _largest_swing(rising, (origin, foot, start, end), width, abrupt)
    onset = _foot(rising, origin, start, height, 1 / 3) if abrupt else foot
    return Excursion(onset, int(end), float(height * np.sign(size)), height / swing, bool(abrupt))


def _window_means(totals: np.ndarray, width: int) -> np.ndarray:
    return (totals[width:] - totals[:-width]) / width


def _extent(surplus: np.ndarray, origin: int, peak: int) -> tuple[int, int]:
    """The stretch around ``peak`` with the largest sum: Page's estimate of a change point, on both sides."""
    totals = np.append(0, np.cumsum(surplus))
    return origin + int(totals[origin : peak + 1].argmin()), peak + 1 + int(totals[peak + 1 :].argmax())


def _foot(rising: np.ndarray, origin: int, start: int, height: float, least: float) -> int:
    """Go back from half the height to where the course left both the noise and the share ``least``."""
    quiet = rising[origin : origin + max((start - origin) // 2, 2)]
    margin = np.clip(3 * quiet.std(), least * height, height / 2)
    return max(_extent(rising - np.median(quiet) - margin, origin, start)[0], origin + 1)


def _largest_swing(rising: np.ndarray, marks: tuple[int, int, int, int], width: int, abrupt: bool) -> float:
    """The most that the course wanders before the excursion, lapses within it, or jumps at other times."""
    origin, foot, start, end = marks
    height = rising[start:end].mean()
    means = _window_means(np.append(0, np.cumsum(rising)), width)
    wander = np.ptp(means[origin : max(foot - width, origin) + 1]) / 2
    lapse = 0.75 * (height - means[start : max(end - width, start) + 1].min())
    jumps = means[width:] - means[:-width]
    steps = np.arange(len(jumps)) + width
    earlier, later = np.abs(jumps[steps <= foot - width]), jumps[steps >= end + width]
    if not abrupt:  # It could be part of a cycle, unless it follows a long calm and does not return.
        wander = height if foot < len(rising) // 4 or end < len(rising) - width else 3 * wander
    return float(max(wander, lapse, earlier.max(initial=0), later.max(initial=0), height / 1000))
