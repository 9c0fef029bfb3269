"""`cc_waic` against the textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import logsumexp
from scipy.stats import norm

from fleetlens.waic import cc_waic
from fleetlens.waic.criterion import DrawTotals, autocorrelation_time


def autoregressive(memory, shape, axis=-1, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).standard_normal(shape), axis=axis)


DRAWS = 0.1 * autoregressive(0.6, (400, 90)) + autoregressive(0.5, 90, seed=1) - 3


def test_no_band_is_ordinary_waic():
    result = cc_waic(DRAWS, bandwidth=0)
    lppd, penalty = (logsumexp(DRAWS, axis=0) - np.log(400)).sum(), DRAWS.var(axis=0, ddof=1).sum()
    assert (result.lppd, result.p_banded, result.p_plain) == pytest.approx((lppd, penalty, penalty))
    assert result.waic == pytest.approx(-2 * (lppd - penalty))
    assert result.p_eff == pytest.approx(penalty * result.n_eff / (result.n_eff - 1))


@pytest.mark.parametrize("bandwidth", [1, 7, 88, 89, 90, 500])
def test_the_band_is_that_of_the_full_covariance_matrix(bandwidth):
    result, covariance = cc_waic(DRAWS, bandwidth=bandwidth), np.cov(DRAWS.T)
    assert result.p_banded == pytest.approx(np.triu(np.tril(covariance, bandwidth), -bandwidth).sum())
    assert result.p_full == pytest.approx(covariance.sum())
    assert result.value == pytest.approx(-2 * (result.lppd - result.p_eff))
    assert result.value == pytest.approx(result.pointwise.sum())


@pytest.mark.parametrize(("memory", "tau"), [(0, 1), (-0.8, 1), (0.5, 3), (0.9, 19)])
def test_the_bandwidth_follows_the_memory_of_the_mean(memory, tau):
    result = cc_waic(autoregressive(memory, 100_000) + np.array([[0.0], [0.01]]))
    assert result.tau == pytest.approx(tau, rel=0.1)
    assert result.bandwidth == max(3, np.ceil(result.tau) + 1)


def test_a_sticky_chain_counts_for_fewer_draws():
    assert cc_waic(autoregressive(0, (2_000, 50), axis=0)).n_eff == pytest.approx(2_000, rel=0.05)
    assert cc_waic(autoregressive(0.8, (2_000, 50), axis=0)).n_eff == pytest.approx(2_000 / 9, rel=0.15)


def test_a_negative_band_gives_way_to_the_full_penalty():
    result = cc_waic(autoregressive(-0.8, (500, 200)), bandwidth=3)
    assert result.p_banded < 0 < result.p_eff
    assert result.p_eff == pytest.approx(result.p_full, rel=0.01)


def test_the_penalty_counts_the_parameters():
    random = np.random.default_rng(0)
    x, y = random.standard_normal((2_000, 4)), random.standard_normal(2_000)
    slopes = random.multivariate_normal(np.linalg.lstsq(x, y)[0], np.linalg.inv(x.T @ x), 1_000)
    result = cc_waic(norm.logpdf(y, slopes @ x.T))
    assert (result.p_eff, result.p_full) == pytest.approx((4, 2), rel=0.15)


def test_draws_one_at_a_time_about_a_rough_centre_give_the_same():
    tally, whole = DrawTotals(DRAWS[0] + 0.5, 5), cc_waic(DRAWS, bandwidth=5)
    for draw in DRAWS:
        tally.add(draw[None])
    np.testing.assert_allclose(tally.result().pointwise, whole.pointwise)


def test_huge_offsets_and_any_layout_change_nothing():
    plain, shifted = cc_waic(DRAWS), cc_waic(DRAWS - 1e7)
    assert shifted.p_eff == pytest.approx(plain.p_eff, rel=1e-6)
    assert shifted.value - 2e7 * 90 == pytest.approx(plain.value, abs=1e-4)
    frozen = np.asfortranarray(DRAWS, np.float32)
    frozen.flags.writeable = False
    for same in frozen, pd.DataFrame(DRAWS), DRAWS.tolist():
        assert cc_waic(same).value == pytest.approx(plain.value)


@pytest.mark.parametrize("steps", [1, 2, 40])
def test_a_certain_model_has_no_penalty(steps):
    result = cc_waic(np.full((10, steps), -0.1))
    assert (result.value, result.p_eff, result.bandwidth) == pytest.approx((0.2 * steps, 0, 3))
    assert autocorrelation_time(np.full((1, steps), 0.1)) == 1


@pytest.mark.parametrize(
    ("draws", "bandwidth", "message"),
    [
        (DRAWS[0], "auto", "2 or more draws"),
        (DRAWS[:1], "auto", "2 or more draws"),
        (DRAWS[:, :0], "auto", "1 or more steps"),
        ([[0, np.nan], [0, 0]], "auto", "must be finite"),
        ([[0, -np.inf], [0, 0]], "auto", "must be finite"),
        ([["a"], ["b"]], "auto", "must be real numbers"),
        (DRAWS, -1, "bandwidth must be a whole number"),
        (DRAWS, 2.5, "bandwidth must be a whole number"),
    ],
)
def test_bad_input_names_its_cause(draws, bandwidth, message):
    with pytest.raises(ValueError, match=message):
        cc_waic(draws, bandwidth=bandwidth)
