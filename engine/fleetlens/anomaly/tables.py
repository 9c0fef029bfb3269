"""From a user's table to numbers on a common scale."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks, map_threads
from fleetlens.series.scale import central_range

_ROWS_A_TASK = 16_384
_ROUNDING = 1e-12
# A constant metric has no scale, so any move away from its value counts as this many deviations.
_MOVED = 30.0
# Values are held within this many deviations, so that their squares fit in float32 after whitening.
_FARTHEST = 1e9


class Standardiser(NamedTuple):
    """Each column's centre and spread, (n,). The spread is 0 if it is constant and NaN if it is empty."""

    centre: np.ndarray
    spread: np.ndarray

    def within(self, table: np.ndarray) -> Standardiser:
        """The robust scale of ``table``, some of the rows. Columns without a value there keep this one."""
        own = learn_scale(table, robust=True)
        return Standardiser(*np.where(np.isnan(own.spread), self, own))

    def apply(self, table: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """``table`` (steps, n) in spreads from the centre, with NaN for whatever is missing."""
        out: np.ndarray = np.empty(table.shape, dtype)
        constant = self.spread == 0
        spread = np.where(constant, 1, self.spread)

        def fill(rows: slice) -> None:
            with np.errstate(over="ignore"):
                scaled = (table[rows] - self.centre) / spread
            moves = scaled[:, constant]
            scaled[:, constant] = (
                _MOVED * np.sign(moves) * (abs(moves) > _ROUNDING * abs(self.centre[constant]))
            )
            np.clip(scaled, -_FARTHEST, _FARTHEST, out=out[rows])
            out[rows][np.isinf(table[rows])] = np.nan
            out[rows, np.isnan(spread)] = 0

        map_chunks(fill, len(table), _ROWS_A_TASK)
        return out


def learn_scale(table: np.ndarray, *, robust: bool) -> Standardiser:
    """Means and standard deviations, or if ``robust``, medians and a quarter of the central 95%."""
    return Standardiser(
        *np.array(map_threads(lambda j: _centre_and_spread(table[:, j], robust), range(table.shape[1]))).T
    )


def _centre_and_spread(column: np.ndarray, robust: bool) -> tuple[float, float]:
    if robust:
        low, middle, high = central_range(column)
        if high - low > _ROUNDING * abs(middle):
            return middle, (high - low) / 4
    if not len(values := _finite(column)):
        return 0.0, np.nan
    least, span = values.min(), np.ptp(values)
    if span <= _ROUNDING * abs(least):
        return least, 0.0
    # On the unit interval, squares neither overflow nor lose digits to an offset.
    unit = (values - least) / span
    return least + span * unit.mean(), span * unit.std(ddof=1)


def _finite(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values, np.float64)
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def reporting(values: np.ndarray) -> np.ndarray:
    """Whether each row has any value."""
    missing = np.isnan(values)
    return ~missing.all(axis=1) if missing.any() else np.ones(len(values), bool)
