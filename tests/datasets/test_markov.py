import numpy as np
import pytest

from fleetlens_datasets.markov import make_markov


def test_the_chain_and_its_noise_are_as_asked():
    values, labels = make_markov((0, 3, 9), deviations=(1, 2, 0.5), stay=0.8, steps=60_000)
    counts = np.zeros((3, 3))
    np.add.at(counts, (labels[:-1], labels[1:]), 1)
    np.testing.assert_allclose(counts / counts.sum(axis=1, keepdims=True), 0.1 + 0.7 * np.eye(3), atol=0.01)
    assert [values[labels == k].mean() for k in range(3)] == pytest.approx([0, 3, 9], abs=0.05)
    assert [values[labels == k].std() for k in range(3)] == pytest.approx([1, 2, 0.5], rel=0.02)


def test_several_channels_and_a_single_state():
    assert make_markov([(0, 1), (2, 3)], steps=40).values.shape == (40, 2)
    assert not make_markov([5.0]).labels.any()


def test_the_seed_decides():
    assert np.array_equal(make_markov(seed=1).values, make_markov(seed=1).values)
    assert not np.array_equal(make_markov(seed=1).values, make_markov(seed=2).values)
