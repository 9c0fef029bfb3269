"""Small groups and single hosts that stand well apart from all others."""

import numpy as np
from scipy.spatial.distance import cdist

from fleetlens.compute import map_chunks
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.jumps import STRONGEST
from fleetlens.triage.leads import RARE, Lead, is_rare, others
from fleetlens.yading import Yading

_MOST_GROUPS = 8
_MOST_STRAYS = 20
_MOST_COMPARED = 2000
_GROUP_GAP = 3.0
_STRAY_GAP = 7.0
_DWARFING = 10


def minority_groups(grouping: Yading) -> list[np.ndarray]:
    """The rows of the smallest groups that hold under half of the fleet each."""
    sizes = np.bincount(grouping.labels_ + 1)[1:]
    groups = np.flatnonzero(2 * sizes < len(grouping.labels_))[::-1][:_MOST_GROUPS]
    return [np.flatnonzero(grouping.labels_ == group) for group in groups]


def dwarfing(values: np.ndarray, empty: np.ndarray) -> list[Lead]:
    """A lead for any minority whose counts, summed over columns with no order, dwarf all other hosts'."""
    parts = map_chunks(lambda rows: np.nansum(np.abs(values[rows]), axis=1, dtype=float), len(values), 4096)
    totals = np.concatenate(parts)
    order = np.flatnonzero(~empty & np.isfinite(totals))
    order = order[np.argsort(-totals[order], kind="stable")]
    ranked = totals[order][: len(order) // 2 + 1]
    ratios = ranked[:-1] / (ranked[1:] + 1)  # Two errors do not dwarf none.
    if not len(ratios) or ratios.max() < _DWARFING:
        return []
    count = np.flatnonzero(ratios >= _DWARFING)[-1] + 1
    return [Lead("apart", np.sort(order[:count]), np.sort(order[count:]), min(ratios[count - 1], STRONGEST))]


def group_apart(grouping: Yading, rows: np.ndarray, empty: np.ndarray) -> list[Lead]:
    """A lead if the group is rare, and a wide gap surrounds it."""
    rest = others(len(empty), np.append(rows, np.flatnonzero(empty)))
    if len(rest) < 3 or not is_rare(len(rows), len(empty)):
        return []
    gap, peers = _isolation(grouping, evenly(rows, 16), evenly(rest, _MOST_COMPARED))
    return [Lead("apart", _with_company(grouping, rows, peers), peers, gap)] if gap >= _GROUP_GAP else []


def _with_company(grouping: Yading, rows: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """The group, and the outliers and rare groups that lie on its side of the gap."""
    labels = grouping.labels_ + 1
    rare = np.bincount(labels) <= RARE * len(labels)
    rare[0] = True
    candidates = np.flatnonzero(rare[labels])
    own, usual = (np.median(grouping.frames_[evenly(part, 64)], axis=0) for part in (rows, peers))
    distances = np.abs(grouping.frames_[candidates] - own).sum(axis=1)
    return np.union1d(rows, candidates[distances < np.abs(own - usual).sum() / 2])


def worst_outliers(grouping: Yading, taken: np.ndarray) -> np.ndarray:
    """The rows of the outliers with the highest scores, other than those marked ``taken``."""
    rows = np.flatnonzero((grouping.labels_ < 0) & ~taken)
    return np.sort(rows[np.argsort(-grouping.outlier_scores_[rows], kind="stable")[:_MOST_STRAYS]])


def strays(grouping: Yading, taken: np.ndarray) -> list[Lead]:
    """One lead for the hosts, other than those marked ``taken``, that are each far from all others."""
    rest = np.flatnonzero(~taken)
    if len(rest) < 4:
        return []
    candidates = rest if len(rest) <= _MOST_STRAYS else worst_outliers(grouping, taken)
    outliers = rest[grouping.labels_[rest] < 0]
    # The other outliers count as neighbours, or the end of any long tail would stand apart.
    pool = np.union1d(evenly(rest, _MOST_COMPARED // 2), evenly(outliers, _MOST_COMPARED // 4))
    found = {row: _isolation(grouping, np.array([row]), pool[pool != row]) for row in candidates}
    found = {row: (gap, peers) for row, (gap, peers) in found.items() if gap >= _STRAY_GAP}
    if not found or 2 * len(found) >= len(rest):
        return []
    rows = np.array(list(found))
    gaps, peers = zip(*found.values(), strict=True)
    return [
        Lead("apart", rows, np.setdiff1d(np.concatenate(peers), rows), float(np.median(gaps)), together=False)
    ]


def _isolation(grouping: Yading, rows: np.ndarray, pool: np.ndarray) -> tuple[float, np.ndarray]:
    """The gap from ``rows`` to the nearest of ``pool``, over the spread of those nearby; and those nearby."""
    own, frames = grouping.frames_[rows], grouping.frames_[pool]
    distances = np.median(cdist(own, frames, "cityblock"), axis=0)
    order = np.argsort(distances, kind="stable")[: max(len(pool) // 20, 20)]
    near = frames[order]
    middle = np.median if len(near) > 5 else np.mean  # Among a few hosts, two are often close by chance.
    spread = middle(np.abs(near - np.median(near, axis=0)).sum(axis=1)) * (1 + 4 / len(near))
    # Duplicates, as among sparse counts, have no spread: a little of the whole fleet's stands in.
    unrelated = np.roll(frames, len(frames) // 2, axis=0)  # Adjacent rows are often of one rack.
    spread = max(spread, np.abs(frames - unrelated).sum(axis=1).mean() / 20, 1e-6)
    steps = np.abs(np.vstack([own, near]) - near[0])
    spread = max(spread, steps[steps > 1e-6].min(initial=np.inf) if steps.max() > 1e-6 else 0)  # one count
    # One or two fellow strays do not make a host ordinary.
    gaps = np.abs(own - frames[order[min(len(pool) // 8, 2)]])
    # A few spikes do not make a series odd, but one error type may.
    lasting = grouping.ordered and len(rows) == 1
    gap = np.median(np.median(gaps, axis=1) * gaps.shape[1] if lasting else gaps.sum(axis=1))
    return min(float(gap / spread), STRONGEST), np.sort(pool[order])
