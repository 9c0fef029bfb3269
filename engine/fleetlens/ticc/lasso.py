"""The Toeplitz graphical lasso, by ADMM (section 4.2 of the paper)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fleetlens import progress

_MOST_STEPS = 1_000
_RELAXATION = 1.7
_IMBALANCE = 3.0


class Solution(NamedTuple):
    """A precision matrix, and the solver's state for a warm start."""

    precision: np.ndarray  # (nw, nw), positive definite and block Toeplitz, with exact zeros
    log_det: float
    dual: np.ndarray
    rho: float
    converged: bool


def toeplitz_lasso(
    covariance: np.ndarray, sparsity: float, window: int, tolerance: float, start: Solution | None = None
) -> Solution:
    """Minimise −log det Θ + tr(SΘ) + λ‖Θ‖₁ over block-Toeplitz Θ, the diagonal included in the norm.

    ``tolerance`` bounds the primal and dual residuals, relative to Θ and to S.
    """
    n = len(covariance) // window
    ties, copies = _ties(n, window)
    # ADMM runs on channels of unit variance, so that one ρ suits a regime's quiet and busy channels alike.
    deviation = np.tile(np.sqrt(covariance.diagonal().reshape(window, n).mean(axis=0) + sparsity), window)
    units = np.outer(deviation, deviation)
    s = covariance / units
    thresholds = np.zeros(len(copies))
    thresholds[ties] = sparsity / units
    if start is None:
        z, u, rho = np.eye(len(s)), np.zeros_like(s), 0.3
    else:
        z, u, rho = start.precision * units, start.dual / units / start.rho, start.rho
    s_norm = np.linalg.norm(s) + 1

    converged = False
    for _ in range(_MOST_STEPS):
        progress.report()
        theta = _update_theta(rho * (z - u) - s, rho)
        target = _RELAXATION * theta + (1 - _RELAXATION) * z + u
        tied = np.bincount(ties.ravel(), target.ravel()) / copies
        previous, z = z, (tied - np.clip(tied, -thresholds / rho, thresholds / rho))[ties]
        u = target - z
        primal = np.linalg.norm(theta - z) / np.linalg.norm(theta)
        dual = rho * np.linalg.norm(z - previous) / s_norm
        if converged := max(primal, dual) < tolerance and np.isfinite(log_det(z)):
            break
        if max(primal, dual) > _IMBALANCE * min(primal, dual):
            factor = 1.5 if primal > dual else 1 / 1.5
            rho, u = rho * factor, u / factor
    if not np.isfinite(log_det(z)):
        z = z + (np.linalg.eigvalsh(theta)[0] - np.linalg.eigvalsh(z)[0]) * np.eye(len(z))
    return Solution(z / units, log_det(z / units), rho * u * units, rho, bool(converged))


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
