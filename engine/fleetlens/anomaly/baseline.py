"""A host's normal behaviour, and the verdict on some rows against it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.anomaly.cycle import Cycle, learn_cycle
from fleetlens.anomaly.departures import Course, learn_course
from fleetlens.anomaly.dependencies import RowScores, Tolerances, learn_tolerances, score_rows
from fleetlens.anomaly.energy import Energy, measure_energy
from fleetlens.anomaly.model import RegimeModel, learn_models
from fleetlens.anomaly.placement import Stays, learn_stays
from fleetlens.anomaly.stillness import Stillness, judge_stillness, learn_longest_runs, still_rows
from fleetlens.anomaly.tables import reporting
from fleetlens.text.regimes import DUPLICATES, MOVES_WITH, TELLS_LESS
from fleetlens.ticc import Ticc
from fleetlens.ticc.channels import MOST_CHANNELS

_ROWS_A_METRIC = 8


class Baseline(NamedTuple):
    plain: Course
    cyclic: tuple[Cycle, Course] | None
    longest_runs: np.ndarray
    modelled: np.ndarray  # the columns that the regimes' models are of
    models: dict[int, RegimeModel]
    stays: Stays
    tolerances: Tolerances


class Verdict(NamedTuple):
    """What each test says of some rows. Every score is (steps,), with 1 as its threshold."""

    values: np.ndarray  # (steps, n) on the host's scale
    departures: np.ndarray  # the same, less the cycle if one is in force
    cycle: Cycle | None
    course: Course
    energy: Energy
    rows: RowScores
    stillness: Stillness
    by_departure: np.ndarray
    by_regime: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return np.max([self.by_departure, self.by_regime, self.stillness.scores], axis=0).astype(np.float64)


def modelled_columns(regimes: Ticc, names: pd.Index) -> np.ndarray:
    """Every metric that moves or, if those are too many for the rows, the channels of ``regimes``."""
    reasons = [regimes.set_aside_.get(name, "") for name in names]
    columns = np.flatnonzero(
        [not each or each.startswith((DUPLICATES, MOVES_WITH, TELLS_LESS)) for each in reasons]
    )
    if len(columns) > min(MOST_CHANNELS, len(regimes.labels_) // _ROWS_A_METRIC):
        columns = np.flatnonzero([not each for each in reasons])
    return columns if len(columns) else np.zeros(1, np.intp)


def learn(
    values: np.ndarray,
    times: pd.Index,
    labels: np.ndarray,
    normal: np.ndarray,
    modelled: np.ndarray,
    n_components: int | float,
    *,
    trusted: bool,
) -> tuple[Baseline, Verdict]:
    """The baseline of the ``normal`` rows of ``values`` (steps, n), and the verdict on all of its rows.

    ``labels`` (steps,) are the regimes. Rows that are not ``trusted`` may hold many anomalies.
    """
    still = still_rows(values)
    longest_runs = learn_longest_runs(still, normal)
    normal = normal & reporting(values) if (normal & reporting(values)).any() else normal
    cycle, departures = learn_cycle(values, times, normal, labels) or (None, values)
    course, energy = learn_course(
        departures, normal, n_cycles=normal.sum() / cycle.period if cycle else np.inf
    )
    plain = learn_course(values, normal)[0] if cycle else course
    part = values.take(modelled, axis=1)
    models, stays = learn_models(part, labels, normal, n_components), learn_stays(labels[normal])
    rows = score_rows(models, stays, part)
    tolerances = learn_tolerances(models, rows, normal, stays, trusted=trusted)
    baseline = Baseline(plain, cycle and (cycle, course), longest_runs, modelled, models, stays, tolerances)
    scores = course.scores(energy), tolerances.scores(rows)
    stillness = judge_stillness(still, longest_runs)
    return baseline, Verdict(values, departures, cycle, course, energy, rows, stillness, *scores)


def judge(baseline: Baseline, values: np.ndarray, times: pd.Index) -> Verdict:
    """The verdict on new ``values`` (steps, n)."""
    cycle, course, departures = None, baseline.plain, values
    if baseline.cyclic and (found := baseline.cyclic[0].departures(values, times)) is not None:
        (cycle, course), departures = baseline.cyclic, found
    energy = measure_energy(departures, course.scales)
    rows = score_rows(baseline.models, baseline.stays, values.take(baseline.modelled, axis=1))
    stillness = judge_stillness(still_rows(values), baseline.longest_runs)
    scores = course.scores(energy), baseline.tolerances.scores(rows)
    return Verdict(values, departures, cycle, course, energy, rows, stillness, *scores)
