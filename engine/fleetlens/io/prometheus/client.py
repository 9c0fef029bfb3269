"""Range queries against a live Prometheus, split to stay inside its limits."""

import json
import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Unpack

import numpy as np
import pandas as pd

from fleetlens import progress
from fleetlens.fleet import Fleet
from fleetlens.io.assembly.counters import hint
from fleetlens.io.errors import Unreadable, naming
from fleetlens.io.formats.prometheus import Reply
from fleetlens.io.options import ReadOptions, step_seconds
from fleetlens.io.parsing.labels import METRIC
from fleetlens.io.parsing.table import numbered
from fleetlens.io.prometheus.connection import Connection, Overloaded
from fleetlens.io.prometheus.naming import split_name
from fleetlens.io.reader import read_replies

MAX_STEPS = 1_000_000
MAX_SAMPLES = 200_000_000  # each takes about 50 bytes while it is being read

_STEPS_PER_REQUEST = 11_000  # Prometheus' own limit
_SAMPLES_PER_REQUEST = 5_000_000  # a tenth of its default limit
_FIRST_STEPS = 16  # the first request is small, and shows how many series there are
_AUTOMATIC_STEPS = 1_100
_ROUND_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 86_400)
_EXACT_STEPS = {"nocache": "1"}  # or VictoriaMetrics moves a request's steps to suit its cache
_SELECTOR = re.compile(
    r"""([\w:.]*)\s*(?:\{((?:[^"'`}]|"(?:[^"\\]|\\.)*"|'[^']*'|`[^`]*`)*)\})?(\s*offset\s+\S+)?"""
)


@dataclass(frozen=True)
class _Grid:
    """Step i lies at ``first + i * step`` milliseconds."""

    first: int
    step: int
    count: int

    def form(self, start: int, stop: int) -> dict[str, str]:
        times = {"start": self.first + start * self.step, "end": self.first + (stop - 1) * self.step}
        return {name: f"{value / 1000:.3f}" for name, value in (times | {"step": self.step}).items()}


def read_prometheus(
    url: str,
    query: str | Sequence[str],
    *,
    last: str | float = "6h",
    end: str | datetime | None = None,
    timeout: float = 60,
    **options: Unpack[ReadOptions],
) -> Fleet:
    """Run PromQL queries over a range of time, as one fleet.

    Parameters
    ----------
    url : the server, with any path prefix. Secrets come from the environment: see `Connection`.
    query : one or more expressions, each perhaps with a name, as in "busy = 1 - idle".
    last : the length of the range, in seconds or as text such as "6h" or "7d".
    end : its end, by default now. A time without a zone is in ``zone``, or else in UTC.
    timeout : the seconds that one request may take.
    **options : see `ReadOptions`. The default ``step`` is a round one that gives about 1,000 steps at most.
    """
    texts = filter(None, map(str.strip, [query] if isinstance(query, str) else query))
    queries = {expression: name for name, expression in map(split_name, texts)}
    if not queries:
        raise ValueError("Give a PromQL query.")
    grid = _grid(last, _epoch_seconds(end, options.get("zone")), step_seconds(options))
    options["step"] = grid.step / 1000
    with Connection(url, timeout) as connection, naming("Prometheus"):
        answers = {text: list(_replies(connection, text, grid)) for text in queries}
        replies = [reply for answer in answers.values() for reply in answer]
        asked = options.get("counters")
        types = replies[0].types = connection.metric_types() if asked is None else {}
        names = {labels[METRIC] for reply in replies for labels, _ in reply.series}
        for name in names:
            if hint(name, types, names) if asked is None else any(each.startswith(name) for each in asked):
                for text, answer in answers.items():
                    _add_sample_times(connection, text, name, answer, grid)
    return _shortly_named(read_replies(replies, "Prometheus", **options), queries)


def _shortly_named(fleet: Fleet, names: dict[str, str]) -> Fleet:
    """The fleet with the ``names`` of expressions in their place. A label may follow either."""
    queries, taken = {}, list(fleet.metrics)
    for expression, name in zip(names, numbered([*taken, *names.values()])[len(taken) :], strict=True):
        long = " ".join(expression.split())
        for metric in fleet.metrics:
            if re.fullmatch(rf"{re.escape(long)}( \S+=(?![=~]).*)?", metric) and long != names[expression]:
                queries[metric] = name + metric.removeprefix(long)
    return fleet.with_values(
        {queries.get(metric, metric): fleet.values(metric) for metric in fleet.metrics},
        units={queries.get(metric, metric): unit for metric, unit in fleet.units.items()},
        queries={short: long for long, short in queries.items()},
    )


