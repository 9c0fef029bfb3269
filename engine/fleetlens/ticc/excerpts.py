"""Bounded parts of a series, on which a sampler costs the same however long the series is."""

import numpy as np

from fleetlens.ticc.windows import Series, stacked
from fleetlens.waic.gibbs import Observations

_STRETCH = 250
_LEAST_JITTER = 0.05
# A channel that moves this often shows the size of its steps.
_MANY_MOVES = 20


def excerpt(series: Series, n_rows: int, groups: np.ndarray) -> tuple[Series, np.ndarray]:
    """About ``n_rows`` usable rows in evenly spread stretches, and the ``groups`` (steps,) of the new rows.

    The stretch with most rows of each group is added, so that a rare group is seen.
    """
    rows = np.flatnonzero(series.usable)
    if len(rows) <= n_rows:
        return series, groups
    stretches, owners = np.arange(len(rows)) // _STRETCH, groups[rows]
    spread = np.linspace(0, stretches[-1], n_rows // _STRETCH).astype(int)
    fullest = [np.bincount(stretches[owners == k], minlength=1).argmax() for k in range(owners.max() + 1)]
    rows = rows[np.isin(stretches, [*spread, *fullest])]
    needed = np.unique(rows[:, None] - series.lead + np.arange(series.window))
    bounds = np.unique(np.searchsorted(needed, series.bounds))
    values = series.values.take(needed, axis=1)
    usable = np.isin(needed, rows)
    return Series(values, usable, usable & series.steady[needed], bounds, series.window, []), groups[needed]


def sampler_rows(series: Series, seed: int) -> Observations:
    """The window of each usable row of ``series``, with `_jitter` added."""
    noise = np.random.default_rng(seed).standard_normal(series.values.shape, np.float32)
    noise *= np.array([[_jitter(channel)] for channel in series.values], np.float32)
    rows = np.flatnonzero(series.usable)
    chunks = stacked(series._replace(values=series.values + noise), rows)
    windows = np.concatenate([np.roll(chunk, 1, axis=1) for _, chunk in chunks], dtype=np.float32)
    starts = (np.diff(rows, prepend=-2) > 1) | np.isin(rows, series.bounds)
    return Observations(windows, len(series.values), starts)


def _jitter(channel: np.ndarray) -> float:
    """How much noise a standardised channel needs, so that resting on one value has a bounded likelihood.

    Counts that often repeat need up to half a step, or each chance run of zeros would pass for a regime.
    """
    moves = abs(np.diff(channel))
    steps = moves[moves > 0]
    if len(steps) < _MANY_MOVES:
        return _LEAST_JITTER
    return max(float(np.median(steps)) * (1 - len(steps) / len(moves)) / 2, _LEAST_JITTER)
