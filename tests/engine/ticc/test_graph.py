import networkx as nx
import numpy as np
import pandas as pd
import pytest

from fleetlens import Ticc
from fleetlens.ticc.graph import betweenness, edges
from fleetlens.ticc.lasso import toeplitz_lasso
from fleetlens_datasets.regimes import make_regimes
from support.regimes import stack_windows, standardised


def test_the_source_of_an_edge_comes_before_its_target():
    requests, noise, other = np.random.default_rng(0).normal(size=(3, 3_000))
    metrics = pd.DataFrame({"latency": noise - np.roll(requests, 2), "requests": requests, "disk": other})
    [edge] = Ticc(n_regimes=1, sparsity=0.1).fit(metrics).graph(0).itertuples()
    assert (edge.source, edge.target, edge.lag) == ("requests", "latency", 2)
    assert edge.strength < -0.4


@pytest.mark.parametrize(("gain", "level"), [(30, 0), (1, 100)], ids=["a loud neighbour", "a steep step"])
def test_a_quiet_regime_keeps_its_edges(gain, level):
    values, labels, _ = make_regimes([0, 1, 0], segment_length=500)
    alone = Ticc(n_regimes=1, sparsity=0.1).fit(values[labels == 0]).graph(0).head(8)
    values[labels == 1] = gain * values[labels == 1] + level
    model = Ticc(n_regimes=2).fit(values)
    both = alone.merge(model.graph(0), "left", ["source", "target", "lag"])
    np.testing.assert_allclose(both.strength_y, both.strength_x, atol=0.03)


def test_a_stated_sparsity_gives_the_papers_precision():
    values = make_regimes([0], segment_length=2_000).values
    covariance = np.cov(stack_windows(standardised(values), 5).T)
    expected = toeplitz_lasso(covariance, 0.1, 5, 1e-12).precision
    np.testing.assert_allclose(
        Ticc(n_regimes=1, sparsity=0.1).fit(values).precisions_[0], expected, atol=0.01
    )


def test_each_parameter_is_one_edge_and_the_strongest_comes_first():
    theta = make_regimes([0], n_channels=6, window=3).precisions[0]
    table = edges(theta, range(6), 3)
    expected = {
        (i, j % 6, j // 6): -theta[i, j] / np.sqrt(theta[i, i] * theta[j, j])
        for i in range(6)
        for j in range(i + 1, 18)
        if theta[i, j]
    }
    assert table.set_index(["source", "target", "lag"]).strength.to_dict() == pytest.approx(expected)
    assert table.strength.abs().is_monotonic_decreasing


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("n", "window"), [(1, 3), (2, 2), (9, 1), (14, 1), (8, 2)])
def test_betweenness_matches_networkx(n, window, seed):
    theta = make_regimes([0], n_channels=n, window=window, seed=seed).precisions[0]
    network = nx.from_pandas_edgelist(edges(theta, range(n), window))
    network.add_nodes_from(range(n))
    assert betweenness(theta, range(n), window).to_dict() == pytest.approx(nx.betweenness_centrality(network))
