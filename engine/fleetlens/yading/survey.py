"""The costly stage: sample the fleet, and tie every host to its nearest sampled series, its exemplar.

Only `reduce_series`, `place_in_first` and `place_in_second` read every host, and each treats every row on
its own. They reach the hosts through `RowArray`, so the same steps run on one machine and on a cluster.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fleetlens.row_array import RowArray
from fleetlens.yading import rare, sampling
from fleetlens.yading.hierarchy import Hierarchy, build_hierarchy
from fleetlens.yading.neighbours import (
    NeighbourGraph,
    Tree,
    assign,
    nearest_others,
    neighbour_graph,
    spanning_tree,
)

K = 4  # The paper's k: kdis is the distance to the 4th neighbour, so the smallest group has 5 members.
_FAR = 10  # A sample that holds no more of a group than this covers it badly.
_NEIGHBOURS = 16
PLAIN_GROWTH = 0.25  # Assumed where there are too few points to measure it.
_SPARSE = 1.5
_NEGLIGIBLE = 1e-4  # Of the fleet's spread.
_FEWEST_STEPS = 8


class Locator(NamedTuple):
    """Finds a host's exemplar. It is small, and all that a worker needs beside its own rows."""

    first: NeighbourGraph
    far_kdis: np.ndarray  # Each first exemplar's distance to a far neighbour.
    second: NeighbourGraph | None = None
    covered: float = np.inf  # Hosts with a wider gap than this search the second sample too.


class Placement(NamedTuple):
    """Each host's exemplar, and its distance from it."""

    exemplar: np.ndarray
    distance: np.ndarray


class Survey(NamedTuple):
    """The exemplars, first sample first, and their density: all that a cut needs."""

    points: np.ndarray  # (n, d)
    counts: np.ndarray  # (n,) the hosts that each stands for
    neighbours: np.ndarray  # (n, neighbours)
    k: int  # K, or less in a tiny fleet
    kdis: np.ndarray  # (n,)
    floor: float  # the least kdis
    growth: np.ndarray  # (n,) log distance gained for each factor e of neighbours: 1 / local dimension
    tree: Tree
    hierarchy: Hierarchy
    n_first: int
    offset: np.ndarray | None  # (d,) what turns frames back into series; None if they have no order

    @property
    def usual_kdis(self) -> float:
        """The fleet's mean kdis, clipped so that strays do not raise it. Duplicates would pin a median."""
        kdis = self.kdis[: self.n_first]
        return float(np.minimum(kdis, np.quantile(kdis, 0.95, method="lower")).mean())

    @property
    def stray_kdis(self) -> float:
        """A kdis well beyond that of nine hosts in ten."""
        return _stray_kdis(self.kdis[: self.n_first])


def survey_fleet(
    frames: RowArray, rows: np.ndarray, offset: np.ndarray | None, rng: np.random.Generator
) -> tuple[Survey, Locator, Placement]:
    """Sample among the hosts ``rows`` of ``frames``, and place every host."""
    first = sampling.draw(rows, sampling.SAMPLE_SIZE, rng)
    points = frames.take(first, "Sampling the fleet")
    nearest = nearest_others(points, _NEIGHBOURS + 1)
    distances = nearest.distance
    locator = Locator(neighbour_graph(points), distances[:, : _FAR + 1].max(axis=1))
    placement = place_in_first(frames, locator)
    if len(rows) > len(first):
        gaps = coverage_gaps(placement, locator)
        pool = np.setdiff1d(rows[rare.worst_covered(gaps[rows])], first, assume_unique=True)
        exemplar = placement.exemplar[pool]
        pool = pool[np.lexsort((placement.distance[pool], exemplar, locator.first.pivot_of[exemplar]))]
        lots = rng.random(len(frames))[pool]  # By host, so that one host more in the pool shifts no lot.
        pooled = frames.take(pool, "Looking for rare groups")
        second = rare.draw_second_sample(pooled, gaps[pool], _stray_kdis(distances[:, K]), lots)
        if len(second):
            graph = neighbour_graph(pooled[second])
            locator = locator._replace(second=graph, covered=0.75 * float(gaps[pool[second]].min()))
            place_in_second(frames, locator, placement)
            points = np.concatenate([points, graph.points])
            nearest = nearest_others(points, _NEIGHBOURS + 1, known=nearest)
    counts = np.bincount(placement.exemplar[rows], minlength=len(points))
    return measure_density(points, counts, *nearest, len(first), offset), locator, placement


def place_in_first(frames: RowArray, locator: Locator) -> Placement:
    return _place(frames, locator.first, "Placing every host")


def coverage_gaps(placement: Placement, locator: Locator) -> np.ndarray:
    """How badly the first sample covers each host: it is far from its exemplar, or that is from others."""
    return np.maximum(placement.distance, locator.far_kdis[placement.exemplar])


def place_in_second(frames: RowArray, locator: Locator, placement: Placement) -> None:
    """Move the badly covered hosts of ``placement`` to the second sample, where that is nearer."""
    if locator.second is not None:
        pool = np.flatnonzero(coverage_gaps(placement, locator) > locator.covered)
        exemplar, distance = _place(frames, locator.second, "Placing hosts in rare groups", pool)
        nearer = distance < placement.distance[pool]
        placement.exemplar[pool[nearer]] = exemplar[nearer] + len(locator.far_kdis)
        placement.distance[pool[nearer]] = distance[nearer]


def _place(frames: RowArray, graph: NeighbourGraph, stage: str, rows: np.ndarray | None = None) -> Placement:
    return Placement(*frames.map(partial(assign, graph=graph, stage=stage), stage, rows))


def measure_density(
    points: np.ndarray,
    counts: np.ndarray,
    neighbours: np.ndarray,
    distances: np.ndarray,
    n_first: int,
    offset: np.ndarray | None,
) -> Survey:
    """Steps 3 and 4 as far as they go without a radius: kdis, and the tree of clusters."""
    k = min(K, max(1, len(points) // 5))
    floor = _finest_radius(points)
    floored = np.maximum(distances[:, : k + 1].astype(np.float64), floor)
    kdis = floored[:, -1].copy()
    growth = np.full(len(points), PLAIN_GROWTH)
    if k > 1:  # Levina and Bickel's estimate of dimension, inverted.
        growth = np.log(kdis[:, None] / floored[:, 1:k]).mean(axis=1)
    tree = spanning_tree(points, kdis)
    return Survey(
        points, counts, neighbours, k, kdis, floor, growth, tree, build_hierarchy(tree, kdis), n_first, offset
    )


def _stray_kdis(kdis: np.ndarray) -> float:
    return _SPARSE * float(np.quantile(kdis, 0.9))


def _finest_radius(points: np.ndarray) -> float:
    """Duplicates have a kdis of zero. Floor it, at two counts if the values keep moving by one step."""
    n_frames = points.shape[1]
    steps = np.diff(np.sort(points[:: -(-len(points) // 512)], axis=0), axis=0)
    steps = np.sort(steps[steps > _NEGLIGIBLE])
    later = steps[min(n_frames, _FEWEST_STEPS) - 1 :]
    repeated = later[later < (1 + _NEGLIGIBLE) * steps[: len(later)]]
    return max(2 * float(repeated[0]) if len(repeated) else 0.0, _NEGLIGIBLE * n_frames)
