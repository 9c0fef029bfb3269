"""Attributes as small integers, so that counting hosts by value is one pass."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = "(none)"
PLACES = {"rack", "row", "node", "namespace", "cluster"}
PLACES |= {"site", "zone", "region", "datacenter", "datacentre", "dc"}
_MOST_NUMBERS = 12
_N_RANGES = 8
_ID_DIGITS = 7
_WHOLE = r"-?(?:0|[1-9]\d{0,14})"  # "007" is a name.
_DECIMAL = _WHOLE + r"(?:\.\d+)?(?:[eE][-+]?\d+)?"


class Coding(NamedTuple):
    """Host i has ``values[codes[i]]``, or none if its code is ``len(values)``."""

    codes: np.ndarray
    values: pd.Index  # as in the column
    numbers: pd.Index | None  # what the values amount to, ascending, if they are quantities or dates


class Category(NamedTuple):
    """Host i has ``values[codes[i]]``. The last value stands for none."""

    codes: np.ndarray
    values: pd.Index


def encode(column: pd.Series) -> Coding:
    """Code a column by its distinct values."""
    codes, values = pd.factorize(column)
    if isinstance(values, pd.CategoricalIndex):
        values = values.astype(values.categories.dtype)
    numbers = _numbers(values.infer_objects())
    if numbers is not None:
        coding = _reordered(Coding(codes, values, numbers), numbers.argsort())
        if np.diff(np.asarray(coding.numbers)).all():  # 1.1 and 1.10 are versions, not one number.
            return coding
    codes[codes < 0] = len(values)
    return Coding(codes.astype(np.min_scalar_type(len(values) + 1)), values, None)


def _numbers(values: pd.Index) -> pd.Index | None:
    """Text counts if it holds whole numbers, or many decimals. A few decimals are likely versions."""
    if values.dtype.kind in "iufM":
        return values
    if values.dtype != "str" or not len(values):
        return None
    many = len(values) > _MOST_NUMBERS
    if not re.fullmatch(_DECIMAL, values[0]):
        return None
    text = pa.array(values.array)
    if pc.all(pc.match_substring_regex(text, f"^{_WHOLE}$")).as_py():
        # Many numbers that are all long, such as job ids, name things.
        if many and pc.min(pc.binary_length(text)).as_py() >= _ID_DIGITS:
            return None
        return pd.Index(text.cast(pa.int64()).to_numpy())
    if not many or not pc.all(pc.match_substring_regex(text, f"^{_DECIMAL}$")).as_py():
        return None
    return pd.Index(text.cast(pa.float64()).to_numpy())


def _reordered(coding: Coding, order: np.ndarray) -> Coding:
    codes, values, numbers = coding
    ranks = np.full(len(values) + 1, len(values), np.min_scalar_type(len(values) + 1))
    ranks[order] = np.arange(len(values))
    return Coding(ranks.take(codes), values[order], None if numbers is None else numbers[order])


def to_category(coding: Coding) -> Category:
    """For display: the values in order, or ranges of equal size if there are many numbers."""
    codes, values, numbers = coding
    if numbers is None:
        codes, values, _ = _reordered(coding, values.astype("str").argsort())
    elif len(numbers) > _MOST_NUMBERS and numbers.dtype.kind != "M":
        hosts_below = np.cumsum(np.append(0, np.bincount(codes)[: len(numbers)]))
        ranges = pd.factorize(hosts_below[:-1] * _N_RANGES // hosts_below[-1])[0]
        bounds = pd.Series(numbers).groupby(ranges).agg(["first", "last"]).to_numpy()
        values = pd.Index([f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in bounds])
        codes = np.append(ranges, len(values)).astype(np.uint8)[codes]
    return Category(codes, values.astype("str").append(pd.Index([MISSING])))


def is_identifier(coding: Coding) -> bool:
    """Whether a column names hosts, as addresses and serial numbers do, and so cannot be a cause."""
    codes, values, numbers = coding
    if len(values) < 2:
        return False
    counts = np.bincount(codes)[: len(values)]
    alone = np.count_nonzero(counts == 1) / counts.sum()
    if numbers is None:
        return bool(alone > 0.5)
    if alone < 0.8 or numbers.dtype.kind == "M" or not np.isfinite(numbers[[0, -1]]).all():
        return False
    # Measurements are distinct too, but they have fractions, or a few ties and wide gaps.
    consecutive = float(numbers[-1]) - float(numbers[0]) < 2 * len(numbers)
    return bool((alone == 1 or consecutive) and not (numbers.to_numpy() % 1).any())
