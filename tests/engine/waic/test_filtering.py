"""The kernels against a sum over every path."""

from itertools import product

import numpy as np
import pytest

from fleetlens.waic.filtering import filter_forward, sample_backward, smooth_backward

STARTS = np.array([True, False, False, True, False])


def random_model(seed):
    random = np.random.default_rng(seed)
    return *random.random((2, 3, 5), np.float32), random.dirichlet(np.ones(3), 3), STARTS


def path_weights(staying, entering, transitions, starts, steps):
    weights = np.ones((3,) * steps)
    for path, t in product(np.ndindex(weights.shape), range(steps)):
        stays = starts[t] or path[t] == path[t - 1]
        weights[path] *= 1 / 3 if starts[t] else transitions[path[t - 1], path[t]]
        weights[path] *= (staying if stays else entering)[path[t], t]
    return weights


@pytest.mark.parametrize("seed", range(3))
def test_the_filter_is_exact(seed):
    model = random_model(seed)
    filtered, likelihoods = filter_forward(*model)
    for t in range(5):
        weights = path_weights(*model, t + 1)
        assert likelihoods[: t + 1].prod() == pytest.approx(weights.sum())
        np.testing.assert_allclose(filtered[t], weights.reshape(-1, 3).sum(axis=0) / weights.sum())


def test_the_smoother_is_exact():
    model = *random_model(0)[:3], np.arange(5) == 0
    smoothed, weights = smooth_backward(filter_forward(*model)[0], *model[:3]), path_weights(*model, 5)
    expected = [np.moveaxis(weights, t, 0).reshape(3, -1).sum(axis=1) / weights.sum() for t in range(5)]
    np.testing.assert_allclose(smoothed, expected)


def test_paths_are_drawn_from_their_posterior():
    model, counts = random_model(0), np.zeros((3,) * 5)
    filtered, _ = filter_forward(*model)
    for uniforms in np.random.default_rng(0).random((40_000, 5)):
        counts[tuple(sample_backward(filtered, *model, uniforms))] += 1
    weights = path_weights(*model, 5)
    expected = 40_000 * weights / weights.sum()
    assert (abs(counts - expected) < 4 * np.sqrt(expected) + 2).all()
