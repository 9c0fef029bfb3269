"""The sampler's passes over the rows: each regime's weighted regression, and the noise that it leaves."""

import numpy as np

from fleetlens.compute import kernel

# Rows are taken this many at a time, so that they stay in the cache.
_TILE, _GATHERED = 256, 1_024
# Moments are summed in float32. This much more on their diagonal keeps them positive definite.
_ROUNDING = 1e-5
# A product of this many factors, each under 10³⁸, fits in a float64.
_FACTORS = 8


def posterior_moments(
    windows: np.ndarray, owners: np.ndarray, root_weights: np.ndarray, prior: np.ndarray, n_states: int
) -> np.ndarray:
    """Σ w·xxᵀ over the ``windows`` of each state, plus the diagonal ``prior``, (K, width, width)."""
    width = windows.shape[1]
    moments, gathered = np.zeros((n_states, width, width)), np.empty((_GATHERED, width), np.float32)
    for k, total in enumerate(moments):
        start = 0
        while start < len(windows):
            start, size = _gather(windows, owners, root_weights, k, start, gathered)
            total += gathered[:size].T @ gathered[:size]  # NumPy sees the symmetry, and Numba does not.
    diagonals = moments.reshape(n_states, -1)[:, :: width + 1]
    diagonals += prior + _ROUNDING * diagonals
    return moments


@kernel
def _gather(
    windows: np.ndarray, owners: np.ndarray, weights: np.ndarray, state: int, start: int, out: np.ndarray
) -> tuple[int, int]:
    """Fill ``out`` with a state's weighted rows from ``start``. Returns where it stopped, and their count."""
    size = 0
    for t in range(start, len(windows)):
        if owners[t] == state:
            if size == len(out):
                return t, size
            row, weight, target = windows[t], weights[t], out[size]
            for j in range(len(row)):
                target[j] = weight * row[j]
            size += 1
    return len(windows), size


@kernel
def to_whiteners(draws: np.ndarray, chi_squares: np.ndarray, roots: np.ndarray) -> None:
    """Turn normal ``draws`` (K, n, width) into [normals, Bartlett] L⁻¹, for each L in ``roots``."""
    n_states, n, width = draws.shape
    for k in range(n_states):
        for i in range(n):
            row, last = draws[k, i], width - n + i
            row[last] = np.sqrt(chi_squares[k, i])
            row[last + 1 :] = 0
            for j in range(last, -1, -1):
                factors = roots[k, j]
                row[j] = solved = row[j] / factors[j]
                for m in range(j):
                    row[m] -= solved * factors[m]


@kernel
def squared_noise(whiteners: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """The squared length of each row's standardised noise under each float32 whitener, (K, steps)."""
    n_states, n, width = whiteners.shape
    distances = np.zeros((n_states, len(windows)), np.float32)
    for first in range(0, len(windows), _TILE):
        noise = np.dot(whiteners.reshape(-1, width), windows[first : first + _TILE].T)
        for i in range(len(noise)):
            part, total = noise[i], distances[i // n, first:]
            for t in range(len(part)):
                total[t] += part[t] * part[t]
    return distances


@kernel
def log_spreads(distances: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """Σ log(1 + d/ν) over the ``distances`` for each ν, with one logarithm for several terms."""
    totals = np.zeros(len(freedoms))
    for i in range(len(freedoms)):
        for first in range(0, len(distances), _FACTORS):
            product = 1.0
            for t in range(first, min(first + _FACTORS, len(distances))):
                product *= 1 + distances[t] / freedoms[i]
            totals[i] += np.log(product)
    return totals
