"""A series split by time scale: its level, and its swings about a running median at three widths."""

import numpy as np

from fleetlens.compute import kernel
from fleetlens.series.gaps import bridge_gaps

# Of the level, then of each swing: the mean of so many rows, less the median of nine such means around it.
WIDTHS = (1, 1, 3, 9)
_TAPS = 4
_EDGE = 5  # Beyond its ends, a series stays at the median of so many rows. A mirror would invent pulses.


def split_into_bands(series: np.ndarray) -> np.ndarray:
    """The bands of each of ``series`` (n, steps), as (4, n, steps) float32. They are 0 where it has no value.

    A median follows a step or a slope exactly, so only what comes and goes shows in a swing.
    """
    filled, missing = np.array(series, np.float32, order="C"), np.isnan(series)
    for line in np.flatnonzero(missing.any(axis=1)):
        bridge_gaps(filled[line], series.shape[1])
    bands = np.array([filled, *(swings(filled, width) for width in WIDTHS[1:])])
    bands[:, missing] = 0
    return bands


def swings(series: np.ndarray, width: int) -> np.ndarray:
    """Of float32 ``series`` (n, steps) that have no gaps."""
    reach = _TAPS * width + width // 2
    padded = np.pad(series, ((0, 0), (reach, reach)), "median", stat_length=_EDGE)
    # The lines are taken end to end, as their padding keeps them apart.
    out = np.empty(padded.shape, np.float32)
    _swing(padded.ravel(), width, out.ravel()[: -2 * reach])
    return out[:, : series.shape[1]]


@kernel
def _swing(padded: np.ndarray, width: int, out: np.ndarray) -> None:
    means = np.zeros(len(out) + 2 * _TAPS * width, np.float32)
    for offset in range(width):
        part = padded[offset:]
        for t in range(len(means)):
            means[t] += part[t] / np.float32(width)
    a, b, c = means, means[width:], means[2 * width :]
    lows, middles, highs = np.empty_like(c), np.empty_like(c), np.empty_like(c)
    for t in range(len(c)):
        lows[t], highs[t] = min(a[t], b[t], c[t]), max(a[t], b[t], c[t])
        middles[t] = _middle(a[t], b[t], c[t])
    # The median of nine is the middle of: the highest low, the middle middle and the lowest high of 3 × 3.
    own, second, third = means[_TAPS * width :], 3 * width, 6 * width
    for t in range(len(out)):
        low = max(lows[t], lows[t + second], lows[t + third])
        high = min(highs[t], highs[t + second], highs[t + third])
        out[t] = own[t] - _middle(low, _middle(middles[t], middles[t + second], middles[t + third]), high)


@kernel
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
