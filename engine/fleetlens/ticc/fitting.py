"""A whole fit: the penalties, the start, the main loop and the number of regimes."""

from collections.abc import Callable

import numpy as np

from fleetlens.ticc import defaults
from fleetlens.ticc.alternation import FINE, ROUGH, Fit, Penalties, alternate, by_first_appearance
from fleetlens.ticc.assignment import Regime
from fleetlens.ticc.blocks import Blocks
from fleetlens.ticc.lasso import Solution
from fleetlens.ticc.search import search
from fleetlens.ticc.selection import MOST_REGIMES, choose
from fleetlens.ticc.windows import Series


def fit_regimes(
    series: Series, n_regimes: int | None, sparsity: float | None, switch_penalty: float | None, seed: int
) -> tuple[Fit, Penalties]:
    """Fit ``series``, deriving from it whichever of K, λ and β is None.

    Every candidate is fitted afresh, so passing back the values that come out repeats the fit.
    """
    if sparsity is None:
        sparsity = defaults.automatic_sparsity(series)
    if not series.width:
        unused = defaults.least_switch_penalty(series) if switch_penalty is None else switch_penalty
        return _idle(len(series.usable)), Penalties(sparsity, unused)
    blocks = Blocks(series, sparsity)

    def fit_once(k: int, beta: float) -> Fit:
        labels = search(blocks, k, beta, seed)
        moments = blocks.pool(labels)
        return alternate(series, blocks.row_labels(labels), moments, Penalties(sparsity, beta), ROUGH)

    def fit_at(beta: float) -> Fit:
        if n_regimes:
            return fit_once(n_regimes, beta)
        return choose(series, (fit_once(k, beta) for k in range(1, MOST_REGIMES + 1)), sparsity)

    if switch_penalty is None:
        fit, switch_penalty = _tune_switch_penalty(series, fit_at, n_regimes or 1)
    else:
        fit = fit_at(switch_penalty)
    penalties = Penalties(sparsity, switch_penalty)
    fit = alternate(series, fit.labels, fit.moments, penalties, FINE, fit.regimes)
    return by_first_appearance(fit), penalties


def _tune_switch_penalty(series: Series, fit_at: Callable[[float], Fit], n_wanted: int) -> tuple[Fit, float]:
    """Lower β while it leaves too few regimes, then raise it while the labels flicker."""
    beta, least = defaults.first_switch_penalty(series), defaults.least_switch_penalty(series)
    fit = fit_at(beta)
    while len(fit.regimes) < n_wanted and beta > least:
        beta = max(beta / 2, least)
        fit = fit_at(beta)
    while defaults.flickers(series, fit.costs, beta):
        beta *= 4 if defaults.flickers(series, fit.costs, 2 * beta) else 2
        fit = fit_at(beta)
    return fit, beta


def _idle(steps: int) -> Fit:
    """One regime over no channels."""
    empty = np.zeros((0, 0))
    regime = Regime(np.zeros(0), Solution(empty, 0.0, empty, 1.0, converged=True))
    costs, labels = np.zeros((steps, 1), np.float32), np.zeros(steps, np.int64)
    return Fit([regime], np.full((1, 1, 1), steps), costs, labels, 0.0, converged=True)
