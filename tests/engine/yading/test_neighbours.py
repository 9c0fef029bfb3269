import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from fleetlens.yading.neighbours import assign, nearest_others, neighbour_graph, pairwise, spanning_tree


def slow_distances(points, others):
    total = np.zeros((len(points), len(others)), np.float32)
    for frame in range(points.shape[1]):
        total += np.abs(points[:, None, frame] - others[None, :, frame])
    return total


def cloud(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "ties":
        return rng.poisson(0.3, (n, d)).astype(np.float32)
    centres = np.random.default_rng(99).normal(0, 5, (6, d))
    spreads = rng.choice([0.01, 0.3, 5], (n, 1), p=[0.45, 0.5, 0.05])
    return (centres[rng.integers(6, size=n)] + spreads * rng.normal(size=(n, d))).astype(np.float32)


@pytest.fixture(params=[(1, 3), (5, 1), (33, 7), (700, 32)], ids=str)
def shape(request):
    return request.param


@pytest.fixture(params=["groups", "ties"])
def kind(request):
    return request.param


def test_pairwise_equals_plain_sums(kind, shape):
    points, others = cloud(kind, *shape), cloud(kind, 45, shape[1], seed=1)
    np.testing.assert_array_equal(pairwise(points, others), slow_distances(points, others))


def test_nearest_others_equal_a_full_sort(kind, shape):
    points = cloud(kind, *shape)
    distances = slow_distances(points, points)
    found = nearest_others(points, 17)
    np.testing.assert_array_equal(found.point, np.argsort(distances, kind="stable")[:, :17])
    np.testing.assert_array_equal(found.distance, np.sort(distances)[:, :17])


def test_extending_known_neighbours_equals_starting_afresh(kind):
    points = cloud(kind, 500, 8)
    extended = nearest_others(points, 17, known=nearest_others(points[:430], 17))
    np.testing.assert_array_equal(extended, nearest_others(points, 17))


def test_pruned_assignment_is_exactly_brute_force(kind, shape):
    points, hosts = cloud(kind, *shape), cloud(kind, 3000, shape[1], seed=1)
    distances = slow_distances(hosts, points)
    found = assign(hosts, neighbour_graph(points))
    np.testing.assert_array_equal(found.point, distances.argmin(axis=1))
    np.testing.assert_array_equal(found.distance, distances.min(axis=1))


def test_the_spanning_tree_is_minimal(kind, shape):
    points = cloud(kind, *shape)
    kdis = nearest_others(points, 5).distance[:, -1] + np.float32(0.001)
    reach = np.maximum(slow_distances(points, points), np.maximum.outer(kdis, kdis))
    np.fill_diagonal(reach, 0)
    tree = spanning_tree(points, kdis)
    np.testing.assert_array_equal(tree.length, np.sort(minimum_spanning_tree(reach).data))
    np.testing.assert_array_equal(tree.length, reach[tree.left, tree.right])
    assert len(np.unique(tree.right)) == len(points) - 1
