"""A provisional number of regimes by BIC, for a first drawing that cannot wait for CC-WAIC."""

from collections.abc import Iterable

import numpy as np

from fleetlens.ticc.alternation import Fit
from fleetlens.ticc.graph import partial_correlations
from fleetlens.ticc.windows import Series

MOST_REGIMES = 8
# Real data is never exactly Gaussian, so its score can fall at every K. A further regime must therefore
# bring a share of all that has been gained over a single regime: this much, times its number.
_LEAST_SHARE = 0.015


def choose_by_bic(series: Series, fits: Iterable[Fit], sparsity: float) -> Fit:
    """The best of fits with ever more regimes. It stops drawing them once one more regime does not pay."""
    fits = iter(fits)
    best = next(fits)
    first = lowest = bic(series, best, sparsity)
    for fit in fits:
        score = bic(series, fit, sparsity)
        if lowest - score <= _LEAST_SHARE * len(fit.regimes) * (first - score):
            break
        best, lowest = fit, score
    return best


def bic(series: Series, fit: Fit, sparsity: float) -> float:
    """The Bayesian information criterion, weighted for overlapping windows and for each regime's size.

    Every row is in w windows, so the objective, less its lasso penalty, is divided by w. A regime of m rows
    pays log m for each mean and variance, and for each edge, counted once and not once a copy. An edge of
    partial correlation r that is not worth that price pays the m·r² that leaving it out would lose.
    """
    score = 2 * fit.objective / series.window
    for regime, size in zip(fit.regimes, fit.moments[:, -1, -1], strict=True):
        score -= size * sparsity * abs(regime.solution.precision).sum() / series.window
        price = np.log(size + 1)
        strengths = partial_correlations(regime.solution.precision, series.window)
        score += 2 * len(regime.mean) * price + np.minimum(size * strengths**2, price).sum()
    return float(score)
