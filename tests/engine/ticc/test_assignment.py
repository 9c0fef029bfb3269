from itertools import pairwise, product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fleetlens.ticc.assignment import Regime, cheapest_path, row_costs
from fleetlens.ticc.lasso import Solution
from fleetlens.ticc.windows import make_series
from fleetlens_datasets.regimes import make_regimes


def path_cost(labels, costs, switch_penalty, bounds):
    switches = sum(np.count_nonzero(np.diff(labels[a:b])) for a, b in pairwise(bounds))
    return costs[np.arange(len(costs)), labels].sum(dtype=float) + switch_penalty * switches


@pytest.mark.parametrize("bounds", [(0, 7), (0, 3, 4, 7)])
@pytest.mark.parametrize("switch_penalty", [0.0, 0.3, 1.0, 50.0])
def test_the_path_is_the_cheapest_of_all(switch_penalty, bounds):
    costs = np.random.default_rng(len(bounds)).normal(size=(7, 3)).astype(np.float32)
    labels, total = cheapest_path(costs, switch_penalty, np.array(bounds))
    least = min(path_cost(np.array(p), costs, switch_penalty, bounds) for p in product(range(3), repeat=7))
    assert total == pytest.approx(least)
    assert path_cost(labels, costs, switch_penalty, bounds) == pytest.approx(least)


def test_rows_without_evidence_follow_their_neighbours_even_when_switching_is_free():
    costs = np.array([[0, 0], [5, 1], [0, 0], [5, 1], [0, 0]], np.float32)
    assert cheapest_path(costs, 0.0, np.array([0, 5]))[0].tolist() == [1] * 5


@pytest.mark.parametrize(("n", "window", "steps"), [(3, 4, 4_500), (1, 5, 300), (4, 1, 257)])
def test_costs_are_penalised_negative_log_likelihoods_of_what_is_present(n, window, steps):
    random = np.random.default_rng(0)
    values = random.normal(size=(n, steps)).astype(np.float32)
    gaps = np.zeros((n, steps), bool)
    gaps[0, 20:40] = gaps[-1, 30:50] = gaps[:, 70:80] = True
    regimes = [
        Regime(random.normal(size=n), Solution(theta, np.linalg.slogdet(theta)[1], theta, 1.0, True))
        for theta in make_regimes([0, 1], n_channels=n, window=window).precisions
    ]
    costs = row_costs(make_series(values, gaps, np.array([0, 100, steps]), window), regimes, 0.1)

    expected = np.zeros((steps, 2))
    for start in [*range(101 - window), *range(100, steps - window + 1)]:
        present = np.tile(~gaps[:, start : start + window].any(axis=1), window)
        for k, (mean, solution) in enumerate(regimes if present.any() else []):
            covariance = np.linalg.inv(solution.precision)[present][:, present]
            centred = (values[:, start : start + window].T - mean).ravel()[present]
            penalty = 0.1 / 2 * abs(np.linalg.inv(covariance)).sum()
            expected[start + window // 2, k] = penalty - multivariate_normal.logpdf(centred, cov=covariance)
    np.testing.assert_allclose(costs, expected, rtol=1e-5)
