"""How far from its group a host may lie before it is an outlier."""

import numpy as np

from fleetlens.yading.groups import Group
from fleetlens.yading.islands import Islands
from fleetlens.yading.survey import Survey

_LEAST_FENCE = 1.35  # Times the island's typical reach.
_TAIL = 3  # This power carries the 90th percentile of a log-normal tail to its 99.99th.
_OUTLIERS_IN_A_LONG_TAIL = 0.01
_MOST_OUTLIERS = 0.04
_SPREADS = 1.7  # In a round island, this many spreads are about the least fence.
_DOUBT = 5  # Over the root of its size, in spreads: a few members show little of their island.
_OWN_SIDE = 1 / 3  # Of the gap around an island.
_FLOORS = 3.001  # A host that is a few counts from the rest is no outlier.


def island_radii(islands: Islands, share: float) -> np.ndarray:
    """The radius at which each island holds ``share`` of its core."""
    reach, labels = islands.reach[islands.in_core], islands.labels[islands.in_core]
    sizes = np.bincount(labels)
    return reach[np.lexsort((reach, labels))][np.cumsum(sizes) - sizes + (share * (sizes - 1)).astype(int)]


def island_fences(survey: Survey, islands: Islands) -> np.ndarray:
    """A multiple of each island's typical reach, which is higher the longer the fleet's own tail is.

    No island's reach counts as less than the fleet's usual kdis: beside identical hosts, any host is far.
    """
    medians = island_radii(islands, 0.5)
    typical = np.maximum(medians, survey.usual_kdis)
    reach, labels = islands.reach[: survey.n_first], islands.labels[: survey.n_first]
    # However small the fleet, hosts too few to be a group may be outliers.
    kept = 1 - max(_MOST_OUTLIERS, min(survey.k / survey.n_first, 0.34))
    tail = np.quantile(reach / medians[labels], min(0.9, kept), method="lower") ** _TAIL
    excess = np.sort(reach / typical[labels]) * 1.001
    most, few = (
        excess[int(np.ceil(share * len(excess) - 1e-9)) - 1] for share in (kept, 1 - _OUTLIERS_IN_A_LONG_TAIL)
    )
    fences = np.maximum(typical * max(_LEAST_FENCE, most, min(tail, few)), _FLOORS * survey.floor)
    return np.maximum(fences, _own_extents(survey, islands))


def _own_extents(survey: Survey, islands: Islands) -> np.ndarray:
    """How far out each island's last members may lie, if that is still on its own side of its gap.

    Neighbours are far apart at the edge of a small or long island, so its typical reach says little there.
    """
    extents = np.zeros(len(islands.gap))
    for island in np.flatnonzero(np.isfinite(islands.gap)):
        core = Group(survey, np.flatnonzero(islands.in_core & (islands.labels == island)))
        extents[island] = core.spread * (_SPREADS + _DOUBT / np.sqrt(len(core.rows)))
    return np.minimum(extents, _OWN_SIDE * islands.gap)


def island_shores(islands: Islands) -> np.ndarray:
    """How near a host must be to join each island. A rare one must not collect its surroundings."""
    return np.where(
        islands.rare, np.maximum(_LEAST_FENCE * island_radii(islands, 1.0), 0.6 * islands.gap), np.inf
    )
