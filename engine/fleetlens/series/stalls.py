"""Stretches in which a series has no value, or always the same one."""

import numpy as np

from fleetlens.compute import kernel
from fleetlens.series.sawtooth import SUDDEN


@kernel
def lifetimes(series: np.ndarray) -> np.ndarray:
    """(2, series): the first step with a value, and the step after the last. With none: the end, and 0."""
    n_steps = series.shape[1]
    found = np.empty((2, len(series)), np.int64)
    for row in range(len(series)):
        first, stop = 0, n_steps
        while first < n_steps and not np.isfinite(series[row, first]):
            first += 1
        while stop > first and not np.isfinite(series[row, stop - 1]):
            stop -= 1
        found[0, row], found[1, row] = first, stop if stop > first else 0
    return found


@kernel
def irregularities(series: np.ndarray) -> np.ndarray:
    """(3, series): whether each has missing values, repeated values and a sudden drop. One quick pass."""
    found = np.empty((3, len(series)), np.bool_)
    for row in range(len(series)):
        earlier, later, total = series[row, :-1], series[row, 1:], np.float32(0)
        n_sampled = min(len(later), 128)
        for index in range(n_sampled):
            total += abs(later[index] - earlier[index])
        limit = np.float32(1.4 * SUDDEN * total / max(n_sampled, 1))
        # Narrow sums let the processor take more steps at once.
        missing = repeated = sudden = np.float32(0)
        for index in range(len(later)):
            drop = earlier[index] - later[index]
            missing += drop * np.float32(0)
            repeated += np.float32(1) if drop == 0 else np.float32(0)
            sudden += max(drop - limit, np.float32(0))
        found[0, row], found[1, row], found[2, row] = np.isnan(missing), repeated > 1, not sudden <= 0
    return found


@kernel
def longest_stalls(series: np.ndarray, stops: np.ndarray, missing: bool) -> np.ndarray:
    """(3, series): the start and the end of the longest stall before ``stops``, and the next one's length.

    A stall is a run of ``missing`` values after the first known one, or else a run of equal values.
    """
    found = np.zeros((3, len(series)), np.int64)
    for row in range(len(series)):
        values = series[row, : stops[row]]
        start, last, held = -1, -1, np.float32(np.nan)
        for step in range(len(values) + 1):
            if step < len(values) and not np.isfinite(values[step]):
                continue
            if missing or step == len(values) or values[step] != held:
                first, stop = (last + 1, step) if missing else (start, last + 1)
                if start >= 0 and stop - first > found[1, row] - found[0, row]:
                    found[0, row], found[1, row], found[2, row] = first, stop, found[1, row] - found[0, row]
                elif start >= 0:
                    found[2, row] = max(found[2, row], stop - first)
                start, held = step, values[min(step, len(values) - 1)]
            last = step
    return found
