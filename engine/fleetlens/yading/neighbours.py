"""Everything that measures L1 distances: neighbours, the spanning tree and pruned assignment.

Each kernel compares one point with many that are stored frame by frame, (d, points), so that the inner
loop runs over points and fills the vector lanes whatever d is.
"""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel, map_chunks

_TILE = 128  # Hosts that search together; their frames stay in the first-level cache.
_MOST_PIVOTS = 32
_CHUNK = 16_384
_ROUNDING = 1.0001  # Keeps the triangle inequality true for float32 sums.


class NeighbourGraph(NamedTuple):
    """The paper's sorted neighbour graph (section 3.4), kept for a few well-spread pivots."""

    points: np.ndarray  # (n, d)
    pivots: np.ndarray  # (pivots, d)
    order: np.ndarray  # (pivots, n) the points, nearest to each pivot first
    distances: np.ndarray  # (pivots, n) in that order
    pivot_of: np.ndarray  # (n,) each point's nearest pivot


class Tree(NamedTuple):
    """A spanning tree's edges, shortest first."""

    left: np.ndarray
    right: np.ndarray
    length: np.ndarray


def pairwise(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """All distances, (len(points), len(others))."""
    distances = np.empty((len(points), len(others)), np.float32)
    _pairwise(points, np.ascontiguousarray(others.T), distances)
    return distances


def nearest_others(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's ``count`` nearest points, nearest first, as (indices, distances). The first is at 0."""
    columns = np.ascontiguousarray(points.T)
    indices = np.zeros((len(points), min(count, len(points))), np.int64)
    distances = np.full(indices.shape, np.inf, np.float32)

    def search(rows: slice) -> None:
        _nearest_others(points[rows], columns, indices[rows], distances[rows])

    map_chunks(search, len(points), 256, "Measuring density")
    return indices, distances


def spanning_tree(points: np.ndarray, kdis: np.ndarray) -> Tree:
    """The minimum spanning tree under mutual reachability, max(distance, either end's kdis).

    Its edges up to a radius connect exactly the core points that DBSCAN connects at that radius.
    """
    left, right = np.empty((2, len(points) - 1), np.int64)
    length = np.empty(len(points) - 1, np.float32)
    _prim(points, points.T.copy(), kdis.astype(np.float32), left, right, length)
    order = np.argsort(length, kind="stable")
    return Tree(left[order], right[order], length[order].astype(np.float64))


def neighbour_graph(points: np.ndarray) -> NeighbourGraph:
    """Prepare ``points`` for `assign`. Each pivot is the point that brings the rest nearest to a pivot."""
    candidates = points[:: -(-len(points) // (8 * _MOST_PIVOTS))].copy()
    between = pairwise(candidates, candidates)
    covered = between.max(axis=0)
    chosen = []
    for _ in range(min(_MOST_PIVOTS, 1 + len(points) // 48)):
        chosen.append(np.minimum(between, covered).sum(axis=1).argmin())
        covered = np.minimum(covered, between[chosen[-1]])
    distances = pairwise(candidates[chosen], points)
    order = np.argsort(distances, axis=1)
    ascending = np.take_along_axis(distances, order, axis=1)
    return NeighbourGraph(points, candidates[chosen], order, ascending, distances.argmin(axis=0))


def assign(frames: np.ndarray, graph: NeighbourGraph, stage: str) -> tuple[np.ndarray, np.ndarray]:
    """Step 5: each host's nearest point (the first, of equals) and its distance, as brute force finds."""
    nearest = np.zeros(len(frames), np.int32)
    distance = np.empty(len(frames), np.float32)

    def assign_chunk(rows: slice) -> None:
        chunk, pivot, to_pivot = frames[rows], nearest[rows], distance[rows]
        _nearest_pivots(chunk, graph.pivots, pivot, to_pivot)
        # By pivot, then by distance from it: a tile's farthest host decides how far the tile searches.
        queue = np.argsort((pivot.astype(np.int64) << 32) | to_pivot.view(np.int32))
        _search_tiles(chunk, queue, graph.points, graph.order, graph.distances, pivot, to_pivot)

    n_chunks = 2 * -(-len(frames) // (2 * _CHUNK))
    map_chunks(assign_chunk, len(frames), max(-(-len(frames) // max(n_chunks, 1)), 1024), stage)
    return nearest, distance


@kernel
def _distances(point: np.ndarray, columns: np.ndarray, count: int, out: np.ndarray) -> None:
    """The distances from ``point`` to the first ``count`` columns."""
    for i in range(count):
        out[i] = 0
    whole = len(point) // 8 * 8
    for j in range(0, whole, 8):  # Eight frames a pass spare seven of eight trips to `out`.
        a, b, c, d = point[j], point[j + 1], point[j + 2], point[j + 3]
        e, f, g, h = point[j + 4], point[j + 5], point[j + 6], point[j + 7]
        rows = columns[j : j + 8]
        for i in range(count):
            out[i] += (
                abs(rows[0, i] - a) + abs(rows[1, i] - b) + abs(rows[2, i] - c) + abs(rows[3, i] - d)
            ) + (abs(rows[4, i] - e) + abs(rows[5, i] - f) + abs(rows[6, i] - g) + abs(rows[7, i] - h))
    for j in range(whole, len(point)):
        a, row = point[j], columns[j]
        for i in range(count):
            out[i] += abs(row[i] - a)


@kernel
def _pairwise(points: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    for row in range(len(points)):
        _distances(points[row], columns, columns.shape[1], distances[row])


@kernel
def _nearest_others(
    points: np.ndarray, columns: np.ndarray, indices: np.ndarray, distances: np.ndarray
) -> None:
    to_all = np.empty(columns.shape[1], np.float32)
    last = indices.shape[1] - 1
    for row in range(len(points)):
        _distances(points[row], columns, len(to_all), to_all)
        worst = distances[row, last]
        for other in range(len(to_all)):
            if to_all[other] < worst:
                slot = last
                while slot and distances[row, slot - 1] > to_all[other]:
                    distances[row, slot] = distances[row, slot - 1]
                    indices[row, slot] = indices[row, slot - 1]
                    slot -= 1
                distances[row, slot], indices[row, slot] = to_all[other], other
                worst = distances[row, last]


@kernel
def _prim(
    points: np.ndarray,
    columns: np.ndarray,
    kdis: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    length: np.ndarray,
) -> None:
    """Points outside the tree stay packed at the front of ``columns`` and ``kdis``, which are used up."""
    n = len(points)
    outside, link = np.empty(n, np.int32), np.empty(n, np.int32)
    best, to_newest = np.empty(n, np.float32), np.empty(n, np.float32)
    for i in range(n):
        outside[i], best[i] = i, np.inf
    bits = best.view(np.int32)  # They sort as the floats do, and an integer minimum vectorises.
    slot = 0
    for count in range(n - 1, 0, -1):
        newest, own_kdis = outside[slot], kdis[slot]
        outside[slot], link[slot] = outside[count], link[count]
        best[slot], kdis[slot] = best[count], kdis[count]
        for j in range(len(columns)):
            columns[j, slot] = columns[j, count]
        _distances(points[newest], columns, count, to_newest)
        for i in range(count):
            reach = max(to_newest[i], kdis[i], own_kdis)
            link[i] = newest if reach < best[i] else link[i]
            best[i] = min(reach, best[i])
        least = 2**63 - 1
        for i in range(count):
            least = min(least, (np.int64(bits[i]) << 32) | i)
        slot = least & 0xFFFFFFFF
        left[count - 1], right[count - 1], length[count - 1] = link[slot], outside[slot], best[slot]


@kernel
def _keep_nearer(found: np.ndarray, point: int, count: int, best: np.ndarray, nearest: np.ndarray) -> None:
    for i in range(count):
        nearer = (found[i] < best[i]) | ((found[i] == best[i]) & (point < nearest[i]))
        nearest[i] = point if nearer else nearest[i]
        best[i] = min(found[i], best[i])


@kernel
def _nearest_pivots(frames: np.ndarray, pivots: np.ndarray, pivot: np.ndarray, distance: np.ndarray) -> None:
    tile, found = np.empty((frames.shape[1], _TILE), np.float32), np.empty(_TILE, np.float32)
    for start in range(0, len(frames), _TILE):
        count = min(_TILE, len(frames) - start)
        best, nearest = distance[start:], pivot[start:]
        for i in range(count):
            best[i] = np.inf
            for j in range(len(tile)):
                tile[j, i] = frames[start + i, j]
        for candidate in range(len(pivots)):
            _distances(pivots[candidate], tile, count, found)
            _keep_nearer(found, candidate, count, best, nearest)


@kernel
def _search_tiles(
    frames: np.ndarray,
    queue: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    from_pivot: np.ndarray,
    nearest: np.ndarray,
    distance: np.ndarray,
) -> None:
    """On entry ``nearest`` and ``distance`` tell of each host's pivot, on return of its nearest point.

    For host a and pivot b, no point c with d(b, c) > d(a, b) + best can be nearer than the best so far.
    """
    tile, found = np.empty((frames.shape[1], _TILE), np.float32), np.empty(_TILE, np.float32)
    best, best_point = np.empty(_TILE, np.float32), np.empty(_TILE, np.int32)
    start = 0
    while start < len(queue):
        pivot, count = nearest[queue[start]], 1
        while count < min(_TILE, len(queue) - start) and nearest[queue[start + count]] == pivot:
            count += 1
        lanes = (count + 63) // 64 * 64  # Whole vectors are quicker than a remainder.
        for i in range(lanes):
            host = queue[start + min(i, count - 1)]
            best[i], best_point[i] = np.inf, 0
            for j in range(len(tile)):
                tile[j, i] = frames[host, j]
        bound = np.inf
        for rank in range(len(points)):
            if from_pivot[pivot, rank] > bound:
                break
            point = order[pivot, rank]
            _distances(points[point], tile, lanes, found)
            _keep_nearer(found, point, lanes, best, best_point)
            if rank % 32 == 0:
                bound = 0.0
                for i in range(count):
                    bound = max(bound, _ROUNDING * (distance[queue[start + i]] + best[i]))
        for i in range(count):
            nearest[queue[start + i]], distance[queue[start + i]] = best_point[i], best[i]
        start += count
