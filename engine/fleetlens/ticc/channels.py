"""From raw metrics to standardised channels, setting aside those that say nothing."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks, map_threads
from fleetlens.series.scale import central_range
from fleetlens.ticc.cleaning import clean
from fleetlens.ticc.windows import Series, make_series

_ROWS_A_TASK = 20_000
_ROUNDING = 8 * np.finfo(np.float64).eps
_DUPLICATE_CORRELATION = 1 - 1e-6
_MOST_MISSING = 0.3
# New data is held within this many deviations, so that its squares fit in float32.
_FARTHEST = 1e6


class Scaling(NamedTuple):
    """How one column becomes a standardised channel."""

    column: int
    low: float  # with `high`, the usual range
    high: float
    mean: float
    deviation: float


def learn_channels(
    x: np.ndarray, names: Sequence[Hashable], bounds: np.ndarray, window: int
) -> tuple[Series, list[Scaling], dict[Hashable, str]]:
    """Standardise ``x`` (steps, columns). Returns the series, its scalings, and why columns were left out."""
    values, gaps = np.zeros(x.shape[::-1], np.float32), np.zeros(x.shape[::-1], bool)
    found = map_threads(
        lambda column: _learn_scaling(x, column, bounds, window, values[column], gaps[column]),
        range(x.shape[1]),
        "Reading the metrics",
    )
    reasons = {column: reason for column, reason in enumerate(found) if isinstance(reason, str)}

    def kept() -> list[int]:
        return [column for column in range(len(found)) if column not in reasons]

    reasons |= dict.fromkeys(_too_gappy(gaps, kept()), "too many gaps")
    reasons |= {copy: f"duplicates {names[first]}" for copy, first in _duplicates(values, kept()).items()}
    if reasons:
        values, gaps = values[kept()], gaps[kept()]
    scalings = [s for s in found if isinstance(s, Scaling) and s.column not in reasons]
    set_aside = {names[column]: reason for column, reason in sorted(reasons.items())}
    return make_series(values, gaps, bounds, window), scalings, set_aside


def apply_channels(x: np.ndarray, scalings: list[Scaling], bounds: np.ndarray, window: int) -> Series:
    """Standardise new data as `learn_channels` did the data that was fitted."""
    values, gaps = np.empty((len(scalings), len(x)), np.float32), np.zeros((len(scalings), len(x)), bool)

    def fill(channel: int) -> None:
        column, low, high, mean, deviation = scalings[channel]
        raw = x[:, column].astype(np.float64)
        gaps[channel] = clean(raw, low, high, bounds, window)
        raw[gaps[channel]] = mean
        values[channel] = np.clip((raw - mean) / deviation, -_FARTHEST, _FARTHEST)

    map_threads(fill, range(len(scalings)))
    return make_series(values, gaps, bounds, window)


def _learn_scaling(
    x: np.ndarray, column: int, bounds: np.ndarray, window: int, out: np.ndarray, gaps: np.ndarray
) -> Scaling | str:
    """Standardise a column into ``out`` and return how, or return the reason that it cannot be done."""
    raw = x[:, column].astype(np.float64)
    finite = np.isfinite(raw)
    seen = raw if finite.all() else raw[finite]
    if not len(seen):
        return "no values"
    if _alike(seen.min(), seen.max()):
        return "constant"
    low, _, high = central_range(seen)
    gaps[:] = clean(raw, low, high, bounds, window)
    seen = raw[~gaps] if gaps.any() else raw
    if not len(seen):
        return "too many gaps"
    least, most = seen.min(), seen.max()
    if _alike(least, most):
        return "constant apart from spikes"
    # On the unit interval, squares neither overflow nor lose digits to an offset.
    span = most - least
    raw -= least
    raw /= span
    raw[gaps] = 0
    mean = raw.sum() / len(seen)
    raw -= mean
    raw[gaps] = 0
    deviation = np.sqrt(raw @ raw / len(seen))
    np.divide(raw, deviation, out=out)
    return Scaling(column, low, high, least + mean * span, float(deviation * span))


def _alike(least: float, most: float) -> bool:
    return bool(most - least <= _ROUNDING * max(abs(least), abs(most)))


def _too_gappy(gaps: np.ndarray, columns: list[int]) -> list[int]:
    """Columns to give up, worst first, until the rest are complete in most rows that have any value."""
    if not gaps.any():
        return []
    n_absent = gaps[columns].sum(axis=0)
    n_reporting = np.count_nonzero(n_absent < len(columns))
    dropped: list[int] = []
    for column in sorted(columns, key=lambda column: -np.count_nonzero(gaps[column]))[:-1]:
        if np.count_nonzero(n_absent == 0) >= (1 - _MOST_MISSING) * n_reporting:
            break
        dropped.append(column)
        n_absent -= gaps[column]
    return dropped


def _duplicates(values: np.ndarray, columns: list[int]) -> dict[int, int]:
    """Each of ``columns`` that is an earlier one in other units, with that earlier one."""

    def products_of(rows: slice) -> np.ndarray:
        chunk = values[columns, rows].astype(np.float64)
        return chunk @ chunk.T

    products = np.sum(map_chunks(products_of, values.shape[1], _ROWS_A_TASK), axis=0)
    norms = np.sqrt(products.diagonal())
    same = np.tril(abs(products) > _DUPLICATE_CORRELATION * np.outer(norms, norms), -1)
    return {copy: columns[row.argmax()] for copy, row in zip(columns, same, strict=True) if row.any()}
