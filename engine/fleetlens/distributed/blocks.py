"""The rows of a Dask array, worked on where they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from fleetlens.distributed.tasks import as_task, compute, keep, run_alone
from fleetlens.row_array import RowArray


class DaskRowArray(RowArray):
    """`RowArray` in blocks of whole rows. ``held`` has the blocks' results, if the workers keep them."""

    def __init__(self, array: Any, held: list[Delayed] | None = None) -> None:
        array = da.asarray(array)
        if np.isnan(array.shape).any():  # as after a filter, or from a Dask DataFrame
            array = array.copy().compute_chunk_sizes()
        if any(len(chunks) > 1 for chunks in array.chunks[1:]):
            array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
        super().__init__(array)
        self._blocks = held or array.to_delayed().ravel().tolist()
        self._bounds = np.cumsum([0, *array.chunks[0]])

    def take(self, rows: np.ndarray, stage: str) -> np.ndarray:
        order = np.argsort(rows)
        taken = np.empty((len(rows), *self.array.shape[1:]), self.array.dtype)
        done = 0
        for piece in compute(self._pieces(rows[order]), stage):
            taken[order[done : done + len(piece)]] = piece
            done += len(piece)
        return taken

    def map(
        self, function: Callable[[np.ndarray], Any], stage: str, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        if not (pieces := self._blocks if rows is None else self._pieces(rows)):
            return function(np.empty((0, *self.array.shape[1:]), self.array.dtype))
        results = compute(list(map(as_task(function), pieces)), stage)
        return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))

    @contextmanager
    def reduce(
        self, function: Callable[..., Any], width: int, stage: str, others: Sequence[RowArray] = ()
    ) -> Iterator[tuple[RowArray, np.ndarray]]:
        beside = [da.asarray(other.array).rechunk((self.array.chunks[0], -1)) for other in others]
        blocks = [self._blocks, *(array.to_delayed().ravel() for array in beside)]
        # The array is only a recipe, so whoever keeps it holds none of the workers' memory.
        recipe = self.array.map_blocks(
            partial(_first_result, function),
            *beside,
            chunks=(self.array.chunks[0], (width,)),
            meta=np.empty((0, 0), np.float32),
        )
        with keep(list(map(as_task(function), *blocks, strict=True)), stage) as pairs:
            vector = np.concatenate(compute([pair[1] for pair in pairs], stage))
            yield DaskRowArray(recipe, [pair[0] for pair in pairs]), vector

    def summarise[Result](
        self, function: Callable[[np.ndarray], Result], selections: Sequence[np.ndarray], stage: str
    ) -> list[Result]:
        # One task takes all that is wanted of a block, or the block would be held until the last selection.
        wanted = np.unique(np.concatenate(selections))
        pooled = dask.delayed(np.concatenate)(self._pieces(wanted))
        places = [np.searchsorted(wanted, rows) for rows in selections]
        return compute([as_task(partial(_of_each, function, places))(pooled)], stage)[0]

    def _pieces(self, rows: np.ndarray) -> list[Delayed]:
        """Ascending ``rows``, block by block. A block that has none of them is never read."""
        shares = np.split(rows, np.searchsorted(rows, self._bounds[1:-1]))
        return [
            dask.delayed(getitem)(block, (share - start).astype(np.uint32))
            for block, start, share in zip(self._blocks, self._bounds, shares, strict=False)
            if len(share)
        ]


def each_batch[Result](
    function: Callable[..., Result], arrays: list[da.Array], size: int, stage: str
) -> list[Result]:
    """``function`` of the same rows of every array, at most ``size`` at a time. Blocks are only ever cut."""
    bounds = [np.cumsum(array.chunks[0]) for array in arrays]
    cuts = np.unique(np.concatenate([np.arange(0, len(arrays[0]), size), *bounds]))
    batches = (array.rechunk((tuple(np.diff(cuts).tolist()), -1)).to_delayed().ravel() for array in arrays)
    return compute(list(map(as_task(function), *batches, strict=True)), stage)


def _of_each[Result](
    function: Callable[[np.ndarray], Result], selections: list[np.ndarray], pooled: np.ndarray
) -> list[Result]:
    return [function(pooled[rows]) for rows in selections]


def _first_result(function: Callable[..., Any], *blocks: np.ndarray) -> np.ndarray:
    return run_alone(function, *blocks)[0]
