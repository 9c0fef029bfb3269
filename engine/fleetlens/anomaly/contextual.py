"""A detector that knows a host's usual course, its cycle and its regimes."""

from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fleetlens.anomaly.baseline import Baseline, judge, learn, modelled_columns
from fleetlens.anomaly.episodes import Episode, find_episodes
from fleetlens.anomaly.events import Events, describe_events
from fleetlens.anomaly.incidents import incident_regimes, rare_regimes, seen_once
from fleetlens.anomaly.model import VARIANCE_KEPT
from fleetlens.anomaly.plain import check_components
from fleetlens.anomaly.tables import learn_scale, reporting
from fleetlens.arrays import Floats, Mask
from fleetlens.compute import serial_blas
from fleetlens.ticc import Ticc
from fleetlens.validation import Estimator, checked_table, column_names


class _Outcome(NamedTuple):
    baseline: Baseline
    scores: np.ndarray
    episodes: list[Episode]
    labels: np.ndarray
    reports: np.ndarray


class ContextualDetector(Estimator):
    """Find rows that depart from a host's usual course, or are wrong for the regime around them.

    Where the rows have a `DatetimeIndex`, the usual course is that of the time of day. A regime that the
    normal data visits once and briefly is not taken as normal. NaN and infinities are missing values.

    Parameters
    ----------
    n_regimes, window, random_state : as for `Ticc`.
    n_components : as for `SubspaceDetector`, in each regime.

    Attributes
    ----------
    regimes_ : the fitted `Ticc`.
    rare_regimes_ : the labels of those that are reported and not learned.
    """

    def __init__(
        self,
        *,
        n_regimes: int | Literal["auto"] = "auto",
        window: int | Literal["auto"] = "auto",
        n_components: int | float = VARIANCE_KEPT,
        random_state: int | None = 0,
    ) -> None:
        self.n_regimes = n_regimes
        self.window = window
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, x: ArrayLike, y: None = None) -> Self:
        """Learn from ``x`` (steps, channels), which is mostly normal."""
        table = checked_table(self, x, reset=True)
        check_components(self.n_components, table.shape[1])
        if not np.isfinite(table).any():
            raise ValueError("The normal data has no values.")
        self._names = column_names(x, table)
        regimes = Ticc(n_regimes=self.n_regimes, window=self.window, random_state=self.random_state)
        self.regimes_ = regimes.fit(x)
        labels, modelled = regimes.labels_, modelled_columns(regimes, self._names)
        with serial_blas():
            self._scale = learn_scale(table, robust=True)
            values = self._scale.apply(table)
            self.rare_regimes_ = incident_regimes(values.take(modelled, axis=1), labels, rare_regimes(labels))

            def baseline(normal: np.ndarray) -> Baseline:
                return learn(
                    values, _times(x, len(values)), labels, normal, modelled, self.n_components, trusted=True
                )[0]

            self._baseline = self._with_rare_regimes = baseline(~np.isin(labels, self.rare_regimes_))
            if self.rare_regimes_:
                self._with_rare_regimes = baseline(np.ones(len(labels), bool))
        return self

    def anomaly_scores(self, x: ArrayLike) -> Floats:
        """Of the consecutive rows ``x``, (steps,): 1 is the threshold, and an empty row has 0."""
        outcome = self._judge(x)
        return outcome.scores * outcome.reports

    def is_anomalous(self, x: ArrayLike) -> Mask:
        """Whether each row is over the threshold, (steps,)."""
        return self.anomaly_scores(x) > 1

    def events(self, x: ArrayLike) -> Events:
        """What happened in ``x``, the weightiest first. Empty if nothing is unusual."""
        baseline, scores, episodes, labels, _ = self._judge(x)
        with serial_blas():
            return Events(
                describe_events(episodes, baseline, scores, labels, self._names), _times(x, len(scores))
            )

    def _judge(self, x: ArrayLike) -> _Outcome:
        check_is_fitted(self)
        values = self._scale.apply(checked_table(self, x, reset=False))
        baseline, is_rare = self._baseline, np.zeros(len(values), bool)
        if self.rare_regimes_ and len(values) > self.regimes_.window_:
            labels = self.regimes_.predict(x)
            is_rare = np.isin(labels, self.rare_regimes_)
            # A regime that keeps coming back was rare in the normal data by chance.
            if is_rare.any() and not np.isin(labels[is_rare], seen_once(labels)).any():
                baseline, is_rare[:] = self._with_rare_regimes, False
        with serial_blas():
            verdict = judge(baseline, values, _times(x, len(values)))
            scores, episodes = find_episodes(baseline, verdict, None, np.zeros(len(values), bool))
        places = np.where(is_rare, labels, verdict.rows.context) if is_rare.any() else verdict.rows.context
        return _Outcome(baseline, scores, episodes, places, reporting(values))


def _times(x: ArrayLike, steps: int) -> pd.Index:
    return x.index if isinstance(x, pd.DataFrame) else pd.RangeIndex(steps)
