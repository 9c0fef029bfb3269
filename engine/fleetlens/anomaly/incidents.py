"""Regimes that are incidents, and must not be learned as normal."""

import numpy as np

from fleetlens.anomaly.model import RegimeModel, learn_models
from fleetlens.anomaly.tables import reporting
from fleetlens.series.runs import runs

_RARE = 0.5  # of an equal share of the rows
_ONSET = 30
# Half of normal rows score under 0.125, and half of the rows at the fringe of a regime under this.
_FOREIGN = 0.5
_ROWS_JUDGED = 2_000


def seen_once(labels: np.ndarray) -> np.ndarray:
    """The regimes with a single visit."""
    return np.flatnonzero(np.bincount(runs(labels).labels) == 1)


def rare_regimes(labels: np.ndarray) -> np.ndarray:
    """The regimes with a single visit and far less than their share of the rows."""
    sizes, once = np.bincount(labels), seen_once(labels)
    return once[sizes[once] < _RARE * len(labels) / np.count_nonzero(sizes)]


def latest_regimes(labels: np.ndarray) -> np.ndarray:
    """The regimes that first appear in the second half, once each, and together last to the end."""
    starts, _, visited = runs(labels)
    is_new = np.isin(visited, seen_once(labels)) & (2 * starts >= len(labels))
    return visited[np.logical_and.accumulate(is_new[::-1])[::-1]]


def incident_regimes(values: np.ndarray, labels: np.ndarray, suspects: np.ndarray) -> list[int]:
    """Those of the regimes ``suspects`` that stand apart from the others in ``values`` (steps, n)."""
    if not len(suspects) or not (others := ~np.isin(labels, suspects) & reporting(values)).any():
        return []
    models = list(learn_models(values, labels, others).values())
    return [
        k for k in suspects.tolist() if stands_apart(models, values[labels == k], opens_series=labels[0] == k)
    ]


def stands_apart(models: list[RegimeModel], visit: np.ndarray, *, opens_series: bool = False) -> bool:
    """Whether a ``visit`` (rows, n) is foreign to ``models`` from the start, or breaks their links.

    The far end of a smooth cycle does neither, though TICC may well give it a regime.
    """
    onset = visit[-_ONSET:] if opens_series else visit[:_ONSET]
    middle = visit[max(len(visit) - _ROWS_JUDGED, 0) // 2 :][:_ROWS_JUDGED]
    return all(np.median(model.scores(onset).max(axis=0)) > _FOREIGN for model in models) or all(
        np.median(model.scores(middle)[[0, 2]].max(axis=0)) > 1 for model in models
    )
