"""Bounded parts of a series, on which a sampler costs the same however long the series is."""

import numpy as np

from fleetlens.selection.gibbs import Rows
from fleetlens.ticc.windows import Series, stacked

_STRETCH = 250
# Noise of this size is added to the standardised channels. Without it a metric that rests on one value has
# an unbounded likelihood there, which would outweigh everything else.
_RESOLUTION = 0.05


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
    return Series(values, np.isin(needed, rows), bounds, series.window, []), groups[needed]


def sampler_rows(series: Series, seed: int) -> Rows:
    """The window of each usable row of ``series``."""
    noise = np.random.default_rng(seed).standard_normal(series.values.shape, np.float32)
    rows = np.flatnonzero(series.usable)
    chunks = stacked(series._replace(values=series.values + _RESOLUTION * noise), rows)
    windows = np.concatenate([np.roll(chunk, 1, axis=1) for _, chunk in chunks], dtype=np.float32)
    starts = (np.diff(rows, prepend=-2) > 1) | np.isin(rows, series.bounds)
    return Rows(windows, len(series.values), starts)
