"""A live Prometheus as a fleet: the signals that are found on it, or queries that are given."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Unpack

import numpy as np

from fleetlens.fleet import Fleet
from fleetlens.io.assembly.counters import hint
from fleetlens.io.errors import naming
from fleetlens.io.formats.prometheus import Reply
from fleetlens.io.options import ReadOptions, check, step_seconds
from fleetlens.io.parsing.labels import METRIC
from fleetlens.io.parsing.table import numbered
from fleetlens.io.prometheus.connection import Connection
from fleetlens.io.prometheus.fetching import Fetcher
from fleetlens.io.prometheus.naming import split_name
from fleetlens.io.prometheus.ranges import Grid, range_end, round_step, span_seconds
from fleetlens.io.prometheus.server import Server, read_signals
from fleetlens.io.prometheus.writing import matchers
from fleetlens.io.reader import read_replies, with_inventory

_AUTOMATIC_STEPS = 1_100
_SHORTEST_STEP = 15
_SELECTOR = re.compile(
    r"""([\w:.]*)\s*(?:\{((?:[^"'`}]|"(?:[^"\\]|\\.)*"|'[^']*'|`[^`]*`)*)\})?(\s*offset\s+\S+)?"""
)


def read_prometheus(
    url: str,
    query: str | Sequence[str] | None = None,
    *,
    match: str = "",
    signals: Sequence[str] = (),
    last: str | float = "6h",
    end: str | datetime | None = None,
    at: str | datetime | None = None,
    timeout: float = 60,
    earlier: Fleet | None = None,
    **options: Unpack[ReadOptions],
) -> Fleet:
    """A range of time as one fleet. With no ``query``, it holds the signals that are found on the server.

    Parameters
    ----------
    url : the server, with any path prefix. Secrets come from the environment: see `Connection`.
    query : one or more PromQL expressions, each perhaps with a name, as in "busy = 1 - idle".
    match, signals : with no query, matchers such as 'namespace="shop"', and metrics to read as well.
    last : the length of the range, in seconds or as text such as "6h" or "7d".
    end : its end, by default now. A time without a zone is in ``zone``, or else in UTC.
    at : an alert's time, which the range is then moved back to hold.
    timeout : the seconds that one request may take.
    earlier : a fleet from an earlier call. What it fetched is not asked for again.
    **options : see `ReadOptions`. The default ``step`` is a round one that gives about 1,000 steps at most.
    """
    check(options)
    span, step, zone = span_seconds(last), step_seconds(options), options.get("zone")
    until = range_end(end, at, span, zone)
    server, before = Server(url, timeout), earlier.origin if earlier else None
    if isinstance(before, Server) and before.url == url:
        server = Server(url, timeout, before.asked, before.plan, inherited=dict(before.kept))
    if query is not None and (match or signals):
        raise ValueError("A match and signals apply to what is discovered; write them into your query.")
    narrowed = matchers(match)
    with Connection(url, timeout) as connection, naming("Prometheus"):
        fetcher = Fetcher(connection, server.inherited)
        if query is None:
            fleet = read_signals(
                fetcher,
                server,
                narrowed,
                [signals] if isinstance(signals, str) else signals,
                until,
                span,
                step,
                zone or "UTC",
            )
        else:
            texts = filter(None, map(str.strip, [query] if isinstance(query, str) else query))
            queries = {expression: name for name, expression in map(split_name, texts)}
            grid = Grid.ending(until, span, step or round_step(max(span / _AUTOMATIC_STEPS, _SHORTEST_STEP)))
            replies = _replies(fetcher, list(queries), grid, options.get("counters"))
    server.kept |= fetcher.kept
    server.inherited = {key: answer for key, answer in server.inherited.items() if key[1]}
    if query is None:
        return with_inventory(fleet, options)
    server.plan, options["step"] = None, grid.step / 1000
    return _shortly_named(read_replies(replies, "Prometheus", **options), queries, server)


def _replies(fetcher: Fetcher, queries: list[str], grid: Grid, counters: Sequence[str] | None) -> list[Reply]:
    if not queries:
        raise ValueError("Give a PromQL query.")
    replies = [fetcher.fetch(query, grid).reply() for query in queries]
    for query, reply in zip(queries, replies, strict=True):
        reply.notes += [] if reply.series else [f"No series matched {query}."]
        for labels, _ in reply.series:
            labels.setdefault(METRIC, " ".join(query.split()))
    types = replies[0].types = fetcher.connection.metric_types() if counters is None else {}
    names = {labels[METRIC] for reply in replies for labels, _ in reply.series}
    for name in names:
        if hint(name, types, names) if counters is None else any(each.startswith(name) for each in counters):
            for query, reply in zip(queries, replies, strict=True):
                _add_sample_times(fetcher, query, name, reply, grid)
    return replies


def _add_sample_times(fetcher: Fetcher, query: str, name: str, reply: Reply, grid: Grid) -> None:
    """Ask when the samples of a raw counter were scraped. An expression's result has no such times."""
    counters = [place for place, (labels, _) in enumerate(reply.series) if labels[METRIC] == name]
    if not (counters and (selector := _SELECTOR.fullmatch(query))):
        return
    if not selector[1]:  # `timestamp` drops the name, so it takes one metric at a time
        query = f"{{{METRIC}={json.dumps(name)},{selector[2]}}}{selector[3] or ''}"
    answer = fetcher.fetch(f"timestamp({query})", grid)
    reply.partial |= answer.partial
    scraped = {_identity(dict(labels)): samples for labels, samples in answer.series.items()}
    for place in counters:
        labels, samples = reply.series[place]
        steps, times = scraped.get(_identity(labels), np.full((1, 2), np.nan)).T
        at = np.searchsorted(steps, samples[:, 0]).clip(max=len(steps) - 1)
        taken = np.where(steps[at] == samples[:, 0], times[at], np.nan)
        reply.series[place] = labels, np.column_stack([samples, taken])


def _shortly_named(fleet: Fleet, names: dict[str, str], server: Server) -> Fleet:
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
        origin=server,
    )


def _identity(labels: dict[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in labels.items() if pair[0] != METRIC)
