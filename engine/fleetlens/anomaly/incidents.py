"""Learning a baseline from data that may hold an incident long enough to have become a regime."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly import context
from fleetlens.anomaly.baseline import Baseline, Verdict, calibrate, learn_models
from fleetlens.anomaly.model import RegimeModel
from fleetlens.anomaly.rows import RowScores, closest_regime, score_rows
from fleetlens.anomaly.switches import MARGIN
from fleetlens.series.runs import runs

_ONSET = 3 * MARGIN
# Half of normal rows score under 0.125, and half of the rows at the fringe of a regime under this.
_FOREIGN = 0.5
_ROWS_JUDGED = 2_000


class Lesson(NamedTuple):
    """What a series teaches about its host."""

    baseline: Baseline  # without the incidents
    incidents: dict[int, RegimeModel]  # the regimes that are not taken as normal
    stay: int  # the shortest normal visit to a regime
    labels: np.ndarray  # without brief visits
    rows: RowScores


def learn(
    values: np.ndarray, labels: np.ndarray, suspects: np.ndarray, n_components: int | float, *, trusted: bool
) -> Lesson:
    """Learn from ``values`` (steps, n), leaving out those of the regimes ``suspects`` that stand apart."""
    stay = context.shortest_stay(labels)
    labels = context.without_brief_visits(labels, stay, suspects)
    models = learn_models(values, labels, np.ones(len(values), bool), n_components)
    others = {label: model for label, model in models.items() if label not in suspects}
    incidents = {
        label: models[label]
        for label in suspects.tolist()
        if others and label in models and _stands_apart(others, values[labels == label], labels[0] == label)
    }
    models = {label: model for label, model in models.items() if label not in incidents}
    rows = score_rows(models, values, labels)
    return Lesson(calibrate(models, values, labels, rows, trusted=trusted), incidents, stay, labels, rows)


def _stands_apart(models: dict[int, RegimeModel], visit: np.ndarray, opens_series: bool) -> bool:
    """Whether a ``visit`` (rows, n) is foreign to ``models`` from the start, or breaks their links.

    The far end of a smooth cycle does neither, though TICC may well give it a regime.
    """
    onset = visit[-_ONSET:] if opens_series else visit[:_ONSET]
    if np.median(models[closest_regime(models, onset)].scores(onset).max(axis=0)) > _FOREIGN:
        return True
    middle = visit[max(len(visit) - _ROWS_JUDGED, 0) // 2 :][:_ROWS_JUDGED]
    return all(np.median(model.scores(middle)[[0, 2]].max(axis=0)) > 1 for model in models.values())


def flag_whole_visits(verdict: Verdict, labels: np.ndarray, known: list[int], certain: list[int]) -> None:
    """Raise over the threshold every row of a visit to a regime that is not ``known``.

    That is done if the regime is ``certain`` to be an incident, or if most of the visit is flagged already.
    """
    for start, stop, label in zip(*runs(labels), strict=True):
        scores = verdict.scores[start:stop]
        if label not in known and (label in certain or np.median(scores) > 1):
            np.maximum(scores, 1.01, out=scores)
