"""One subspace for a whole series."""

from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fleetlens.anomaly.subspace import (
    NEGLIGIBLE,
    Subspace,
    covariance_with_gaps,
    fill_gaps,
    principal_subspace,
)
from fleetlens.anomaly.tables import Standardiser, learn_scale, reporting
from fleetlens.arrays import Floats, Mask
from fleetlens.compute import map_chunks, serial_blas
from fleetlens.validation import Estimator, checked_table

_ROWS_A_TASK = 8_192
_MOST_CHANNELS = 2_000


class Statistics(NamedTuple):
    spe: Floats
    t2: Floats


class SubspaceDetector(Estimator):
    """Find rows that leave the principal subspace of normal data (SPE), or go far along it (T²).

    PCA monitoring as in Russell, Chiang and Braatz (2000). NaN and infinities are missing values.

    Parameters
    ----------
    n_components : how many components to keep, or below 1, the share of the variance that they must hold.
    false_alarm_rate : the share of the normal rows above SPE's threshold. T² is allowed a tenth of that.

    Attributes
    ----------
    n_components_ : the number kept.
    components_ : (n_components_, n) their directions, over the standardised channels.
    cumulative_variance_ : (n,) the share of the variance in the first 1, 2, … components.
    spe_threshold_, t2_threshold_ : set on the normal data, never on the data being scored.
    """

    _scale: Standardiser
    _subspace: Subspace
    spe_threshold_: float
    t2_threshold_: float

    def __init__(self, *, n_components: int | float = 0.95, false_alarm_rate: float = 0.01) -> None:
        self.n_components = n_components
        self.false_alarm_rate = false_alarm_rate

    def fit(self, x: ArrayLike, y: None = None) -> Self:
        """Learn from normal data ``x`` (steps, channels)."""
        rate = self.false_alarm_rate
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise ValueError(f"The false alarm rate must be a share between 0 and 1, not {rate!r}.")
        table = checked_table(self, x, reset=True)
        check_components(self.n_components, table.shape[1])
        if table.shape[1] > _MOST_CHANNELS:
            raise ValueError(f"{table.shape[1]:,} channels are over the limit of {_MOST_CHANNELS:,}.")
        if not np.isfinite(table).any():
            raise ValueError("The normal data has no values.")
        with serial_blas():
            self._scale = learn_scale(table, robust=False)
            centred = self._scale.apply(table, np.float64)
            covariance = covariance_with_gaps(centred)
            self._subspace = subspace = principal_subspace(covariance, self.n_components)
        self.n_components_, self.cumulative_variance_ = subspace.kept, subspace.explained
        self.components_ = subspace.axes[:, : subspace.kept].T
        seen = reporting(centred)
        spe, t2 = self._statistics(centred)
        # Where the subspace holds all of the data, SPE is rounding noise and must stay under its threshold.
        least = NEGLIGIBLE * table.shape[1]
        self.spe_threshold_ = max(float(np.quantile(spe[seen], 1 - rate)), least)
        self.t2_threshold_ = max(float(np.quantile(t2[seen], 1 - rate / 10)), least)
        return self

    def statistics(self, x: ArrayLike) -> Statistics:
        """Each row's SPE and T², both (steps,)."""
        return self._statistics(self._centred(x))

    def anomaly_scores(self, x: ArrayLike) -> Floats:
        """The larger of SPE and T², each over its threshold, (steps,)."""
        spe, t2 = self.statistics(x)
        return np.maximum(spe / self.spe_threshold_, t2 / self.t2_threshold_)

    def is_anomalous(self, x: ArrayLike) -> Mask:
        """Whether each row is over either threshold, (steps,)."""
        return self.anomaly_scores(x) > 1

    def contributions(self, x: ArrayLike) -> Floats | pd.DataFrame:
        """Each channel's part of each row's SPE, (steps, channels); a DataFrame if ``x`` is one."""
        centred = self._centred(x)
        with serial_blas():
            parts = np.square(self._subspace.residuals(fill_gaps(centred, self._subspace.precision)))
        return pd.DataFrame(parts, x.index, x.columns) if isinstance(x, pd.DataFrame) else parts

    def _centred(self, x: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._scale.apply(checked_table(self, x, reset=False), np.float64)

    def _statistics(self, centred: np.ndarray) -> Statistics:
        def of(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            return self._subspace.statistics(fill_gaps(centred[rows], precision))

        with serial_blas():
            precision = self._subspace.precision
            return Statistics(*np.hstack(map_chunks(of, len(centred), _ROWS_A_TASK, "Scoring the rows")))


def check_components(value: Any, n_channels: int) -> None:
    """Raise unless ``value`` is a possible count of components, or a share of the variance."""
    is_count = isinstance(value, Integral) and 1 <= int(value) <= n_channels
    if not (is_count or (isinstance(value, Real) and 0 < float(value) < 1)):
        raise ValueError(
            f"The number of components must be a whole number from 1 to {n_channels}, "
            f"or a share of the variance between 0 and 1, not {value!r}."
        )
