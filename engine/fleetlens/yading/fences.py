"""How far from its group a host may lie before it is an outlier."""

import numpy as np

from fleetlens.yading.islands import Islands, usual_kdis
from fleetlens.yading.sampling import weighted_quantile
from fleetlens.yading.survey import Survey

_LEAST_FENCE = 1.5  # Times the island's typical reach.
_MOST_OUTLIERS = 0.04
_TAIL = 2.5  # Carries the 90th percentile of a log-normal tail to its 99.9th.


def island_radii(survey: Survey, islands: Islands, share: float) -> np.ndarray:
    """The radius at which each island holds ``share`` of its hosts."""
    masks = (islands.labels == island for island in range(len(islands.rare)))
    return np.array([weighted_quantile(islands.reach[mask], survey.counts[mask], share) for mask in masks])


def island_fences(survey: Survey, islands: Islands) -> np.ndarray:
    """A multiple of each island's typical reach, which is higher the longer the fleet's own tail is."""
    typical = np.maximum(island_radii(survey, islands, 0.5), usual_kdis(survey))
    excess = islands.reach / typical[islands.labels]
    # However small the fleet, hosts too few to be a group may be outliers.
    kept = 1 - max(_MOST_OUTLIERS, min(survey.k / survey.counts.sum(), 0.34))
    fences = typical * max(
        _LEAST_FENCE,
        weighted_quantile(excess, survey.counts, min(0.9, kept)) ** _TAIL,
        weighted_quantile(excess, survey.counts, kept) * 1.001,
    )
    # A rare island must not collect its surroundings, however tolerant the fleet is.
    snug = np.maximum(_LEAST_FENCE * island_radii(survey, islands, 1.0), 0.6 * islands.gap)
    return np.where(islands.rare, np.minimum(fences, snug), fences)
