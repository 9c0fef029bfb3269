"""Step 4: multi-density clustering of the exemplars into islands, which thin stretches keep apart."""

from typing import NamedTuple

import numpy as np

from fleetlens.yading.hierarchy import Hierarchy, separate_clusters
from fleetlens.yading.neighbours import pairwise
from fleetlens.yading.sampling import weighted_quantile
from fleetlens.yading.survey import Survey

_CONTRAST = 1.3  # In natural logarithms, how far density must fall around an island,
_LUCK = 3.0  # plus this over the root of its size, since small clumps form by chance.
_VISIBLE = 0.25  # The narrowest gap that counts, as a share of the fleet's usual kdis.
_MOST_ISLANDS = 28
_RARE_SHARE = 0.02
_CHAIN = 40.0
_ALONG = 0.7
_CT = 0.5


class Islands(NamedTuple):
    labels: np.ndarray  # (n,) every exemplar's island
    reach: np.ndarray  # (n,) the radius at which it joins an island
    rare: np.ndarray  # (islands,) a rare island holds its own members only; the others take in the rest
    gap: np.ndarray  # (islands,) the radius at which its core meets anything else


def usual_kdis(survey: Survey) -> float:
    """The hosts' mean kdis, clipped so that strays do not raise it. Duplicates would pin a median at 0."""
    ceiling = weighted_quantile(survey.kdis, survey.counts, 0.95)
    return float(np.average(np.minimum(survey.kdis, ceiling), weights=survey.counts))


def find_islands(survey: Survey, radii: np.ndarray | None) -> Islands:
    """With ``radii``, the clusters that DBSCAN finds at each, smallest first. Without, each at its own."""
    hierarchy = survey.hierarchy
    typical = np.exp(hierarchy.totals(np.log(survey.kdis)) / hierarchy.size)
    isolation = hierarchy.joined / typical
    if radii is None:
        found = _stand_out(survey, typical, isolation)
    else:
        found = np.searchsorted(radii, hierarchy.formed) < np.searchsorted(radii, hierarchy.joined)
        found &= isolation > 1.1
    merit = np.where(found & (hierarchy.size > survey.k), np.log(isolation), 0.0)
    merit[-1] = 1e-9  # With no island, the whole fleet is one.
    salience = hierarchy.joined * (1 - 1 / isolation) ** 2 * hierarchy.totals(survey.counts) ** 0.25
    grown, cores, reach = _most_salient(hierarchy, merit, salience)

    seeds, core = np.full((2, len(reach)), -1)
    for island, (node, core_node) in enumerate(zip(grown, cores, strict=True)):
        seeds[hierarchy.members(node)] = island
        members = hierarchy.members(core_node)
        core[members[survey.kdis[members] <= 3 * np.median(survey.kdis[members])]] = island
    renamed = np.append(_mend_chains(survey, _attach(survey.points, seeds), core, reach), -1)
    seeds, core = renamed[seeds], renamed[core]

    rare = np.bincount(core + 1, survey.counts, len(grown) + 1)[1:] < _RARE_SHARE * survey.counts.sum()
    rare = np.append(rare, False)  # For -1, which remains only if every island is rare.
    labels, rest = core.copy(), ~rare[core]
    labels[rest] = _attach(survey.points[rest], np.where(rare[seeds], -1, seeds)[rest])
    islands, labels = np.unique(labels, return_inverse=True)
    return Islands(labels, reach, rare[islands], np.append(hierarchy.joined[cores], np.inf)[islands])


def _stand_out(survey: Survey, typical: np.ndarray, isolation: np.ndarray) -> np.ndarray:
    """Which nodes are so much denser than their surroundings that chance does not explain it."""
    hierarchy = survey.hierarchy
    # Density goes as distance to the power of the dimension. Two made-up points steady a small node's.
    growth = (hierarchy.totals(survey.growth) + 0.5) / (hierarchy.size + 2)
    dense = np.log(isolation) / growth > _CONTRAST + _LUCK / np.sqrt(hierarchy.size)
    visible = hierarchy.joined - typical > _VISIBLE * usual_kdis(survey)
    # The middle of a cloud of strays is denser than its edge, but it is no group.
    diffuse = typical > 1.5 * weighted_quantile(survey.kdis, survey.counts, 0.9)
    return dense & visible & (~diffuse | (isolation > 2.5))


def _most_salient(
    hierarchy: Hierarchy, merit: np.ndarray, salience: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`separate_clusters`, less the least salient nodes while there are too many islands to read."""
    while True:
        grown, cores, reach = separate_clusters(hierarchy, merit)
        surplus = len(grown) - _MOST_ISLANDS
        if surplus <= 0:
            return grown, cores, reach
        merit = np.where(salience > np.sort(salience[cores])[surplus // 2], merit, 0.0)
        merit[-1] = 1e-9


def _attach(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each point labelled -1 the label of the nearest labelled one."""
    loose, attached = labels < 0, labels.copy()
    if loose.any() and not loose.all():
        attached[loose] = labels[~loose][pairwise(points[loose], points[~loose]).argmin(axis=1)]
    return attached


def _mend_chains(survey: Survey, labels: np.ndarray, core: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Each island's new name, after joining those that are pieces of one chain, as drifting phase makes.

    One chance gap in the sample breaks a chain. Such a gap is short beside the chain, and within a few
    times the spacing of the points along it.
    """
    names = np.arange(labels.max() + 1)

    def measure(island: int) -> tuple[int, float, float]:
        members = np.flatnonzero(np.append(names, -1)[core] == island)
        points = survey.points[members]
        spread = np.abs(points - points.mean(axis=0)).sum() / len(members)
        return len(members), spread, np.exp(np.log(survey.kdis[members]).mean())

    left, right, length = survey.tree
    crossing = labels[left] != labels[right]
    left, right = left[crossing], right[crossing]
    gaps = np.maximum.reduce([length[crossing], reach[left], reach[right]])
    order = np.argsort(gaps, kind="stable")
    bridges = list(zip(labels[left[order]], labels[right[order]], gaps[order], strict=True))
    measures = [measure(island) for island in names]
    mended = True
    while mended:
        mended = False
        for one, other, gap in bridges:
            if names[one] == names[other]:
                continue
            small, large = sorted((names[one], names[other]), key=measures.__getitem__)
            size, spread, kdis = measures[small]
            spacing = max(spread - _CT * kdis, 0) / size
            if gap < _ALONG * max(spread, measures[large][1]) and gap - kdis < _CHAIN * spacing:
                names[names == small] = large
                measures[large], mended = measure(large), True
    return names
