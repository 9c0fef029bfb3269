"""TICC's main loop: update the regimes, assign the rows, repeat (algorithm 2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetlens import progress
from fleetlens.compute import map_threads
from fleetlens.series.runs import runs
from fleetlens.ticc.assignment import Regime, cheapest_path, row_costs
from fleetlens.ticc.lasso import toeplitz_lasso
from fleetlens.ticc.windows import Series, mean_and_covariance, regime_moments

# ADMM's tolerance while the labels are moving, and for the graphs that are reported.
ROUGH, FINE = 1e-5, 1e-9
_MOST_ITERATIONS = 100
# A rough fit ends once the rows that move are under this share of the smallest regime, and one in so many.
_SLIGHT_SHARE, _SLIGHT_ROWS = 0.05, 300


class Penalties(NamedTuple):
    sparsity: float  # λ
    switch: float  # β


class Fit(NamedTuple):
    """Regimes, and the rows assigned under them."""

    regimes: list[Regime]
    moments: np.ndarray  # (K, nw + 1, nw + 1), of each regime's rows
    costs: np.ndarray  # (steps, K)
    labels: np.ndarray  # (steps,)
    objective: float
    converged: bool


def update_and_assign(
    series: Series,
    moments: np.ndarray,
    penalties: Penalties,
    tolerance: float,
    previous: Sequence[Regime] = (),
) -> Fit:
    """One iteration, with each regime's solver warm-started from ``previous``."""

    def update(k: int) -> Regime:
        mean, covariance = mean_and_covariance(moments[k], series.window)
        start = previous[k].solution if previous else None
        return Regime(mean, toeplitz_lasso(covariance, penalties.sparsity, series.window, tolerance, start))

    regimes = map_threads(update, range(len(moments)))
    costs = row_costs(series, regimes, penalties.sparsity)
    labels, objective = cheapest_path(costs, penalties.switch, series.bounds)
    return Fit(regimes, moments, costs, labels, objective, all(r.solution.converged for r in regimes))


def alternate(
    series: Series,
    labels: np.ndarray,
    moments: np.ndarray,
    penalties: Penalties,
    tolerance: float,
    previous: Sequence[Regime] = (),
    *,
    most: int | None = None,
) -> Fit:
    """Iterate from ``labels`` and their ``moments`` until nothing changes, or about ``most`` times.

    Emptied regimes are dropped.
    """
    objective = np.inf
    for iteration in range(_MOST_ITERATIONS):
        progress.report("Fitting the regimes", iteration / (iteration + 3))
        alive = np.flatnonzero(moments[:, -1, -1] > 0)
        if len(alive) < len(moments):
            labels, moments = np.searchsorted(alive, labels), moments[alive]
            previous = previous and [previous[k] for k in alive.tolist()]
            objective = np.inf
        fit = update_and_assign(series, moments, penalties, tolerance, previous)
        moved = np.flatnonzero((fit.labels != labels) & series.usable)
        moments = moments + regime_moments(series, moved, fit.labels, len(moments))
        moments -= regime_moments(series, moved, labels, len(moments))
        # Both steps descend, so an iteration that does not has reached the solver's tolerance: no cycles.
        is_slight = tolerance == ROUGH and len(moved) < min(
            _SLIGHT_SHARE * moments[:, -1, -1].min(), len(labels) / _SLIGHT_ROWS
        )
        is_spent = fit.objective >= objective or (most is not None and iteration + 1 >= most)
        if not len(moved) or is_slight or (is_spent and moments[:, -1, -1].all()):
            return fit._replace(moments=moments)
        labels, previous, objective = fit.labels, fit.regimes, fit.objective
    return fit._replace(moments=moments, converged=False)


def by_first_appearance(fit: Fit) -> Fit:
    """The same fit, numbered in the order in which its regimes first occur."""
    order = list(dict.fromkeys(runs(fit.labels).labels.tolist()))
    number = np.zeros(len(fit.regimes), np.int64)
    number[order] = np.arange(len(order))
    return fit._replace(
        regimes=[fit.regimes[k] for k in order],
        moments=fit.moments[order],
        costs=fit.costs.take(order, axis=1),
        labels=number[fit.labels],
    )
