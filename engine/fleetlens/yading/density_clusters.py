"""Step 4: multi-density clustering of the exemplars: dense regions that thin stretches keep apart."""

from typing import NamedTuple

import numpy as np

from fleetlens.yading.chains import join_chains
from fleetlens.yading.groups import ExemplarSet
from fleetlens.yading.hierarchy import Hierarchy, separate_clusters
from fleetlens.yading.neighbours import pairwise
from fleetlens.yading.rare import salience
from fleetlens.yading.survey import PLAIN_GROWTH, Survey

# Density must fall around a cluster by a factor of e to the power of _CONTRAST + _LUCK / √size.
_CONTRAST = 1.1
_LUCK = 4.0
_VISIBLE = 0.25  # The narrowest gap that counts, as a share of the fleet's usual kdis.
_LEAST_ISOLATION = 1.1  # A given radius that falls within a group's own range of kdis must not shatter it.
_DIFFUSE_ISOLATION = 2.5
_CORE_RANGE = 3.0  # A core's members have at most this times its median kdis,
_TAIL_RANGE = 3.5  # or this times its spread, held between
_CORE_OF_GAP = (0.2, 1 / 3)  # these shares of the gap around it.
_CLEAN_GAP = 2.5  # times every gap on either side of it
_CHANCE_ISOLATION = 6  # A few hosts along a line leave gaps of up to so many times their kdis.
_MEMBERS_MEASURED = 64
_MOST_CLUSTERS = 32
_RARE_SHARE = 0.02
_TRIFLE = 1e-9


class DensityClusters(NamedTuple):
    labels: np.ndarray  # (n,) every exemplar's cluster
    in_core: np.ndarray  # (n,) whether it is one of the cluster's own, not one that was taken in
    reach: np.ndarray  # (n,) the radius at which it joins a cluster
    rare: np.ndarray  # (clusters,) a rare cluster holds its own members only; the others take in the rest
    gap: np.ndarray  # (clusters,) the radius at which its core meets anything else


