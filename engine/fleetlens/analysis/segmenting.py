"""The regimes and anomalies of every host of a fleet."""

from collections import Counter
from collections.abc import Sequence
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from fleetlens import progress
from fleetlens.anomaly.review import review
from fleetlens.arrays import is_dask
from fleetlens.compute import map_threads, thread_limit
from fleetlens.fleet import Fleet
from fleetlens.series.runs import runs
from fleetlens.text.regimes import NO_ORDER
from fleetlens.ticc import Ticc

_STAGE = "Segmenting every host"
_BATCHES = 1024  # Enough to keep the workers evenly busy, and too few to burden the scheduler.
# From so many hosts, processes repay the seconds that they take to start.
_MANY_HOSTS, _MANY_HOSTS_TO_CHOOSE_FOR = 100, 12
_SEGMENT = {"start": int, "stop": int, "regime": int}
_EVENT = _SEGMENT | {"score": float, "kind": "str", "sentence": "str"}


class Segmentation(NamedTuple):
    """Each host numbers its own regimes. ``start`` is a step, and ``stop`` the one after the last."""

    segments: pd.DataFrame  # host, start, stop, regime; in the fleet's order
    events: pd.DataFrame  # the same, and score, kind, sentence; highest score first
    skipped: dict[str, str]  # the hosts that could not be segmented, each with the reason


class _Host(NamedTuple):
    segments: list[tuple[Any, ...]]
    events: list[tuple[Any, ...]]
    refusal: str | None = None


def segment_hosts(fleet: Fleet, regimes: Ticc | None = None, *, normal: slice | None = None) -> Segmentation:
    """Fit a copy of ``regimes`` to each host on its own, and find the host's anomalies within them.

    The hosts are spread over the cores or, if the fleet's values are Dask arrays, over the workers.
    ``normal`` is a slice of steps that are known to be normal on every host.
    """
    if not fleet.ordered:
        raise ValueError(NO_ORDER)
    regimes = clone(regimes or Ticc())
    segment = partial(_segment, regimes, fleet.metrics, normal)
    metrics = [fleet.values(metric) for metric in fleet.metrics]
    many = len(fleet) >= (_MANY_HOSTS_TO_CHOOSE_FOR if regimes.n_regimes == "auto" else _MANY_HOSTS)
    spread = (
        _on_workers if is_dask(metrics[0]) else _on_processes if many and thread_limit() > 1 else _on_threads
    )
    hosts = spread(segment, metrics)
    skipped = {name: host.refusal for name, host in zip(fleet.ids, hosts, strict=True) if host.refusal}
    if skipped and len(skipped) == len(fleet):
        raise ValueError(Counter(skipped.values()).most_common(1)[0][0])
    events = _table(fleet.ids, [host.events for host in hosts], _EVENT)
    return Segmentation(
        _table(fleet.ids, [host.segments for host in hosts], _SEGMENT),
        events.sort_values("score", ascending=False, kind="stable", ignore_index=True),
        skipped,
    )


def _segment(regimes: Ticc, names: list[str], normal: slice | None, series: Sequence[np.ndarray]) -> _Host:
    if not np.isfinite(series).any():
        return _Host([], [], "Every value is missing.")
    frame = pd.DataFrame(dict(zip(names, series, strict=True)))
    try:
        model = clone(regimes).fit(frame)
        events = review(frame, model, normal).events
    except ValueError as error:
        return _Host([], [], str(error))
    return _Host(
        np.column_stack(runs(model.labels_)).tolist(),
        [tuple(getattr(event, name) for name in _EVENT) for event in events],
    )


def _on_threads(segment: partial[_Host], metrics: list[np.ndarray]) -> list[_Host]:
    caller = copy_context()

    def segment_row(row: int) -> _Host:
        # One host's stages would flicker over the fleet's progress, but it can still be cancelled.
        with progress.watch(lambda *_: caller.copy().run(progress.report)):
            return segment([values[row] for values in metrics])

    return map_threads(segment_row, range(len(metrics[0])), _STAGE)


def _on_processes(segment: partial[_Host], metrics: list[np.ndarray]) -> list[_Host]:
    """A short series is fitted mostly in Python, at which threads only take turns."""
    n_hosts, hosts = len(metrics[0]), []
    progress.report(_STAGE)
    tasks = (delayed(segment)(series) for series in zip(*metrics, strict=True))
    for host in Parallel(min(thread_limit(), n_hosts), return_as="generator")(tasks):
        hosts.append(host)
        progress.report(_STAGE, len(hosts) / n_hosts)
    return hosts


def _on_workers(segment: partial[_Host], metrics: list[Any]) -> list[_Host]:
    from fleetlens.distributed.blocks import each_batch

    size = -(-len(metrics[0]) // _BATCHES)
    return [host for batch in each_batch(partial(_batch, segment), metrics, size, _STAGE) for host in batch]


def _batch(segment: partial[_Host], *metrics: np.ndarray) -> list[_Host]:
    return [segment(series) for series in zip(*metrics, strict=True)]


def _table(ids: pd.Index, by_host: list[list[tuple[Any, ...]]], columns: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame([row for rows in by_host for row in rows], columns=list(columns)).astype(columns)
    table.insert(0, "host", ids.repeat([len(rows) for rows in by_host]))
    return table
