"""The detectors' building blocks against slow, obvious versions."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from fleetlens.anomaly.context import shortest_stay, without_brief_visits
from fleetlens.anomaly.limits import far_quantile
from fleetlens.anomaly.persistence import evidence
from fleetlens.anomaly.predictor import learn_predictor
from fleetlens.anomaly.rhythm import learn_rhythm
from fleetlens.anomaly.stretches import flagged_stretches
from fleetlens.anomaly.subspace import fill_gaps


def test_evidence_is_the_weaker_of_the_best_sums_that_end_and_start_at_a_row():
    high = np.random.default_rng(0).random(200) < 0.3
    steps = np.where(high, np.log(0.5 / 0.1), np.log(0.5 / 0.9))
    slow = [max(min(steps[t::-1].cumsum().max(), steps[t:].cumsum().max()), 0) for t in range(200)]
    np.testing.assert_allclose(evidence(high, np.inf), slow, atol=1e-5)
    assert evidence(high, 2).max() == 2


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


def test_only_brief_visits_go_to_the_regime_around_them():
    labels = np.repeat([1, 0, 1, 0, 2, 0, 1, 0], [5, 300, 8, 300, 9, 250, 280, 4])
    assert shortest_stay(labels) == 280
    expected = np.repeat([1, 0, 2, 0, 1, 0], [5, 608, 9, 250, 280, 4])
    np.testing.assert_array_equal(without_brief_visits(labels, 250, np.array([2])), expected)


def test_nearby_flagged_rows_merge_and_long_trouble_ranks_first():
    scores = np.zeros(1_000)
    scores[[10, 13, 50]] = 2, 2, 1e4
    scores[300:400] = scores[420:500] = 1.5
    assert flagged_stretches(scores).tolist() == [[300, 500], [50, 51], [10, 14]]
    assert not len(flagged_stretches(np.ones(9)))


@pytest.mark.parametrize(("period", "steps"), [(288, 2_016), (50.4, 5_000), (1_440, 100_000)])
def test_the_period_is_found(period, steps):
    noise = np.random.default_rng(0).normal(size=(steps, 2))
    values = 0.2 * noise + np.sin(np.arange(steps)[:, None] * 2 * np.pi / period)
    rhythm = learn_rhythm(values, np.zeros(steps, int), np.ones(steps, bool))
    assert rhythm.period * rhythm.frame == pytest.approx(period, rel=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_walk_has_no_period(seed):
    values = np.random.default_rng(seed).normal(size=(5_000, 4)).cumsum(axis=0) / 50
    assert learn_rhythm(values, np.zeros(5_000, int), np.ones(5_000, bool)) is None
