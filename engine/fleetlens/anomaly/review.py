"""One host's anomalies, as the host view and the command line show them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.anomaly import context
from fleetlens.anomaly.baseline import calibrate, judge, learn_models
from fleetlens.anomaly.comparison import fitted_table
from fleetlens.anomaly.events import Event, describe_events
from fleetlens.anomaly.incidents import Lesson, flag_whole_visits, learn
from fleetlens.anomaly.rows import RowScores, score_rows
from fleetlens.anomaly.stretches import flagged_stretches
from fleetlens.anomaly.tables import learn_scale, reporting
from fleetlens.arrays import Floats
from fleetlens.compute import serial_blas
from fleetlens.ticc import Ticc

__all__ = ["Event", "Review", "review"]

MOST_EVENTS = 20
_VARIANCE_KEPT = 0.95
_SHORTEST_REFERENCE = 20


class Review(NamedTuple):
    scores: Floats  # (steps,), with 1 as the threshold
    events: list[Event]  # the weightiest first, and `MOST_EVENTS` at most
    spe: Floats  # (steps,), with 1 as the threshold in the row's regime
    t2: Floats  # the same
    spectra: dict[int, tuple[np.ndarray, int]]  # by regime: cumulative shares of variance, components kept


def review(frame: pd.DataFrame, regimes: Ticc, reference: slice | None = None) -> Review:
    """Judge ``frame`` (steps, metrics) within the ``regimes`` that were fitted to it.

    ``reference`` is a slice of rows that are known to be normal. Without one the host is judged against
    itself, leaving out its odd rows, its rare regimes, and a regime that is new at its end.
    """
    table, labels = fitted_table(frame, regimes), regimes.labels_
    with serial_blas():
        values = learn_scale(table, robust=True).apply(table)
        if reference is None:
            suspects = np.union1d(context.rare_regimes(labels), context.latest_regime(labels))
            lesson = learn(values, labels, suspects, _VARIANCE_KEPT, trusted=False)
        else:
            lesson = _learn_from(reference, values, labels)
        baseline, models = lesson.baseline, lesson.baseline.models
        verdict = judge(baseline, values, lesson.rows)
        flag_whole_visits(verdict, lesson.labels, list(models), list(lesson.incidents))
        stretches = flagged_stretches(verdict.scores)[:MOST_EVENTS]
        events = describe_events(stretches, baseline, values, verdict, lesson.labels, frame.columns)
    spectra = {}
    for label in np.flatnonzero(np.bincount(labels)).tolist():
        judged_in = verdict.context[np.argmax(labels == label)]
        subspace = (models | lesson.incidents).get(label, models[judged_in]).subspace
        spectra[label] = (subspace.explained, subspace.kept)
    return Review(verdict.scores, events, verdict.spe, verdict.t2, spectra)


def _learn_from(reference: slice, values: np.ndarray, labels: np.ndarray) -> Lesson:
    normal = np.zeros(len(values), bool)
    normal[reference] = True
    if (size := np.count_nonzero(normal & reporting(values))) < _SHORTEST_REFERENCE:
        raise ValueError(
            f"The normal reference has {size} rows with values; mark at least {_SHORTEST_REFERENCE}."
        )
    stay = context.shortest_stay(labels[reference])
    labels = context.without_brief_visits(labels, stay, np.setdiff1d(labels, labels[reference]))
    models = learn_models(values, labels, normal, _VARIANCE_KEPT)
    rows = score_rows(models, values, labels)
    within = RowScores(*(column[reference] for column in rows))
    baseline = calibrate(models, values[reference], labels[reference], within, trusted=True)
    return Lesson(baseline, {}, stay, labels, rows)