def find_clusters(
    survey: Survey, radii: np.ndarray | None, moved_from: np.ndarray | None = None
) -> DensityClusters:
    """With ``radii``, the clusters that DBSCAN finds at each, smallest first. Without, each at its own.

    If the radii were ``moved_from`` the automatic ones, only what that changes for DBSCAN changes here.
    """
    hierarchy = survey.hierarchy
    typical = np.exp(hierarchy.totals(np.log(survey.kdis)) / hierarchy.size)
    rank = salience(hierarchy.totals(survey.counts), hierarchy.joined, typical)
    grown, cores, reach = _most_salient(hierarchy, _merit(survey, typical, radii, moved_from), rank)

    seeds, core = np.full((2, len(reach)), -1)
    for cluster, (node, core_node) in enumerate(zip(grown, cores, strict=True)):
        seeds[hierarchy.members(node)] = cluster
        members = hierarchy.members(core_node)
        kdis, gap = survey.kdis[members], np.nan_to_num(hierarchy.joined[core_node], posinf=0)
        usual, spread = (
            np.median(kdis),
            ExemplarSet(survey, members[:: 1 + len(members) // _MEMBERS_MEASURED]).spread,
        )
        tail = np.clip(_TAIL_RANGE * spread, *np.multiply(_CORE_OF_GAP, gap))
        core[members[kdis <= max(_CORE_RANGE * usual, tail)]] = cluster
    renamed = np.append(join_chains(survey, attach(survey, seeds, seeds < 0), core, reach), -1)
    seeds, core = renamed[seeds], renamed[core]

    rare = np.bincount(core + 1, survey.counts, len(grown) + 1)[1:] < _RARE_SHARE * survey.counts.sum()
    rare = np.append(rare, False)  # For -1, which remains only if every cluster is rare.
    common = np.where(rare[seeds], -1, seeds)
    labels = np.where(rare[core], core, attach(survey, common, (common < 0) & ~rare[core]))
    in_core = (core >= 0) | (labels < 0)
    clusters, labels = np.unique(labels, return_inverse=True)
    gap = np.append(hierarchy.joined[cores], np.inf)
    return DensityClusters(labels, in_core, reach, rare[clusters], gap[clusters])


def _merit(
    survey: Survey, typical: np.ndarray, radii: np.ndarray | None, moved_from: np.ndarray | None
) -> np.ndarray:
    """For `separate_clusters`: the log isolation of each node that is a cluster. ``typical`` is its kdis."""
    hierarchy = survey.hierarchy
    isolation = hierarchy.joined / typical
    # The middle of a cloud of strays is denser than its edge, but it is no group.
    diffuse = (typical > survey.stray_kdis) & (isolation < _DIFFUSE_ISOLATION)
    possible = hierarchy.size > survey.k
    if radii is None:
        found = _stand_out(survey, typical) & ~diffuse
    else:
        found = _exist_at(hierarchy, radii) & (isolation > _LEAST_ISOLATION)
        if moved_from is not None:
            untouched = _exist_at(hierarchy, radii) == _exist_at(hierarchy, moved_from)
            found = np.where(untouched, _stand_out(survey, typical) & ~diffuse, found)
    return np.select([possible & found, possible & ~diffuse], [np.log(isolation), 0.0], -1.0)


def _exist_at(hierarchy: Hierarchy, radii: np.ndarray) -> np.ndarray:
    return np.searchsorted(radii, hierarchy.formed) < np.searchsorted(radii, hierarchy.joined)


def _stand_out(survey: Survey, typical: np.ndarray) -> np.ndarray:
    """Whether the density falls around each node by more than chance would have it."""
    hierarchy, (n_points, n_frames) = survey.hierarchy, survey.points.shape
    isolation = hierarchy.joined / typical
    # Density goes as distance to the power of the dimension. Two made-up points steady a small node's.
    growth = (hierarchy.totals(survey.growth) + 2 * PLAIN_GROWTH) / (hierarchy.size + 2)
    found = np.log(isolation) / np.maximum(growth, 1 / n_frames) > _CONTRAST + _LUCK / np.sqrt(hierarchy.size)
    # A few points say little of their dimension, and a clean gap needs none.
    widest = np.full(len(found), np.inf)
    widest[hierarchy.children] = hierarchy.formed[hierarchy.children].max(axis=1, keepdims=True)
    is_clean = (hierarchy.joined > _CLEAN_GAP * widest) & (hierarchy.size > survey.k)
    # Among n points, chance leaves holes of log n times the usual volume: wide ones, if frames are few.
    visible = max(_VISIBLE, np.log(n_points) ** (1 / n_frames) - 1)
    found = (found | is_clean) & (hierarchy.joined - typical > max(visible * survey.usual_kdis, survey.floor))
    # Beside the gap around a rare group, those within it are no news.
    is_rare = hierarchy.totals(survey.counts) < _RARE_SHARE * survey.counts.sum()
    for node in np.flatnonzero(found & is_rare & (hierarchy.joined > _CLEAN_GAP * hierarchy.formed)):
        offsets, size = hierarchy.start - hierarchy.start[node], hierarchy.size[node]
        found &= (
            (offsets < 0) | (offsets >= size) | (hierarchy.size >= size) | (isolation > _CHANCE_ISOLATION)
        )
    return found


def _most_salient(
    hierarchy: Hierarchy, merit: np.ndarray, rank: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`separate_clusters`, less the nodes of least ``rank`` while there are too many clusters to read."""
    while True:
        merit[-1] = _TRIFLE  # With no other cluster, the whole fleet is one.
        grown, cores, reach = separate_clusters(hierarchy, merit)
        surplus = len(grown) - _MOST_CLUSTERS
        if surplus <= 0:
            return grown, cores, reach
        merit[rank <= np.sort(rank[cores])[surplus // 2]] = -1.0


def attach(survey: Survey, labels: np.ndarray, loose: np.ndarray) -> np.ndarray:
    """Give each ``loose`` exemplar the label of the nearest other one that has a label, or else -1."""
    attached = np.where(loose, -1, labels)
    anchors, rows = attached >= 0, np.flatnonzero(loose)
    if anchors.any():
        listed = survey.neighbours[rows]
        nearest = listed[np.arange(len(rows)), anchors[listed].argmax(axis=1)]
        far = ~anchors[nearest]  # Only these need measuring.
        distances = pairwise(survey.points[rows[far]], survey.points[anchors])
        nearest[far] = np.flatnonzero(anchors)[distances.argmin(axis=1)]
        attached[rows] = labels[nearest]
    return attached
