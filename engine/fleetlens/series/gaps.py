"""Series with missing values, which are NaN or infinite."""

import numpy as np

from fleetlens.compute import kernel


@kernel
def bridge_gaps(values: np.ndarray, longest: int) -> None:
    """Fill each run of up to ``longest`` missing values with a line, which is level at either end."""
    last_seen = -1
    for t in range(len(values) + 1):
        if t < len(values) and not np.isfinite(values[t]):
            continue
        run = t - last_seen - 1
        if run and run <= longest and run < len(values):
            before = values[last_seen if last_seen >= 0 else t]
            after = values[t if t < len(values) else last_seen]
            for row in range(last_seen + 1, t):
                values[row] = before + (after - before) * (row - last_seen) / (run + 1)
        last_seen = t


@kernel
def known_mean(values: np.ndarray) -> float:
    total, count = 0.0, 0.0
    for step in range(len(values)):
        known = abs(values[step]) < np.inf
        total += values[step] if known else 0.0
        count += 1.0 if known else 0.0
    return total / count


def nan_for_missing(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
