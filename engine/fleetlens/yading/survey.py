"""The costly stage: sample the fleet twice, and tie every host to its nearest sampled series."""

from typing import NamedTuple

import numpy as np

from fleetlens.yading import sampling
from fleetlens.yading.neighbours import (
    NeighbourGraph,
    Tree,
    assign,
    nearest_others,
    neighbour_graph,
    spanning_tree,
)

K = 4  # The paper's k: kdis is the distance to the 4th neighbour, so the smallest group has 5 members.
_FAR = 10  # A sample that holds fewer of a group than this covers it badly.
SAMPLE_SIZE = 2000
_SECOND_SIZE = 1200
_POOL_SHARE = 0.1


class Locator(NamedTuple):
    """Finds a host's exemplar. It is small, and all that a worker needs beside its own rows."""

    first: NeighbourGraph
    far_kdis: np.ndarray  # Each first exemplar's distance to a far neighbour.
    covered: float  # Hosts with a wider gap than this search the second sample too.
    second: NeighbourGraph | None


class Placement(NamedTuple):
    """Each host's nearest exemplar."""

    exemplar: np.ndarray
    distance: np.ndarray


class Survey(NamedTuple):
    """The exemplars (the sampled series, first sample first) and their density, ready to be cut."""

    points: np.ndarray  # (n, d)
    weights: np.ndarray  # (n,) how many hosts each stands for
    neighbours: np.ndarray
    distances: np.ndarray
    kdis: np.ndarray  # (n,) floored
    dimension: np.ndarray
    tree: Tree
    n_first: int
    smallest_group: int


def survey_fleet(
    frames: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> tuple[Survey, Locator, Placement]:
    """Survey the hosts ``rows`` of ``frames``, and place all of them."""
    first = sampling.draw(rows, SAMPLE_SIZE, rng)
    points = frames[first]
    neighbours, distances = nearest_others(points, _FAR + 1)
    locator = Locator(neighbour_graph(points), distances[:, -1], np.inf, None)
    placement = place_in_first(frames, locator)
    weights = np.full(len(first), len(rows) / len(first))
    smallest = K + 1
    if len(rows) > len(first):
        gaps = coverage_gaps(placement, locator)[rows]
        pool_size = int(min(_POOL_SHARE * len(rows), max(3 * _SECOND_SIZE, 0.02 * len(rows))))
        covered = float(np.partition(gaps, -pool_size)[-pool_size]) * 1.00001
        pool = rows[gaps > covered]
        second = sampling.draw(np.setdiff1d(pool, first, assume_unique=True), _SECOND_SIZE, rng)
        if len(second):
            locator = locator._replace(covered=covered, second=neighbour_graph(frames[second]))
            place_in_second(frames, locator, placement)
            in_pool = np.isin(np.concatenate([first, second]), pool)
            weights = np.where(in_pool, len(pool) / in_pool.sum(), (len(rows) - len(pool)) / (~in_pool).sum())
            points = np.concatenate([points, frames[second]])
            neighbours, distances = nearest_others(points, _FAR + 1)
            if in_pool.sum() < len(pool):
                smallest = sampling.size_to_see(in_pool.sum() / len(pool))
    floor = _finest_radius(points)
    floored = np.maximum(distances.astype(np.float64), floor)
    kdis = floored[:, min(K, len(points) - 1)]
    growth = np.log(floored[:, -1:] / floored[:, 1:-1]).mean(axis=1) if len(points) > 2 else kdis * 0
    tree = spanning_tree(points, kdis)
    survey = Survey(points, weights, neighbours, distances, kdis, growth, tree, len(first), smallest)
    return survey, locator, placement


def place_in_first(frames: np.ndarray, locator: Locator) -> Placement:
    return Placement(*assign(frames, locator.first, "Placing every host"))


def coverage_gaps(placement: Placement, locator: Locator) -> np.ndarray:
    """How badly the first sample covers each host: it is far from its exemplar, or that is from others."""
    return np.maximum(placement.distance, locator.far_kdis[placement.exemplar])


def place_in_second(frames: np.ndarray, locator: Locator, placement: Placement) -> None:
    """Move the badly covered hosts of ``placement`` to the second sample, where that is nearer."""
    if locator.second is not None:
        pool = np.flatnonzero(coverage_gaps(placement, locator) > locator.covered)
        exemplar, distance = assign(frames[pool], locator.second, "Looking for rare groups")
        nearer = distance < placement.distance[pool]
        placement.exemplar[pool[nearer]] = exemplar[nearer] + len(locator.far_kdis)
        placement.distance[pool[nearer]] = distance[nearer]


def _finest_radius(points: np.ndarray) -> float:
    """Duplicates have a kdis of zero. Floor it at the data's own step, such as one count."""
    steps = np.diff(np.sort(points[:: -(-len(points) // 256)], axis=0), axis=0)
    steps = steps[steps > 1e-4]
    return max(2 * float(steps.min()) if len(steps) else 0.0, 1e-4 * points.shape[1])
