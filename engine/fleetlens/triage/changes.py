"""Hosts that rose or fell: proposed by bursts of jumps or by groups, and confirmed against their twins."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetlens.summaries.profiles import evenly
from fleetlens.triage.bursts import Burst, find_bursts
from fleetlens.triage.categories import Category
from fleetlens.triage.census import census
from fleetlens.triage.jumps import STRONGEST
from fleetlens.triage.leads import Lead, is_rare, others, overlap
from fleetlens.triage.onset import Excursion, Twins, find_departure, match_twins, strongest_excursion
from fleetlens.triage.patterns import sharp_edges
from fleetlens.triage.scan import Scan, frames_of, grids

TINY_FLEET = 24  # So few hosts are checked one by one: groups are too coarse to tell who changed.
_MOST_CHECKED = 12
_MOST_LONE = 3
_LOOK_BACK = 24  # frames
_LEAST_COMPANY = 0.7
_CLEAR = 3.0  # An excursion needs this clarity, or half of it if a burst vouches for it.
_RECENT = 0.2  # of the range
_MOST_PASSING = 0.1  # A larger share of the fleet that changes and recovers is taken for a scheduled job.


def find_changes(
    values: np.ndarray, scans: list[Scan], categories: Sequence[Category], *, lone_clarity: float = _CLEAR
) -> list[Lead]:
    """The sets of hosts in (hosts, steps) whose ``scans`` show a jump together, and a few lone ones."""
    proposals = []
    for scan in scans:
        for sign in (1, -1):
            events = scan.events._replace(strengths=sign * scan.events.strengths)
            bursts = find_bursts(
                events.where(events.strengths > 0), len(scan.edges) - 1, len(values), categories
            )
            proposals += [(scan, sign, burst, burst.members()) for burst in bursts]
    proposals = sorted(
        (proposal for proposal in proposals if len(proposal[3]) > 1), key=_promise, reverse=True
    )

    leads: list[Lead] = []
    checked: list[np.ndarray] = []
    for scan, sign, burst, rows in proposals:
        if len(checked) < _MOST_CHECKED and not _known(rows, leads, checked):
            checked.append(rows)
            leads += _confirmed(values, rows, scan.edges, (burst.first, burst.last), sign, burst, _CLEAR / 2)
    for scan, row, frame, strength in _lone_jumps(scans, len(values), leads):
        rows, frames = np.array([row]), (max(frame - 2, 1), min(frame + 2, len(scan.edges) - 2))
        if not any(row in lead.rows for lead in leads):
            found = _confirmed(values, rows, scan.edges, frames, np.sign(strength), None, lone_clarity)
            leads += [lead._replace(strength=abs(strength)) for lead in found]
    return leads


def group_change(values: np.ndarray, rows: np.ndarray) -> list[Lead]:
    """The departure of a group, if it had one: this sees gradual and staggered changes too."""
    found = find_departure(values, rows, others(len(values), rows))
    if found is None or (found[1].abrupt and found[1].clarity < _CLEAR):
        return []
    return _judged(values, rows, *found, None)


def _promise(proposal: tuple[Scan, int, Burst, np.ndarray]) -> float:
    """Many faint jumps are likely a pattern's misfit. Lasting jumps tell members from others best."""
    scan, _, burst, rows = proposal
    return float(burst.strength(rows) * np.log(burst.surprise) * (1 if scan.lasting else 0.6))


def _known(rows: np.ndarray, leads: list[Lead], checked: list[np.ndarray]) -> bool:
    """Whether these hosts are much those of a lead, or were proposed twice already, as restless ones are."""
    if any(np.isin(rows, lead.rows).mean() > 0.3 and overlap(rows, lead.rows)[1] > 0.2 for lead in leads):
        return True
    return sum(overlap(rows, other)[1] > 0.5 for other in checked) > 1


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
    least_clarity: float,
) -> list[Lead]:
    if 2 * len(rows) > len(values):
        return []
    first, stop = int(edges[frames[0]]), int(edges[frames[1] + 1])
    twins = match_twins(values, rows, others(len(values), rows), first)
    found = strongest_excursion(twins, first, stop, min(_LOOK_BACK * int(edges[1] - edges[0]), first))
    if found is None or found.size * sign < 0 or found.clarity < least_clarity:
        return []
    return _judged(values, rows, twins, found, burst)


