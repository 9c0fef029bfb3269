"""Steps between steady levels.

A window that spans one fits no regime, and would outweigh all the others of the regime that had to take it.
"""

import numpy as np

from fleetlens.compute import kernel

# On each side of a step. Swings that come sooner, as in a gait or a cron job, belong to their regime.
_STEADY_WINDOWS = 10
_FEWEST_STEADY_ROWS = 40
_LEAST_STEP = 0.3
# The gap between two levels is at least this share of either's range: about 6σ from mean to mean.
_LEAST_GAP = 0.25


def find_steps(values: np.ndarray, window: int) -> np.ndarray:
    """The rows at which a standardised channel jumps from one steady level to another."""
    found = np.zeros(len(values), bool)
    _mark_steps(values, max(_STEADY_WINDOWS * window, _FEWEST_STEADY_ROWS), found)
    return np.flatnonzero(found)


@kernel
def _mark_steps(values: np.ndarray, steady: int, found: np.ndarray) -> None:
    """Rows t − 1 and t are on neither side: a step within a sample's interval takes two rows."""
    for t in range(steady + 1, len(values) - steady):
        before, after = values[t - 2], values[t + 1]
        low, high, later_low, later_high = before, before, after, after
        apart = True
        for age in range(1, steady):
            before, after = values[t - 2 - age], values[t + 1 + age]
            low, high = min(low, before), max(high, before)
            later_low, later_high = min(later_low, after), max(later_high, after)
            if age % 4 == 3 or age == steady - 1:  # Noise would make a test at every row hard to predict.
                gap = max(later_low - high, low - later_high)
                apart = gap > max(_LEAST_GAP * max(high - low, later_high - later_low), _LEAST_STEP)
                if not apart:
                    break
        found[t] = apart and 4 * abs(values[t] - values[t - 1]) > abs(values[t + 1] - values[t - 2])
