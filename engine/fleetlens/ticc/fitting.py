"""A whole fit: the penalties, the start, the main loop and the number of regimes."""

import numpy as np

from fleetlens.ticc.alternation import FINE, ROUGH, Fit, Penalties, alternate, by_first_appearance
from fleetlens.ticc.assignment import Regime
from fleetlens.ticc.defaults import automatic_sparsity, automatic_switch_penalty
from fleetlens.ticc.lasso import Solution
from fleetlens.ticc.search import cut_blocks, starting_labels
from fleetlens.ticc.selection import MOST_REGIMES, choose
from fleetlens.ticc.windows import Series


def fit_regimes(
    series: Series,
    n_regimes: int | None,
    sparsity: float | None,
    switch_penalty: float | None,
    random: np.random.Generator,
) -> tuple[Fit, Penalties]:
    """Fit ``series``, deriving from it whichever of K, λ and β is None."""
    if not series.width:
        return _idle(len(series.usable)), Penalties(sparsity or 0.1, switch_penalty or 50.0)
    penalties = Penalties(
        automatic_sparsity(series) if sparsity is None else sparsity,
        automatic_switch_penalty(series) if switch_penalty is None else switch_penalty,
    )
    starts = starting_labels(series, cut_blocks(series), penalties, n_regimes or MOST_REGIMES)
    if n_regimes is None:
        fit = choose(series, (alternate(series, labels, penalties, ROUGH) for labels in starts))
    else:
        fit = alternate(series, starts[-1], penalties, ROUGH)
    return by_first_appearance(alternate(series, fit.labels, penalties, FINE, fit.regimes)), penalties


def _idle(steps: int) -> Fit:
    """One regime over no channels."""
    empty = np.zeros((0, 0))
    regime = Regime(np.zeros(0), Solution(empty, 0.0, empty, 1.0, converged=True))
    costs, labels = np.zeros((steps, 1), np.float32), np.zeros(steps, np.int64)
    return Fit([regime], np.full((1, 1, 1), steps), costs, labels, 0.0, converged=True)
