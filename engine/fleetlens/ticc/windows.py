"""The stacked windows X_t of a series, which exist only a chunk at a time."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel, map_chunks, map_threads
from fleetlens.ticc.steps import find_steps

_ROWS_A_TASK = 32_768
_ROWS_STACKED = 1_024


class PartialRows(NamedTuple):
    """Rows whose windows lack the same channels."""

    channels: np.ndarray  # (n,) whether each channel is present
    rows: np.ndarray


class Series(NamedTuple):
    """Standardised channels of one or more hosts, end to end.

    Row t stands for the window centred on it.
    """

    values: np.ndarray  # (channels, steps) float32, all finite
    usable: np.ndarray  # (steps,) whether the row's window lies within one host and clear of long gaps
    steady: np.ndarray  # (steps,) whether it also spans no step between levels, which would fit no regime
    bounds: np.ndarray  # (hosts + 1,) each host's first row, then the number of rows
    window: int
    partial: list[PartialRows]  # not usable for learning, but labelled by the channels that they have

    @property
    def width(self) -> int:
        """nw, the length of a stacked window."""
        return len(self.values) * self.window

    @property
    def lead(self) -> int:
        """How many rows a window starts before the row that it stands for."""
        return self.window // 2


def make_series(values: np.ndarray, gaps: np.ndarray, bounds: np.ndarray, window: int) -> Series:
    """Find the whole and the partial windows of ``values``, given its ``gaps`` (channels, steps)."""
    host_starts = np.zeros(values.shape[1], bool)
    host_starts[bounds[:-1]] = True
    incomplete = np.logical_or.reduce(gaps)
    n_windows = len(incomplete) - window + 1
    crosses, lacks = np.zeros(n_windows, bool), incomplete[:n_windows].copy()
    for age in range(1, window):
        crosses |= host_starts[age:][:n_windows]
        lacks |= incomplete[age:][:n_windows]
    usable = np.pad(~crosses & ~lacks, (window // 2, (window - 1) // 2))

    partial = []
    if len(starts := np.flatnonzero(lacks & ~crosses)):
        present = ~reduce(np.logical_or, (gaps[:, starts + age] for age in range(window)))
        order = np.lexsort(present)
        changes = np.flatnonzero(np.diff(present[:, order]).any(axis=0)) + 1
        partial = [
            PartialRows(present[:, same[0]], starts[same] + window // 2) for same in np.split(order, changes)
        ]
    partial = [part for part in partial if part.channels.any()]
    return Series(values, usable, _without_steps(values, usable, window), bounds, window, partial)


def _without_steps(values: np.ndarray, usable: np.ndarray, window: int) -> np.ndarray:
    """``usable``, less the windows that span a step, unless those are most of them."""
    steady = usable.copy()
    for steps in map_threads(lambda channel: find_steps(channel, window), list(values)):
        steady[steps[:, None] + np.arange(1 - window, 0) + window // 2] = False
    return steady if 2 * np.count_nonzero(steady) > np.count_nonzero(usable) else usable


def stacked(series: Series, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of ``rows``, each with its windows [X_t, 1], oldest row first: (rows, nw + 1)."""
    for start in range(0, len(rows), _ROWS_STACKED):
        chunk = rows[start : start + _ROWS_STACKED]
        yield chunk, _stack(series.values, chunk - series.lead, series.window)


def moments_of(series: Series, rows: np.ndarray) -> np.ndarray:
    """Σ [X_t, 1][X_t, 1]ᵀ over steady ``rows``: their scatter, sum and count in one (nw + 1)² matrix."""
    total = np.zeros((series.width + 1, series.width + 1))
    for _, windows in stacked(series, rows[series.steady[rows]]):
        total += windows.T @ windows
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
    windows = np.empty((len(starts), n * window + 1))
    for row, start in enumerate(starts):
        for channel in range(n):
            for age in range(window):
                windows[row, age * n + channel] = values[channel, start + age]
        windows[row, n * window] = 1.0
    return windows
