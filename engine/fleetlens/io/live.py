"""Range queries against a live Prometheus, split to stay inside its limits."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Unpack

import pandas as pd

from fleetlens import progress
from fleetlens.fleet import Fleet
from fleetlens.io.connection import Connection, Overloaded
from fleetlens.io.errors import Unreadable, naming
from fleetlens.io.options import ReadOptions, step_seconds
from fleetlens.io.prometheus import Reply
from fleetlens.io.reader import read_replies

MAX_STEPS = 1_000_000
MAX_SAMPLES = 200_000_000  # each takes about 50 bytes while it is being read

_STEPS_PER_REQUEST = 11_000  # Prometheus' own limit
_SAMPLES_PER_REQUEST = 5_000_000  # a tenth of its default limit
_FIRST_STEPS = 16  # the first request is small, and shows how many series there are
_AUTOMATIC_STEPS = 1_100
_ROUND_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 86_400)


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
    query : one or more expressions. Series without a metric name are named after theirs.
    last : the length of the range, in seconds or as text such as "6h" or "7d".
    end : its end, by default now. A time without a zone is in ``zone``, or else in UTC.
    timeout : the seconds that one request may take.
    **options : see `ReadOptions`. The default ``step`` is a round one that gives about 1,000 steps at most.
    """
    queries = [text.strip() for text in ([query] if isinstance(query, str) else query) if text.strip()]
    if not queries:
        raise ValueError("Give a PromQL query.")
    grid = _grid(last, _epoch_seconds(end, options.get("zone")), step_seconds(options))
    options["step"] = grid.step / 1000
    with Connection(url, timeout) as connection, naming("Prometheus"):
        replies = [reply for text in queries for reply in _replies(connection, text, grid)]
    return read_replies(replies, "Prometheus", **options)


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
            reply = connection.range_query({"query": pinned, **grid.form(start, stop)})
        except Overloaded:
            most = (stop - start) // 4 or (stop - start) // 2
            if not most:
                raise
            continue
        for labels, _ in reply.series:
            labels.setdefault("__name__", " ".join(query.split()))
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
    except (ValueError, KeyError):
        raise ValueError(f"Set the end to a time such as 2026-03-14T09:00, not {end!r}.") from None
