import numpy as np
import pytest

from fleetlens_datasets.regimes import PAPER_SEQUENCES, make_regimes
from support.regimes import segment_lengths, stack_windows


@pytest.mark.parametrize("sequence", PAPER_SEQUENCES)
def test_segments_follow_the_sequence_with_100_rows_for_each_regime(sequence):
    series = make_regimes(sequence)
    assert series.labels.tolist() == np.repeat(sequence, 100 * len(set(sequence))).tolist()
    assert series.values.shape == (len(series.labels), 5)


def test_uneven_segments_differ_but_keep_the_total():
    lengths = segment_lengths(make_regimes([0, 1, 2, 0], segment_length=500, uneven=True).labels)
    assert len(set(lengths)) == 4
    assert lengths.sum() == 2_000


def test_the_seed_decides_the_series():
    assert np.array_equal(make_regimes(seed=1).values, make_regimes(seed=1).values)
    assert not np.array_equal(make_regimes(seed=1).values, make_regimes(seed=2).values)


def test_precisions_are_sparse_symmetric_and_block_toeplitz():
    for theta in make_regimes(n_channels=20, window=3).precisions:
        assert np.array_equal(theta, theta.T)
        assert np.array_equal(theta[:-20, :-20], theta[20:, 20:])
        assert np.linalg.eigvalsh(theta)[0] == pytest.approx(0.1)
        weights = abs(theta[:20, 20:])
        assert np.mean(weights > 0) == pytest.approx(0.2, abs=0.05)
        assert 0.3 <= weights[weights > 0].min() < weights.max() <= 0.6


def test_each_row_is_drawn_given_the_rows_before_it():
    series = make_regimes([0], n_channels=3, window=3, segment_length=40_000)
    estimate = np.linalg.inv(np.cov(stack_windows(series.values, 3).T))
    np.testing.assert_allclose(estimate[-3:], series.precisions[0, -3:], atol=0.05)
