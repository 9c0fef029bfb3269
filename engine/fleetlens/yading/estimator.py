"""The public estimator."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from numbers import Integral, Real
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fleetlens.arrays import Floats, Integers
from fleetlens.compute import serial_blas
from fleetlens.distributed.dispatch import as_row_array
from fleetlens.export.frames import Tabular
from fleetlens.fleet import Fleet
from fleetlens.row_array import RowArray
from fleetlens.series.profiles import Profile, profile_of
from fleetlens.series.sampling import evenly
from fleetlens.text.lists import listing
from fleetlens.validation import Estimator
from fleetlens.yading import metrics
from fleetlens.yading.cut import cut_survey, judge
from fleetlens.yading.frames import plan_reduction
from fleetlens.yading.inputs import Series, by_metric, labels_of
from fleetlens.yading.planning import plan_reductions
from fleetlens.yading.radii import inflection_radii
from fleetlens.yading.rare import smallest_group_seen
from fleetlens.yading.survey import Placement, place_in_first, place_in_second, survey_fleet
from fleetlens.yading.traits import traits

type Compare = Literal["level", "shape", "change"]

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
        series = by_metric(X, partial(validate_data, self), rows)
        self._is_ordered = bool(self.ordered and (X.ordered if isinstance(X, Fleet) else True))
        self._hosts, self._times = labels_of(X, rows)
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
        profiles = np.reshape(self._frame_profiles(), (-1, 3, self._width))
        return traits(profiles, self._columns, _WAYS.get(self.compare))

    def courses(self) -> pd.DataFrame:
        """Each ``group``'s ``low``, ``median`` and ``high`` in each ``metric`` at each frame's ``time``."""
        tables = []
        for group, profile in enumerate(self._frame_profiles()):
            for metric, each in self._reductions.items():
                steps = (each.edges[:-1] + each.edges[1:]) // 2
                edges = np.array(profile)[:, self._columns[metric]] * each.scale + each.offset
                values = dict(zip(Profile._fields, edges, strict=True))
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

    def _matching(self, X: Series) -> dict[str, RowArray]:
        series = by_metric(X, partial(validate_data, self, reset=False))
        for metric, reduction in self._reductions.items():
            if metric not in series or series[metric].array.shape[1] != reduction.edges[-1]:
                raise ValueError(f"The groups were fitted to {reduction.edges[-1]:,} steps of {metric!r}.")
        return series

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
        self._reductions, self.weights_ = plan_reductions(series, plan, rng)

    def _reduce(self, series: dict[str, RowArray]) -> AbstractContextManager[tuple[RowArray, np.ndarray]]:
        reduce = partial(metrics.reduce_all, reductions=list(self._reductions.values()))
        first, *others = (series[metric] for metric in self._reductions)
        return first.reduce(reduce, self._width, "Reducing the series", others)

    @property
    def _columns(self) -> dict[str, slice]:
        return dict(zip(self._reductions, metrics.columns_of([*self._reductions.values()]), strict=True))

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


def _are_radii(radii: str | Sequence[float]) -> bool:
    if isinstance(radii, str):
        return radii in ("auto", "kdis")
    values = np.asarray(radii, dtype=object)
    if values.ndim != 1 or not len(values):
        return False
    return all(isinstance(value, Real) and 0 < float(value) < np.inf for value in values)
