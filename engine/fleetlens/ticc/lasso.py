"""The Toeplitz graphical lasso, by ADMM (section 4.2 of the paper)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fleetlens import progress
from fleetlens.compute import kernel
from fleetlens.ticc.cholesky import cholesky, log_det, solve_for_ones

_MOST_STEPS = 1_000
_WORK_A_BURST = 5e8  # in (nw)³, between two chances to cancel
_ROUNDING = 2.0**-51  # a gap within the rounding of its own terms is closed
_RELAXATION = 1.7
_STEPS_REMEMBERED = 10
_STEPS_BETWEEN_BALANCING = 6


class Solution(NamedTuple):
    """A precision matrix, and the solver's state for a warm start."""

    precision: np.ndarray  # (nw, nw), positive definite and block Toeplitz, with exact zeros
    log_det: float
    dual: np.ndarray  # ρU
    rho: float
    converged: bool


def toeplitz_lasso(
    covariance: np.ndarray, sparsity: float, window: int, tolerance: float, start: Solution | None = None
) -> Solution:
    """Minimise −log det Θ + tr(SΘ) + λ‖Θ‖₁ over block-Toeplitz Θ, the diagonal included in the norm.

    It stops when the duality gap proves the objective to be within ``tolerance`` · (nw)² of its minimum.
    """
    width = len(covariance)
    ties, copies = _ties(width // window, window)
    # ADMM runs on channels of unit variance, so that one ρ suits a regime's quiet and busy channels alike.
    variance = np.tile(covariance.diagonal().reshape(window, -1).mean(axis=0) + sparsity, window)
    units = np.sqrt(np.outer(variance, variance))
    s = covariance / units
    weights = np.zeros(len(copies))
    weights[ties] = sparsity / units

    if start is None:
        ridge = np.diag(sparsity / variance)
        spectrum = np.linalg.eigvalsh(s + ridge)
        rho = max(spectrum[0], 1e-9) * spectrum[-1] / 2
        guess = np.linalg.inv(s + 2 * ridge)
        state = guess + np.sign(guess) * weights[ties] / rho
    else:
        rho = start.rho
        state = start.precision * units + start.dual / units / rho

    enough, burst = (
        tolerance * width**2,
        int(np.clip(_WORK_A_BURST / width**3, _STEPS_REMEMBERED, _MOST_STEPS)),
    )
    for _ in range(_MOST_STEPS // burst):
        progress.report()
        z, rho, gap = _iterate(s, ties, copies, weights, state, rho, enough, burst)
        if gap < enough:
            break
    dual = rho * (state - z)
    if not np.isfinite(gap):
        theta = _update_theta(rho * z - s - dual, rho)
        z = z + max(0, np.linalg.eigvalsh(theta)[0] - np.linalg.eigvalsh(z)[0]) * np.eye(width)
    return Solution(z / units, log_det(z) - np.log(variance).sum(), dual * units, rho, gap < enough)


@kernel
def _iterate(
    s: np.ndarray,
    ties: np.ndarray,
    copies: np.ndarray,
    weights: np.ndarray,
    state: np.ndarray,
    rho: float,
    enough: float,
    n_steps: int,
) -> tuple[np.ndarray, float, float]:
    """Advance ``state`` in place until the duality gap is small ``enough``. Returns Z, ρ and that gap.

    Z + U is ADMM's whole state, since `_update_z` parts the two again.
    """
    width, flat = len(s), state.reshape(-1)
    states, changes = np.empty((_STEPS_REMEMBERED, len(flat))), np.empty((_STEPS_REMEMBERED, len(flat)))
    products, remembered = np.empty((_STEPS_REMEMBERED, _STEPS_REMEMBERED)), 0
    inverse, target, change = np.empty_like(s), np.empty_like(s), np.empty(len(flat))
    step = 0
    while True:
        z, gap = _update_z(state, ties, copies, weights, rho), -float(width)
        for i in range(width):
            for j in range(width):
                inverse[i, j] = s[i, j] + rho * (state[i, j] - z[i, j])
                target[i, j] = rho * z[i, j] - inverse[i, j]
                term = inverse[i, j] * z[i, j]
                gap += term - _ROUNDING * abs(term)
        gap -= log_det(inverse) + log_det(z)
        if gap < enough or step == n_steps:
            return z, rho, gap
        step += 1
        theta = _update_theta(target, rho)
        for i in range(width):
            for j in range(width):
                change[i * width + j] = moved = _RELAXATION * (theta[i, j] - z[i, j])
                state[i, j] += moved
        if step % _STEPS_BETWEEN_BALANCING == 0:
            new_z = _update_z(state, ties, copies, weights, rho)
            # The factor on ρ that evens out the two residuals, each relative to the matrix that it is of.
            ratio = _relative_size(inverse, theta, new_z) / (rho**2 * _relative_size(theta, new_z, z) + 1e-30)
            factor = min(max(ratio**0.25, 0.3), 3.3)
            if not 0.6 < factor < 1.6:
                for i in range(width):
                    for j in range(width):
                        state[i, j] = new_z[i, j] + (state[i, j] - new_z[i, j]) / factor
                rho, remembered = rho * factor, 0
                continue
        remembered = _extrapolate(flat, change, states, changes, products, remembered)


@kernel
def _update_z(
    state: np.ndarray, ties: np.ndarray, copies: np.ndarray, weights: np.ndarray, rho: float
) -> np.ndarray:
    """Average each parameter's copies in Θ + U, and soft-threshold at λ/ρ (equation 9)."""
    tied, z = np.zeros(len(copies)), np.empty_like(state)
    for i in range(len(state)):
        for j in range(len(state)):
            tied[ties[i, j]] += state[i, j]
    for k in range(len(tied)):
        mean, threshold = tied[k] / copies[k], weights[k] / rho
        tied[k] = mean - min(max(mean, -threshold), threshold)
    for i in range(len(state)):
        for j in range(len(state)):
            z[i, j] = tied[ties[i, j]]
    return z


@kernel
def _update_theta(target: np.ndarray, rho: float) -> np.ndarray:
    """Solve ρΘ − Θ⁻¹ = target (equation 6, which prints ρ and 1/ρ swapped)."""
    d, q = np.linalg.eigh(target)
    for j in range(len(d)):
        root = np.sqrt((d[j] + np.sqrt(d[j] * d[j] + 4 * rho)) / (2 * rho))
        for i in range(len(d)):
            q[i, j] *= root
    return np.dot(q, q.T)


@kernel
def _relative_size(scale: np.ndarray, one: np.ndarray, other: np.ndarray) -> float:
    """|tr R²|, for R = ``scale`` (``one`` − ``other``)."""
    residual, total = np.dot(scale, one - other), 0.0
    for i in range(len(residual)):
        for j in range(len(residual)):
            total += residual[i, j] * residual[j, i]
    return abs(total)


@kernel
def _extrapolate(
    state: np.ndarray,
    change: np.ndarray,
    states: np.ndarray,
    changes: np.ndarray,
    products: np.ndarray,
    count: int,
) -> int:
    """Anderson acceleration: make ``state`` the mix of the latest whose changes come closest to cancelling.

    ``count`` steps are remembered in the three arrays. Returns how many are afterwards.
    """
    slot, last = count % _STEPS_REMEMBERED, (count - 1) % _STEPS_REMEMBERED
    if count and np.dot(change, change) > 4 * products[last, last]:
        # The last mix made things worse: go back to the plain step that it replaced.
        for i in range(len(state)):
            state[i] = states[last, i]
        return 0
    for i in range(len(state)):
        states[slot, i], changes[slot, i] = state[i], change[i]
    held, trace = min(count + 1, _STEPS_REMEMBERED), 1e-290
    for k in range(held):
        products[slot, k] = products[k, slot] = np.dot(changes[k], change)
        trace += products[k, k]
    system = np.empty((held, held))
    for k in range(held):
        for m in range(held):
            system[k, m] = products[k, m] + 1e-10 * trace * (k == m)
    mix = solve_for_ones(cholesky(system))
    total = mix.sum()
    if np.isfinite(total):
        mixed = np.dot(mix, states[:held])
        for i in range(len(state)):
            state[i] = mixed[i] / total
    return count + 1


@lru_cache(maxsize=8)
def _ties(n: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Which free parameter each entry of Θ is a copy of, (nw, nw), and how many copies each one has."""
    age, channel = np.divmod(np.arange(n * window), n)
    code = ((age - age[:, None]) * n + channel[:, None]) * n + channel
    _, ties, copies = np.unique(np.triu(code) + np.triu(code, 1).T, return_inverse=True, return_counts=True)
    return ties, copies
