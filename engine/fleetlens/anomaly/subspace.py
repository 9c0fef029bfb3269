"""The principal subspace of a covariance, and the two statistics that it gives a row."""

from typing import NamedTuple

import numpy as np

# Below this share of the largest, an eigenvalue is rounding noise.
NEGLIGIBLE = 1e-10


class Subspace(NamedTuple):
    """Principal components, largest first. The first ``kept`` of them span the subspace."""

    axes: np.ndarray  # (n, n), one a column
    variances: np.ndarray  # (n,)
    kept: int

    def statistics(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """SPE (Jackson and Mudholkar 1979) and Hotelling's T² of ``centred`` (steps, n), each (steps,)."""
        squares = np.square(centred @ self.axes.astype(centred.dtype))
        inside = np.arange(len(self.variances)) < self.kept
        spe, t2 = np.array([~inside, inside / self.variances], centred.dtype) @ squares.T
        return spe, t2

    def residuals(self, centred: np.ndarray) -> np.ndarray:
        """What lies outside the subspace, (steps, n). A row's squares add up to its SPE."""
        outside = self.axes[:, self.kept :]
        return centred @ outside @ outside.T

    @property
    def covariance(self) -> np.ndarray:
        return self.axes * self.variances @ self.axes.T

    @property
    def precision(self) -> np.ndarray:
        return self.axes / self.variances @ self.axes.T

    @property
    def explained(self) -> np.ndarray:
        """The share of the variance in the first 1, 2, … components."""
        return self.variances.cumsum() / self.variances.sum()


def principal_subspace(covariance: np.ndarray, n_components: int | float) -> Subspace:
    """Keep a count of components, or the fewest that reach a share of the variance.

    A share leaves at least one component out, or SPE would have nothing to measure. Components without
    variance are never kept.
    """
    variances, axes = np.linalg.eigh(covariance)
    least = NEGLIGIBLE * (variances[-1] or 1)
    whole = Subspace(axes[:, ::-1], np.maximum(variances[::-1], least), int(np.sum(variances > least)))
    if n_components < 1:
        most = max(int(np.count_nonzero(covariance.diagonal())) - 1, 1)
        n_components = min(int(np.searchsorted(whole.explained, n_components)) + 1, most)
    return whole._replace(kept=min(int(n_components), whole.kept))


def fill_gaps(centred: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """``centred`` (steps, n) with each NaN replaced by its expectation given the rest of its row.

    A row is then judged by the values that it has, and a gap is never an anomaly.
    """
    missing = np.isnan(centred)
    if not missing.any():
        return centred
    filled = np.where(missing, 0, centred)
    counts = missing.sum(axis=1)
    for count in np.unique(counts[(counts > 0) & (counts < len(precision))]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // 4_000_000):
            columns = np.nonzero(missing[rows])[1].reshape(-1, count)
            pulls = np.take_along_axis(filled[rows] @ precision, columns, axis=1)
            blocks = precision[columns[:, :, None], columns[:, None, :]]
            filled[rows[:, None], columns] = -np.linalg.solve(blocks, pulls[..., None])[..., 0]
    return filled


def covariance_with_gaps(centred: np.ndarray) -> np.ndarray:
    """The covariance of ``centred`` (steps, n), from its complete rows if it has enough of them.

    Otherwise each pair of columns uses the rows that it shares, and the result is made positive.
    """
    seen = ~np.isnan(centred)
    complete = centred if seen.all() else centred[seen.all(axis=1)]
    if complete is centred or len(complete) >= max(10 * centred.shape[1], len(centred) / 10):
        rows = complete.astype(np.float64, copy=False)
        return rows.T @ rows / max(len(rows) - 1, 1)
    rows, counts = np.where(seen, centred, np.float64(0)), seen.astype(np.float64)
    pairwise = rows.T @ rows / np.maximum(counts.T @ counts - 1, 1)
    # The most negative eigenvalue shows how large the errors are.
    return pairwise - 2 * min(np.linalg.eigvalsh(pairwise)[0], 0) * np.diag(pairwise.diagonal() > 0)
