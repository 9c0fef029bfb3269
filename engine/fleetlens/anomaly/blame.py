"""Which metrics, and which links between them, some odd rows owe their distance to."""

import numpy as np

from fleetlens.anomaly.model import RegimeModel
from fleetlens.ticc.graph import partial_correlations

_LINKED = 0.25
_STRAINED = 3.0


def blame(centred: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each metric's share of the distance of ``centred`` (rows, n).

    Reconstruction (Alcala and Qin 2009) finds the metric whose correction would help most, but cannot tell
    the two ends of a tight pair apart. The metric's own term in the distance can, so both count.
    """
    pulls = centred @ precision
    parts = (
        np.square(pulls).sum(axis=0) / precision.diagonal(),
        np.maximum((pulls * centred).sum(axis=0), 0),
    )
    return np.mean([part / (part.sum() + 1e-30) for part in parts], axis=0)


def strained_links(model: RegimeModel, centred: np.ndarray, suspects: list[int]) -> list[tuple[int, int]]:
    """The links of ``suspects`` that ``centred`` (rows, n) disobeys, the most strained of each first."""
    links = partial_correlations(model.precision)
    correlations = model.subspace.covariance
    alone = np.square(centred @ model.precision).mean(axis=0) / model.precision.diagonal()
    broken: list[tuple[int, int]] = []
    for i in suspects:
        if alone[i] < _STRAINED:
            continue
        r = correlations[i]
        strains = np.square(centred[:, [i]] - r * centred).mean(axis=0) / np.maximum(1 - r**2, 1e-9)
        # Among many metrics that move together, no single partial correlation is large.
        direct = (abs(links[i]) >= min(_LINKED, abs(links[i]).max())) & (
            abs(links[i]) + abs(r) >= 2 * _LINKED
        )
        direct[i] = False
        ranks = abs(links[i]) * np.sqrt(strains)
        partners = [j for j in np.argsort(-ranks * direct)[:2].tolist() if direct[j]]
        broken += [(i, j) for j in partners if ranks[j] >= ranks[partners[0]] / 2 and (j, i) not in broken]
    return broken
