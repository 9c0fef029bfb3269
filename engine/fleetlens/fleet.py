"""The one data model: hosts × metrics × time, with attributes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fleetlens.names import listing, unknown_name
from fleetlens.receipt import Receipt


class Fleet:
    """Metrics of many hosts on one grid. It never changes, so any number of users may share one.

    Parameters
    ----------
    values : mapping of metric name to a float array of shape (hosts, steps)
        NaN marks a missing value. The arrays, which may be memory maps, are not copied.
    ids : the hosts' distinct names.
    times : one entry a step: a ``DatetimeIndex`` in UTC, step numbers, or the names of columns that have
        no order, such as error types.
    attributes : DataFrame with one row a host, in the order of ``ids``.
    units : the unit of each metric that has one.
    receipt : what the reader understood. The fleet adds its own size, range and names.
    """

    def __init__(
        self,
        values: Mapping[str, np.ndarray],
        *,
        ids: ArrayLike | None = None,
        times: ArrayLike | None = None,
        attributes: pd.DataFrame | None = None,
        units: Mapping[str, str] | None = None,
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
        self.units = dict(units or {})
        self.receipt = self._described(receipt or Receipt())

    @property
    def metrics(self) -> list[str]:
        return list(self._values)

    @property
    def ordered(self) -> bool:
        """Whether the steps follow one another in time, as categories do not."""
        return not pd.api.types.is_string_dtype(self.times)

    def values(self, metric: str | None = None) -> np.ndarray:
        """One metric as a read-only (hosts, steps) array. The name is optional with one metric."""
        if metric is None:
            if len(self._values) > 1:
                raise ValueError(f"This fleet has several metrics; name one of {listing(self.metrics)}.")
            metric = self.metrics[0]
        if metric not in self._values:
            raise unknown_name("metric", metric, self.metrics)
        return self._values[metric]

    def row(self, host: str) -> int:
        """The position of a host in `ids`."""
        rows = np.flatnonzero(self.ids == host)
        if not len(rows):
            raise unknown_name("host", host, self.ids)
        return int(rows[0])

    def host(self, host: str | None = None) -> pd.DataFrame:
        """One host's metrics, (steps, metrics). The name is optional with one host."""
        if host is None and len(self) > 1:
            raise ValueError(f"This fleet has several hosts; name one of {listing(self.ids)}.")
        row = 0 if host is None else self.row(host)
        return pd.DataFrame({metric: array[row] for metric, array in self._values.items()}, index=self.times)

    def _described(self, receipt: Receipt) -> Receipt:
        times = self.times
        dated = isinstance(times, pd.DatetimeIndex) and len(times) > 0
        return replace(
            receipt,
            hosts=len(self),
            metrics=tuple(self.metrics),
            units=dict(self.units),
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
        return f"<Fleet of {len(self):,} hosts × {len(self.times):,} steps: {listing(self.metrics)}>"


def _read_only(array: np.ndarray) -> np.ndarray:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
