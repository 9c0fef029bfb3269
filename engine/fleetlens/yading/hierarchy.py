"""Step 4 at every radius at once: the clusters that DBSCAN finds as its radius grows form one tree."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel
from fleetlens.yading.neighbours import Tree


class Hierarchy(NamedTuple):
    """Nodes 0 to n - 1 are the points. Each later node joins two earlier ones, and the last is the root."""

    children: np.ndarray  # (n - 1, 2), the smaller first
    formed: np.ndarray  # (2n - 1,) the radius from which a node is a cluster
    joined: np.ndarray  # (2n - 1,) the radius at which it joins another; infinite for the root
    size: np.ndarray  # (2n - 1,)
    start: np.ndarray  # (2n - 1,) where its points begin in `order`
    order: np.ndarray  # (n,)

    def members(self, node: int) -> np.ndarray:
        return self.order[self.start[node] : self.start[node] + self.size[node]]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sum of the points' ``values`` in each node."""
        running = np.concatenate([[0.0], np.cumsum(values[self.order])])
        return running[self.start + self.size] - running[self.start]


def build_hierarchy(tree: Tree, kdis: np.ndarray) -> Hierarchy:
    n = len(kdis)
    children = np.empty((n - 1, 2), np.int64)
    size, start = np.ones(2 * n - 1, np.int64), np.zeros(2 * n - 1, np.int64)
    _link(tree.left, tree.right, np.arange(2 * n - 1), children, size, start)
    joined = np.full(2 * n - 1, np.inf)
    joined[children] = tree.length[:, None]
    return Hierarchy(
        children, np.concatenate([kdis, tree.length]), joined, size, start, np.argsort(start[:n])
    )


def separate_clusters(hierarchy: Hierarchy, merit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Grow each node of positive ``merit`` until it meets another such, or anything larger than itself.

    That larger remainder is a cluster too, if its own merit is not negative and it grows into a node of
    merit. Returns the grown nodes, the node of highest merit within each, and for each point the radius at
    which it joins any of them.
    """
    best = np.where(merit > 0, np.arange(len(merit)), -1)
    remainder = np.full(len(merit), -1)
    stopped, grown = np.zeros((2, len(merit)), np.bool_)
    reach = np.zeros(len(merit))
    _separate(hierarchy.children, hierarchy.joined, merit, best, remainder, stopped, grown, reach)
    n = len(hierarchy.order)
    return np.flatnonzero(grown), best[grown], np.maximum(reach[:n], hierarchy.formed[:n])


@kernel
def _link(
    left: np.ndarray,
    right: np.ndarray,
    parent: np.ndarray,
    children: np.ndarray,
    size: np.ndarray,
    start: np.ndarray,
) -> None:
    n = len(children) + 1
    for edge in range(n - 1):
        a, b = _root(parent, left[edge]), _root(parent, right[edge])
        children[edge, 0], children[edge, 1] = (a, b) if size[a] < size[b] else (b, a)
        parent[a] = parent[b] = n + edge
        size[n + edge] = size[a] + size[b]
    for edge in range(n - 2, -1, -1):
        a, b = children[edge, 0], children[edge, 1]
        start[a], start[b] = start[n + edge], start[n + edge] + size[a]


@kernel
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _separate(
    children: np.ndarray,
    joined: np.ndarray,
    merit: np.ndarray,
    best: np.ndarray,
    remainder: np.ndarray,
    stopped: np.ndarray,
    grown: np.ndarray,
    reach: np.ndarray,
) -> None:
    n = len(children) + 1
    for edge in range(n - 1):
        node, small, large = n + edge, children[edge, 0], children[edge, 1]
        for child in (small, large):
            if best[child] >= 0 and (best[node] < 0 or merit[best[child]] > merit[best[node]]):
                best[node] = best[child]
        stopped[node] = best[small] >= 0 or stopped[large]
        for child in (small, large):
            grown[child] = stopped[node] and best[child] >= 0 and not stopped[child]
        rest = remainder[large]
        if best[small] >= 0 and best[large] < 0 and merit[large] == 0:
            rest = large
        if merit[node] > 0 and rest >= 0:
            grown[rest], best[rest] = True, rest
        else:
            remainder[node] = rest
    grown[-1] = best[-1] >= 0 and not stopped[-1]
    for edge in range(n - 2, -1, -1):
        for side in range(2):
            child, sibling = children[edge, side], children[edge, 1 - side]
            reach[child] = joined[child] if best[child] < 0 <= best[sibling] else reach[n + edge]
