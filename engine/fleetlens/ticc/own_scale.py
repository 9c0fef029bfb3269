"""Each regime's dependencies, measured against its own variation.

The fit's λ acts on channels that are standardised over the whole series. That keeps the labels steady, but
it erases every edge of a regime that is quiet beside another, or beside the steps between their levels.
"""

import numpy as np

from fleetlens.compute import map_threads
from fleetlens.series.runs import runs
from fleetlens.ticc.alternation import FINE, Fit
from fleetlens.ticc.defaults import automatic_sparsity, chance_correlation
from fleetlens.ticc.lasso import toeplitz_lasso
from fleetlens.ticc.windows import Series, mean_and_covariance, regime_moments

# Less variance than this, in a standardised channel, is rounding error.
_LEAST_VARIANCE = 1e-10


def inner_moments(series: Series, fit: Fit) -> np.ndarray:
    """The moments of each regime without the windows at its switches, unless those are most of it.

    One step between levels would outweigh all the variation of a quiet regime.
    """
    switches = np.setdiff1d(runs(fit.labels).starts, series.bounds)
    near = np.zeros(len(fit.labels), bool)
    near.put(switches[:, None] + np.arange(1 - series.window, series.window - 1), True, mode="clip")
    rows = np.flatnonzero(near & series.usable)
    inner = fit.moments - regime_moments(series, rows, fit.labels, len(fit.moments))
    return np.where(2 * inner[:, -1:, -1:] > fit.moments[:, -1:, -1:], inner, fit.moments)


def own_scale_precisions(series: Series, moments: np.ndarray, sparsity: float) -> np.ndarray:
    """The lasso of each regime's correlations, put back on the standardised channels.

    λ grows for a small regime, as its chance correlations do.
    """
    if not series.width:
        return np.zeros((len(moments), 0, 0))

    def solve(own: np.ndarray) -> np.ndarray:
        _, covariance = mean_and_covariance(own, series.window)
        variances = covariance.diagonal().reshape(series.window, -1).mean(axis=0)
        deviations = np.tile(np.sqrt(np.maximum(variances, _LEAST_VARIANCE)), series.window)
        units = np.outer(deviations, deviations)
        growth = max(chance_correlation(series, own[-1, -1]) / automatic_sparsity(series), 1)
        solution = toeplitz_lasso(covariance / units, growth * sparsity, series.window, FINE)
        return solution.precision / units

    return np.array(map_threads(solve, list(moments)))
