"""A whole fit: λ, the number of regimes, and a last polish."""

from typing import Literal

import numpy as np

from fleetlens.ticc import defaults
from fleetlens.ticc.alternation import FINE, ROUGH, Fit, Penalties, alternate, by_first_appearance
from fleetlens.ticc.assignment import Regime
from fleetlens.ticc.candidates import Candidates
from fleetlens.ticc.lasso import Solution
from fleetlens.ticc.regime_count import ROWS_SCORED_HASTILY, select, select_quickly
from fleetlens.ticc.windows import Series
from fleetlens.waic.choice import Choice, nothing_to_choose

RegimeCount = int | Literal["auto", "quick"]


def fit_regimes(
    series: Series, n_regimes: RegimeCount, sparsity: float | None, switch_penalty: float | None, seed: int
) -> tuple[Fit, Penalties, Choice | None]:
    """Fit ``series``, deriving from it whichever of λ and β is None."""
    if sparsity is None:
        sparsity = defaults.automatic_sparsity(series)
    if not series.width:
        unused = defaults.least_switch_penalty(series) if switch_penalty is None else switch_penalty
        selection = nothing_to_choose() if n_regimes == "auto" else None
        return _idle(len(series.usable)), Penalties(sparsity, unused), selection
    hasty = n_regimes == "quick" and len(series.usable) > ROWS_SCORED_HASTILY
    candidates, selection = Candidates(series, sparsity, switch_penalty, seed, hasty=hasty), None
    if n_regimes == "auto":
        best, selection = select(candidates)
    else:
        best = select_quickly(candidates) if n_regimes == "quick" else candidates.with_regimes(n_regimes)
    penalties = Penalties(sparsity, best.switch_penalty)
    fit = alternate(
        series, best.fit.labels, best.fit.moments, penalties, ROUGH if hasty else FINE, best.fit.regimes
    )
    return by_first_appearance(fit), penalties, selection


def _idle(steps: int) -> Fit:
    """One regime over no channels."""
    empty = np.zeros((0, 0))
    regime = Regime(np.zeros(0), Solution(empty, 0.0, empty, 1.0, converged=True))
    costs, labels = np.zeros((steps, 1), np.float32), np.zeros(steps, np.int64)
    return Fit([regime], np.full((1, 1, 1), steps), costs, labels, 0.0, converged=True)
