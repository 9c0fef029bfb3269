"""Choosing the number of regimes."""

from collections.abc import Iterable

import numpy as np

from fleetlens.ticc.alternation import Fit
from fleetlens.ticc.windows import Series

MOST_REGIMES = 8
_LEAST_SHARE = 0.1


def choose(series: Series, fits: Iterable[Fit]) -> Fit:
    """The best of fits with ever more regimes. It stops drawing them once one more regime does not pay."""
    fits = iter(fits)
    best = next(fits)
    first = lowest = bic(series, best)
    for fit in fits:
        score = bic(series, fit)
        if lowest - score <= _LEAST_SHARE * (first - score):
            break
        best, lowest = fit, score
    return best


def bic(series: Series, fit: Fit) -> float:
    n = len(series.values)
    sizes = fit.moments[:, -1, -1]
    parameters = [n + np.count_nonzero(np.triu(r.solution.precision[:n])) for r in fit.regimes]
    return float(2 * fit.objective / series.window + np.dot(parameters, np.log(sizes)))
