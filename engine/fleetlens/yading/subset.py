"""Some rows of a fleet, without a copy of them all."""

import numpy as np
from numpy.typing import ArrayLike


class Subset:
    """Stands for ``array[rows]``, and reads only the rows that it is asked for."""

    def __init__(self, array: np.ndarray, rows: ArrayLike) -> None:
        self._array, self._rows = array, checked_rows(rows, len(array))
        self.shape, self.dtype = (len(self._rows), array.shape[1]), array.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: int | slice | np.ndarray) -> np.ndarray:
        return self._array[self._rows[rows]]


def checked_rows(rows: ArrayLike, n_hosts: int) -> np.ndarray:
    rows = np.asarray(rows)
    if (
        rows.ndim != 1
        or not len(rows)
        or rows.dtype.kind not in "iu"
        or rows.min() < 0
        or rows.max() >= n_hosts
    ):
        raise ValueError(f"rows must be one or more whole numbers from 0 to {n_hosts - 1:,}.")
    return rows
