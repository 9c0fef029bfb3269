"""The cheap stage: from a survey to each exemplar's group, and from there to each host's."""

from typing import NamedTuple

import numpy as np

from fleetlens.yading.continuum import Continuum
from fleetlens.yading.fences import island_fences, island_radii, island_shores
from fleetlens.yading.groups import Group
from fleetlens.yading.islands import attach, find_islands
from fleetlens.yading.survey import Placement, Survey

_MOST_GROUPS = 40  # At default detail. One of them is kept for splitting a majority.
_STEP = 1.45  # Each step of detail multiplies the number of groups by this.


class Cut(NamedTuple):
    labels: np.ndarray  # (n,) each exemplar's group, or -1
    reach: np.ndarray  # (n,) the radius at which it joins an island
    fence: np.ndarray  # (n,) the reach beyond which its hosts are outliers
    shore: np.ndarray  # (n,) the reach beyond which they leave its group, if that is rare,
    beyond: np.ndarray  # (n,) for this one
    radii: np.ndarray


def cut_survey(survey: Survey, radii: np.ndarray | None, detail: int) -> Cut:
    """Group the exemplars at ascending ``radii``, or each group at its own."""
    islands = find_islands(survey, radii)
    if radii is None:
        fences, alike = island_fences(survey, islands), 0.0
        radii = _distinct(np.append(island_radii(islands, 0.9), min(fences.max(), islands.reach.max())))
    else:
        fences, alike = np.full(len(islands.rare), radii[-1] * (1 + 1e-6)), 2 * radii[0]
    fence = fences[islands.labels]
    labels = np.where(islands.reach <= fence, islands.labels, -1)
    found = {
        island: Group(survey, np.flatnonzero(labels == island)) for island in np.unique(labels[labels >= 0])
    }
    groups = [group for island, group in found.items() if islands.rare[island]]
    if common := [group for island, group in found.items() if not islands.rare[island]]:
        groups += Continuum(common, _MOST_GROUPS - 1 - len(groups), alike).divide()
    target = round(len(groups) * _STEP**detail)
    if detail > 0:
        groups = _finer(groups, max(target, len(groups) + detail))
    elif detail < 0:
        groups = _coarser(groups, max(min(target, len(groups) + detail), 1))
    for label, group in enumerate(groups):
        labels[group.rows] = label
    beyond = attach(survey, labels, islands.rare[islands.labels])
    return Cut(labels, islands.reach, fence, island_shores(islands)[islands.labels], beyond, radii)


def judge(placement: Placement, cut: Cut) -> tuple[np.ndarray, np.ndarray]:
    """Each host's group and outlier score. As in step 5, it joins its exemplar's if it is near enough."""
    exemplar = placement.exemplar
    reach = np.maximum(placement.distance, cut.reach[exemplar])
    scores = reach / cut.fence[exemplar]
    labels = np.where(reach <= cut.shore[exemplar], cut.labels[exemplar], cut.beyond[exemplar])
    return np.where(scores <= 1, labels, -1), scores


def _distinct(radii: np.ndarray) -> np.ndarray:
    """Ascending, and without those so near a larger one that they could not be dragged apart."""
    kept = [radii.max()]
    for radius in np.sort(radii)[::-1]:
        if radius < kept[-1] / 1.5:
            kept.append(radius)
    return np.array(kept[::-1])


def _finer(groups: list[Group], target: int) -> list[Group]:
    while 0 < len(groups) < target:
        widest = max(groups, key=lambda group: group.best_split.gain)
        if not widest.best_split.gain:
            break
        groups = [group for group in groups if group is not widest] + [*widest.halves(widest.best_split.side)]
    return groups


def _coarser(groups: list[Group], target: int) -> list[Group]:
    """Join the pair that loses least variance (Ward's rule), again and again."""
    while len(groups) > target:
        centres, inverse = np.array([g.centre for g in groups]), np.array([1 / g.hosts for g in groups])
        loss = ((centres[:, None] - centres) ** 2).sum(axis=2) / (inverse[:, None] + inverse)
        np.fill_diagonal(loss, np.inf)
        one, other = (groups[index] for index in divmod(int(loss.argmin()), len(groups)))
        groups = [group for group in groups if group not in (one, other)] + [one.joined(other)]
    return groups
