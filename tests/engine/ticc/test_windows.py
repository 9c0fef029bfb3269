import numpy as np
import pytest

from fleetlens.ticc.windows import make_series, mean_and_covariance, regime_moments
from support.regimes import stack_windows


def test_usable_windows_span_neither_two_hosts_nor_a_gap():
    gaps = np.zeros((2, 14), bool)
    gaps[1, 10] = True
    series = make_series(np.zeros((2, 14), np.float32), gaps, np.array([0, 5, 14]), 3)
    assert np.flatnonzero(series.usable).tolist() == [1, 2, 3, 6, 7, 8, 12]
    [partial] = series.partial
    assert (partial.channels.tolist(), partial.rows.tolist()) == ([True, False], [9, 10, 11])


@pytest.mark.parametrize("window", [1, 4, 5])
def test_moments_give_each_regimes_mean_and_covariance(window):
    random = np.random.default_rng(0)
    values = random.normal(2, 1, size=(3, 40_000)).astype(np.float32)
    series = make_series(values, np.zeros(values.shape, bool), np.array([0, 40_000]), window)
    labels = random.integers(2, size=40_000)
    windows = stack_windows(values.T.astype(float), window)
    for k, moments in enumerate(regime_moments(series, np.flatnonzero(series.usable), labels, 2)):
        own = windows[labels[series.usable] == k]
        mean, covariance = mean_and_covariance(moments, window)
        centred = own - np.tile(own.reshape(-1, 3).mean(axis=0), window)
        assert moments[-1, -1] == len(own)
        np.testing.assert_allclose(mean, own.reshape(-1, 3).mean(axis=0))
        np.testing.assert_allclose(covariance, centred.T @ centred / len(own), atol=1e-10)
