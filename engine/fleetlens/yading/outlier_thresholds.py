"""How far from its group a host may lie before it is an outlier."""

import numpy as np

from fleetlens.yading.density_clusters import DensityClusters
from fleetlens.yading.groups import ExemplarSet
from fleetlens.yading.survey import Survey

_LEAST_THRESHOLD = 1.35  # Times the cluster's typical reach.
_TAIL = 3  # This power carries the 90th percentile of a log-normal tail to its 99.99th.
_OUTLIERS_IN_A_LONG_TAIL = 0.01
_MOST_OUTLIERS = 0.04
_SPREADS = 1.7  # In a round cluster, this many spreads are about the least threshold.
_DOUBT = 5  # Over the root of its size, in spreads: a few members show little of their cluster.
_OWN_SIDE = 1 / 3  # Of the gap around a cluster.
_FLOORS = 3.001  # A host that is a few counts from the rest is no outlier.


def cluster_radii(clusters: DensityClusters, share: float) -> np.ndarray:
    """The radius at which each cluster holds ``share`` of its core."""
    reach, labels = clusters.reach[clusters.in_core], clusters.labels[clusters.in_core]
    sizes = np.bincount(labels)
    return reach[np.lexsort((reach, labels))][np.cumsum(sizes) - sizes + (share * (sizes - 1)).astype(int)]


def outlier_thresholds(survey: Survey, clusters: DensityClusters) -> np.ndarray:
    """A multiple of each cluster's typical reach, which is higher the longer the fleet's own tail is.

    No cluster's reach counts as less than the fleet's usual kdis: beside identical hosts, any host is far.
    """
    medians = cluster_radii(clusters, 0.5)
    typical = np.maximum(medians, survey.usual_kdis)
    reach, labels = clusters.reach[: survey.n_first], clusters.labels[: survey.n_first]
    # However small the fleet, hosts too few to be a group may be outliers.
    kept = 1 - max(_MOST_OUTLIERS, min(survey.k / survey.n_first, 0.34))
    tail = np.quantile(reach / medians[labels], min(0.9, kept), method="lower") ** _TAIL
    excess = np.sort(reach / typical[labels]) * 1.001
    most, few = (
        excess[int(np.ceil(share * len(excess) - 1e-9)) - 1] for share in (kept, 1 - _OUTLIERS_IN_A_LONG_TAIL)
    )
    thresholds = np.maximum(typical * max(_LEAST_THRESHOLD, most, min(tail, few)), _FLOORS * survey.floor)
    return np.maximum(thresholds, _own_extents(survey, clusters))


def _own_extents(survey: Survey, clusters: DensityClusters) -> np.ndarray:
    """How far out each cluster's last members may lie, if that is still on its own side of its gap.

    Neighbours are far apart at the edge of a small or long cluster, so its typical reach says little there.
    A rare one shows least of its tails, and gets twice the room.
    """
    extents = np.zeros(len(clusters.gap))
    for cluster in np.flatnonzero(np.isfinite(clusters.gap)):
        core = ExemplarSet(survey, np.flatnonzero(clusters.in_core & (clusters.labels == cluster)))
        extents[cluster] = core.spread * (_SPREADS + _DOUBT / np.sqrt(len(core.rows)))
    own_side = _OWN_SIDE * clusters.gap
    lenient = np.minimum(2 * extents, own_side + (1 - _OWN_SIDE) * cluster_radii(clusters, 0.5))
    return np.where(clusters.rare, lenient, np.minimum(extents, own_side))


def joining_radii(clusters: DensityClusters) -> np.ndarray:
    """How near a host must be to join each cluster. A rare one must not collect its surroundings."""
    return np.where(
        clusters.rare, np.maximum(_LEAST_THRESHOLD * cluster_radii(clusters, 1.0), 0.6 * clusters.gap), np.inf
    )
