"""The detectors' building blocks against slow, obvious versions."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from fleetlens.anomaly.limits import far_quantile
from fleetlens.anomaly.persistence import evidence
from fleetlens.anomaly.placement import learn_stays, rows_to_a_switch, without_brief_visits
from fleetlens.anomaly.predictor import learn_predictor
from fleetlens.anomaly.stretches import merged_runs, weight
from fleetlens.anomaly.subspace import fill_gaps
from fleetlens.series.bands import WIDTHS, split_into_bands
from fleetlens.series.periods import find_period


def test_evidence_is_the_best_sum_through_a_row_that_both_sides_support():
    ratios = np.random.default_rng(0).exponential(0.9, 200)
    steps = np.log(np.select([ratios > 1.6, ratios > 1], [0.25 / 0.01, 0.3 / 0.09], 0.45 / 0.9))
    ending, starting = np.maximum(
        [[steps[t::-1].cumsum().max(), steps[t:].cumsum().max()] for t in range(200)], 0
    ).T
    slow = np.clip(ending + starting - steps, 0, 4 * np.minimum(ending, starting))
    np.testing.assert_allclose(evidence(ratios, np.inf), slow, atol=1e-4)
    assert evidence(ratios, 5).max() < 11


def test_gaps_get_their_conditional_mean():
    random = np.random.default_rng(0)
    covariance = np.cov(random.normal(size=(5, 9)))
    rows = np.where(random.random((100, 5)) < 0.4, np.nan, random.normal(size=(100, 5)))
    for row, filled in zip(rows, fill_gaps(rows, np.linalg.inv(covariance)), strict=True):
        seen = ~np.isnan(row)
        slow = covariance[:, seen] @ np.linalg.solve(covariance[np.ix_(seen, seen)], row[seen])
        np.testing.assert_allclose(filled, slow, atol=1e-9)


def test_the_predictor_is_a_least_squares_autoregression():
    x = lfilter([1], [1, -0.5, -0.3], np.random.default_rng(0).normal(size=(4_000, 3)), axis=0)
    predictor = learn_predictor(x, np.arange(4_000), np.ones(4_000, bool), np.zeros(3), np.eye(3))
    past = np.hstack([x[:-2], x[1:-1]])
    assert predictor.lags == 2
    slow = x[2:] - past @ np.linalg.lstsq(past, x[2:])[0]
    np.testing.assert_allclose(predictor.innovations(x)[0][2:], slow, atol=0.02)


def test_interpolation_is_the_regression_on_both_sides():
    x = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(20_000, 2)), axis=0)
    predictor = learn_predictor(x, np.arange(20_000), np.ones(20_000, bool), np.zeros(2), np.eye(2))
    errors, log_det = predictor.interpolation_errors(predictor.errors(x)[0])
    slow = (x[1:-1] - 0.7 / 1.49 * (x[:-2] + x[2:])) * 1.49**0.5
    assert np.corrcoef(np.square(errors[1:-1]).sum(axis=1), np.square(slow).sum(axis=1))[0, 1] > 0.99
    assert log_det == pytest.approx(np.log(1.49), abs=0.05)


@pytest.mark.parametrize("law", [stats.chi2(5), stats.f(5, 8), stats.f(5, 3)], ids=["light", "heavy", "wild"])
def test_the_threshold_follows_the_tail(law):
    assert 1e-7 < law.sf(far_quantile(law.rvs(20_000, random_state=0), 5)) < 1e-5


def test_the_threshold_ignores_anomalies():
    clean = stats.chi2(5).rvs(5_000, random_state=0)
    assert far_quantile(np.append(clean, np.full(150, 300)), 5) < 2 * far_quantile(clean, 5)


def test_only_brief_visits_go_to_the_regime_that_they_interrupt():
    labels = np.repeat([1, 0, 1, 0, 2, 1, 0, 1, 0], [5, 300, 8, 300, 9, 250, 3, 280, 4])
    expected = np.repeat([1, 0, 2, 1, 0], [5, 608, 9, 533, 4])
    np.testing.assert_array_equal(without_brief_visits(labels, 100), expected)


def test_a_brief_visit_is_normal_only_on_a_host_that_switches_at_random():
    random, turns = np.random.default_rng(0), np.arange(40) % 2
    assert 50 < learn_stays(turns.repeat(random.integers(200, 400, 40))).briefest < 100
    assert learn_stays(turns.repeat(random.geometric(1 / 300, 40))).briefest < 10


def test_rows_to_a_switch():
    assert rows_to_a_switch(np.array([0, 0, 0, 1, 1, 1, 0, 0])).tolist() == [2, 1, 0, 0, 1, 0, 0, 1]


def test_nearby_flagged_rows_merge_and_long_trouble_ranks_first():
    scores = np.zeros(1_000)
    scores[[10, 13, 50]] = 2, 2, 1e4
    scores[300:400] = scores[420:500] = 1.5
    assert merged_runs(scores > 1).tolist() == [[10, 14], [50, 51], [300, 500]]
    assert weight(scores[300:500]) > weight(scores[50:51]) > weight(scores[10:14])
    assert not len(merged_runs(np.zeros(9, bool)))


@pytest.mark.parametrize("steps", [1, 7, 300])
def test_a_swing_is_a_mean_less_the_median_of_nine(steps):
    series = np.random.default_rng(0).normal(size=steps).round(1)
    padded, bands = (
        np.pad(series, 50, "median", stat_length=5),
        split_into_bands(np.array([-series, series]))[:, 1],
    )
    np.testing.assert_allclose(bands[0], series, atol=1e-6)
    for band, width in zip(bands[1:], WIDTHS[1:], strict=True):
        means = np.convolve(padded, np.ones(width) / width, "same")
        slow = [means[t] - np.median(means[t + width * np.arange(-4, 5)]) for t in range(50, 50 + steps)]
        np.testing.assert_allclose(band, slow, atol=1e-5)


@pytest.mark.parametrize(("period", "steps"), [(288, 2_016), (50.4, 5_000), (1_440, 100_000)])
def test_the_period_is_found(period, steps):
    noise = np.random.default_rng(0).normal(size=(steps, 2))
    values = 0.2 * noise + np.sin(np.arange(steps)[:, None] * 2 * np.pi / period)
    assert find_period(values) == pytest.approx(period, rel=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_walk_has_no_period(seed):
    values = np.random.default_rng(seed).normal(size=(5_000, 4)).cumsum(axis=0) / 50
    assert find_period(values) is None
