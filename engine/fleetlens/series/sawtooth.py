"""Steady growth that sudden drops keep resetting, as a leak between restarts."""

import numpy as np

from fleetlens.compute import kernel

_SHORTEST_TOOTH = 8
SUDDEN = 4  # times the mean move


@kernel
def find_sawtooths(series: np.ndarray) -> np.ndarray:
    """(5, series): a tooth's height, its error, the level, the first step of growth, the steps a tooth.

    The height counts only growth that lasts through each quarter of a tooth, so neither a warm-up nor a job's
    pulse has any. It is 0 unless such growth makes up for half of the drops.
    """
    found = np.zeros((5, len(series)))
    known, steps = np.empty(series.shape[1], np.float32), np.empty(series.shape[1], np.int64)
    for row in range(len(series)):
        count = 0
        for step in range(series.shape[1]):
            known[count], steps[count] = series[row, step], step
            count += np.isfinite(series[row, step])
        if count > 2 * _SHORTEST_TOOTH:
            _measure(known[:count], steps, found[:, row])
    return found


@kernel
def _measure(values: np.ndarray, steps: np.ndarray, found: np.ndarray) -> None:
    count, move, deepest, low, high = len(values), 0.0, 0.0, np.inf, -np.inf
    for index in range(2, count - 1):
        move += abs(values[index] - values[index - 1]) / count
        deepest = max(deepest, _drop(values, index))
        low = min(low, max(values[index - 1], values[index]))
        high = max(high, min(values[index - 1], values[index]))
    if deepest <= SUDDEN * move or 2 * deepest < high - low:
        return
    growth = drops = variance = 0.0
    start = n_resets = first = last = 0
    onset = -1
    for index in range(2, count + 1):
        drop = _drop(values, index) if index < count - 1 else 0.0
        if index < count and (drop < deepest / 2 or index - start < 2):
            continue
        if index - start >= _SHORTEST_TOOTH:
            steady = _steady_rise(values[start + 1 : index - 1])
            growth, variance = growth + steady, variance + 128 * move**2 / (index - start)
            onset = steps[start] if onset < 0 and steady > deepest / 8 else onset
        if index < count:
            drops, n_resets, last = drops + drop, n_resets + 1, steps[index]
            first = last if n_resets == 1 else first
        start = index
    if onset >= 0 and growth > drops / 2:
        height = drops / n_resets
        found[0], found[1] = height, height * np.sqrt(variance) / growth / 2
        found[2], found[3] = values.mean(), onset
        found[4] = (last - first) / (n_resets - 1) if n_resets > 1 else 0


@kernel
def _drop(values: np.ndarray, index: int) -> float:
    """How far both values from ``index`` on lie below the one two steps before, spikes aside."""
    before = min(values[index - 2], values[max(index - 3, 0)])
    return before - max(values[index], values[index + 1])


@kernel
def _steady_rise(values: np.ndarray) -> float:
    """The rise over all values at the slowest pace of any two adjacent quarters."""
    slowest, last = np.inf, np.nan
    for quarter in range(4):
        mean = values[quarter * len(values) // 4 : (quarter + 1) * len(values) // 4].mean()
        slowest, last = min(slowest, mean - last) if quarter else slowest, mean
    return 4 * slowest
