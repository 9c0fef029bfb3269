"""Putting samples into the cells of the grid, and settling those that meet in one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleetlens.compute import map_chunks

_CHUNK_CELLS = 2**18
# float32 must leave a series at least this many distinct levels between its lowest and highest value.
_LEVELS = 1000


@dataclass
class Placed:
    """Samples with their host, slot and true tick: one by one, or for the rows and columns of a matrix."""

    hosts: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    ticks: np.ndarray  # of the axis
    times: np.ndarray  # places on it
    taken: np.ndarray | None = None  # as in `Samples`

    def listed(self) -> Placed:
        """The samples that have a value, one by one."""
        known = ~np.isnan(self.values)
        if self.values.ndim == 1 and known.all():
            return self
        where = np.nonzero(known)
        return Placed(
            self.hosts[where[0]], self.slots[where[-1]], self.values[known], self.ticks, self.times[where[-1]]
        )


@dataclass
class Tally:
    """What had to be settled, over all metrics."""

    duplicates: int = 0
    conflicts: int = 0
    averaged: int = 0
    infinite: int = 0
    gaps: int = 0


def fill(pieces: list[Placed], shape: tuple[int, int], tally: Tally) -> np.ndarray:
    """One metric's matrix. Of samples with one time the last is kept; others in one cell are averaged."""
    first = pieces[0]
    if len(pieces) == 1 and first.values.ndim == 2 and _distinct(first.hosts) and _distinct(first.slots):
        if first.values.shape == shape and _rising(first.hosts) and _rising(first.slots):
            return first.values
        matrix = np.full(shape, np.nan, first.values.dtype)
        matrix[np.ix_(first.hosts, first.slots)] = first.values
        return matrix

    pieces = [piece.listed() for piece in pieces]
    hosts, slots = _chained([p.hosts for p in pieces]), _chained([p.slots for p in pieces])
    values = _chained([piece.values for piece in pieces])
    matrix = np.full(shape, np.nan, values.dtype)
    flat = matrix.reshape(-1)

    def cells_of(rows: slice) -> np.ndarray:
        return hosts[rows] * np.int64(shape[1]) + slots[rows]

    # Threads may race for a cell, but every cell with two samples is settled afterwards.
    map_chunks(lambda rows: flat.put(cells_of(rows), values[rows]), len(values), _CHUNK_CELLS)
    if np.count_nonzero(flat == flat) < len(values):
        cells = cells_of(slice(None))
        writer, numbers = np.empty(len(flat), np.uint32), np.arange(len(cells), dtype=np.uint32)
        writer[cells] = numbers
        contested = np.zeros(len(flat), bool)
        contested[cells[writer[cells] != numbers]] = True
        rivals = contested[cells]
        ticks = _chained([piece.ticks[piece.times] for piece in pieces])
        settled = _settle(
            pd.DataFrame({"cell": cells[rivals], "tick": ticks[rivals], "value": values[rivals]}), tally
        )
        flat[settled.index] = settled
    return matrix


def _settle(rivals: pd.DataFrame, tally: Tally) -> pd.Series:
    kept = rivals.drop_duplicates(["cell", "tick"], keep="last")
    means = kept.groupby("cell")["value"].mean()
    tally.duplicates += len(rivals) - len(kept)
    tally.conflicts += len(rivals.drop_duplicates()) - len(kept)
    tally.averaged += len(kept) - len(means)
    return means


def finish(matrix: np.ndarray, tally: Tally) -> np.ndarray:
    """The matrix with infinities as gaps, and as float32 unless that would flatten a series."""
    narrow = matrix if matrix.dtype == np.float32 else np.empty(matrix.shape, np.float32)

    def scan(rows: slice) -> tuple[int, int, bool]:
        block = matrix[rows]
        gaps, infinite = block.size - int(np.count_nonzero(np.isfinite(block))), 0
        if gaps and (infinite := int(np.count_nonzero(endless := np.isinf(block)))):
            block[endless] = np.nan
        if narrow is matrix:
            return gaps, infinite, False
        with np.errstate(over="ignore"):
            narrow[rows] = block
            low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
            size, spread = np.maximum(np.abs(low), np.abs(high)), high - low
        single, double = np.finfo(np.float32), np.finfo(np.float64)
        flat = (spread < _LEVELS * single.eps * size) & (spread > double.eps * size)
        doubtful = flat | (size > single.max) | ((size > 0) & (size < single.tiny))
        return gaps, infinite, not np.array_equal(narrow[rows][doubtful], block[doubtful], equal_nan=True)

    gaps, infinite, lossy = np.sum(map_chunks(scan, len(matrix), _CHUNK_CELLS // matrix.shape[1] + 1), axis=0)
    tally.gaps += int(gaps)
    tally.infinite += int(infinite)
    return np.ascontiguousarray(matrix) if lossy or narrow is matrix else narrow


def _rising(places: np.ndarray) -> bool:
    return bool((places[1:] > places[:-1]).all())


def _distinct(places: np.ndarray) -> bool:
    return _rising(places) or len(pd.unique(places)) == len(places)


def _chained(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
