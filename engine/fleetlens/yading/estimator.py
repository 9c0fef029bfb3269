"""The public estimator."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fleetlens.arrays import Floats, Integers, is_dask
from fleetlens.compute import serial_blas
from fleetlens.distributed.dispatch import as_row_array
from fleetlens.export.frames import Tabular
from fleetlens.fleet import Fleet
from fleetlens.row_array import RowArray
from fleetlens.series.profiles import Profile, profile_of
from fleetlens.series.sampling import evenly
from fleetlens.text.lists import listing
from fleetlens.validation import Estimator
from fleetlens.yading import metrics, sampling
from fleetlens.yading.cut import cut_survey, judge
from fleetlens.yading.frames import Reduction, plan_reduction
from fleetlens.yading.radii import inflection_radii
from fleetlens.yading.rare import smallest_group_seen
from fleetlens.yading.subset import Subset, checked_rows
from fleetlens.yading.survey import Placement, place_in_first, place_in_second, survey_fleet
from fleetlens.yading.traits import traits

type Compare = Literal["level", "shape", "change"]
type Series = ArrayLike | Mapping[str, ArrayLike] | Fleet

_PILOT_SIZE = 128
_PILOT_VALUES = 500_000
_HOSTS_A_CENTRE = 200
_WAYS = {"level": ("high", "low"), "change": ("rising", "falling")}


class Yading(Tabular, ClusterMixin, Estimator):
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
    baseline : by change, how many first steps are the baseline. By default, the earlier frames are.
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
    weights_ : how much each metric counts, from 0 to 1. One that is constant or only noise has little.
    smallest_group_ : a group with fewer hosts than this could have been missed.
    """

    def __init__(
        self,
        *,
        compare: Compare = "level",
        ordered: bool = True,
        radii: str | Sequence[float] = "auto",
        detail: int = 0,
        baseline: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.compare = compare
        self.ordered = ordered
        self.radii = radii
        self.detail = detail
        self.baseline = baseline
        self.random_state = random_state

    def fit(self, X: Series, y: None = None, *, rows: ArrayLike | None = None) -> Self:
        """Group the rows of ``X``, (hosts, steps), in which NaN and infinity mark missing values.

        Several metrics are a mapping from their names to such arrays, or a `Fleet`.
        With the integers ``rows``, the result is that for ``X[rows]``, which is never held whole.
        A Dask array gives the same results, and its series stay on the workers.
        """
        self._check_options()
        series = self._series(X, reset=True, rows=rows)
        self._hosts, self._times = _labels_of(X, rows)
        self._automatic: np.ndarray | None = None
        rng = np.random.default_rng(self.random_state)
        with serial_blas():
            self._plan(series, rng)
            first, *others = self._reductions.values()
            offset = first.offset / first.scale if self._is_ordered and not others else None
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

    def predict(self, X: Series) -> Integers:
        """The fitted group of each row of ``X``, or -1."""
        check_is_fitted(self)
        with self._reduce(self._matching(X)) as (frames, present):
            placement = place_in_first(frames, self._locator)
            place_in_second(frames, self._locator, placement)
        return self._numbering[self._judge(placement, present)[0]]

    @property
    def automatic_radii(self) -> Floats:
        """The ``radii_`` that "auto" gives."""
        if self._automatic is None:
            self._automatic = cut_survey(self._survey, None, 0).radii
        return self._automatic * self._unit

    def to_frame(self) -> pd.DataFrame:
        """A row for each host, by name if the input had names: its ``group`` and its ``outlier_score``."""
        check_is_fitted(self)
        return pd.DataFrame({"group": self.labels_, "outlier_score": self.outlier_scores_}, self._hosts)

    def traits(self) -> list[str]:
        """What sets each group apart, such as "high iowait, low requests"."""
        columns = dict(zip(self._reductions, metrics.columns_of([*self._reductions.values()]), strict=True))
        profiles = np.reshape(self._frame_profiles(), (-1, 3, self._width))
        return traits(profiles, columns, _WAYS.get(self.compare))

    def courses(self) -> pd.DataFrame:
        """Each ``group``'s ``low``, ``median`` and ``high`` in each ``metric`` at each frame's ``time``."""
        tables, reductions = [], self._reductions
        for group, profile in enumerate(self._frame_profiles()):
            for (metric, each), part in zip(
                reductions.items(), metrics.columns_of([*reductions.values()]), strict=True
            ):
                steps = (each.edges[:-1] + each.edges[1:]) // 2
                values = {
                    name: edge[part] * each.scale + each.offset for name, edge in profile._asdict().items()
                }
                times = steps if self._times is None else self._times[steps]
                tables.append(pd.DataFrame({"group": group, "metric": metric, "time": times, **values}))
        return pd.concat(tables, ignore_index=True)

    def _frame_profiles(self) -> list[Profile]:
        check_is_fitted(self)
        members = [evenly(np.flatnonzero(self.labels_ == k), _HOSTS_A_CENTRE) for k in range(self.n_groups_)]
        return (
            as_row_array(self.frames_).summarise(profile_of, members, "Describing the groups")
            if members
            else []
        )

    def _shown(self) -> pd.DataFrame | None:
        if not hasattr(self, "labels_"):
            return None
        names = self.to_frame().index.astype("str").groupby(self.labels_)
        table = pd.DataFrame(
            {"size": map(len, names.values()), "hosts": [listing(each, 5) for each in names.values()]},
            list(names),
        )
        return table.assign(traits=pd.Series(self.traits())).fillna("outliers").rename_axis("group")

    def _series(self, X: Series, *, reset: bool, rows: ArrayLike | None = None) -> dict[str, RowArray]:
        if isinstance(X, Fleet):
            self._has_order, X = X.ordered, {metric: X.values(metric) for metric in X.metrics}
        elif reset:
            self._has_order = True
        if not isinstance(X, Mapping) or issparse(X):
            return {"values": _checked(X, partial(validate_data, self, reset=reset), rows)}
        if len(counts := {np.shape(values)[:1] for values in X.values()}) != 1:
            raise ValueError(
                "The metrics must all have the same hosts." if counts else "There is no metric to group by."
            )
        return {metric: _checked(values, check_array, rows) for metric, values in X.items()}

    def _matching(self, X: Series) -> dict[str, RowArray]:
        series = self._series(X, reset=False)
        for metric, reduction in self._reductions.items():
            if metric not in series or series[metric].array.shape[1] != reduction.edges[-1]:
                raise ValueError(f"The groups were fitted to {reduction.edges[-1]:,} steps of {metric!r}.")
        return series

    @property
    def _is_ordered(self) -> bool:
        return bool(self.ordered and self._has_order)

    def _plan(self, series: dict[str, RowArray], rng: np.random.Generator) -> None:
        plan = partial(
            plan_reduction,
            by_shape=self.compare == "shape",
            by_change=self.compare == "change",
            ordered=self._is_ordered,
            baseline=self.baseline,
        )
        if any((self.baseline or 0) >= each.array.shape[1] for each in series.values()):
            raise ValueError(f"A baseline of {self.baseline:,} steps leaves none to compare.")
        planned = {metric: _plan_from_pilot(each, plan, rng) for metric, each in series.items()}
        if not (reductions := {metric: each for metric, each in planned.items() if each}):
            raise ValueError("There is nothing to group: every value is missing.")
        weights = np.ones(1)
        if len(reductions) > 1:
            sample = sampling.draw(np.arange(len(next(iter(series.values())))), metrics.SAMPLE_SIZE, rng)
            appraisals = [
                series[metric].summarise(partial(metrics.appraise, each), [sample], "Weighing the metrics")[0]
                for metric, each in reductions.items()
            ]
            scaled, weights = metrics.weighted(list(reductions.values()), appraisals)
            reductions = dict(zip(reductions, scaled, strict=True))
        self._reductions = reductions
        self.weights_ = dict.fromkeys(series, 0.0) | dict(zip(reductions, weights.tolist(), strict=True))

    def _reduce(self, series: dict[str, RowArray]) -> AbstractContextManager[tuple[RowArray, np.ndarray]]:
        reduce = partial(metrics.reduce_all, reductions=list(self._reductions.values()))
        first, *others = (series[metric] for metric in self._reductions)
        return first.reduce(reduce, self._width, "Reducing the series", others)

    @property
    def _width(self) -> int:
        return sum(len(each.offset) for each in self._reductions.values())

    @property
    def _unit(self) -> float:
        """From a sum over scaled frames to a mean in the metric's unit, if there is only one metric."""
        first, *others = self._reductions.values()
        return (1 if others else first.scale) / self._width

    def _cut_groups(self) -> Self:
        automatic = None if isinstance(self.radii, str) else self.automatic_radii / self._unit
        self._cut = cut_survey(self._survey, self._scaled_radii(), self.detail, automatic)
        if isinstance(self.radii, str) and self.radii == "auto":
            self._automatic = self._cut.radii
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
        if self.baseline is not None and not (isinstance(self.baseline, Integral) and self.baseline > 0):
            raise ValueError(f"baseline must be a whole number of steps, not {self.baseline!r}.")
        if not _are_radii(self.radii):
            raise ValueError(
                f"radii must be 'auto', 'kdis' or a list of positive numbers, not {self.radii!r}."
            )


def _checked(X: Any, validate: Callable[..., np.ndarray], rows: ArrayLike | None) -> RowArray:
    check = partial(validate, ensure_all_finite=False)
    if not is_dask(X):
        return RowArray(check(X) if rows is None else Subset(check(X), rows))
    series = as_row_array(X if rows is None else X[checked_rows(rows, np.shape(X)[0])])
    # scikit-learn would gather the array to check it, so it checks a likeness of one row.
    check(np.zeros((min(len(series), 1), *series.array.shape[1:]), series.array.dtype))
    return series


def _labels_of(X: Series, rows: ArrayLike | None) -> tuple[pd.Index | None, pd.Index | None]:
    """The names of the hosts and of the steps, if the input has them."""
    table = next(iter(X.values())) if isinstance(X, Mapping) else X
    if isinstance(table, Fleet | pd.DataFrame):
        hosts, times = (table.ids, table.times) if isinstance(table, Fleet) else table.axes
        return hosts if rows is None else hosts[rows], times
    return None if rows is None else pd.Index(rows), None


def _are_radii(radii: str | Sequence[float]) -> bool:
    if isinstance(radii, str):
        return radii in ("auto", "kdis")
    values = np.asarray(radii, dtype=object)
    if values.ndim != 1 or not len(values):
        return False
    return all(isinstance(value, Real) and 0 < float(value) < np.inf for value in values)


def _plan_from_pilot(
    series: RowArray, plan: Callable[[np.ndarray], Reduction], rng: np.random.Generator
) -> Reduction | None:
    """Plan the reduction from a few series that hold data, if any do."""
    size = int(np.clip(_PILOT_VALUES // series.array.shape[1], 16, _PILOT_SIZE))
    rows, stage = np.arange(len(series)), "Choosing the frames"
    while len(rows):
        pilot = sampling.draw(rows, size, rng)
        if reduction := series.summarise(partial(_plan_if_filled, plan), [pilot], stage)[0]:
            return reduction
        rows = np.flatnonzero(series.map(_have_data, stage)[0])
    return None


def _plan_if_filled(plan: Callable[[np.ndarray], Reduction], pilot: np.ndarray) -> Reduction | None:
    present = np.isfinite(pilot).any(axis=1)
    return plan(pilot[present]) if 2 * present.sum() >= len(pilot) else None


def _have_data(series: np.ndarray) -> tuple[np.ndarray]:
    return (np.array([np.isfinite(values).any() for values in series], bool),)
