"""The public face of TICC."""

from collections.abc import Collection, Hashable
from copy import copy
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fleetlens.arrays import Integers
from fleetlens.compute import serial_blas
from fleetlens.export.frames import Tabular
from fleetlens.series.runs import runs
from fleetlens.ticc import graph
from fleetlens.ticc.alternation import ROUGH, Fit, Penalties, update_and_assign
from fleetlens.ticc.assignment import cheapest_path, row_costs
from fleetlens.ticc.boundaries import sharpened
from fleetlens.ticc.channels import USUAL_WINDOW, apply_channels, learn_channels
from fleetlens.ticc.fitting import RegimeCount, fit_regimes
from fleetlens.ticc.own_scale import inner_moments, own_scale_precisions
from fleetlens.ticc.windows import Series
from fleetlens.validation import Estimator, checked_table

Auto = Literal["auto"]

_MOST_REGIMES = 64
# Below this, channels that depend on one another exactly give a Θ too large for float32 costs.
_LEAST_SPARSITY = 1e-5


class Ticc(Tabular, ClusterMixin, Estimator):
    """Cut a multivariate series into recurring regimes, each with a sparse dependency graph.

    Toeplitz inverse covariance-based clustering (Hallac, Vare, Boyd and Leskovec, KDD 2017).

    Parameters
    ----------
    n_regimes : K, or "auto" to choose it by CC-WAIC, or "quick" for a provisional K. Fewer than K come back
        if the data does not support that many.
    window : w, the number of consecutive rows that a regime's graph spans. "auto" gives 5, or fewer
        where the channels are many or the rows few.
    sparsity : λ, or "auto". Larger values leave fewer edges, and values under 1e-5 count as 1e-5.
    switch_penalty : β ≥ 0, or "auto". Larger values give longer segments.
    pinned : columns to model even on a host so wide that only the most telling ones are.
    random_state : seeds the restarts.

    Attributes
    ----------
    labels_ : (steps,) each row's regime, numbered by first appearance.
    n_regimes_, window_, sparsity_, switch_penalty_ : the values in force.
    selection_ : with "auto", the ``scores`` of each K and whether they were ``still_falling``; else None.
    channels_ : the n columns that were kept: their names, or their positions in an array.
    set_aside_ : the other columns, each with its reason.
    means_ : (K, n) each regime's mean, over the standardised channels.
    precisions_ : (K, nw, nw) each regime's Θ over a window of standardised channels, oldest row first.
        This is the paper's Θ, which gives the labels; `graph` is on each regime's own scale.
    converged_ : whether the labels settled and every lasso met its tolerance.
    """

    def __init__(
        self,
        *,
        n_regimes: RegimeCount = "auto",
        window: int | Auto = "auto",
        sparsity: float | Auto = "auto",
        switch_penalty: float | Auto = "auto",
        pinned: Collection[Hashable] = (),
        random_state: int | None = 0,
    ) -> None:
        self.n_regimes = n_regimes
        self.window = window
        self.sparsity = sparsity
        self.switch_penalty = switch_penalty
        self.pinned = pinned
        self.random_state = random_state

    def fit(self, x: ArrayLike, y: None = None, *, lengths: ArrayLike | None = None) -> Self:
        """Fit ``x`` (steps, channels), in which NaN and infinities are missing values.

        With ``lengths``, ``x`` is several hosts end to end. They share the regimes, but no window or switch
        penalty spans two of them.
        """
        window = None if self.window == "auto" else _count("window", self.window)
        n_regimes = self.n_regimes if self.n_regimes in ("auto", "quick") else _regime_count(self.n_regimes)
        sparsity = None if self.sparsity == "auto" else _sparsity(self.sparsity)
        switch_penalty = None if self.switch_penalty == "auto" else _switch_penalty(self.switch_penalty)
        table = self._table(x, reset=True)
        names = list(x.columns) if isinstance(x, pd.DataFrame) else list(range(table.shape[1]))
        if unknown := [name for name in self.pinned if name not in names]:
            raise ValueError(f"There is no column {unknown[0]!r} to pin.")
        pinned = [column for column, name in enumerate(names) if name in self.pinned]
        bounds = _host_bounds(lengths, len(table), window or USUAL_WINDOW)
        with serial_blas():
            series, scalings, set_aside = learn_channels(table, names, bounds, window, pinned)
            if not series.usable.any():
                raise ValueError(f"The series has too many gaps to fill one window of {series.window} rows.")
            seed = check_random_state(self.random_state).randint(2**31)
            fit, penalties, self.selection_ = fit_regimes(series, n_regimes, sparsity, switch_penalty, seed)
            self._inner_moments = inner_moments(series, fit)
        self._series, self._scalings, self.set_aside_ = series, scalings, set_aside
        self._times = x.index if isinstance(x, pd.DataFrame | pd.Series) else pd.RangeIndex(len(table))
        self.window_ = series.window
        self.channels_ = [names[scaling.column] for scaling in scalings]
        return self._publish(fit, penalties)

    def predict(self, x: ArrayLike, lengths: ArrayLike | None = None) -> Integers:
        """The regime of each row of new data with the same columns, (steps,)."""
        check_is_fitted(self)
        table = self._table(x, reset=False)
        bounds = _host_bounds(lengths, len(table), self.window_)
        with serial_blas():
            series = apply_channels(table, self._scalings, bounds, self.window_)
            costs = row_costs(series, self._fit.regimes, self.sparsity_)
        return self._labels(series, costs, self.switch_penalty_)

    def resegment(self, switch_penalty: float) -> Integers:
        """The fitted rows' labels under the fitted regimes and another β. The estimator does not change."""
        check_is_fitted(self)
        return self._labels(self._series, self._fit.costs, _switch_penalty(switch_penalty))

    def preview(self, *, sparsity: float | None = None, switch_penalty: float | None = None) -> Self:
        """A new estimator, one warm-started iteration away under another λ or β.

        Its regimes keep their numbers, even those that are left without rows.
        """
        check_is_fitted(self)
        penalties = Penalties(
            self.sparsity_ if sparsity is None else _sparsity(sparsity),
            self.switch_penalty_ if switch_penalty is None else _switch_penalty(switch_penalty),
        )
        fit = self._fit
        if self.channels_:
            with serial_blas():
                fit = update_and_assign(self._series, fit.moments, penalties, ROUGH, fit.regimes)
        other = copy(self).set_params(switch_penalty=penalties.switch)
        if sparsity is not None:
            other.set_params(sparsity=penalties.sparsity)
        return other._publish(fit, penalties)

    def graph(self, regime: int) -> pd.DataFrame:
        """A regime's edges, strongest first: ``source``, ``target``, ``lag`` and ``strength``.

        The strength is the partial correlation of the source with the target ``lag`` rows later. λ acts
        on the regime's own scale here, so that a quiet regime has edges too.
        """
        return graph.edges(self._precision(regime), self.channels_, self.window_)

    def betweenness(self, regime: int) -> pd.Series:
        """Each channel's betweenness centrality in a regime's graph, from 0 to 1."""
        return graph.betweenness(self._precision(regime), self.channels_, self.window_)

    def to_frame(self) -> pd.DataFrame:
        """Each stretch of one ``regime``: its first and last time, ``start`` and ``end``, and ``steps``."""
        check_is_fitted(self)
        starts, stops, labels = runs(self.labels_)
        times = {"start": self._times[starts], "end": self._times[stops - 1]}
        return pd.DataFrame({**times, "steps": stops - starts, "regime": labels})

    def courses(self) -> pd.DataFrame:
        """The modelled channels by time, in their own units, as they were after cleaning."""
        check_is_fitted(self)
        scaled = zip(self.channels_, self._series.values, self._scalings, strict=True)
        table = pd.DataFrame(
            {name: values.astype(float) / s.gain * s.deviation + s.mean for name, values, s in scaled},
            self._times,
        )
        is_whole = maximum_filter1d(self._series.usable, self.window_ | 1)
        return table.mul(np.where(is_whole, 1, np.nan), axis=0)

    def _shown(self) -> pd.DataFrame | None:
        return self.to_frame() if hasattr(self, "labels_") else None

    def _table(self, x: ArrayLike, *, reset: bool) -> np.ndarray:
        if isinstance(x, pd.Series | np.ndarray) and x.ndim == 1:
            x = np.asarray(x)[:, None]
        return checked_table(self, x, reset=reset, fewest_rows=1)

    def _publish(self, fit: Fit, penalties: Penalties) -> Self:
        self._fit = fit
        self.sparsity_, self.switch_penalty_ = penalties
        self.n_regimes_, self.converged_ = len(fit.regimes), fit.converged
        self.labels_ = sharpened(self._series, fit.regimes, fit.labels)
        gains = np.array([scaling.gain for scaling in self._scalings])
        self.means_ = np.array([regime.mean / gains for regime in fit.regimes])
        self._graphs: np.ndarray | None = None
        units = np.tile(np.outer(gains, gains), (self.window_, self.window_))
        self.precisions_ = np.array([regime.solution.precision * units for regime in fit.regimes])
        return self

    def _labels(self, series: Series, costs: np.ndarray, switch_penalty: float) -> np.ndarray:
        return sharpened(series, self._fit.regimes, cheapest_path(costs, switch_penalty, series.bounds)[0])

    def _precision(self, regime: int) -> np.ndarray:
        check_is_fitted(self)
        if regime not in range(self.n_regimes_):
            raise ValueError(f"There is no regime {regime}; they run from 0 to {self.n_regimes_ - 1}.")
        if self._graphs is None:
            with serial_blas():
                self._graphs = own_scale_precisions(self._series, self._inner_moments, self.sparsity_)
        return self._graphs[regime]


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"The {name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)


def _regime_count(value: Any) -> int:
    if (count := _count("number of regimes", value)) > _MOST_REGIMES:
        raise ValueError(f"The number of regimes can be {_MOST_REGIMES} at most, not {count}.")
    return count


def _sparsity(value: Any) -> float:
    return max(_penalty("sparsity", value), _LEAST_SPARSITY)


def _switch_penalty(value: Any) -> float:
    return _penalty("switch penalty", value)


def _penalty(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"The {name} must be a number of 0 or more, not {value!r}.")
    return float(value)


def _host_bounds(lengths: ArrayLike | None, steps: int, window: int) -> np.ndarray:
    counts = np.asarray([steps] if lengths is None else lengths)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or counts.sum() != steps:
        raise ValueError(f"The lengths must be whole numbers that add up to the {steps:,} rows.")
    if counts.min() <= window:
        raise ValueError(
            f"A series of {counts.min()} sample(s) is too short for a window of {window}; "
            f"it needs at least {window + 1}."
        )
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
