"""Series to search, taken a chunk at a time so that no whole metric is ever copied."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks

_CHUNK_VALUES = 2_000_000
STAGE = "Looking for changes"

type RowIndex = np.ndarray | slice


class Tracks(NamedTuple):
    """The series of hosts, of lineages or of pools in one metric."""

    take: Callable[[RowIndex], np.ndarray]  # as from `float_rows`
    roles: np.ndarray  # one code a track, or -1 for a pool
    scatter: np.ndarray  # how far each may move when hosts are replaced, as a share of its level

    @property
    def pooled(self) -> bool:
        return bool(len(self.roles) and self.roles[0] < 0)

    def map[Result](
        self,
        function: Callable[[np.ndarray, np.ndarray], Result],
        n_steps: int,
        rows: np.ndarray | None = None,
    ) -> list[Result]:
        """``function(series, their rows)`` over chunks of all tracks, or of some."""

        def apply(chunk: slice) -> Result:
            if rows is None:
                return function(self.take(chunk), np.arange(chunk.start, chunk.stop))
            return function(self.take(rows[chunk]), rows[chunk])

        return map_chunks(apply, len(self.roles if rows is None else rows), chunk_size(n_steps))


def chunk_size(n_steps: int) -> int:
    return min(max(_CHUNK_VALUES // n_steps, 1), 8192)


def float_rows(values: np.ndarray, rows: RowIndex) -> np.ndarray:
    """Some rows as contiguous, read-only float32, so that each kernel is compiled once."""
    with np.errstate(over="ignore"):
        series = np.ascontiguousarray(values[rows], np.float32).view()
    series.flags.writeable = False
    return series
