"""The cost of CC-WAIC, alone and in choosing the number of regimes."""

import numpy as np
import pytest

from fleetlens import Ticc
from fleetlens.waic import cc_waic
from fleetlens_datasets.regimes import make_regimes
from support.timing import seconds


def regimes(n_regimes, steps):
    return make_regimes([*range(n_regimes)] * 2, n_channels=10, segment_length=steps // 2 // n_regimes).values


def test_the_criterion_is_linear_in_the_steps(record):
    draws = np.random.default_rng(0).standard_normal((500, 100_000), np.float32)
    short, long = seconds(lambda: cc_waic(draws[:, :10_000])), seconds(lambda: cc_waic(draws))
    wide = seconds(lambda: cc_waic(draws, bandwidth=5_000))
    record("CC-WAIC of 500 draws", steps_10_000=short, steps_100_000=long, with_a_band_of_5_000=wide)
    assert max(long, wide) < 20 * short


@pytest.mark.parametrize("n_regimes", [5, 8])
def test_one_to_eight_regimes(record, n_regimes):
    values, model = regimes(n_regimes, 10_000), Ticc()
    ours = seconds(lambda: model.fit(values), repeats=3)
    record(f"CC-WAIC, K 1…8 on 10,000 × 10 with {n_regimes} regimes", ours=ours)
    assert model.n_regimes_ == n_regimes
    assert ours <= 5


def test_a_long_series_adds_a_bounded_time(record):
    values, model = regimes(5, 1_000_000), Ticc()
    given = seconds(lambda: Ticc(n_regimes=5).fit(values), repeats=1)
    ours = seconds(lambda: model.fit(values), repeats=1, warm=False)
    record("CC-WAIC, K 1…8 on 1,000,000 × 10", ours=ours, k_given=given)
    assert model.n_regimes_ == 5
    assert ours - given <= 10
