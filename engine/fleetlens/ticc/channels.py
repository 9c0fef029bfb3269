"""From raw metrics to scaled channels, setting aside those that say nothing."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks, map_threads
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import central_range
from fleetlens.text.regimes import DUPLICATES, MOVES_WITH, TELLS_LESS
from fleetlens.ticc.cleaning import clean
from fleetlens.ticc.narrowing import narrow
from fleetlens.ticc.windows import Series, make_series

_ROWS_A_TASK = 20_000
_ROUNDING = 8 * np.finfo(np.float64).eps
_DUPLICATE_CORRELATION = 1 - 1e-6
_MOST_MISSING = 0.3
# New data is held within this many deviations, so that its squares fit in float32.
_FARTHEST = 1e6

USUAL_WINDOW = 5
_WIDEST_WINDOW = 1_000
# The automatic window holds this many values at most, and no more than one for every so many rows.
_USUAL_WIDTH, _ROWS_A_VALUE = 50, 8
# A host of up to so many channels is modelled whole, and a wider one by its most telling.
MOST_CHANNELS, _TELLING_CHANNELS, _FEWEST_CHANNELS = 64, 24, 8

_STRETCHES, _SHORTEST_STRETCH, _LONGEST_STRETCH = 16, 30, 400
_LEAST_QUIET_VARIANCE = 1e-3


class Scaling(NamedTuple):
    """How one column becomes a channel."""

    column: int
    low: float  # with `high`, the usual range
    high: float
    mean: float
    deviation: float
    gain: float  # by which the standardised column is magnified


def learn_channels(
    x: np.ndarray,
    names: Sequence[Hashable],
    bounds: np.ndarray,
    window: int | None,
    pinned: Sequence[int] = (),
) -> tuple[Series, list[Scaling], dict[Hashable, str]]:
    """Scale ``x`` (steps, columns). Returns the series, its scalings, and why columns were left out.

    A ``window`` of None is chosen to suit the channels and the rows.
    """
    values, gaps = np.zeros(x.shape[::-1], np.float32), np.zeros(x.shape[::-1], bool)
    found = map_threads(
        lambda column: _learn_scaling(x, column, bounds, _blip(window), values[column], gaps[column]),
        range(x.shape[1]),
        "Reading the metrics",
    )
    reasons = {column: reason for column, reason in enumerate(found) if isinstance(reason, str)}

    def kept() -> list[int]:
        return [column for column in range(len(found)) if column not in reasons]

    # A regime of n channels has n² / 2 parameters, and must have the rows to pay for them.
    affordable = np.sqrt(2 * len(x))
    if len(kept()) > np.clip(affordable, _FEWEST_CHANNELS, MOST_CHANNELS):
        most = int(np.clip(affordable / 2.5, _FEWEST_CHANNELS, _TELLING_CHANNELS))
        live = [column for column in pinned if column not in reasons]
        for column, leader in narrow(values, kept(), live, most).items():
            reasons[column] = TELLS_LESS if leader is None else f"{MOVES_WITH} {names[leader]}"
    reasons |= dict.fromkeys(_too_gappy(gaps, kept()), "too many gaps")
    reasons |= {copy: f"{DUPLICATES} {names[first]}" for copy, first in _duplicates(values, kept()).items()}
    if reasons:
        values, gaps = values[kept()], gaps[kept()]
    window = window or _automatic_window(*values.shape)
    if len(values) * window > _WIDEST_WINDOW:
        raise ValueError(
            f"{len(values):,} channels × a window of {window:,} is over the limit of "
            f"{_WIDEST_WINDOW:,} values; use fewer channels or a shorter window."
        )
    scalings = [s for s in found if isinstance(s, Scaling) and s.column not in reasons]
    set_aside = {names[column]: reason for column, reason in sorted(reasons.items())}
    series = make_series(values, gaps, bounds, window)
    return _magnified(series, scalings), scalings, set_aside


def _automatic_window(n_channels: int, steps: int) -> int:
    return int(np.clip(min(_USUAL_WIDTH, steps // _ROWS_A_VALUE) // max(n_channels, 1), 1, USUAL_WINDOW))


def _blip(window: int | None) -> int:
    """The longest spike or gap that is mended. A short window does not make more of them regimes."""
    return max(window or 0, USUAL_WINDOW)


def _magnified(series: Series, scalings: list[Scaling]) -> Series:
    """Apply the gains in place. Steps are found before that, as they matter only beside the whole range."""
    for channel, scaling in zip(series.values, scalings, strict=True):
        if scaling.gain != 1:
            channel *= scaling.gain
    return series


def _gain(channel: np.ndarray) -> float:
    """The factor that gives the quieter stretches of a standardised channel a variance of ½, at least.

    λ hides what varies far less than the channel's unit. With the whole series as the unit, one loud incident
    would hide the differences between all quiet regimes.
    """
    length = int(np.clip(len(channel) // _STRETCHES, _SHORTEST_STRETCH, _LONGEST_STRETCH))
    if len(channel) < length:
        return 1.0
    stretches = evenly(channel[: len(channel) // length * length].reshape(-1, length), 256)
    quiet = np.sort(stretches.var(axis=1))[len(stretches) // 4]
    return max(float(2 * (quiet + _LEAST_QUIET_VARIANCE)) ** -0.5, 1.0)


def apply_channels(x: np.ndarray, scalings: list[Scaling], bounds: np.ndarray, window: int) -> Series:
    """Standardise new data as `learn_channels` did the data that was fitted."""
    values, gaps = np.empty((len(scalings), len(x)), np.float32), np.zeros((len(scalings), len(x)), bool)

    def fill(channel: int) -> None:
        column, low, high, mean, deviation, _ = scalings[channel]
        raw = x[:, column].astype(np.float64)
        gaps[channel] = clean(raw, low, high, bounds, _blip(window))
        raw[gaps[channel]] = mean
        values[channel] = np.clip((raw - mean) / deviation, -_FARTHEST, _FARTHEST)

    map_threads(fill, range(len(scalings)))
    return _magnified(make_series(values, gaps, bounds, window), scalings)


def _learn_scaling(
    x: np.ndarray, column: int, bounds: np.ndarray, blip: int, out: np.ndarray, gaps: np.ndarray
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
    gaps[:] = clean(raw, low, high, bounds, blip)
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
    return Scaling(
        column,
        low,
        high,
        least + mean * span,
        float(deviation * span),
        _gain(out[~gaps] if gaps.any() else out),
    )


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
