"""Putting each switch on its true row.

A window that holds even one row of a wilder regime fits that regime best, so the labels of windows switch up
to half a window too early or too late. Single rows have no such bias.
"""

from collections.abc import Sequence

import numpy as np

from fleetlens.series.runs import runs
from fleetlens.ticc.assignment import Regime
from fleetlens.ticc.windows import Series, stacked

# The price of moving a switch by one row, so that it stays where single rows say little.
_MOVE_PENALTY = 0.5


def sharpened(series: Series, regimes: Sequence[Regime], labels: np.ndarray) -> np.ndarray:
    """The ``labels`` (steps,) of windows, with each switch moved to the likeliest row within a window of it.

    The old regime predicts a row from those before it, and the new one from those after it, so that neither
    looks across the switch. No segment is lost, and a switch beside a gap or a host's end stays.
    """
    starts, _, visited = runs(labels)
    switches = starts[1:]
    reach = series.window - 1
    offsets = np.arange(-reach, reach + 1)
    rows = switches[:, None] + offsets[:-1]
    # The windows that end, and that start, at each of those rows.
    ending, starting = rows - reach + series.lead, rows + series.lead
    whole = series.usable.take(np.hstack([ending, starting]), mode="clip").all(axis=1)
    whole &= (switches >= 2 * reach) & (switches <= len(labels) - 2 * reach)
    if not (reach and whole.any()):
        return labels
    n = len(series.values)
    old = _costs_given_the_rest(series, regimes, ending[whole], visited[:-1][whole], slice(-n, None))
    new = _costs_given_the_rest(series, regimes, starting[whole], visited[1:][whole], slice(n))
    totals = np.pad(old - new, ((0, 0), (1, 0))).cumsum(axis=1) + _MOVE_PENALTY * abs(offsets)

    edges = np.union1d(switches, series.bounds)
    room, places = (np.diff(edges) - 1) // 2, np.searchsorted(edges, switches[whole])
    totals[(offsets < -room[places - 1, None]) | (offsets > room[places, None])] = np.inf
    switches[whole] += offsets[totals.argmin(axis=1)]
    return np.repeat(visited, np.diff(switches, prepend=0, append=len(labels)))


def _costs_given_the_rest(
    series: Series, regimes: Sequence[Regime], windows: np.ndarray, owners: np.ndarray, row: slice
) -> np.ndarray:
    """−log p(one ``row`` of a window | its other rows), for ``windows`` (switches, any) under ``owners``."""
    costs = np.empty(windows.shape)
    for k in np.unique(owners):
        mean, precision = np.tile(regimes[k].mean, series.window), regimes[k].solution.precision
        root = np.linalg.cholesky(precision[row, row])
        whitener = np.linalg.solve(root, precision[row]).T
        chunks = stacked(series, windows[owners == k].ravel())
        squares = np.concatenate([np.square((x[:, :-1] - mean) @ whitener).sum(axis=1) for _, x in chunks])
        costs[owners == k] = squares.reshape(-1, windows.shape[1]) / 2 - np.log(root.diagonal()).sum()
    return costs
