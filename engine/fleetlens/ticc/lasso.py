"""The Toeplitz graphical lasso, by ADMM (section 4.2 of the paper)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fleetlens import progress

_MOST_STEPS = 1_000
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

    def update_z(state: np.ndarray) -> np.ndarray:
        """Average each parameter's copies in Θ + U, and soft-threshold at λ/ρ (equation 9)."""
        tied = np.bincount(ties.ravel(), state.ravel()) / copies
        return (tied - np.minimum(np.maximum(tied, -weights / rho), weights / rho))[ties]

    # Z + U is ADMM's whole state, since `update_z` parts the two again.
    if start is None:
        ridge = np.diag(sparsity / variance)
        spectrum = np.linalg.eigvalsh(s + ridge)
        rho = max(spectrum[0], 1e-9) * spectrum[-1] / 2
        guess = np.linalg.inv(s + 2 * ridge)
        state = guess + np.sign(guess) * weights[ties] / rho
    else:
        rho = start.rho
        state = start.precision * units + start.dual / units / rho
    history = _Anderson(state.size)

    for step in range(1, _MOST_STEPS + 1):
        progress.report()
        z = update_z(state)
        dual = rho * (state - z)
        inverse = s + dual
        gap = np.vdot(inverse, z) - width - log_det(inverse) - log_det(z)
        if converged := gap < tolerance * width**2:
            break
        theta = _update_theta(rho * z - inverse, rho)
        change = _RELAXATION * (theta - z)
        state = state + change
        if step % _STEPS_BETWEEN_BALANCING == 0:
            new_z = update_z(state)
            factor = _rebalancing(inverse @ (theta - new_z), rho * theta @ (new_z - z))
            if not 0.6 < factor < 1.6:
                rho, state = rho * factor, new_z + (state - new_z) / factor
                history.forget()
                continue
        state = history.extrapolate(state, change)
    if not np.isfinite(gap):
        z = z + max(0, np.linalg.eigvalsh(theta)[0] - np.linalg.eigvalsh(z)[0]) * np.eye(width)
    return Solution(z / units, log_det(z) - np.log(variance).sum(), dual * units, rho, bool(converged))


class _Anderson:
    """Anderson acceleration: the mix of the latest states whose changes come closest to cancelling."""

    def __init__(self, size: int) -> None:
        self._states, self._changes = np.empty((2, _STEPS_REMEMBERED, size))
        self._products = np.empty((_STEPS_REMEMBERED, _STEPS_REMEMBERED))
        self._count = 0

    def forget(self) -> None:
        self._count = 0

    def extrapolate(self, state: np.ndarray, change: np.ndarray) -> np.ndarray:
        slot, last = self._count % _STEPS_REMEMBERED, (self._count - 1) % _STEPS_REMEMBERED
        if self._count and np.vdot(change, change) > 4 * self._products[last, last]:
            # The last mix made things worse: go back to the plain step that it replaced.
            self.forget()
            return self._states[last].reshape(state.shape).copy()
        self._states[slot], self._changes[slot] = state.ravel(), change.ravel()
        self._count += 1
        held = min(self._count, _STEPS_REMEMBERED)
        self._products[slot, :held] = self._products[:held, slot] = self._changes[:held] @ change.ravel()
        products = self._products[:held, :held]
        _, mix, failed = lapack.dposv(products + 1e-10 * products.trace() * np.eye(held), np.ones(held))
        return state if failed else (mix / mix.sum() @ self._states[:held]).reshape(state.shape)


def _rebalancing(primal: np.ndarray, dual: np.ndarray) -> float:
    """The factor on ρ that evens out the two residuals, each given relative to the matrix that it is of."""
    ratio = abs(np.vdot(primal, primal.T)) / (abs(np.vdot(dual, dual.T)) + 1e-30)
    return float(np.clip(ratio**0.25, 0.3, 3.3))


def log_det(matrix: np.ndarray) -> float:
    """The log-determinant of a symmetric matrix, or −∞ if it is not positive definite."""
    factor, failed = lapack.dpotrf(matrix, clean=False)
    return -np.inf if failed else 2 * float(np.log(factor.diagonal()).sum())


def _update_theta(target: np.ndarray, rho: float) -> np.ndarray:
    """Solve ρΘ − Θ⁻¹ = target (equation 6, which prints ρ and 1/ρ swapped)."""
    d, q = np.linalg.eigh(target)
    q *= np.sqrt((d + np.sqrt(d * d + 4 * rho)) / (2 * rho))
    return q @ q.T


@lru_cache(maxsize=8)
def _ties(n: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Which free parameter each entry of Θ is a copy of, (nw, nw), and how many copies each one has."""
    age, channel = np.divmod(np.arange(n * window), n)
    code = ((age - age[:, None]) * n + channel[:, None]) * n + channel
    _, ties, copies = np.unique(np.triu(code) + np.triu(code, 1).T, return_inverse=True, return_counts=True)
    return ties, copies
