"""A miniature of TICC, on which a whole search costs about as much as one real iteration.

It labels a few hundred blocks of rows, each known only by its moments, and a ridge λ·tr Θ stands in for the
lasso, so that a regime's best Θ is (S + λI)⁻¹.
"""

from functools import lru_cache, reduce

import numpy as np
from scipy.linalg import lapack

from fleetlens.compute import map_chunks
from fleetlens.ticc.assignment import cheapest_path
from fleetlens.ticc.lasso import log_det
from fleetlens.ticc.windows import Series, moments_of

_SHORTEST_BLOCK = 20
_MOST_BLOCKS = 2_048
_MOST_BYTES = 2**27
_LEAST_RIDGE = 1e-6
_MOST_ITERATIONS = 10


class Blocks:
    """Consecutive blocks of a series' usable rows. A group of them is a boolean mask, (blocks,).

    A search meets the same groups over and over, so what is learned about each is kept.
    """

    def __init__(self, series: Series, sparsity: float) -> None:
        rows = np.flatnonzero(series.usable)
        affordable = min(_MOST_BLOCKS, _MOST_BYTES // (8 * (series.width + 1) ** 2))
        count = max(1, min(len(rows) // _SHORTEST_BLOCK, int(2 * np.sqrt(len(rows))), affordable))
        pieces = np.array_split(rows, count)
        self.moments = np.empty((count, series.width + 1, series.width + 1))

        def measure(chunk: slice) -> None:
            self.moments[chunk] = [moments_of(series, piece) for piece in pieces[chunk]]

        map_chunks(measure, count, 16, "Measuring the series")
        self.sizes = self.moments[:, -1, -1].copy()
        starts = np.array([0] + [piece[0] for piece in pieces[1:]])
        self._lengths = np.diff(starts, append=len(series.usable))
        self._bounds = np.unique(np.searchsorted(starts, series.bounds))
        self._ridge = max(sparsity, _LEAST_RIDGE)
        self._flat = self.moments.reshape(count, -1)
        self._pooled = {}
        self._group_costs: dict[bytes, float] = {}
        self._block_costs: dict[bytes, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.moments)

    def row_labels(self, labels: np.ndarray) -> np.ndarray:
        return np.repeat(labels, self._lengths)

    def pool(self, weights: np.ndarray) -> np.ndarray:
        """The moments of each group, or weighted sum, in ``weights`` (groups, blocks)."""
        return (weights.astype(float) @ self._flat).reshape(len(weights), *self.moments.shape[1:])

    def totals(self, forms: np.ndarray) -> np.ndarray:
        """Σ [X_t, 1]ᵀ F [X_t, 1] over each block, for each F in ``forms``: (forms, blocks)."""
        return forms.reshape(len(forms), -1) @ self._flat.T

    def inverse(self, moments: np.ndarray) -> tuple[np.ndarray, float]:
        """The form F that gives 1 + (X_t − μ)ᵀΘ(X_t − μ) for a group's best μ and Θ, and −log det Θ."""
        factor, _ = lapack.dpotrf(self._ridged(moments))
        root, _ = lapack.dtrtri(factor)
        return root @ root.T, 2 * np.log(factor.diagonal()).sum()

    def group_cost(self, *parts: np.ndarray) -> float:
        """The cost of settled groups' rows under one Gaussian, at its best, up to a constant for each row."""
        if (key := reduce(np.logical_or, parts).tobytes()) not in self._group_costs:
            moments = reduce(np.add, map(self._moments_of, parts))
            self._group_costs[key] = 0.5 * moments[-1, -1] * log_det(self._ridged(moments))
        return self._group_costs[key]

    def switches(self, labels: np.ndarray) -> np.ndarray:
        """How often each pair of groups meets within a host, (groups, groups) and symmetric."""
        within = np.ones(len(self), bool)
        within[self._bounds[:-1]] = False
        within = within[1:] & (labels[1:] != labels[:-1])
        counts = np.zeros((labels.max() + 1,) * 2)
        np.add.at(counts, (labels[:-1][within], labels[1:][within]), 1)
        return counts + counts.T

    def settle(self, labels: np.ndarray, switch_penalty: float) -> np.ndarray:
        """Alternate update and assignment until the labels stop changing. Empty groups are dropped."""
        for _ in range(_MOST_ITERATIONS):
            labels = _without_gaps(labels)
            path, _ = cheapest_path(self._costs(groups_of(labels)), switch_penalty, self._bounds)
            if (path == labels).all():
                return labels
            labels = path
        return _without_gaps(labels)

    def _costs(self, groups: np.ndarray) -> np.ndarray:
        """Each block's cost under each group's Gaussian, (blocks, groups)."""
        new = groups[[group.tobytes() not in self._block_costs for group in groups]]
        if len(new):
            forms = self.pool(new)
            for form in forms:
                form[:], constant = self.inverse(form)
                form[-1, -1] += constant + self._ridge * form[:-1, :-1].trace()
            self._block_costs.update(zip(map(np.ndarray.tobytes, new), self.totals(forms) / 2, strict=True))
        costs = np.stack([self._block_costs[group.tobytes()] for group in groups], axis=1)
        return (costs - costs.min(axis=1, keepdims=True)).astype(np.float32)

    def _moments_of(self, group):
        key = group.tobytes()
        if key not in self._pooled:
            self._pooled[key] = self.moments[group].sum(axis=0)
        return self._pooled[key]

    def _ridged(self, moments: np.ndarray) -> np.ndarray:
        average = moments / moments[-1, -1]
        average.ravel()[: -1 : len(average) + 1] += self._ridge
        return average


def groups_of(labels: np.ndarray) -> np.ndarray:
    """The mask of each label, (groups, blocks)."""
    return labels == np.arange(labels.max() + 1)[:, None]


def _without_gaps(labels: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
