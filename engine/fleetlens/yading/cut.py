"""The cheap stage: from a survey to each exemplar's group, and from there to each host's."""

from typing import NamedTuple

import numpy as np

from fleetlens.yading.continuum import Continuum
from fleetlens.yading.density_clusters import attach, find_clusters
from fleetlens.yading.groups import ExemplarSet
from fleetlens.yading.outlier_thresholds import cluster_radii, joining_radii, outlier_thresholds
from fleetlens.yading.survey import Placement, Survey

_MOST_GROUPS = 40  # At default detail. One of them is kept for splitting a majority.
SAME_RADIUS = 0.006  # so that three digits name one
_STEP = 1.45  # Each step of detail multiplies the number of groups by this.


class Cut(NamedTuple):
    labels: np.ndarray  # (n,) each exemplar's group, or -1
    reach: np.ndarray  # (n,) the radius at which it joins a cluster
    threshold: np.ndarray  # (n,) the reach beyond which its hosts are outliers
    joining: np.ndarray  # (n,) the reach beyond which they leave its group, if that is rare,
    beyond: np.ndarray  # (n,) for this one
    radii: np.ndarray


def cut_survey(
    survey: Survey, radii: np.ndarray | None, detail: int, automatic: np.ndarray | None = None
) -> Cut:
    """Group the exemplars at ascending ``radii``, or each group at its own.

    Radii that keep any of the ``automatic`` ones adjust that cut, and change only what they touch.
    """
    if radii is None:
        clusters = find_clusters(survey, None)
        thresholds, alike = outlier_thresholds(survey, clusters), 0.0
        radii = _distinct(
            np.append(cluster_radii(clusters, 0.9), min(thresholds.max(), clusters.reach.max()))
        )
    elif automatic is not None and (same := np.isclose(radii[:, None], automatic, SAME_RADIUS, 0)).any():
        radii = np.where(same.any(axis=1), automatic[same.argmax(axis=1)], radii)
        clusters = find_clusters(survey, radii, automatic)
        thresholds = outlier_thresholds(survey, clusters) * (radii[-1] / automatic[-1])
        alike = 2 * max(radii[0] - automatic[0], 0)
    else:
        clusters = find_clusters(survey, radii)
        thresholds, alike = np.full(len(clusters.rare), radii[-1] * (1 + 1e-6)), 2 * radii[0]
    threshold = thresholds[clusters.labels]
    labels = np.where(clusters.reach <= threshold, clusters.labels, -1)
    found = {
        cluster: ExemplarSet(survey, np.flatnonzero(labels == cluster))
        for cluster in np.unique(labels[labels >= 0])
    }
    groups = [group for cluster, group in found.items() if clusters.rare[cluster]]
    if common := [group for cluster, group in found.items() if not clusters.rare[cluster]]:
        groups += Continuum(common, _MOST_GROUPS - 1 - len(groups), alike).divide()
    target = round(len(groups) * _STEP**detail)
    if detail > 0:
        groups = _finer(groups, max(target, len(groups) + detail))
    elif detail < 0:
        groups = _coarser(groups, max(min(target, len(groups) + detail), 1))
    for label, group in enumerate(groups):
        labels[group.rows] = label
    beyond = attach(survey, labels, clusters.rare[clusters.labels])
    return Cut(labels, clusters.reach, threshold, joining_radii(clusters)[clusters.labels], beyond, radii)


def judge(placement: Placement, cut: Cut) -> tuple[np.ndarray, np.ndarray]:
    """Each host's group and outlier score. As in step 5, it joins its exemplar's if it is near enough."""
    exemplar = placement.exemplar
    reach = np.maximum(placement.distance, cut.reach[exemplar])
    scores = reach / cut.threshold[exemplar]
    labels = np.where(reach <= cut.joining[exemplar], cut.labels[exemplar], cut.beyond[exemplar])
    return np.where(scores <= 1, labels, -1), scores


def _distinct(radii: np.ndarray) -> np.ndarray:
    """Ascending, and without those so near a larger one that they could not be dragged apart."""
    kept = [radii.max()]
    for radius in np.sort(radii)[::-1]:
        if radius < kept[-1] / 1.5:
            kept.append(radius)
    return np.array(kept[::-1])


def _finer(groups: list[ExemplarSet], target: int) -> list[ExemplarSet]:
    while 0 < len(groups) < target:
        widest = max(groups, key=lambda group: group.best_split.gain)
        if not widest.best_split.gain:
            break
        groups = [group for group in groups if group is not widest] + [*widest.halves(widest.best_split.side)]
    return groups


def _coarser(groups: list[ExemplarSet], target: int) -> list[ExemplarSet]:
    """Join the pair that loses least variance (Ward's rule), again and again."""
    while len(groups) > target:
        centres, inverse = np.array([g.centre for g in groups]), np.array([1 / g.hosts for g in groups])
        loss = ((centres[:, None] - centres) ** 2).sum(axis=2) / (inverse[:, None] + inverse)
        np.fill_diagonal(loss, np.inf)
        one, other = (groups[index] for index in divmod(int(loss.argmin()), len(groups)))
        groups = [group for group in groups if group not in (one, other)] + [one.joined(other)]
    return groups
