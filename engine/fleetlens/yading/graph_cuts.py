"""Where a continuum is thinnest, judged by how few neighbours are shared across it."""

import numpy as np
from scipy import sparse

from fleetlens.compute import kernel

# A link counts as its share of common neighbours to this power, so that chance links count for little.
_SHARPNESS = 4


def shared_neighbour_graph(neighbours: np.ndarray) -> sparse.csr_array:
    """Symmetric links from each point to its ``neighbours``, (n, k), scaled to a total weight of 1."""
    n, k = neighbours.shape
    shared = np.empty((n, k))
    _count_shared(neighbours, shared)
    weights = (shared + 0.5) ** _SHARPNESS * (neighbours != np.arange(n)[:, None])
    links = sparse.csr_array((weights.ravel(), neighbours.ravel(), np.arange(n + 1) * k), (n, n))
    return (links + links.T) / (2 * weights.sum())


def weakest_cut(graph: sparse.csr_array, rows: np.ndarray, fewest: int) -> tuple[float, np.ndarray]:
    """The weakest cut within ``rows`` that leaves ``fewest`` points a side, and a mask of one side.

    Parts are joined strongest link first (Paris; Bonald et al., MLG 2018). A cut's strength is the weight
    that crosses it over what would by chance; it is infinite if there is no cut.
    """
    inner = graph[rows]
    volume = inner.sum(axis=1) + 1e-30
    inner = inner[:, rows]
    side = np.zeros(len(rows), np.bool_)
    starts, targets = inner.indptr.astype(np.int64), inner.indices.astype(np.int64)
    return _agglomerate(starts, targets, inner.data, volume, fewest, side), side


@kernel
def _count_shared(neighbours: np.ndarray, shared: np.ndarray) -> None:
    marked_by = np.empty(len(neighbours), np.int64)
    for point in range(len(neighbours)):
        marked_by[point] = -1
    for point in range(len(neighbours)):
        for other in neighbours[point]:
            marked_by[other] = point
        for slot in range(neighbours.shape[1]):
            count = 0
            for other in neighbours[neighbours[point, slot]]:
                count += marked_by[other] == point
            shared[point, slot] = count


@kernel
def _agglomerate(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    volume: np.ndarray,
    fewest: int,
    side: np.ndarray,
) -> float:
    """Follow each part to its strongest partner until two choose each other, and join those.

    A part is a linked list of points, named after its first, so every earlier part stays a run in a list.
    """
    n = len(volume)
    state, crossing = np.empty((5, n), np.int64), np.empty(n)
    part, following, size, chain, touched = state[0], state[1], state[2], state[3], state[4]
    for point in range(n):
        part[point], following[point], size[point], crossing[point] = point, -1, 1, 0.0
    weakest, cut_first, cut_size = np.inf, 0, 0
    for seed in range(n):
        if size[part[seed]] > 1:
            continue  # Its whole component is joined already.
        depth, chain[0] = 0, seed
        while True:
            top, before = chain[depth], chain[depth - 1] if depth else -1
            n_touched, point, last = 0, top, top
            while point >= 0:
                for link in range(starts[point], starts[point + 1]):
                    other = part[targets[link]]
                    if other != top:
                        touched[n_touched] = other
                        n_touched += crossing[other] == 0
                        crossing[other] += weights[link]
                point, last = following[point], point
            strength, partner = 0.0, -1
            for other in touched[:n_touched]:
                # Favouring the way back breaks ties, which would otherwise make the chain circle.
                candidate = crossing[other] / (volume[top] * volume[other]) * (1 + 1e-9 * (other == before))
                crossing[other] = 0.0
                if candidate > strength:
                    strength, partner = candidate, other
            if partner >= 0 and partner != before:
                depth += 1
                chain[depth] = partner
                continue
            smaller = top if partner < 0 or size[top] < size[partner] else partner
            if min(size[smaller], n - size[smaller]) >= fewest and strength < weakest:
                weakest, cut_first, cut_size = strength, smaller, size[smaller]
            if partner < 0:
                break
            following[last] = point = partner
            while point >= 0:
                part[point], point = top, following[point]
            size[top] += size[partner]
            volume[top] += volume[partner]
            depth = max(depth - 2, 0)
            chain[0] = part[chain[0]]
    for _ in range(cut_size):
        side[cut_first], cut_first = True, following[cut_first]
    return weakest
