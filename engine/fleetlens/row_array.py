"""The few things that an algorithm may do with a row for each host, wherever the rows are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fleetlens.compute import map_threads


class RowArray:
    """An array on this machine. `DaskRowArray` does the same for one that is spread over workers.

    A function that is given to `map` or `reduce` must treat each row on its own, and return a tuple of
    arrays with an entry for each.
    """

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def take(self, rows: np.ndarray, stage: str) -> np.ndarray:
        """Bring some rows here, in the order given."""
        return self.array[rows]

    def map(
        self, function: Callable[[np.ndarray], Any], stage: str, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """``function`` of all rows, or of some ascending ``rows``."""
        return function(self.array if rows is None else self.array[rows])

    @contextmanager
    def reduce(
        self, function: Callable[..., Any], width: int, stage: str, others: Sequence[RowArray] = ()
    ) -> Iterator[tuple[RowArray, np.ndarray]]:
        """``function``'s two results: float32 rows of ``width``, which stay in place, and a vector.

        It is given the same rows of this array and of the ``others``.
        """
        reduced, vector = function(self.array, *(other.array for other in others))
        yield RowArray(reduced), vector

    def summarise[Result](
        self, function: Callable[[np.ndarray], Result], selections: Sequence[np.ndarray], stage: str
    ) -> list[Result]:
        """``function`` of each small selection of ascending rows."""
        return map_threads(lambda rows: function(self.array[rows]), selections)
