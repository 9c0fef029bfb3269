"""The public estimator."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fleetlens.arrays import Integers, is_dask
from fleetlens.compute import serial_blas
from fleetlens.distributed.dispatch import as_row_array
from fleetlens.row_array import RowArray
from fleetlens.validation import Estimator
from fleetlens.yading import sampling
from fleetlens.yading.cut import cut_survey, judge
from fleetlens.yading.frames import Reduction, plan_reduction, reduce_series
from fleetlens.yading.radii import inflection_radii
from fleetlens.yading.rare import smallest_group_seen
from fleetlens.yading.subset import Subset, checked_rows
from fleetlens.yading.survey import Placement, place_in_first, place_in_second, survey_fleet

type Compare = Literal["level", "shape", "change"]

_PILOT_SIZE = 128
_PILOT_VALUES = 500_000


class Yading(ClusterMixin, Estimator):
    """Groups the hosts of a fleet that behave alike, and ranks the odd ones.

    This is YADING (Ding et al., PVLDB 8(5), 2015), extended to fleets that are a continuum and to groups
    too rare for its sample.

    Parameters
    ----------
    compare : "level" compares the values; "shape" first takes away each series' mean and spread;
        "change" takes away its own baseline, and gives the most recent steps more weight.
    ordered : False for columns with no order, such as error types, which are then never averaged.
    radii : "auto" gives each group its own density radius; "kdis" takes the paper's inflection points;
        a list sets them by hand, in the units of ``kdis_``.
    detail : from -3 (coarser) to 3 (finer).
    random_state : seeds the samples.

    Attributes
    ----------
    labels_ : (hosts,) groups from 0 by falling size; -1 for an outlier or a host with no data.
    n_groups_ : the number of groups.
    outlier_scores_ : (hosts,) how far each host is from its group, over the distance at which it becomes
        an outlier. Hosts with no data share the highest score.
    kdis_ : the sample's distances to their 4th neighbours, descending. A distance is the mean absolute
        difference between two hosts' frames, in the metric's unit (standard deviations, by shape).
    radii_ : the density radii in force, ascending.
    frames_ : (hosts, d) float32, the reduced series as compared: centred, and scaled by one factor.
        After a fit to a Dask array, it is a lazy Dask array too.
    smallest_group_ : a group with fewer hosts than this could have been missed.
    """

    def __init__(
        self,
        *,
        compare: Compare = "level",
        ordered: bool = True,
        radii: str | Sequence[float] = "auto",
        detail: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.compare = compare
        self.ordered = ordered
        self.radii = radii
        self.detail = detail
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None, *, rows: ArrayLike | None = None) -> Self:
        """Group the rows of ``X``, (hosts, steps), in which NaN and infinity mark missing values.

        With the integers ``rows``, the result is that for ``X[rows]``, which is never held whole.
        A Dask array gives the same results, and its series stay on the workers.
        """
        self._check_options()
        series = self._series(X, reset=True, rows=rows)
        rng = np.random.default_rng(self.random_state)
        with serial_blas():
            plan = partial(
                plan_reduction,
                by_shape=self.compare == "shape",
                by_change=self.compare == "change",
                ordered=bool(self.ordered),
            )
            self._reduction = _plan_from_pilot(series, plan, rng)
            offset = self._reduction.offset / self._reduction.scale if self.ordered else None
            with self._reduce(series) as (frames, self._present):
                self.frames_ = frames.array
                self._survey, self._locator, self._placement = survey_fleet(
                    frames, np.flatnonzero(self._present), offset, rng
                )
            self.kdis_ = -np.sort(-self._survey.kdis[: self._survey.n_first]) * self._unit
            self.smallest_group_ = smallest_group_seen(
                int(self._present.sum()), self._survey.n_first, self._survey.k + 1
            )
            return self._cut_groups()

    def recut(self, *, detail: int | None = None, radii: str | Sequence[float] | None = None) -> Self:
        """A new estimator, equal to a fresh fit with these options, that shares this one's costly stages."""
        check_is_fitted(self)
        other = copy(self)
        other.detail = self.detail if detail is None else detail
        other.radii = self.radii if radii is None else radii
        other._check_options()
        with serial_blas():
            return other._cut_groups()

    def predict(self, X: ArrayLike) -> Integers:
        """The fitted group of each row of ``X``, or -1."""
        check_is_fitted(self)
        with self._reduce(self._series(X, reset=False)) as (frames, present):
            placement = place_in_first(frames, self._locator)
            place_in_second(frames, self._locator, placement)
        return self._numbering[self._judge(placement, present)[0]]

    def _series(self, X: ArrayLike, *, reset: bool, rows: ArrayLike | None = None) -> RowArray:
        check = partial(validate_data, self, reset=reset, ensure_all_finite=False)
        if not is_dask(X):
            return RowArray(check(X) if rows is None else Subset(check(X), rows))
        series = as_row_array(X if rows is None else cast(Any, X)[checked_rows(rows, np.shape(X)[0])])
        # scikit-learn would gather the array to check it, so it checks a likeness of one row.
        check(np.zeros((min(len(series), 1), *series.array.shape[1:]), series.array.dtype))
        return series

    def _reduce(self, series: RowArray) -> AbstractContextManager[tuple[RowArray, np.ndarray]]:
        reduce = partial(reduce_series, reduction=self._reduction)
        return series.reduce(reduce, len(self._reduction.offset), "Reducing the series")

    @property
    def _unit(self) -> float:
        """From a sum over scaled frames to a mean in the metric's unit."""
        return self._reduction.scale / len(self._reduction.offset)

    def _cut_groups(self) -> Self:
        self._cut = cut_survey(self._survey, self._scaled_radii(), self.detail)
        self.radii_ = self._cut.radii * self._unit
        labels, self.outlier_scores_ = self._judge(self._placement, self._present)
        sizes = np.bincount(labels + 1, minlength=self._cut.labels.max() + 2)[1:]
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        self._numbering = np.append(np.where(sizes > 0, ranks, -1), -1)
        self.labels_ = self._numbering[labels]
        self.n_groups_ = int(np.count_nonzero(sizes))
        return self

    def _judge(self, placement: Placement, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, scores = judge(placement, self._cut)
        labels[~present], scores[~present] = -1, max(scores[present].max(initial=0), 2.0)
        return labels, scores

    def _scaled_radii(self) -> np.ndarray | None:
        if not isinstance(self.radii, str):
            return np.unique(self.radii) / self._unit
        return inflection_radii(self.kdis_ / self._unit) if self.radii == "kdis" else None

    def _check_options(self) -> None:
        if self.compare not in ("level", "shape", "change"):
            raise ValueError(f"compare must be 'level', 'shape' or 'change', not {self.compare!r}.")
        if not isinstance(self.detail, Integral) or abs(self.detail) > 3:
            raise ValueError(f"detail must be a whole number from -3 to 3, not {self.detail!r}.")
        if not _are_radii(self.radii):
            raise ValueError(
                f"radii must be 'auto', 'kdis' or a list of positive numbers, not {self.radii!r}."
            )


def _are_radii(radii: str | Sequence[float]) -> bool:
    if isinstance(radii, str):
        return radii in ("auto", "kdis")
    values = np.asarray(radii, dtype=object)
    if values.ndim != 1 or not len(values):
        return False
    return all(isinstance(value, Real) and 0 < float(value) < np.inf for value in values)


def _plan_from_pilot(
    series: RowArray, plan: Callable[[np.ndarray], Reduction], rng: np.random.Generator
) -> Reduction:
    """Plan the reduction from a few series that hold data."""
    size = int(np.clip(_PILOT_VALUES // series.array.shape[1], 16, _PILOT_SIZE))
    rows, stage = np.arange(len(series)), "Choosing the frames"
    while len(rows):
        pilot = sampling.draw(rows, size, rng)
        if reduction := series.summarise(partial(_plan_if_filled, plan), [pilot], stage)[0]:
            return reduction
        rows = np.flatnonzero(series.map(_have_data, stage)[0])
    raise ValueError("There is nothing to group: every value is missing.")


def _plan_if_filled(plan: Callable[[np.ndarray], Reduction], pilot: np.ndarray) -> Reduction | None:
    present = np.isfinite(pilot).any(axis=1)
    return plan(pilot[present]) if 2 * present.sum() >= len(pilot) else None


def _have_data(series: np.ndarray) -> tuple[np.ndarray]:
    return (np.array([np.isfinite(values).any() for values in series], bool),)
