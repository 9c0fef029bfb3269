"""λ and β from the data."""

import numpy as np

from fleetlens.series.runs import runs
from fleetlens.ticc.alternation import Fit
from fleetlens.ticc.assignment import cheapest_path
from fleetlens.ticc.boundaries import sharpened
from fleetlens.ticc.windows import Series

_LEAST_SPARSITY = 0.03
_LAGS = (2, 4, 8, 16)
_ROWS_SAMPLED = 5_000

# A segment under this many windows long is brief: little more than the footprint of one odd row.
_WINDOWS_IN_A_SEGMENT = 2
_FEW_BRIEF_SEGMENTS = 2
_BRIEF_SHARE = 1 / 8
# Up to this many switches a host are easy to read. Beyond it, this share must survive a doubling of β.
_FEW_SWITCHES = 20
_STEADY_SHARE = 0.85


def automatic_sparsity(series: Series) -> float:
    """The `chance_correlation` of a regime that has a quarter of the T rows."""
    return max(chance_correlation(series, series.usable.sum() / 4), _LEAST_SPARSITY)


def chance_correlation(series: Series, n_rows: float) -> float:
    """The size of the largest correlations that chance gives to the windows of ``n_rows`` rows."""
    return float(np.sqrt(np.log(series.width + 1) / n_rows))


def least_switch_penalty(series: Series) -> float:
    """w log T: BIC's price for a change point, given that each row is counted in w windows."""
    return float(series.window * np.log(series.usable.sum() + 1))


def first_switch_penalty(series: Series) -> float:
    """`least_switch_penalty`, times the number of rows that it takes to learn something new.

    That number is how much more a typical channel changes over several steps than over one: 1 for noise,
    with or without shifts in level, and capped for smooth motion.
    """
    least = least_switch_penalty(series)
    rows = np.flatnonzero(series.usable[: -_LAGS[-1]])
    if not len(rows):
        return least
    rows = rows[:: 1 + len(rows) // _ROWS_SAMPLED]
    now = series.values[:, rows]
    one, *several = (np.square(series.values[:, rows + lag] - now).mean(axis=1) + 1e-9 for lag in (1, *_LAGS))
    memory = np.exp(np.log(np.clip(np.max(several, axis=0) / one, 1, _LAGS[-1])).mean())
    # A regime gains about 1 a row, so a β over a tenth of a host's rows would leave it hardly any changes.
    return max(least, min(least * float(memory), float(np.diff(series.bounds).mean()) / 10))


def flickers(series: Series, fit: Fit, switch_penalty: float) -> bool:
    """Whether the labels under ``fit`` have many brief segments, or many that hang on the value of β.

    Real changes gain far more than they pay, so they survive a doubling of β, and flicker does not.
    """
    n_hosts = len(series.bounds) - 1
    labels, _ = cheapest_path(fit.costs, switch_penalty, series.bounds)
    lengths = _segment_lengths(series, sharpened(series, fit.regimes, labels))
    n_switches = len(lengths) - n_hosts
    n_brief = np.count_nonzero(lengths < _WINDOWS_IN_A_SEGMENT * series.window)
    if n_switches and n_brief > max(_FEW_BRIEF_SEGMENTS, _BRIEF_SHARE * len(lengths)):
        return True
    if n_switches <= _FEW_SWITCHES * n_hosts:
        return False
    labels, _ = cheapest_path(fit.costs, 2 * switch_penalty, series.bounds)
    n_surviving = len(_segment_lengths(series, labels)) - n_hosts
    return n_surviving < _STEADY_SHARE * n_switches


def count_step_regimes(series: Series, labels: np.ndarray) -> int:
    """How many regimes hold little but the windows that span a step from one regime to another."""
    starts, stops, visited = runs(labels)
    is_step = (stops - starts <= series.window)[1:-1] & (visited[:-2] != visited[2:])
    visits = np.bincount(visited)
    return int(np.count_nonzero(2 * np.bincount(visited[1:-1], is_step, len(visits)) > visits))


def _segment_lengths(series: Series, labels: np.ndarray) -> np.ndarray:
    return np.diff(np.union1d(np.flatnonzero(np.diff(labels)) + 1, series.bounds))
