"""How far every series jumped at one given step: the quick question, once an edge is known."""

import numpy as np

from fleetlens.compute import kernel

_WIDEST = 24
_AGREEMENT = 2.5  # standard errors


@kernel
def jumps_at(series: np.ndarray, onset: int, end: int, reach: int, periods: np.ndarray) -> np.ndarray:
    """(3, series): the jump at ``onset``, its standard error and the level before. NaN with no data.

    No step from ``end`` on counts. A jump that the series also makes one of ``periods`` away counts as none.
    """
    n_steps = series.shape[1]
    found, sides = np.empty((3, len(series))), np.empty((2, 2 * _WIDEST))
    for row in range(len(series)):
        jump, error, level = _jump(series[row], onset, end, reach, sides)
        if abs(jump) > 2 * error:
            for period in periods:
                expected = met = 0
                for due in (round(onset - period), round(onset + period)):
                    if 3 <= due <= n_steps - 3:
                        echo = 0.0
                        for step in range(due - 1, due + 2):
                            echo = max(
                                echo, _jump(series[row], step, n_steps, min(reach, 6), sides)[0] / jump
                            )
                        expected, met = expected + 1, met + (echo > 0.6)
                if met and met == expected:
                    jump = np.nan
        found[0, row], found[1, row], found[2, row] = jump, error, level
    return found


@kernel
def _jump(
    values: np.ndarray, onset: int, end: int, reach: int, sides: np.ndarray
) -> tuple[float, float, float]:
    """Lepski's method: widen both windows for as long as the estimate agrees with all narrower ones."""
    earlier, later = sides[0], sides[1]
    n_earlier = _gather(values, onset - 1, -1, earlier[: 2 * min(reach, _WIDEST)])
    n_later = _gather(values, onset, end, later[: 2 * min(reach, _WIDEST)])
    if n_earlier < 2 or n_later < 2:
        return np.nan, np.nan, np.nan
    lag = min(3, max(n_earlier, n_later) - 1)
    slope, noise = _slope_and_noise(earlier[:n_earlier], later[:n_later], lag)
    low, high, jump, error, level = -np.inf, np.inf, np.nan, np.nan, np.nan
    width = 3
    while width <= min(max(reach, 3), _WIDEST):
        n_before, n_after = min(width, n_earlier), min(width, n_later)
        before, after = _middle(earlier[:n_before]), _middle(later[:n_after])
        estimate = after - before - slope * (n_before + n_after) / 2
        spread = 1.1 * noise * np.sqrt(1 / n_before + 1 / n_after)
        if not low <= estimate <= high:
            break
        low, high = max(low, estimate - _AGREEMENT * spread), min(high, estimate + _AGREEMENT * spread)
        jump, error, level = estimate, spread, before
        width *= 2
    return jump, error, level


@kernel
def _gather(values: np.ndarray, start: int, stop: int, side: np.ndarray) -> int:
    """Fill ``side`` with the known values from ``start`` towards ``stop``, and count them."""
    direction, count = 1 if stop > start else -1, 0
    for offset in range(min(abs(stop - start), 2 * len(side))):
        side[count] = values[start + direction * offset]
        count += np.isfinite(side[count])
        if count == len(side):
            break
    return count


@kernel
def _slope_and_noise(earlier: np.ndarray, later: np.ndarray, lag: int) -> tuple[float, float]:
    """From the moves over ``lag`` steps on both sides, less those so large that they are other edges."""
    slope, limit = 0.0, np.inf
    for _ in range(3):
        total, size, count = 0.0, 0.0, 0
        for sign, side in ((-1.0, earlier), (1.0, later)):
            ahead = side[lag:]
            for index in range(len(ahead)):
                move = sign * (ahead[index] - side[index])
                ordinary = abs(move - slope) <= limit
                total = total + move * ordinary
                size = size + abs(move - slope) * ordinary
                count = count + ordinary
        if count:
            slope, limit, last = total / count, 4 * size / count, limit
            if limit > 0.9 * last:
                break
    return slope / lag, 0.9 * limit / 4


@kernel
def _middle(values: np.ndarray) -> float:
    """The mean without the lowest and the highest value."""
    total, low, high = 0.0, np.inf, -np.inf
    for value in values:
        total, low, high = total + value, min(low, value), max(high, value)
    return (total - low - high) / (len(values) - 2) if len(values) > 2 else total / len(values)
