"""Codes: a small whole number for each row, which stands for its host, its time or its series.

Long tables are worked through in chunks. NumPy would widen all the codes at once to index by them, and the
fresh memory for that costs more than the work.
"""

import numpy as np
import pandas as pd

from fleetlens.compute import map_chunks

CHUNK_ROWS = 2**17


def look_up(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """``values[codes]``."""
    found = np.empty(len(codes), values.dtype)
    map_chunks(lambda rows: values.take(codes[rows], out=found[rows], mode="wrap"), len(codes), CHUNK_ROWS)
    return found


def follows(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether ``codes`` has only one value in each group."""
    unseen = -2  # as -1 is the code of an empty cell
    one = np.full(groups.max(initial=0) + 2, unseen, np.promote_types(codes.dtype, np.int8))
    for start in range(0, len(codes), CHUNK_ROWS):
        own, group = codes[start : start + CHUNK_ROWS], groups[start : start + CHUNK_ROWS].astype(np.intp)
        new = one.take(group) == unseen
        one[group[new]] = own[new]
        if (one.take(group) != own).any():
            return False
    return True


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each distinct pair of codes, counted from 0 in the order of appearance."""
    pairs = np.multiply(first, int(second.max(initial=0)) + 2, dtype=np.int64)
    pairs += second
    return pd.factorize(pairs)[0]


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Where each of the codes 0, 1, … first appears."""
    rows = np.zeros(codes.max(initial=-1) + 1, np.int64)
    for stop in range(len(codes), 0, -CHUNK_ROWS):
        backwards = np.arange(stop - 1, max(stop - CHUNK_ROWS, 0) - 1, -1)
        rows[codes[backwards[-1] : stop][::-1]] = backwards
    return rows
