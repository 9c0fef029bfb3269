"""The assignment step: each row's cost under each regime, and the cheapest path through them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel, map_chunks, map_threads
from fleetlens.ticc.cholesky import log_det
from fleetlens.ticc.lasso import Solution
from fleetlens.ticc.windows import PartialRows, Series, stacked

_ROWS_A_TASK = 4_096
_TILE = 256


class Regime(NamedTuple):
    """One Gaussian over windows."""

    mean: np.ndarray  # (n,)
    solution: Solution


def row_costs(series: Series, regimes: Sequence[Regime], sparsity: float) -> np.ndarray:
    """Each row's cost under each regime, (steps, K) float32; zero where there is no window to judge.

    The cost is the window's negative log-likelihood plus (λ/2)‖Θ‖₁. The paper leaves that term out of this
    step; with it, assignment and update descend one objective.
    """
    n, steps = series.values.shape
    costs = np.zeros((steps, len(regimes)), np.float32)
    if not n:
        return costs
    means = np.array([regime.mean for regime in regimes], np.float32)
    blocks = np.array([regime.solution.precision[:, :n] for regime in regimes], np.float32)
    constants = np.array([_constant(theta.precision, theta.log_det, sparsity) for _, theta in regimes])

    def fill(starts: slice) -> None:
        rows = slice(starts.start + series.lead, starts.stop + series.lead)
        _window_costs(series.values, starts.start, series.steady[rows], means, blocks, constants, costs[rows])

    map_chunks(fill, steps - series.window + 1, _ROWS_A_TASK)
    map_threads(lambda part: _fill_partial_costs(series, part, regimes, sparsity, costs), series.partial)
    return costs


def _fill_partial_costs(
    series: Series, part: PartialRows, regimes: Sequence[Regime], sparsity: float, costs: np.ndarray
) -> None:
    """Costs under each regime's marginal Gaussian over the channels that are present."""
    present = np.flatnonzero(np.tile(part.channels, series.window))
    for k, (mean, solution) in enumerate(regimes):
        precision = np.linalg.inv(np.linalg.inv(solution.precision)[np.ix_(present, present)])
        constant = _constant(precision, log_det(precision), sparsity)
        for rows, windows in stacked(series, part.rows):
            centred = windows[:, present] - np.tile(mean, series.window)[present]
            costs[rows, k] = (constant + np.vecdot(centred @ precision, centred)) / 2


def _constant(precision: np.ndarray, log_determinant: float, sparsity: float) -> float:
    """The part of twice a row's cost that is the same for every row."""
    return len(precision) * np.log(2 * np.pi) - log_determinant + sparsity * abs(precision).sum()


@kernel
def _window_costs(
    values: np.ndarray,
    first: int,
    steady: np.ndarray,
    means: np.ndarray,
    blocks: np.ndarray,
    constants: np.ndarray,
    out: np.ndarray,
) -> None:
    """Half of constant + XᵀΘX for the windows that start at ``first`` and after.

    Θ is block Toeplitz, so overlapping windows share their terms x_tᵀ A⁽ˡ⁾ x_{t+l}. Computing each term once
    takes wn² operations a row in place of (wn)², and stacks nothing.
    """
    n = len(values)
    window = blocks.shape[1] // n
    centred = np.zeros((n, _TILE + window - 1), np.float32)
    weighted = np.empty((n * window, _TILE + window - 1), np.float32)
    terms = np.empty(_TILE + window - 1, np.float32)
    distances = np.empty(_TILE, np.float32)
    for tile in range(0, len(out), _TILE):
        size = min(_TILE, len(out) - tile)
        for k in range(len(means)):
            for i in range(n):
                source, mean = values[i, first + tile :], means[k, i]
                for t in range(size + window - 1):
                    centred[i, t] = source[t] - mean
            np.dot(blocks[k], centred, weighted)
            distances[:] = 0
            for lag in range(window):
                terms[:] = 0
                for i in range(n):
                    earlier, later = weighted[lag * n + i], centred[i, lag:]
                    for t in range(len(later)):
                        terms[t] += earlier[t] * later[t]
                copies = np.float32(2 if lag else 1)
                for age in range(window - lag):
                    shifted = terms[age:]
                    for t in range(_TILE):
                        distances[t] += copies * shifted[t]
            for t in range(size):
                if steady[tile + t]:
                    out[tile + t, k] = 0.5 * (constants[k] + distances[t])


@kernel
def cheapest_path(costs: np.ndarray, switch_penalty: float, bounds: np.ndarray) -> tuple[np.ndarray, float]:
    """The labels that minimise Σ cost + β · switches, and that minimum, in O(TK) (algorithm 1).

    Each host, from one of ``bounds`` to the next, has a path of its own.
    """
    steps, n_regimes = costs.shape
    labels = np.empty(steps, np.int64)
    stays = np.empty((steps, n_regimes), np.bool_)
    totals = np.empty(n_regimes)
    objective = 0.0
    for host in range(len(bounds) - 1):
        totals[:] = 0.0
        least, leader = 0.0, 0
        for t in range(bounds[host], bounds[host + 1]):
            switching = least + switch_penalty
            # Ties go to the last leader, so that rows without evidence follow their neighbours.
            least = least + costs[t, leader]
            for k in range(n_regimes):
                stays[t, k] = totals[k] <= switching
                total = min(totals[k], switching) + costs[t, k]
                totals[k] = total
                if total < least:
                    least, leader = total, k
            labels[t] = leader
        objective += least
        for t in range(bounds[host + 1] - 1, bounds[host], -1):
            if stays[t, labels[t]]:
                labels[t - 1] = labels[t]
    return labels, objective
