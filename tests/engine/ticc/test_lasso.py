import numpy as np
import pytest
from fast_ticc.admm import admm_optimize_theta
from fast_ticc.matrix_compression import reinflate_matrix
from sklearn.covariance import graphical_lasso

from fleetlens.ticc import lasso
from fleetlens.ticc.lasso import toeplitz_lasso
from fleetlens_datasets.regimes import make_regimes
from support.regimes import stack_windows, standardised

EXACT = 1e-15


def covariance(n, window, seed=0, steps=400, smooth=False):
    values = make_regimes([0], n_channels=n, segment_length=steps, seed=seed).values
    values = standardised(values.cumsum(axis=0) if smooth else values)
    return np.cov(stack_windows(values, window).T, bias=True)


def objective(theta, s, sparsity):
    return -np.linalg.slogdet(theta)[1] + np.trace(s @ theta) + sparsity * abs(theta).sum()


def mean_block(matrix, n, lag):
    starts = range(0, len(matrix) - lag * n, n)
    return np.mean([matrix[a : a + n, a + lag * n : a + (lag + 1) * n] for a in starts], axis=0)


@pytest.mark.parametrize("sparsity", [0.01, 0.11, 2.0])
@pytest.mark.parametrize(
    ("n", "window", "options"), [(4, 3, {}), (1, 5, {}), (5, 4, {"smooth": True}), (6, 5, {"steps": 20})]
)
def test_optimality_conditions(n, window, options, sparsity):
    s = covariance(n, window, **options)
    solution = toeplitz_lasso(s, sparsity, window, EXACT)
    theta = solution.precision
    assert solution.converged
    assert np.array_equal(theta, theta.T)
    assert np.array_equal(theta[:-n, :-n], theta[n:, n:])
    assert solution.log_det == pytest.approx(np.log(np.linalg.eigvalsh(theta)).sum())
    for lag in range(window):
        block, pull = mean_block(theta, n, lag), mean_block(np.linalg.inv(theta) - s, n, lag)
        np.testing.assert_allclose(pull[block != 0], sparsity * np.sign(block[block != 0]), atol=1e-5)
        assert (abs(pull[block == 0]) <= sparsity + 1e-5).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_window_of_one_is_the_graphical_lasso(seed):
    s = covariance(8, 1, seed)
    # scikit-learn leaves the diagonal unpenalised; penalising it is the same as adding λ to S's diagonal.
    _, expected = graphical_lasso(s + 0.05 * np.eye(8), 0.05, tol=1e-10, enet_tol=1e-12)
    theta = toeplitz_lasso(s, 0.05, 1, EXACT).precision
    np.testing.assert_allclose(theta, expected, atol=1e-6)
    assert np.array_equal(theta == 0, expected == 0)
    assert (theta == 0).any()


@pytest.mark.parametrize("sparsity", [0.02, 0.11])
def test_agrees_with_fast_ticc(sparsity):
    s = covariance(4, 3)
    expected = reinflate_matrix(admm_optimize_theta(s, sparsity, window_size=3, num_data_series=4).theta)
    np.testing.assert_allclose(toeplitz_lasso(s, sparsity, 3, EXACT).precision, expected, atol=1e-3)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-5, 1e-9])
def test_the_tolerance_bounds_the_objective_from_a_cold_or_warm_start(tolerance):
    s = covariance(5, 4, smooth=True)
    least = objective(toeplitz_lasso(s, 0.03, 4, EXACT).precision, s, 0.03)
    for start in None, toeplitz_lasso(covariance(5, 4, seed=1), 0.2, 4, tolerance):
        theta = toeplitz_lasso(s, 0.03, 4, tolerance, start).precision
        assert objective(theta, s, 0.03) - least <= tolerance * len(s) ** 2


def test_a_solution_needs_no_further_step(monkeypatch):
    s = covariance(4, 3)
    solved = toeplitz_lasso(s, 0.1, 3, EXACT)
    monkeypatch.setattr(lasso, "_MOST_STEPS", 1)
    assert toeplitz_lasso(s, 0.1, 3, 1e-12, solved).converged


@pytest.mark.parametrize("steps", range(1, 6))
def test_running_out_of_steps_is_reported_and_leaves_a_valid_precision(monkeypatch, steps):
    monkeypatch.setattr(lasso, "_MOST_STEPS", steps)
    solution = toeplitz_lasso(covariance(5, 5, smooth=True), 0.001, 5, EXACT)
    assert not solution.converged
    assert np.linalg.eigvalsh(solution.precision)[0] > 0
