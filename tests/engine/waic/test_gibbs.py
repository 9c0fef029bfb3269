"""The sampler against known posteriors, and its likelihoods against SciPy's."""

import tracemalloc

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import multivariate_normal, multivariate_t

from fleetlens.waic.choice import score
from fleetlens.waic.gibbs import Observations, Sampler
from fleetlens.waic.hidden_markov import fit_hidden_markov
from fleetlens_datasets.markov import make_markov
from support.markov import rows_of
from support.regimes import macro_f1


def chain(rows: Observations, states, **options):
    return Sampler(rows, states, states.max() + 1, np.random.default_rng(0), **options)


def parameters(whitener):
    """A regime's intercept and slopes (n, regressors), and the covariance of its noise."""
    root = np.linalg.inv(whitener[:, -len(whitener) :])
    return -root @ whitener[:, : -len(whitener)], root @ root.T


def test_the_likelihoods_are_one_step_predictions():
    values, labels = make_markov([(0, 0), (3, 1)], steps=120)
    values = values / np.random.default_rng(1).chisquare(4, (120, 1)) ** 0.5
    rows, labels, values = rows_of(values, lags=1), labels[1:], values[1:]
    sampler = chain(rows, labels)
    found = [sampler.sweep() for _ in range(10)][-1]
    staying, jumping = np.empty((2, 119, 2))
    for k, (slopes, covariance) in enumerate(map(parameters, sampler.whiteners)):
        noise = values - rows.windows[:, :3] @ slopes.T
        staying[:, k] = multivariate_t.pdf(noise, shape=covariance, df=sampler.freedom)
        members = values[labels == k]
        mean = members.sum(axis=0) / (len(members) + 1)
        spread = ((members - mean).T @ (members - mean) + np.eye(2)) / (len(members) + 1)
        jumping[:, k] = multivariate_normal.pdf(values, mean, spread)
    joint = staying[0] / 2
    expected = [joint.sum()]
    for t in range(1, 119):
        densities = np.where(np.eye(2), staying[t], (staying[t] + jumping[t]) / 2)
        joint = joint / joint.sum() @ (sampler.transitions * densities)
        expected.append(joint.sum())
    np.testing.assert_allclose(found, np.log(expected), atol=1e-4)


def test_one_regime_has_the_posterior_of_a_regression():
    noise = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 2]], 1_501)
    rows = rows_of(lfilter([1], [1, -0.7], noise, axis=0) + np.array([2, -3]), lags=1)
    sampler, draws = chain(rows, np.zeros(1_500, int), plain=True), []
    for _ in range(1_000):
        sampler.sweep()
        draws.append(parameters(sampler.whiteners[0]))
    slopes, covariances = map(np.array, zip(*draws, strict=True))
    x, y = np.hsplit(rows.windows.astype(float), [3])
    fitted = np.linalg.lstsq(x, y)[0]
    covariance = np.cov((y - x @ fitted).T)
    errors = np.sqrt(np.outer(covariance.diagonal(), np.linalg.inv(x.T @ x).diagonal()))
    assert (abs(slopes.mean(axis=0) - fitted.T) < 0.3 * errors).all()
    np.testing.assert_allclose(slopes.std(axis=0), errors, rtol=0.1)
    np.testing.assert_allclose(covariances.mean(axis=0), covariance, rtol=0.01)
    np.testing.assert_allclose(covariances[:, 0, 0].std(), covariance[0, 0] * (2 / 1_500) ** 0.5, rtol=0.1)


@pytest.mark.parametrize("freedom", [3, 7, 1_000])
def test_the_weight_of_the_tails_is_learnt(freedom):
    values = multivariate_t.rvs(np.zeros(3), df=freedom, size=4_000, random_state=0)
    sampler = chain(rows_of(values), np.zeros(4_000, int))
    for _ in range(30):
        sampler.sweep()
    assert sampler.freedom == freedom
    np.testing.assert_allclose(parameters(sampler.whiteners[0])[1], np.eye(3), atol=0.1)


@pytest.mark.parametrize(("means", "n_parameters"), [((0, 4), 6), ((0, 4, 8), 12)])
def test_the_penalty_of_a_markov_model_is_its_number_of_parameters(means, n_parameters):
    values, labels = make_markov(means, steps=3_000)
    sampler = chain(rows_of(values), labels, plain=True)
    assert score(sampler).criterion.p_eff == pytest.approx(n_parameters, rel=0.2)
    assert sampler.transitions.diagonal() == pytest.approx(0.9, abs=0.04)


def test_a_chain_that_empties_a_regime_has_no_score():
    rows = rows_of(np.random.default_rng(0).standard_normal((500, 2)))
    assert score(chain(rows, np.arange(500) // 495, stickiness=5e4)) is None


def test_the_draws_are_never_held_at_once():
    values, labels = make_markov(steps=20_000)
    sampler = chain(rows_of(values), labels)
    sampler.sweep()
    tracemalloc.start()
    score(sampler)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 20_000 * 8 / 6


@pytest.mark.parametrize(
    ("means", "deviations"), [((0, 3), 1), ((0, 4, 20), 1), ((0, 0), (1, 5)), ([(0, 0), (4, 0), (0, 4)], 1)]
)
def test_a_hidden_markov_model_is_recognised_only_with_its_own_number_of_states(means, deviations):
    values, labels = make_markov(means, deviations=deviations, stay=0.93, steps=1_500)
    rows, random = rows_of((values - values.mean()) / values.std()), np.random.default_rng(0)
    assert macro_f1(labels, fit_hidden_markov(rows, len(means), random).states) > 0.85
    assert fit_hidden_markov(rows, len(means) + 2, random) is None


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(make_markov((0, 5), stay=0.5, steps=2_000).values, id="a mixture"),
        pytest.param(make_markov([0], steps=2_000).values, id="white noise"),
        pytest.param(lfilter([1], [1, -0.9], make_markov([0], steps=2_000).values, axis=0), id="smooth"),
        pytest.param(np.exp(make_markov((0, 2), steps=2_000).values), id="skewed"),
    ],
)
def test_other_series_are_not(values):
    assert fit_hidden_markov(rows_of(values / values.std()), 2, np.random.default_rng(0)) is None


@pytest.mark.filterwarnings("error")
def test_nor_are_rows_with_a_gap_after_each():
    rows = rows_of(make_markov().values)._replace(starts=np.ones(500, bool))
    assert fit_hidden_markov(rows, 2, np.random.default_rng(0)) is None
