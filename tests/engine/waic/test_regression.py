"""The sampler's kernels against plain NumPy."""

import numpy as np

from fleetlens.waic.regression import log_spreads, posterior_moments, squared_noise, to_whiteners

WINDOWS = np.random.default_rng(0).standard_normal((4_001, 5), np.float32)


def test_moments_are_weighted_sums_over_each_state():
    random = np.random.default_rng(1)
    owners, roots, prior = random.integers(3, size=4_001), random.random(4_001, np.float32), random.random(5)
    weighted = [(WINDOWS * roots[:, None])[owners == k] for k in range(2)]
    expected = [rows.T @ rows * (1 + 1e-5 * np.eye(5)) + np.diag(prior) for rows in weighted]
    np.testing.assert_allclose(posterior_moments(WINDOWS, owners, roots, prior, 2), expected, atol=2e-3)


def test_a_whitener_is_normals_and_a_bartlett_factor_over_the_root():
    random, root = np.random.default_rng(1), np.linalg.cholesky(np.cov(WINDOWS[:9].T))
    draws, chi_squares = random.normal(size=(1, 2, 5)), random.random((1, 2))
    expected = np.tril(draws[0], 2) + np.eye(2, 5, 3) * np.sqrt(chi_squares.T)
    to_whiteners(draws, chi_squares, root[None])
    np.testing.assert_allclose(draws[0] @ root, expected, atol=1e-12)


def test_noise_and_its_spread():
    whiteners, freedoms = np.random.default_rng(1).random((3, 2, 5), np.float32), np.array([3.0, 1_000])
    distances = squared_noise(whiteners, WINDOWS)
    np.testing.assert_allclose(distances, np.square(whiteners @ WINDOWS.T).sum(axis=1), atol=1e-4)
    expected = np.log1p(distances[0] / freedoms[:, None]).sum(axis=1)
    np.testing.assert_allclose(log_spreads(distances[0], freedoms), expected)
