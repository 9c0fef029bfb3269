"""One host's anomalies, as the host view and the command line show them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.anomaly.baseline import learn, modelled_columns
from fleetlens.anomaly.comparison import fitted_table
from fleetlens.anomaly.episodes import find_episodes
from fleetlens.anomaly.events import Event, Events, describe_events
from fleetlens.anomaly.incidents import incident_regimes, latest_regimes, rare_regimes
from fleetlens.anomaly.model import VARIANCE_KEPT
from fleetlens.anomaly.tables import learn_scale, reporting
from fleetlens.arrays import Floats
from fleetlens.compute import serial_blas
from fleetlens.ticc import Ticc

__all__ = ["Event", "Review", "review"]

MOST_EVENTS = 20
_SHORTEST_REFERENCE = 20


class Review(NamedTuple):
    scores: Floats  # (steps,), with 1 as the threshold
    events: list[Event]  # the weightiest first, and `MOST_EVENTS` at most
    spe: Floats  # (steps,), with 1 as the threshold in the row's regime
    t2: Floats  # the same
    spectra: dict[int, tuple[np.ndarray, int]]  # by regime: cumulative shares of variance, components kept
    n_events: int  # listed or not


def review(frame: pd.DataFrame, regimes: Ticc, reference: slice | None = None) -> Review:
    """Judge ``frame`` (steps, metrics) within the ``regimes`` that were fitted to it.

    ``reference`` is a slice of rows that are known to be normal. Without one the host is judged against
    itself, leaving out its odd rows, its rare regimes, and the regimes that are new at its end.
    """
    table, labels = fitted_table(frame, regimes), regimes.labels_
    with serial_blas():
        scale = learn_scale(table, robust=True)
        values, modelled = scale.apply(table), modelled_columns(regimes, frame.columns)
        incidents = np.zeros(len(values), bool)
        if reference is None:
            suspects = np.union1d(rare_regimes(labels), latest_regimes(labels))
            incidents = np.isin(labels, incident_regimes(values.take(modelled, axis=1), labels, suspects))
        normal = ~incidents if reference is None else _marked(reference, values)
        if not normal.all():
            # An incident would stretch the scale, and with it the least departure that counts.
            values = scale.within(table[normal]).apply(table)
        trusted = reference is not None
        baseline, verdict = learn(
            values, frame.index, labels, normal, modelled, VARIANCE_KEPT, trusted=trusted
        )
        scores, episodes = find_episodes(baseline, verdict, labels, incidents)
        events = describe_events(episodes[:MOST_EVENTS], baseline, scores, labels, frame.columns)
    spectra = {}
    for label in np.flatnonzero(np.bincount(labels)).tolist():
        judged_in = label if label in baseline.models else verdict.rows.context[np.argmax(labels == label)]
        subspace = baseline.models[judged_in].subspace
        spectra[label] = (subspace.explained, subspace.kept)
    return Review(
        scores, Events(events, frame.index), verdict.rows.spe, verdict.rows.t2, spectra, len(episodes)
    )


def _marked(reference: slice, values: np.ndarray) -> np.ndarray:
    normal = np.zeros(len(values), bool)
    normal[reference] = True
    if (size := np.count_nonzero(normal & reporting(values))) < _SHORTEST_REFERENCE:
        raise ValueError(
            f"The normal reference has {size} rows with values; mark at least {_SHORTEST_REFERENCE}."
        )
    return normal
