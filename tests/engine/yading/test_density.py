"""The paper's steps 1, 3 and 4, and the cuts of a continuum."""

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from fleetlens.yading.graph_cuts import shared_neighbour_graph, weakest_cut
from fleetlens.yading.hierarchy import build_hierarchy, separate_clusters
from fleetlens.yading.neighbours import Tree, nearest_others, spanning_tree
from fleetlens.yading.radii import inflection_radii
from fleetlens.yading.sampling import size_to_keep_shares, size_to_see


def test_sample_size_bounds_are_the_papers():
    assert size_to_see(0.01) == pytest.approx(1030, abs=5)
    assert size_to_keep_shares(0.01) == pytest.approx(9600, abs=5)


@pytest.mark.parametrize("share", [0.001, 0.01, 0.2])
def test_the_lower_bound_keeps_its_promise(share):
    assert binom.sf(4, size_to_see(share), share) >= 0.95


def test_each_flat_stretch_gives_one_radius_despite_a_long_tail():
    rng = np.random.default_rng(0)
    stretches = [height * rng.lognormal(0, 0.04, 600) for height in (1, 3, 10)]
    radii = inflection_radii(np.concatenate([*stretches, np.geomspace(15, 5000, 60)]))
    np.testing.assert_allclose(radii, [1.1, 3.3, 11], rtol=0.1)


def test_a_curve_with_no_flat_stretch_gives_its_middle():
    np.testing.assert_allclose(inflection_radii(np.geomspace(1e-3, 1e3, 500)), [1], rtol=0.1)


@pytest.mark.parametrize("radius", [0.15, 0.3, 0.6])
def test_the_hierarchy_holds_dbscan_at_every_radius(radius):
    points = np.random.default_rng(0).normal(size=(400, 2)).astype(np.float32)
    kdis = nearest_others(points, 5).distance[:, -1].astype(float)
    hierarchy = build_hierarchy(spanning_tree(points, kdis), kdis)
    labels = np.full(400, -1)
    for node in np.flatnonzero((hierarchy.formed <= radius) & (radius < hierarchy.joined)):
        labels[hierarchy.members(node)] = node
        assert hierarchy.totals(kdis)[node] == pytest.approx(kdis[labels == node].sum())
    dbscan = DBSCAN(radius, min_samples=5, metric="manhattan").fit(points)
    core = dbscan.core_sample_indices_
    np.testing.assert_array_equal(np.flatnonzero(labels >= 0), core)
    assert adjusted_rand_score(dbscan.labels_[core], labels[core]) == 1


@pytest.mark.parametrize(
    ("merits", "grown", "cores", "reach"),
    [
        ({6: 1, 8: 1}, [6, 8], [6, 8], [0, 0, 0, 0, 0, 9]),
        ({7: 2, 8: 1}, [10], [7], [5, 5, 0, 0, 2, 9]),
        ({6: 1}, [6], [6], [0, 0, 5, 5, 5, 9]),
        ({6: 1, 10: 1}, [6, 8], [6, 8], [0, 0, 0, 0, 0, 9]),
        ({6: 1, 8: -1, 10: 1}, [6], [6], [0, 0, 5, 5, 5, 9]),
    ],
)
def test_clusters_grow_until_they_meet(merits, grown, cores, reach):
    # Node 6 is {0, 1}, 7 is {2, 3}, 8 is {2, 3, 4}, 9 is all but 5, and 10 is all.
    tree = Tree(np.array([0, 2, 3, 1, 4]), np.array([1, 3, 4, 2, 5]), np.array([1.0, 1, 2, 5, 9]))
    merit = np.zeros(11)
    merit[list(merits)] = list(merits.values())
    found = separate_clusters(build_hierarchy(tree, np.zeros(6)), merit)
    assert [list(part) for part in found] == [grown, cores, reach]


def slow_cut(links, fewest):
    parts, cuts = [[point] for point in range(len(links))], []
    while len(parts) > 1:
        members = np.array([np.isin(range(len(links)), part) for part in parts], float)
        volume = members @ links.sum(axis=1)
        strength = np.triu(members @ links @ members.T / np.outer(volume, volume), 1)
        a, b = np.unravel_index(strength.argmax(), strength.shape)
        if min(len(parts[a]), len(parts[b])) >= fewest:
            cuts.append((strength[a, b], min(parts[a], parts[b], key=len)))
        parts[a] = parts[a] + parts.pop(b)
    return min(cuts)


def test_links_count_shared_neighbours():
    neighbours = nearest_others(np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32), 8).point
    links = np.zeros((50, 50))
    for point, others in enumerate(neighbours):
        for other in others[1:]:
            links[point, other] = (len(set(others) & set(neighbours[other])) + 0.5) ** 4
    expected = (links + links.T) / (2 * links.sum())
    np.testing.assert_allclose(shared_neighbour_graph(neighbours).toarray(), expected)


@pytest.mark.parametrize("seed", range(4))
def test_the_weakest_cut_equals_plain_agglomeration(seed):
    rng = np.random.default_rng(seed)
    graph = shared_neighbour_graph(nearest_others(rng.normal(size=(61, 3)).astype(np.float32), 8).point)
    graph.data *= rng.uniform(0.9, 1.1, graph.nnz)  # No ties.
    graph = graph + graph.T
    strength, side = weakest_cut(graph, np.arange(61), 5)
    expected_strength, expected_side = slow_cut(graph.toarray(), 5)
    assert strength == pytest.approx(expected_strength)
    assert list(np.flatnonzero(side)) == sorted(expected_side)
