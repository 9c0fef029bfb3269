"""Nearest neighbours under L1: within the sample, as a spanning tree, and for every host."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.yading import l1

_MOST_PIVOTS = 32
_CHUNK = 32_768
_CACHE_LINE = 64
_BLOCK_BYTES = 2**18  # of tiles, which stay in a core's own cache while many points pass


class Nearest(NamedTuple):
    """Nearest points and their distances. Of points equally near, the first counts as the nearer."""

    point: np.ndarray
    distance: np.ndarray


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
    tiles = _tiled(others)
    distances = np.empty((len(points), len(tiles) * l1.LANES), np.float32)
    map_chunks(lambda rows: l1.all_pairs(points[rows], tiles, distances[rows]), len(points), 256)
    return distances[:, : len(others)]


def nearest_others(points: np.ndarray, count: int, known: Nearest | None = None) -> Nearest:
    """Each point's ``count`` nearest points, itself included, nearest first.

    ``known`` is the answer for a leading part of the points, which is extended instead of measured again.
    """
    keys = np.full((len(points), min(count, len(points))), np.iinfo(np.int64).max)
    n_known = 0
    if known is not None:
        n_known = len(known.point)
        keys[:n_known] = (known.distance.view(np.int32).astype(np.int64) << 32) | known.point

    def search(rows: np.ndarray, row_keys: np.ndarray, first: int) -> None:
        tiles = _tiled(points[first:])
        block = max(_BLOCK_BYTES // (4 * l1.LANES * points.shape[1]), 1)

        def search_part(part: slice) -> None:
            for start in range(0, len(tiles), block):
                l1.keep_nearest(
                    rows[part], tiles[start : start + block], first + start * l1.LANES, row_keys[part]
                )

        map_chunks(search_part, len(rows), 256)

    search(points[:n_known], keys[:n_known], n_known)
    search(points[n_known:], keys[n_known:], 0)
    return _unpack(keys)


def spanning_tree(points: np.ndarray, kdis: np.ndarray) -> Tree:
    """The minimum spanning tree under mutual reachability, max(distance, either end's kdis).

    Its edges up to a radius connect exactly the core points that DBSCAN connects at that radius.
    """
    left, right = np.empty((2, len(points) - 1), np.int64)
    length = np.empty(len(points) - 1, np.float32)
    l1.prim(points, _tiled(points), kdis.astype(np.float32), left, right, length)
    order = np.argsort(length, kind="stable")
    return Tree(left[order], right[order], length[order].astype(np.float64))


def neighbour_graph(points: np.ndarray) -> NeighbourGraph:
    """Prepare ``points`` for `assign`. Each pivot is the point that brings the rest nearest to a pivot."""
    candidates = points[:: -(-len(points) // (8 * _MOST_PIVOTS))].copy()
    between = pairwise(candidates, candidates).copy()
    covered = between.max(axis=0)
    chosen = []
    for _ in range(min(_MOST_PIVOTS, 1 + len(points) // 24)):
        chosen.append(np.minimum(between, covered).sum(axis=1).argmin())
        covered = np.minimum(covered, between[chosen[-1]])
    distances = pairwise(candidates[chosen], points)
    order = np.argsort(distances, axis=1)
    ascending = np.take_along_axis(distances, order, axis=1)
    return NeighbourGraph(points, candidates[chosen], order, ascending, distances.argmin(axis=0))


def assign(frames: np.ndarray, graph: NeighbourGraph, stage: str | None = None) -> Nearest:
    """Step 5: each host's nearest point, exactly as brute force finds it, from far fewer distances."""
    keys = np.zeros(len(frames), np.int64)
    every_pivot = np.arange(len(graph.pivots))[None]

    def assign_chunk(rows: slice) -> None:
        chunk, found = frames[rows], keys[rows]
        tile = _tiled(chunk[:1])
        unpruned = np.zeros(every_pivot.shape, np.float32)
        l1.search(chunk, np.arange(len(chunk)), graph.pivots, every_pivot, unpruned, found, tile)
        # By pivot, then by distance from it: a tile's farthest host decides how far the tile searches.
        queue = np.argsort((found << 32) | (found >> 32))
        l1.search(chunk, queue, graph.points, graph.order, graph.distances, found, tile)

    n_chunks = 2 * (len(frames) // (2 * _CHUNK) + 1)
    map_chunks(assign_chunk, len(frames), max(len(frames) // n_chunks + 1, 1024), stage)
    return _unpack(keys)


def _tiled(points: np.ndarray) -> np.ndarray:
    """(tiles, d, LANES) on a cache line's boundary, filled up with points at infinity."""
    n_tiles, n_frames = -(-len(points) // l1.LANES), points.shape[1]
    padded = np.full((n_tiles, l1.LANES, n_frames), np.inf, np.float32)
    padded.reshape(-1, n_frames)[: len(points)] = points
    memory = np.empty(padded.nbytes + _CACHE_LINE, np.uint8)
    aligned = memory[-memory.ctypes.data % _CACHE_LINE :][: padded.nbytes]
    tiles = aligned.view(np.float32).reshape(n_tiles, n_frames, l1.LANES)
    tiles[:] = padded.transpose(0, 2, 1)
    return tiles


def _unpack(keys: np.ndarray) -> Nearest:
    return Nearest(keys & 0xFFFFFFFF, (keys >> 32).astype(np.int32).view(np.float32))
