"""One subspace for each regime."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fleetlens.anomaly import context
from fleetlens.anomaly.baseline import Baseline, Verdict, judge
from fleetlens.anomaly.events import Event, describe_events
from fleetlens.anomaly.incidents import flag_whole_visits, learn
from fleetlens.anomaly.plain import check_components
from fleetlens.anomaly.rows import score_rows
from fleetlens.anomaly.stretches import flagged_stretches
from fleetlens.anomaly.tables import learn_scale
from fleetlens.arrays import Floats, Mask
from fleetlens.compute import serial_blas
from fleetlens.ticc import Ticc
from fleetlens.validation import Estimator, checked_table, column_names


class ContextualDetector(Estimator):
    """Find rows that are wrong for the regime around them, even if they would be normal in another.

    TICC cuts the normal data into regimes, and each gets a subspace and thresholds of its own. A regime that
    the normal data visits once and briefly is not taken as normal. NaN and infinities are missing values.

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
        window: int = 5,
        n_components: int | float = 0.95,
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
        with serial_blas():
            self._scale = learn_scale(table, robust=True)
            suspects = context.rare_regimes(regimes.labels_)
            lesson = learn(
                self._scale.apply(table), regimes.labels_, suspects, self.n_components, trusted=True
            )
        self._baseline, self._incidents, self._stay = lesson.baseline, lesson.incidents, lesson.stay
        self.rare_regimes_ = list(lesson.incidents)
        return self

    def anomaly_scores(self, x: ArrayLike) -> Floats:
        """One score for each of the consecutive rows ``x``, (steps,). The threshold is 1."""
        return self._judge(x)[2].scores

    def is_anomalous(self, x: ArrayLike) -> Mask:
        """Whether each row is over the threshold, (steps,)."""
        return self.anomaly_scores(x) > 1

    def events(self, x: ArrayLike) -> list[Event]:
        """The flagged rows of ``x`` merged into events, the weightiest first. Empty if nothing is unusual."""
        baseline, values, verdict, labels = self._judge(x)
        with serial_blas():
            stretches = flagged_stretches(verdict.scores)
            return describe_events(stretches, baseline, values, verdict, labels, self._names)

    def _judge(self, x: ArrayLike) -> tuple[Baseline, np.ndarray, Verdict, np.ndarray]:
        check_is_fitted(self)
        values = self._scale.apply(checked_table(self, x, reset=False))
        # Too few rows for a window have no regime, and are judged in the closest one.
        unplaced = np.full(len(values), self.regimes_.n_regimes_)
        labels = self.regimes_.predict(x) if len(values) > self.window else unplaced
        labels = context.without_brief_visits(labels, self._stay, np.array(self.rare_regimes_))
        # A regime that keeps coming back was rare in the normal data by chance.
        once = context.seen_once(labels)
        recurring = {label: model for label, model in self._incidents.items() if label not in once}
        baseline = self._baseline._replace(models=self._baseline.models | recurring)
        with serial_blas():
            verdict = judge(baseline, values, score_rows(baseline.models, values, labels))
        if labels is unplaced:
            return baseline, values, verdict, verdict.context
        flag_whole_visits(verdict, labels, list(baseline.models), self.rare_regimes_)
        return baseline, values, verdict, labels
