"""Hosts that rose or fell: proposed by bursts of jumps or by groups, and confirmed against their twins."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetlens.triage.bursts import Burst, find_bursts
from fleetlens.triage.categories import Category
from fleetlens.triage.leads import Lead, is_rare, others, overlap
from fleetlens.triage.onset import Excursion, Twins, find_departure, match_twins, strongest_excursion
from fleetlens.triage.scan import N_FRAMES, Scan, frames_of, scan_jumps, units_of

_MOST_CHECKED = 10
_MOST_LONE = 3
_LOOK_BACK = 24  # frames
_LEAST_COMPANY = 0.7
_RECENT = 0.2  # of the range
_MOST_PASSING = 0.1  # A larger share of the fleet that changes and recovers is taken for a scheduled job.


def find_changes(values: np.ndarray, categories: Sequence[Category]) -> list[Lead]:
    """The sets of hosts in (hosts, steps) that jumped together, and the few that did so alone."""
    scans = scan_jumps(values)
    proposals = []
    for scan in scans:
        for sign in (1, -1):
            events = scan.events._replace(strengths=sign * scan.events.strengths)
            bursts = find_bursts(
                events.where(events.strengths > 0), len(scan.edges) - 1, len(values), categories
            )
            proposals += [(scan, sign, burst) for burst in bursts]
    # Lasting jumps tell members from others best, so sudden ones only add what those miss.
    proposals.sort(key=lambda proposal: -proposal[2].surprise * (1 if proposal[0].lasting else 0.3))

    leads: list[Lead] = []
    n_checked = 0
    for scan, sign, burst in proposals:
        rows = burst.members()
        if len(rows) > 1 and n_checked < _MOST_CHECKED and not _known(rows, leads):
            n_checked += 1
            leads += _confirmed(values, rows, scan.edges, (burst.first, burst.last), sign, burst)
    for scan, row, frame, strength in _lone_jumps(scans, len(values), leads):
        rows, frames = np.array([row]), (max(frame - 2, 1), min(frame + 2, len(scan.edges) - 2))
        if not any(row in lead.rows for lead in leads):
            found = _confirmed(values, rows, scan.edges, frames, np.sign(strength), None)
            leads += [lead._replace(strength=abs(strength)) for lead in found]
    return leads


def group_change(values: np.ndarray, rows: np.ndarray) -> list[Lead]:
    """The departure of a group, if it had one: this sees gradual and staggered changes too."""
    found = find_departure(values, rows)
    if found is None:
        return []
    twins, excursion = found
    # A group is often a slice of a continuum. It must have gone much further than alike hosts drift apart.
    levels = twins.series[:, :, excursion.start : excursion.stop].mean(axis=2)
    if abs(excursion.size) < 5 * np.median(np.abs(levels[1:] - levels[[2, 3, 1]])):
        return []
    return _judged(values, rows, twins, excursion, None)


def _known(rows: np.ndarray, leads: list[Lead]) -> bool:
    return any(np.isin(rows, lead.rows).mean() > 0.6 and overlap(rows, lead.rows)[1] > 0.2 for lead in leads)


def _lone_jumps(scans: list[Scan], n_hosts: int, leads: list[Lead]) -> Iterator[tuple[Scan, int, int, float]]:
    """The strongest jumps outside the leads, unless such jumps are commonplace in this fleet."""
    taken = np.concatenate([np.empty(0, int), *(lead.rows for lead in leads)])
    for scan in scans:
        strong = scan.events.where(np.abs(scan.events.strengths) >= 5 + 1.5 * np.log10(n_hosts))
        strong = strong.where(~np.isin(strong.rows, taken))
        if scan.lasting and len(np.unique(strong.rows)) <= 10 + n_hosts / 500:
            for index in np.argsort(-np.abs(strong.strengths), kind="stable")[:_MOST_LONE]:
                yield scan, int(strong.rows[index]), int(strong.frames[index]), float(strong.strengths[index])


def _confirmed(
    values: np.ndarray,
    rows: np.ndarray,
    edges: np.ndarray,
    frames: tuple[int, int],
    sign: int,
    burst: Burst | None,
) -> list[Lead]:
    if 2 * len(rows) > len(values):
        return []
    first, stop = int(edges[frames[0]]), int(edges[frames[1] + 1])
    twins = match_twins(values, rows, others(len(values), rows), first)
    found = strongest_excursion(twins, first, stop, min(_LOOK_BACK * int(edges[1] - edges[0]), first))
    if found is None or found.size * sign < 0 or found.clarity < (1.5 if burst else 2):
        return []
    return _judged(values, rows, twins, found, burst)


def _judged(
    values: np.ndarray, rows: np.ndarray, twins: Twins, found: Excursion, burst: Burst | None
) -> list[Lead]:
    """A lead, unless the excursion is what a normal group does."""
    n_hosts, n_steps = values.shape
    over = found.stop < n_steps - max((found.stop - found.start) // 8, 2)
    if not is_rare(len(rows), n_hosts):
        fresh = not over and found.start >= (1 - _RECENT) * n_steps and _moved_itself(twins, found)
        if not (twins.company >= _LEAST_COMPANY or fresh) or (over and len(rows) > _MOST_PASSING * n_hosts):
            return []
    if burst is None and len(rows) < 3 and found.stop - found.start < 4:
        return []
    if _twins_jump_too(values[twins.rows], found, twins.scale):
        return []
    strength = burst.strength(rows) if burst else found.clarity
    kind = "rose" if found.size > 0 else "fell"
    return [Lead(kind, rows, twins.rows, strength, found.start, found.stop if over else None, burst=burst)]


def _moved_itself(twins: Twins, found: Excursion) -> bool:
    """Whether the hosts' own course took one plain step, never seen before, whatever their twins did."""
    own = twins._replace(gap=np.median(twins.series[0], axis=0))
    step = strongest_excursion(own, found.start, found.start + 1, found.stop - found.start + 3)
    return step is not None and step.clarity >= 2 and step.size / found.size > 0.5


def _twins_jump_too(twins: np.ndarray, found: Excursion, scale: float) -> bool:
    """Whether this is a scheduled moment, at which the hosts only moved further, or sooner, than others."""
    count = min(twins.shape[1], N_FRAMES)
    edges = np.arange(count + 1) * twins.shape[1] // count
    frames = frames_of(twins, edges, units_of(twins[:, :256])[0], scale)
    jumps = np.abs(frames[:, 2:] - frames[:, :-2])  # jumps[:, i] spans frame i + 1
    frame = int(np.searchsorted(edges, found.start, "right")) - 1
    nearby = jumps[:, max(frame - 4, 0) : frame + 3].max(axis=1)
    plain = nearby > np.maximum(6 * np.median(jumps, axis=1), abs(found.size) / 3)
    return bool(plain.mean() >= 0.4)
