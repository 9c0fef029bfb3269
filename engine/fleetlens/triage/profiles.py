"""Columns with no order, such as error types: small groups and single hosts far from all others."""

import numpy as np
from scipy.spatial.distance import cdist

from fleetlens.compute import map_chunks
from fleetlens.series.sampling import evenly
from fleetlens.triage.apart import RARE, is_rare
from fleetlens.triage.population import Population
from fleetlens.triage.symptoms import Symptom
from fleetlens.yading import Yading

_MOST_GROUPS = 8
_MOST_STRAYS = 20
_MOST_COMPARED = 2000
_GROUP_GAP = 3.0
_STRAY_GAP = 7.0
_DWARFING = 10
_WIDEST_GAP = 30.0

type _Odd = tuple[np.ndarray, float]  # rows, and their surprise


def odd_profiles(population: Population, metric: str, grouping: Yading | None) -> list[Symptom]:
    """Minorities whose counts dwarf all others', rare groups that a wide gap surrounds, and single strays."""
    values, taken = population.fleet.values(metric), ~population.turnover.present
    found = _dwarfing(values, taken)
    if np.count_nonzero(~taken) > 3:
        grouping = grouping or Yading(ordered=False).fit(values)
        found += [odd for rows in _minority_groups(grouping) for odd in _group_apart(grouping, rows, taken)]
    symptoms = [Symptom("apart", metric, rows, surprise, shape="profile") for rows, surprise in found]
    for symptom in symptoms:
        taken[symptom.rows] = True
    lone = _strays(grouping, taken) if grouping else []
    return symptoms + [Symptom("apart", metric, rows, surprise, shape="strays") for rows, surprise in lone]


def _minority_groups(grouping: Yading) -> list[np.ndarray]:
    """The rows of the smallest groups that hold under half of the fleet each."""
    sizes = np.bincount(grouping.labels_ + 1)[1:]
    groups = np.flatnonzero(2 * sizes < len(grouping.labels_))[::-1][:_MOST_GROUPS]
    return [np.flatnonzero(grouping.labels_ == group) for group in groups]


def _dwarfing(values: np.ndarray, empty: np.ndarray) -> list[_Odd]:
    parts = map_chunks(lambda rows: np.nansum(np.abs(values[rows]), axis=1, dtype=float), len(values), 4096)
    totals = np.concatenate(parts)
    order = np.flatnonzero(~empty & np.isfinite(totals))
    order = order[np.argsort(-totals[order], kind="stable")]
    ranked = totals[order][: len(order) // 2 + 1]
    ratios = ranked[:-1] / (ranked[1:] + 1)  # Two errors do not dwarf none.
    if not len(ratios) or ratios.max() < _DWARFING:
        return []
    count = np.flatnonzero(ratios >= _DWARFING)[-1] + 1
    return [(np.sort(order[:count]), min(ratios[count - 1], _WIDEST_GAP) / _GROUP_GAP)]


def _group_apart(grouping: Yading, rows: np.ndarray, empty: np.ndarray) -> list[_Odd]:
    rest = np.setdiff1d(np.flatnonzero(~empty), rows, assume_unique=True)
    if len(rest) < 3 or not is_rare(len(rows), len(empty)):
        return []
    gap, peers = _isolation(grouping, evenly(rows, 16), evenly(rest, _MOST_COMPARED))
    return [(_with_company(grouping, rows, peers), gap / _GROUP_GAP)] if gap >= _GROUP_GAP else []


def _with_company(grouping: Yading, rows: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """The group, and the outliers and rare groups that lie on its side of the gap."""
    labels = grouping.labels_ + 1
    rare = np.bincount(labels) <= RARE * len(labels)
    rare[0] = True
    candidates = np.flatnonzero(rare[labels])
    own, usual = (np.median(grouping.frames_[evenly(part, 64)], axis=0) for part in (rows, peers))
    distances = np.abs(grouping.frames_[candidates] - own).sum(axis=1)
    return np.union1d(rows, candidates[distances < np.abs(own - usual).sum() / 2])


def _strays(grouping: Yading, taken: np.ndarray) -> list[_Odd]:
    """The hosts, other than those marked ``taken``, that are each far from all others."""
    rest = np.flatnonzero(~taken)
    if len(rest) < 4:
        return []
    outliers = rest[grouping.labels_[rest] < 0]
    worst = outliers[np.argsort(-grouping.outlier_scores_[outliers], kind="stable")[:_MOST_STRAYS]]
    candidates = rest if len(rest) <= _MOST_STRAYS else np.sort(worst)
    # The other outliers count as neighbours, or the end of any long tail would stand apart.
    pool = np.union1d(evenly(rest, _MOST_COMPARED // 2), evenly(outliers, _MOST_COMPARED // 4))
    gaps = np.array([_isolation(grouping, np.array([row]), pool[pool != row])[0] for row in candidates])
    far = gaps >= _STRAY_GAP
    return [(candidates[far], np.median(gaps[far]) / _STRAY_GAP)] if 0 < 2 * far.sum() < len(rest) else []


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
    return min(float(np.median(gaps.sum(axis=1)) / spread), _WIDEST_GAP), np.sort(pool[order])
