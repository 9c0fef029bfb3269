"""The stacked windows X_t of a series, which exist only a chunk at a time."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel, map_chunks

_ROWS_A_TASK = 32_768
_ROWS_STACKED = 1_024


class Series(NamedTuple):
    """Standardised channels of one or more hosts, end to end.

    Row t stands for the window centred on it, so that a change is not reported late.
    """

    values: np.ndarray  # (channels, steps) float32, all finite
    usable: np.ndarray  # (steps,) whether the row's window lies within one host and clear of long gaps
    bounds: np.ndarray  # (hosts + 1,) each host's first row, then the number of rows
    window: int

    @property
    def width(self) -> int:
        """nw, the length of a stacked window."""
        return len(self.values) * self.window

    @property
    def lead(self) -> int:
        """How many rows a window starts before the row that it stands for."""
        return self.window // 2


def moments_of(series: Series, rows: np.ndarray) -> np.ndarray:
    """Σ [X_t, 1][X_t, 1]ᵀ over usable ``rows``: their scatter, sum and count in one (nw + 1)² matrix."""
    total = np.zeros((series.width + 1, series.width + 1))
    for start in range(0, len(rows), _ROWS_STACKED):
        stacked = _stack(series.values, rows[start : start + _ROWS_STACKED] - series.lead, series.window)
        total += stacked.T @ stacked
    return total


def regime_moments(series: Series, rows: np.ndarray, labels: np.ndarray, n_regimes: int) -> np.ndarray:
    """`moments_of` the ``rows`` that ``labels`` (steps,) gives to each regime, (K, nw + 1, nw + 1)."""

    def of_chunk(chunk: slice) -> np.ndarray:
        owners = labels[rows[chunk]]
        return np.array([moments_of(series, rows[chunk][owners == k]) for k in range(n_regimes)])

    nothing = np.zeros((n_regimes, series.width + 1, series.width + 1))
    return sum(map_chunks(of_chunk, len(rows), _ROWS_A_TASK), nothing)


def mean_and_covariance(moments: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """A regime's mean (n,), which every row of a window shares, and its windows' covariance S about it."""
    average = moments / moments[-1, -1]
    window_mean = average[-1, :-1]
    mean = window_mean.reshape(window, -1).mean(axis=0)
    offset = window_mean - np.tile(mean, window)
    return mean, average[:-1, :-1] - np.outer(window_mean, window_mean) + np.outer(offset, offset)


@kernel
def _stack(values: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    n = len(values)
    stacked = np.empty((len(starts), n * window + 1))
    for row, start in enumerate(starts):
        for channel in range(n):
            for age in range(window):
                stacked[row, age * n + channel] = values[channel, start + age]
        stacked[row, n * window] = 1.0
    return stacked