def _judged(
    values: np.ndarray, rows: np.ndarray, twins: Twins, found: Excursion, burst: Burst | None
) -> list[Lead]:
    """A lead, unless the excursion is chance, or what a normal group does."""
    n_hosts, n_steps = values.shape
    over = found.stop < n_steps - max((found.stop - found.start) // 8, 2)
    if over and found.stop - found.start == 1:  # a spike
        return []
    if burst is None and _is_brief(values[evenly(rows, 16), found.start : found.stop], over):
        return []
    if not is_rare(len(rows), n_hosts) and _is_normal_group(values, rows, twins, found, over):
        return []
    if _is_within_scatter(twins, found, over, burst is not None):
        return []
    if over and len(rows) == 1 and n_hosts > TINY_FLEET and _has_fellows(values, rows, found):
        return []
    if n_hosts < 4 and not _moved_most(twins, found):
        return []
    clarity = min(found.clarity, STRONGEST)
    strength = np.sqrt(burst.strength(rows) * clarity) if burst else clarity
    if len(rows) > 1 and (counted := census(values, rows, found)) is not None:
        rows, burst = counted, None
    kind = "rose" if found.size > 0 else "fell"
    end = found.stop if over else None
    return [Lead(kind, rows, twins.rows, strength, found.start, end, gradual=not found.abrupt, burst=burst)]


def _is_brief(during: np.ndarray, over: bool) -> bool:
    """Without a burst to vouch for it, a few steps may be spikes, or one spike drawn out across a gap."""
    n_known = np.median(np.isfinite(during).sum(axis=1))
    return bool(n_known < max(8 if over else 4, 0.7 * during.shape[1]))


def _is_normal_group(
    values: np.ndarray, rows: np.ndarray, twins: Twins, found: Excursion, over: bool
) -> bool:
    """Many hosts are news only if they left others that they were like, or have only just moved."""
    if over:
        if len(rows) > _MOST_PASSING * len(values) or twins.company < _LEAST_COMPANY:
            return True
        # Hosts of another kind may be alike for a while, but not afterwards as well.
        after = match_twins(values[:, ::-1], rows, others(len(values), rows), len(twins.gap) - found.stop)
        return after.company < _LEAST_COMPANY
    fresh = found.start >= (1 - _RECENT) * len(twins.gap)
    return twins.company < _LEAST_COMPANY and not (fresh and _moved_itself(twins, found))


def _is_within_scatter(twins: Twins, found: Excursion, over: bool, in_burst: bool) -> bool:
    """The far end of a continuum is no news: hosts must go much further than alike hosts drift apart."""
    usual = _shifts(twins, found)[1:]
    scatter = np.median(np.abs(usual - np.roll(usual, 1, axis=0)))
    scheduled = _twins_jump_too(twins, found)
    mistimed = over and found.stop - found.start < len(twins.gap) / 24
    if scheduled and (mistimed or abs(found.size) < 0.7 * abs(np.median(usual))):
        return True
    return bool(abs(found.size) < (3 if in_burst and found.abrupt and not scheduled else 6) * scatter)


def _has_fellows(values: np.ndarray, rows: np.ndarray, found: Excursion) -> bool:
    """Whether the hosts most like one over the whole range made its excursion too, if not quite on time."""
    fellows = match_twins(values, rows, others(len(values), rows), values.shape[1])
    own, *usual = _shifts(fellows, found).mean(axis=1)
    return bool((own - np.median(usual)) / found.size < 0.5)


def _moved_most(twins: Twins, found: Excursion) -> bool:
    """With no majority to go by, the host that moved is the odd one."""
    moves = np.abs(_shifts(twins, found))
    return bool(np.median(moves[0]) >= moves[1:].max())


def _moved_itself(twins: Twins, found: Excursion) -> bool:
    """Whether the hosts' own course took one plain step, never seen before, whatever their twins did."""
    own = twins._replace(gap=np.median(twins.series[0], axis=0))
    step = strongest_excursion(own, found.start, found.start + 1, found.stop - found.start + 3)
    return step is not None and step.clarity >= 2 and step.size / found.size > 0.5


def _shifts(twins: Twins, found: Excursion) -> np.ndarray:
    """How far each series of ``twins`` moved from just before the excursion to during it."""
    before = twins.series[:, :, max(found.start - 3 * (found.stop - found.start), 0) : found.start]
    return twins.series[:, :, found.start : found.stop].mean(axis=2) - before.mean(axis=2)


def _twins_jump_too(twins: Twins, found: Excursion) -> bool:
    """Whether the excursion began at a moment when hosts like these change anyway."""
    edges = grids(len(twins.gap))[0]
    frames = frames_of(np.concatenate(twins.series[1:]), edges)
    frame = int(np.searchsorted(edges, found.start, "right")) - 1
    nearby = sharp_edges(frames, abs(found.size) / 3)[:, max(frame - 3, 0) : frame + 4]
    return bool(nearby.any(axis=1).mean() >= 0.4)
