"""The one data model: hosts × metrics × time, with attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fleetlens.arrays import Floats, Integers, is_dask
from fleetlens.receipt import Receipt
from fleetlens.text.lists import listing, unknown_name
from fleetlens.text.times import steps_between


class Metric(NamedTuple):
    name: str  # short enough for a sentence
    unit: str
    query: str  # that it came from, if that is more than its name

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass(frozen=True)
class Watch:
    """Which changes in a metric are news. A metric with no watch is searched for every kind."""

    kinds: tuple[Literal["rose", "fell", "apart", "silent"], ...] = ("rose", "fell")  # "apart" as the first
    least: float = 0.0  # the smallest change, in the metric's unit
    share: float = 0.0  # and as a share of the lower level
    gradual: bool = False  # whether slow growth is news, and not only the day's load
    load: bool = False  # whether it moves with the pods, so that a rollout explains a node's change
    never_normal: bool = False  # whether running apart is news among any hosts, and for up to a third of them
    priority: float = 0.0  # of what users feel, over what may cause it


class Origin(Protocol):
    """Where a fleet came from, if that can be asked for more."""

    def earlier(self, fleet: Fleet, metric: str, rows: Integers, days: int) -> Floats:
        """The series of these hosts, or of those that did their job, over the same hours some days before."""


class Fleet:
    """Metrics of many hosts on one grid. It never changes, so any number of users may share one.

    Parameters
    ----------
    values : mapping of metric name to a float array of shape (hosts, steps)
        NaN marks a missing value. The arrays, which may be memory maps or Dask's, are not copied.
    ids : the hosts' distinct names.
    times : one entry a step: a ``DatetimeIndex`` in UTC, step numbers, or the names of columns that have
        no order, such as error types.
    attributes : DataFrame with one row a host, in the order of ``ids``.
    units, queries : the unit and the query of each metric that has one.
    member : what one of the hosts is, such as "pod" or "GPU".
    related : other fleets of the same source, each under the attribute that names its hosts, such as "node".
    watches, origin : the `Watch` of each metric that has one, and the `Origin`.
    identity : the labels that select each host in PromQL, if its name alone does not. NaN is any value.
    receipt : what the reader understood. The fleet adds its own size, range and names.
    """

    def __init__(
        self,
        values: Mapping[str, Floats],
        *,
        ids: ArrayLike | None = None,
        times: ArrayLike | None = None,
        attributes: pd.DataFrame | None = None,
        units: Mapping[str, str] | None = None,
        queries: Mapping[str, str] | None = None,
        member: str = "host",
        related: Mapping[str, Fleet] | None = None,
        watches: Mapping[str, Watch] | None = None,
        origin: Origin | None = None,
        identity: pd.DataFrame | None = None,
        receipt: Receipt | None = None,
    ) -> None:
        self._values = {metric: _read_only(array) for metric, array in values.items()}
        shapes = {array.shape for array in self._values.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
            raise ValueError("A fleet needs one or more metrics, all of one shape (hosts, steps).")
        self.ids = pd.Index(np.arange(shape[0]) if ids is None else ids, dtype="str", name="host")
        self.times = pd.RangeIndex(shape[1], name="step") if times is None else pd.Index(times)
        if (len(self.ids), len(self.times)) != shape:
            raise ValueError(f"{len(self.ids)} ids and {len(self.times)} times do not fit values of {shape}.")
        self.attributes = (
            pd.DataFrame(index=self.ids) if attributes is None else attributes.set_axis(self.ids)
        )
        self.units, self.queries = (
            {name: text for name, text in (texts or {}).items() if name in values}
            for texts in (units, queries)
        )
        self.member, self.related = member, dict(related or {})
        self.watches, self.origin, self.identity = dict(watches or {}), origin, identity
        if unknown := [name for name in self.related if name not in self.attributes]:
            raise unknown_name("attribute", unknown[0], self.attributes.columns.astype("str"))
        self.receipt = self._described(receipt or Receipt())

    @property
    def metrics(self) -> list[str]:
        return list(self._values)

    @property
    def ordered(self) -> bool:
        """Whether the steps follow one another in time, as categories do not."""
        return not pd.api.types.is_string_dtype(self.times)

    def metric(self, name: str | None = None) -> Metric:
        """A metric by its name or its query. Neither is needed if there is only one."""
        if name is None and len(self._values) > 1:
            raise ValueError(f"This fleet has several metrics; name one of {listing(self.metrics)}.")
        if name not in self._values:
            known = [metric for metric in self._values if name is None or name == self.queries.get(metric)]
            if not known:
                raise unknown_name("metric", name, self.metrics)
            name = known[0]
        return Metric(name, self.units.get(name, ""), self.queries.get(name, ""))

    def values(self, metric: str | None = None) -> Floats:
        """One `metric` as a read-only (hosts, steps) array."""
        return self._values[self.metric(metric).name]

    def row(self, host: str) -> int:
        """The position of a host in `ids`."""
        return int(chosen_rows(self.ids, [host], self.member)[0])

    def host(self, host: str | None = None) -> pd.DataFrame:
        """One host's metrics, (steps, metrics). The name is optional with one host."""
        if host is None and len(self) > 1:
            raise ValueError(f"This fleet has several {self.member}s; name one of {listing(self.ids)}.")
        row = 0 if host is None else self.row(host)
        return pd.DataFrame({metric: array[row] for metric, array in self._values.items()}, index=self.times)

    def select(
        self, hosts: Any = None, metrics: str | Sequence[str] | None = None, between: Any = None
    ) -> Fleet:
        """Part of this fleet. Its hosts keep their order, and only a choice of them copies values.

        ``hosts`` is a name, names, or one boolean a host. ``between`` is a first and a last time.
        """
        rows = slice(None) if hosts is None else chosen_rows(self.ids, hosts, self.member)
        steps = steps_between(self, between) or slice(None)
        names = self.metrics if metrics is None else [metrics] if isinstance(metrics, str) else metrics
        return self.with_values(
            {self.metric(name).name: self.values(name)[rows, steps] for name in names},
            ids=self.ids[rows],
            times=self.times[steps],
            attributes=self.attributes.iloc[rows],
            identity=None if self.identity is None else self.identity.iloc[rows],
            related={name: other.select(between=between) for name, other in self.related.items()},
            receipt=replace(self.receipt, gaps=None),
        )

    def with_values(self, values: Mapping[str, Any], **changes: Any) -> Fleet:
        """A fleet like this one, with other values and any other ``changes`` to its arguments."""
        kept = ["ids", "times", "attributes", "units", "queries", "member", "related", "receipt"]
        kept += ["watches", "origin", "identity"]
        return Fleet(values, **{name: getattr(self, name) for name in kept} | changes)

    def _described(self, receipt: Receipt) -> Receipt:
        times = self.times
        dated = isinstance(times, pd.DatetimeIndex) and len(times) > 0
        return replace(
            receipt,
            hosts=len(self),
            metrics=tuple(self.metrics),
            units=dict(self.units),
            queries=self.queries
            | {
                f"{name} of {other.member}s": query
                for other in self.related.values()
                for name, query in other.queries.items()
            },
            related={other.member: len(other) for other in self.related.values()},
            member=self.member,
            attributes=tuple(map(str, self.attributes.columns)),
            steps=len(times),
            ordered=self.ordered,
            start=times[0].isoformat() if dated else None,
            end=times[-1].isoformat() if dated else None,
            step_seconds=(times[1] - times[0]).total_seconds() if dated and len(times) > 1 else None,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Fleet of {len(self):,} {self.member}s × {len(self.times):,} steps: {listing(self.metrics)}>"


def chosen_rows(hosts: pd.Index, selected: Any, member: str = "host") -> Integers:
    """The ascending positions of some ``hosts``, given as names or as one boolean each."""
    if isinstance(selected, pd.Series) and selected.dtype == bool and not selected.index.equals(hosts):
        labelled = len(selected) == len(hosts) and selected.index.isin(hosts).all()
        selected = selected.index[selected] if labelled else selected
    chosen = pd.Index([selected] if isinstance(selected, str) else selected).infer_objects()
    if pd.api.types.is_bool_dtype(chosen):
        if len(chosen) != len(hosts):
            raise ValueError(f"The selection has {len(chosen):,} entries, for {len(hosts):,} hosts.")
        return np.flatnonzero(chosen.fillna(False))
    rows = np.flatnonzero(hosts.isin(chosen))
    if len(unknown := chosen[~chosen.isin(hosts[rows])]):
        raise unknown_name(member, unknown[0], hosts.astype("str"))
    return rows


def _read_only(array: Floats) -> Floats:
    if is_dask(array):  # it has no values yet to change
        return array
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
