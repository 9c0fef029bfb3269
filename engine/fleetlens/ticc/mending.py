"""Taking spikes and short gaps out of one metric. A Gaussian would spend a whole regime on either."""

import numpy as np

from fleetlens.compute import kernel

_TAIL = 0.025
# How far past the central 95% a value is extreme, in widths of that range: 4.9σ from a Gaussian's mean.
_REACH = 0.75
_ROWS_SAMPLED = 20_000
_FEWEST_ROWS = 20


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The central 95% of finite ``values``, or all of them if they are too few to tell."""
    sample = np.sort(values[:: 1 + len(values) // _ROWS_SAMPLED])
    tail = int(np.ceil(_TAIL * len(sample))) if len(sample) >= _FEWEST_ROWS else 0
    return sample[tail], sample[-1 - tail]


def mend(values: np.ndarray, low: float, high: float, bounds: np.ndarray, window: int) -> np.ndarray:
    """Mend a float64 metric in place, host by host. Returns where it has gaps too long to bridge.

    ``low`` and ``high`` are its `usual_range`.
    """
    gaps = np.zeros(len(values), bool)
    for host in map(slice, bounds[:-1], bounds[1:], strict=True):
        _tame_extremes(values[host], low, high, window)
        _bridge_gaps(values[host], window, gaps[host])
    return gaps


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


@kernel
def _bridge_gaps(values: np.ndarray, longest: int, gaps: np.ndarray) -> None:
    """Fill each run of up to ``longest`` missing values with a line, and mark longer runs in ``gaps``."""
    last_seen = -1
    for t in range(len(values) + 1):
        if t < len(values) and not np.isfinite(values[t]):
            continue
        run = t - last_seen - 1
        for row in range(last_seen + 1, t):
            if run > longest or run == len(values):
                gaps[row] = True
            else:
                before = values[last_seen if last_seen >= 0 else t]
                after = values[t if t < len(values) else last_seen]
                values[row] = before + (after - before) * (row - last_seen) / (run + 1)
        last_seen = t
