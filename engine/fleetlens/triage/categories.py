"""Attributes as small integers, so that counting hosts by value is one pass."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MISSING = "(none)"
_MOST_NUMBERS = 12
_N_RANGES = 8


class Category(NamedTuple):
    """Host i has ``values[codes[i]]``. The last value stands for none."""

    codes: np.ndarray
    values: pd.Index


def categorise(column: pd.Series) -> Category:
    """Code a column by its distinct values, or by ranges of equal size if it holds many numbers."""
    codes, values = pd.factorize(column, sort=True)
    if pd.api.types.is_numeric_dtype(values) and len(values) > _MOST_NUMBERS:
        hosts_below = np.cumsum(np.append(0, np.bincount(codes[codes >= 0])))
        ranges = pd.factorize(hosts_below[:-1] * _N_RANGES // hosts_below[-1])[0]
        bounds = pd.Series(values).groupby(ranges).agg(["first", "last"]).to_numpy()
        values = pd.Index([f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in bounds])
        codes = np.where(codes < 0, -1, ranges[codes])
    names = values.astype("str").append(pd.Index([MISSING]))
    return Category((codes % len(names)).astype(np.min_scalar_type(len(names))), names)


def categorise_all(attributes: pd.DataFrame) -> dict[str, Category]:
    return {str(name): categorise(column) for name, column in attributes.items()}
