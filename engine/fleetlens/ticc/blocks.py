"""A miniature of TICC, on which a whole search costs about as much as one real iteration.

It labels a few hundred blocks of rows, each known only by its moments, and a ridge r·tr Θ stands in for the
lasso, so that a regime's best Θ is (S + rI)⁻¹.
"""

from copy import copy
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from fleetlens.compute import kernel, map_chunks
from fleetlens.ticc.assignment import cheapest_path
from fleetlens.ticc.cholesky import log_det
from fleetlens.ticc.windows import Series, moments_of

_SHORTEST_BLOCK = 20
_MOST_BLOCKS = 2_048
_MOST_BYTES = 2**28
# The lasso also shrinks the entries off the diagonal, so it matches a ridge larger than its own λ.
_RIDGE = 2
_MOST_ITERATIONS = 10


class Blocks:
    """Consecutive blocks of a series' steady rows. Labels (blocks,) sort them into groups 0, 1, ….

    A search meets the same groups over and over, so their costs are kept, keyed by their members.
    """

    def __init__(self, series: Series, sparsity: float) -> None:
        # Moments are symmetric, and the search is bound by memory traffic, so only a triangle is stored.
        self._upper = np.triu_indices(series.width + 1)
        n_entries = len(self._upper[0])
        self._unpack = np.empty((series.width + 1, series.width + 1), np.intp)
        self._unpack[self._upper] = self._unpack.T[self._upper] = np.arange(n_entries)
        self._copies = np.bincount(self._unpack.ravel())

        rows = np.flatnonzero(series.steady)
        wanted = min(len(rows) // _SHORTEST_BLOCK, int(2 * np.sqrt(len(rows))), _MOST_BLOCKS)
        pieces = _pieces(rows, max(1, min(wanted, _MOST_BYTES // (8 * n_entries))))
        self._packed = np.empty((len(pieces), n_entries))

        def measure(chunk: slice) -> None:
            self._packed[chunk] = [moments_of(series, piece)[self._upper] for piece in pieces[chunk]]

        map_chunks(measure, len(pieces), 16, "Measuring the series")
        self.sizes = self._packed[:, -1].copy()
        starts = np.array([0] + [piece[0] for piece in pieces[1:]])
        self._lengths = np.diff(starts, append=len(series.usable))
        self._bounds = np.unique(np.searchsorted(starts, series.bounds))
        self._ridge, self._lead = _RIDGE * sparsity, series.lead
        self._group_costs: dict[int, float] = {}
        self._block_costs: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    def without_switches(self, row_labels: np.ndarray) -> Blocks:
        """The blocks whose windows lie within one segment of ``row_labels`` (steps,), if any do."""
        ends = (np.flatnonzero(np.diff(row_labels)) + 1)[:, None] + [-self._lead - 1, self._lead]
        kept = ~np.isin(np.arange(len(self)), np.searchsorted(np.cumsum(self._lengths), ends, "right"))
        if not kept.any():
            return self
        other = copy(self)
        other._packed, other.sizes = self._packed[kept], self.sizes[kept]
        other._bounds = np.unique(np.append(0, np.cumsum(kept))[self._bounds])
        other._group_costs, other._block_costs = {}, {}
        return other

    def row_labels(self, labels: np.ndarray) -> np.ndarray:
        return np.repeat(labels, self._lengths)

    def pool(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The sum of each group's moments, (groups, nw + 1, nw + 1)."""
        weights = np.ones(len(self)) if weights is None else weights
        return _sum_by_label(self._packed, labels, weights, labels.max() + 1).take(self._unpack, axis=1)

    def project(self, labels: np.ndarray, forms: np.ndarray) -> np.ndarray:
        """The mean of [X_t, 1]ᵀ F [X_t, 1] over each block, with its own group's F among ``forms``."""
        return _dot_by_label(self._packed, labels, self._pack(forms)) / self.sizes

    def inverse(self, moments: np.ndarray) -> tuple[np.ndarray, float]:
        """The form F that gives 1 + (X_t − μ)ᵀΘ(X_t − μ) for a group's best μ and Θ, and −log det Θ."""
        factor, _ = lapack.dpotrf(_ridged(moments, self._ridge)[0])
        root, _ = lapack.dtrtri(factor)
        return root @ root.T, 2 * np.log(factor.diagonal()).sum()

    def union_costs(self, labels: np.ndarray) -> np.ndarray:
        """The cost of each pair of groups under one Gaussian; on the diagonal, of each group alone."""
        keys, moments = _keys(labels), self.pool(labels)
        costs = np.empty((len(keys), len(keys)))
        for a, b in combinations_with_replacement(range(len(keys)), 2):
            if (key := keys[a] | keys[b]) not in self._group_costs:
                union = moments[a] if a == b else moments[a] + moments[b]
                self._group_costs[key] = union[-1, -1] * log_det(_ridged(union, self._ridge)[0]) / 2
            costs[a, b] = costs[b, a] = self._group_costs[key]
        return costs

    def switches(self, labels: np.ndarray) -> np.ndarray:
        """How often each pair of groups meets within a host, (groups, groups)."""
        changes = np.setdiff1d(np.flatnonzero(np.diff(labels)) + 1, self._bounds, assume_unique=True)
        counts = np.zeros((labels.max() + 1,) * 2)
        np.add.at(counts, (labels[changes - 1], labels[changes]), 1)
        return counts + counts.T

    def settle(self, labels: np.ndarray, switch_penalty: float) -> np.ndarray:
        """Alternate update and assignment until the labels stop changing. Empty groups are dropped."""
        for _ in range(_MOST_ITERATIONS):
            labels = _without_empty_groups(labels)
            path, _ = cheapest_path(self._costs(labels), switch_penalty, self._bounds)
            if (path == labels).all():
                return labels
            labels = path
        return _without_empty_groups(labels)

    def _costs(self, labels: np.ndarray) -> np.ndarray:
        """Each block's cost under each group's Gaussian, less its cost under the best, (blocks, groups)."""
        keys = _keys(labels)
        if new := [group for group, key in enumerate(keys) if key not in self._block_costs]:
            forms = self.pool(labels)[new]
            for form in forms:
                ridges = _ridged(form, self._ridge)[1]
                form[:], constant = self.inverse(form)
                form[-1, -1] += constant + ridges @ form.diagonal()[:-1]
            totals = (self._packed @ self._pack(forms).T).T / 2
            self._block_costs.update(zip((keys[group] for group in new), totals, strict=True))
        costs = np.stack([self._block_costs[key] for key in keys], axis=1)
        return (costs - costs.min(axis=1, keepdims=True)).astype(np.float32)

    def _pack(self, forms: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(forms[:, *self._upper] * self._copies)


def _pieces(rows: np.ndarray, count: int) -> list[np.ndarray]:
    """``rows`` in up to ``count`` parts. The nearest cut moves to a break in them, such as a step."""
    cuts = np.arange(count + 1) * len(rows) // count
    breaks = np.flatnonzero(np.diff(rows) > 1) + 1
    cuts[np.rint(breaks * count / len(rows)).astype(int)] = breaks
    return np.split(rows, cuts[1:-1])


def _keys(labels: np.ndarray) -> list[int]:
    """Each group's members, as the bits of one integer."""
    members = np.packbits(labels == np.arange(labels.max() + 1)[:, None], axis=1)
    return [int.from_bytes(bits.tobytes()) for bits in members]


def _without_empty_groups(labels: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


@kernel
def _ridged(moments: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """A group's mean moments with a ridge on each variance, and those ridges, (nw,).

    A ridge that is small beside a loud group's own variances would let it gain from any chance split. So
    each is at least its variance times d / m, for m rows that vary in d directions: a price like AIC's.
    """
    width, count = len(moments) - 1, moments[-1, -1]
    average, ridges = np.empty_like(moments), np.empty(width)
    for i in range(width + 1):
        for j in range(width + 1):
            average[i, j] = moments[i, j] / count
    trace, squares = 0.0, 1e-30
    for i in range(width):
        mean = average[width, i]
        ridges[i] = average[i, i] - mean * mean
        trace += ridges[i]
        for j in range(width):
            squares += (average[i, j] - mean * average[width, j]) ** 2
    for i in range(width):
        ridges[i] = max(ridge, ridges[i] * trace * trace / squares / count)
        average[i, i] += ridges[i]
    return average, ridges


@kernel
def _sum_by_label(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_labels: int) -> np.ndarray:
    sums = np.zeros((n_labels, rows.shape[1]))
    for i in range(len(rows)):
        row, weight, total = rows[i], weights[i], sums[labels[i]]
        for j in range(len(row)):
            total[j] += weight * row[j]
    return sums


@kernel
def _dot_by_label(rows: np.ndarray, labels: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows))
    for i in range(len(rows)):
        products[i] = np.dot(rows[i], vectors[labels[i]])
    return products
