"""Cholesky factors within kernels, where LAPACK's would raise on a matrix that is not positive definite."""

import numpy as np

from fleetlens.compute import kernel


@kernel
def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor. Its last entry is NaN if there is none, and its upper triangle is not set."""
    root = np.empty_like(matrix)
    for i in range(len(matrix)):
        row = root[i]
        for j in range(i + 1):
            earlier, rest = root[j], matrix[i, j]
            for k in range(j):
                rest -= row[k] * earlier[k]
            row[j] = rest / earlier[j] if j < i else np.sqrt(rest)
    return root


@kernel
def solve_for_ones(root: np.ndarray) -> np.ndarray:
    """x with ``root`` ``root``ᵀ x = 1."""
    x = np.ones(len(root))
    for i in range(len(x)):
        for k in range(i):
            x[i] -= root[i, k] * x[k]
        x[i] /= root[i, i]
    for i in range(len(x) - 1, -1, -1):
        for k in range(i + 1, len(x)):
            x[i] -= root[k, i] * x[k]
        x[i] /= root[i, i]
    return x


@kernel
def log_det(matrix: np.ndarray) -> float:
    """The log-determinant of a symmetric matrix, or −∞ if it is not positive definite."""
    root, total = cholesky(matrix), 0.0
    for i in range(len(root)):
        total += 2 * np.log(root[i, i])
    return total if np.isfinite(total) else -np.inf
