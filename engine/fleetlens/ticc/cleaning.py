"""Taking spikes and short gaps out of one metric. A Gaussian would spend a whole regime on either."""

import numpy as np

from fleetlens.compute import kernel
from fleetlens.series.gaps import bridge_gaps

# How far past the central 95% a value is extreme, in widths of that range: 4.9σ from a Gaussian's mean.
_REACH = 0.75


def clean(values: np.ndarray, low: float, high: float, bounds: np.ndarray, window: int) -> np.ndarray:
    """Clean a float64 metric in place, host by host. Returns where it has gaps too long to bridge.

    ``low`` and ``high`` are its `central_range`.
    """
    for host in map(slice, bounds[:-1], bounds[1:], strict=True):
        _tame_extremes(values[host], low, high, window)
        bridge_gaps(values[host], window)
    return ~np.isfinite(values)


@kernel
def _tame_extremes(values: np.ndarray, low: float, high: float, window: int) -> None:
    """Blank each burst of extreme values that fits in a window, and shrink longer ones logarithmically."""
    width = high - low
    floor, ceiling = low - _REACH * width, high + _REACH * width
    first = last = -1
    for t in range(len(values) + window + 1):
        if first >= 0 and t - last > window:
            for row in range(first, last + 1):
                nearest = min(max(values[row], floor), ceiling)
                excess = values[row] - nearest
                if excess and last - first < window:
                    values[row] = np.nan
                elif excess and width:
                    values[row] = nearest + np.copysign(width * np.log1p(abs(excess) / width), excess)
            first = -1
        if t < len(values) and (values[t] < floor or values[t] > ceiling) and np.isfinite(values[t]):
            first, last = first if first >= 0 else t, t
