"""Range queries, split to stay inside a server's limits, that ask only for what an earlier load lacks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple

import numpy as np

from fleetlens import progress
from fleetlens.io.errors import Unreadable
from fleetlens.io.formats.prometheus import Reply
from fleetlens.io.prometheus.connection import MOST_IN_FLIGHT, Connection, Overloaded
from fleetlens.io.prometheus.ranges import Grid

MAX_SAMPLES = 200_000_000  # each takes about 50 bytes while it is being read
STAGE = "Querying Prometheus"

_STEPS_PER_REQUEST = 11_000  # Prometheus' own limit
_SAMPLES_PER_REQUEST = 5_000_000  # a tenth of its default limit
_FIRST_STEPS = 16  # the first request is small, and shows how many series there are
_MOST_KEPT = 5_000_000  # samples of one query
_LATE = 180_000  # milliseconds before the newest value, in which samples may still have been on their way
_EXACT_STEPS = {"nocache": "1"}  # or VictoriaMetrics moves a request's steps to suit its cache
_OF_THE_RANGE = re.compile(r"(@\s*)(start|end)\s*\(\s*\)|\brange\(\s*\)")

type Series = dict[tuple[tuple[str, str], ...], np.ndarray]  # samples, by their labels


class Answer(NamedTuple):
    grid: Grid
    series: Series
    notes: list[str]
    partial: bool

    def reply(self) -> Reply:
        series = [(dict(labels), samples) for labels, samples in self.series.items()]
        return Reply(series, list(self.notes), partial=self.partial)


class Fetcher:
    """``kept`` holds this load's answers, which the next load takes as its ``earlier`` ones."""

    def __init__(self, connection: Connection, earlier: Mapping[tuple[str, int], Answer]) -> None:
        self.connection, self._earlier = connection, earlier
        self.kept: dict[tuple[str, int], Answer] = {}

    def fetch(self, query: str, grid: Grid, n_series: int = 0, lag: int = 0) -> Answer:
        """``n_series`` is how many the query reads, if known. ``lag`` tells apart ranges of one query."""
        old, n_known = self._earlier.get((query, lag)), 0
        fits = old and old.grid.step == grid.step and not (grid.first - old.grid.first) % grid.step
        if old and fits and old.grid.first <= grid.first and not _OF_THE_RANGE.search(query):
            newest = 1000 * max((samples[-1, 0] for samples in old.series.values()), default=0)
            n_known = int(np.clip((newest - _LATE - grid.first) // grid.step + 1, 0, grid.size - 1))
        pieces: dict[tuple[tuple[str, str], ...], list[np.ndarray]] = {}
        notes, partial = dict[str, None](), False
        for reply in self._replies(query, grid, n_known, n_series):
            notes |= dict.fromkeys(reply.notes)
            partial |= reply.partial
            for labels, samples in reply.series:
                pieces.setdefault(tuple(labels.items()), []).append(samples)
        if old and n_known:
            bounds = (grid.first + (np.array([0, n_known]) - 0.5) * grid.step) / 1000
            for key, samples in old.series.items():
                start, stop = samples[:, 0].searchsorted(bounds)
                if start < stop:
                    pieces.setdefault(key, []).append(samples[start:stop])
        series = {
            key: np.concatenate(parts[::-1]) if parts[1:] else parts[0] for key, parts in pieces.items()
        }
        answer = Answer(grid, series, list(notes), partial)
        if not partial and len(series) * grid.size <= _MOST_KEPT:
            self.kept[query, lag] = answer
        return answer

    def _replies(self, query: str, grid: Grid, first: int, n_series: int) -> Iterator[Reply]:
        """The replies for the steps from ``first`` on, newest first."""
        # Within one request, @ start(), @ end() and range() would be those of that request.
        whole = grid.form()
        pinned = _OF_THE_RANGE.sub(
            lambda found: f"@ {whole[found[2]]}" if found[1] else f"{(grid.last - grid.first) // 1000}s",
            query,
        )
        stop, most, matched = grid.size, _STEPS_PER_REQUEST, 0
        size = max(4 * _SAMPLES_PER_REQUEST // n_series, 1) if n_series else _FIRST_STEPS
        while stop > first:
            progress.report(None if n_series else STAGE, 1 - stop / grid.size)
            start = max(stop - min(size, most), first)
            try:
                reply = self.connection.range_query(
                    {"query": pinned, **grid.part(start, stop).form(), **_EXACT_STEPS}
                )
            except Overloaded:
                most = (stop - start) // 4 or (stop - start) // 2
                if not most:
                    raise
                continue
            matched = max(matched, len(reply.series))
            if matched * grid.size > MAX_SAMPLES:
                raise Unreadable(
                    f"{matched:,} series × {grid.size:,} steps is over the limit of {MAX_SAMPLES:,} samples; "
                    "use a longer step, a shorter range or a narrower query"
                )
            stop = start
            if not n_series:
                size = max(_SAMPLES_PER_REQUEST // matched, 1) if matched else 8 * size
            yield reply


def side_by_side[Item, Result](
    ask: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result | Unreadable]:
    """Each item's answer or refusal. These threads mostly wait, so they are not the engine's."""

    def attempt(place: int) -> Result | Unreadable:
        progress.report(STAGE, place / len(items))
        try:
            return ask(items[place])
        except Unreadable as error:
            return error

    with ThreadPoolExecutor(MOST_IN_FLIGHT, "prometheus") as pool:
        try:
            futures = [pool.submit(copy_context().run, attempt, place) for place in range(len(items))]
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)
