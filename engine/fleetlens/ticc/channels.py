"""From raw metrics to standardised channels: spikes, gaps, and channels that say nothing."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel, map_chunks, map_threads
from fleetlens.ticc.windows import Series

# A value is extreme if it lies further outside the central 98% than that range is wide: 7σ for a Gaussian.
_TAIL = 0.01
_ROWS_SAMPLED = 20_000
_ROUNDING = 8 * np.finfo(np.float64).eps
_DUPLICATE_CORRELATION = 1 - 1e-6
_MOST_MISSING = 0.3
# New data is held within this many deviations, so that its squares fit in float32.
_FARTHEST = 1e6


class Scaling(NamedTuple):
    """How one column becomes a standardised channel."""

    column: int
    low: float  # values beyond these two are extreme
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
    return _series(values, gaps, bounds, window), scalings, set_aside


def apply_channels(x: np.ndarray, scalings: list[Scaling], bounds: np.ndarray, window: int) -> Series:
    """Standardise new data as `learn_channels` did the data that was fitted."""
    values, gaps = np.empty((len(scalings), len(x)), np.float32), np.zeros((len(scalings), len(x)), bool)

    def fill(channel: int) -> None:
        column, low, high, mean, deviation = scalings[channel]
        raw = x[:, column].astype(np.float64)
        _mend(raw, low, high, bounds, window, gaps[channel])
        values[channel] = np.clip((raw - mean) / deviation, -_FARTHEST, _FARTHEST)

    map_threads(fill, range(len(scalings)))
    return _series(values, gaps, bounds, window)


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
    low, high = _fences(seen)
    _mend(raw, low, high, bounds, window, gaps)
    seen = raw[~gaps] if gaps.any() else raw
    if not len(seen):
        return "too many gaps"
    least, most = seen.min(), seen.max()
    if _alike(least, most):
        return "constant apart from spikes"
    # On the unit interval, squares neither overflow nor lose digits to an offset.
    unit = (seen - least) / (most - least)
    mean, deviation = least + unit.mean() * (most - least), unit.std() * (most - least)
    raw[gaps] = mean
    out[:] = (raw - mean) / deviation
    return Scaling(column, low, high, mean, deviation)


def _alike(least: float, most: float) -> bool:
    return most - least <= _ROUNDING * max(abs(least), abs(most))


def _fences(seen: np.ndarray) -> tuple[float, float]:
    sample = np.sort(seen[:: 1 + len(seen) // _ROWS_SAMPLED])
    tail = int(np.ceil(_TAIL * len(sample))) if len(sample) >= 20 else 0
    low, high = sample[tail], sample[-1 - tail]
    return low - (high - low), high + (high - low)


@kernel
def _mend(
    values: np.ndarray, low: float, high: float, bounds: np.ndarray, longest: int, gaps: np.ndarray
) -> None:
    """Bridge, in place, each run of up to ``longest`` missing or extreme values with a line.

    In longer runs, missing values are marked in ``gaps`` and extreme ones are clipped, unless the usual
    range is a single value, which would leave no trace of them.
    """
    for host in range(len(bounds) - 1):
        first, end = bounds[host], bounds[host + 1]
        last_good = first - 1
        for t in range(first, end + 1):
            if t < end and not low <= values[t] <= high:
                continue
            run = t - last_good - 1
            for bad in range(last_good + 1, t):
                if run <= longest:
                    before = values[last_good if last_good >= first else t]
                    after = values[t if t < end else last_good]
                    values[bad] = before + (after - before) * (bad - last_good) / (run + 1)
                elif not np.isfinite(values[bad]):
                    values[bad], gaps[bad] = low, True
                elif low < high:
                    values[bad] = min(max(values[bad], low), high)
            last_good = t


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

    products = np.sum(map_chunks(products_of, values.shape[1], _ROWS_SAMPLED), axis=0)
    norms = np.sqrt(products.diagonal())
    same = np.tril(abs(products) > _DUPLICATE_CORRELATION * np.outer(norms, norms), -1)
    return {copy: columns[row.argmax()] for copy, row in zip(columns, same, strict=True) if row.any()}


def _series(values: np.ndarray, gaps: np.ndarray, bounds: np.ndarray, window: int) -> Series:
    complete = ~gaps.any(axis=0)
    continues = complete.copy()
    continues[bounds[:-1]] = False
    n_windows = len(complete) - window + 1
    usable = np.zeros(len(complete), bool)
    centres = usable[window // 2 :][:n_windows]
    centres[:] = complete[:n_windows]
    for age in range(1, window):
        centres &= continues[age:][:n_windows]
    return Series(values, usable, bounds, window)
