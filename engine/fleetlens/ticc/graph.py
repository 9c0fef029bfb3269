"""Reading a regime: its dependency graph, and the channels at its centre."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd


def edges(precision: np.ndarray, channels: Sequence[Hashable], window: int) -> pd.DataFrame:
    """The non-zero partial correlations of a block-Toeplitz precision, strongest first."""
    strengths = _by_lag(precision, window)
    source, lag, target = np.nonzero(strengths)
    names = pd.Index(channels)
    table = pd.DataFrame(
        {
            "source": names[source],
            "target": names[target],
            "lag": lag,
            "strength": strengths[source, lag, target],
        }
    )
    return table.sort_values("strength", key=abs, ascending=False, kind="stable", ignore_index=True)


def betweenness(precision: np.ndarray, channels: Sequence[Hashable], window: int) -> pd.Series:
    """The share of shortest paths between other channels that pass through each one (Brandes 2001).

    Two channels are neighbours if they have an edge at any lag. All sources advance together, a row each.
    """
    n = len(channels)
    linked = _by_lag(precision, window).any(axis=1)
    adjacency = (linked | linked.T).astype(float)
    paths = frontier = np.eye(n)
    levels = []
    while (frontier := (frontier @ adjacency) * (paths == 0)).any():
        paths = paths + frontier
        levels.append(frontier > 0)
    dependency = np.zeros((n, n))
    for further, nearer in zip(levels[:0:-1], levels[-2::-1], strict=True):
        shares = further * (1 + dependency) / np.maximum(paths, 1)
        dependency += nearer * paths * (shares @ adjacency)
    return pd.Series(
        dependency.sum(axis=0) / max((n - 1) * (n - 2), 1), pd.Index(channels), name="betweenness"
    )


def partial_correlations(precision: np.ndarray) -> np.ndarray:
    """Each pair's correlation given all other metrics, with zeros on the diagonal."""
    scale = np.sqrt(precision.diagonal())
    return np.where(np.eye(len(scale)), 0, -precision / np.outer(scale, scale))


def _by_lag(precision: np.ndarray, window: int) -> np.ndarray:
    """The partial correlations, indexed [source, lag, target], with each pair at lag 0 once."""
    n = len(precision) // window
    return np.triu(partial_correlations(precision)[:n]).reshape(n, window, n)