def _replies(connection: Connection, query: str, grid: _Grid) -> Iterator[Reply]:
    """One query's replies, from the newest steps back."""
    # Within one request, @ start() and @ end() would mean that request's own ends.
    whole = grid.form(0, grid.count)
    pinned = re.sub(r"@\s*(start|end)\s*\(\s*\)", lambda end: f"@ {whole[end[1]]}", query)
    stop, size, most, matched = grid.count, _FIRST_STEPS, _STEPS_PER_REQUEST, 0
    while stop:
        progress.report("Querying Prometheus", 1 - stop / grid.count)
        start = max(stop - min(size, most), 0)
        try:
            reply = connection.range_query({"query": pinned, **grid.form(start, stop), **_EXACT_STEPS})
        except Overloaded:
            most = (stop - start) // 4 or (stop - start) // 2
            if not most:
                raise
            continue
        for labels, _ in reply.series:
            labels.setdefault(METRIC, " ".join(query.split()))
        matched = max(matched, len(reply.series))
        if matched * grid.count > MAX_SAMPLES:
            raise Unreadable(
                f"{matched:,} series × {grid.count:,} steps is over the limit of {MAX_SAMPLES:,} samples; "
                "use a longer step, a shorter range or a narrower query"
            )
        stop, size = start, max(_SAMPLES_PER_REQUEST // matched, 1) if matched else 8 * size
        if not stop and not matched:
            reply.notes.append(f"No series matched {query}.")
        yield reply


def _add_sample_times(
    connection: Connection, query: str, name: str, replies: list[Reply], grid: _Grid
) -> None:
    """Ask when the samples of a raw counter were scraped. An expression's result has no such times."""
    counters = [
        (reply, place, labels, samples)
        for reply in replies
        for place, (labels, samples) in enumerate(reply.series)
        if labels[METRIC] == name
    ]
    if not (counters and (selector := _SELECTOR.fullmatch(query))):
        return
    if not selector[1]:  # `timestamp` drops the name, so it takes one metric at a time
        query = f"{{{METRIC}={json.dumps(name)},{selector[2]}}}{selector[3] or ''}"
    scraped: dict[frozenset[tuple[str, str]], list[np.ndarray]] = {}
    for reply in _replies(connection, f"timestamp({query})", grid):
        replies[0].partial |= reply.partial
        for labels, samples in reply.series:
            scraped.setdefault(_identity(labels), []).insert(0, samples)
    for reply, place, labels, samples in counters:
        steps, times = np.concatenate(scraped.get(_identity(labels), [np.full((1, 2), np.nan)])).T
        at = np.searchsorted(steps, samples[:, 0]).clip(max=len(steps) - 1)
        taken = np.where(steps[at] == samples[:, 0], times[at], np.nan)
        reply.series[place] = labels, np.column_stack([samples, taken])


def _identity(labels: dict[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in labels.items() if pair[0] != METRIC)


def _grid(last: str | float, end: float, step: float | None) -> _Grid:
    try:
        span = step_seconds({"step": last}) or 0
    except ValueError:
        raise ValueError(f"Set the range to a length of time such as 6h or 7d, not {last!r}.") from None
    step = step or next((size for size in _ROUND_SECONDS if span / size <= _AUTOMATIC_STEPS), 86_400)
    milliseconds = max(round(step * 1000), 1)
    count = int(span * 1000 // milliseconds) + 1
    if count > MAX_STEPS:
        raise ValueError(
            f"That range has {count:,} steps, over the limit of {MAX_STEPS:,}; use a longer step."
        )
    return _Grid(round(end * 1000) - (count - 1) * milliseconds, milliseconds, count)


def _epoch_seconds(end: str | datetime | None, zone: str | None) -> float:
    if end is None:
        return math.floor(time.time())
    try:
        moment = pd.to_datetime(end, format="ISO8601")
        return (moment if moment.tz else moment.tz_localize(zone or "UTC")).timestamp()
    except ValueError, KeyError:
        raise ValueError(f"Set the end to a time such as 2026-03-14T09:00, not {end!r}.") from None
