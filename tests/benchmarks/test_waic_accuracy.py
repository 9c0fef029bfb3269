"""How often CC-WAIC finds the number of regimes, beside WAIC and BIC, and the paper's real examples."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import xlogy

from fleetlens import Ticc
from fleetlens.waic import cc_waic
from fleetlens.waic.gibbs import Sampler
from fleetlens_datasets.markov import make_markov
from fleetlens_datasets.regimes import PAPER_SEQUENCES, make_regimes
from support.markov import rows_of
from support.regimes import standardised

MARKOV_SETTINGS = [(0.8, 300), (0.8, 2_000), (0.9, 500), (0.95, 1_000), (0.98, 2_000)]


def ticc_choices(values, window=5):
    """K by the whole rule, by the lowest of each criterion on the same draws, by BIC, and provisionally."""
    model = Ticc(window=window).fit(values)
    fits = (Ticc(n_regimes=k, window=window).fit(values) for k in range(1, 6))
    return {
        "chosen": model.n_regimes_,
        "lowest_cc_waic": model.selection_.scores.cc_waic.idxmin(),
        "lowest_waic": model.selection_.scores.waic.idxmin(),
        "lowest_bic": min(fits, key=lambda fit: bic(values, fit)).n_regimes_,
        "quick": Ticc(n_regimes="quick", window=window).fit(values).n_regimes_,
    }


def bic(values, model):
    """Of a Gaussian autoregression in each regime, and the labels as a Markov chain."""
    windows, labels = rows_of(values, model.window_ - 1).windows, model.labels_[model.window_ - 1 :]
    n, k = values.shape[1], model.n_regimes_
    counts = pd.crosstab(labels[:-1], labels[1:]).to_numpy()
    deviance = -2 * xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum()
    for label in np.unique(labels):
        x, y = np.hsplit(windows[labels == label].astype(float), [-n])
        noise = y - x @ np.linalg.lstsq(x, y)[0]
        deviance += len(y) * np.linalg.slogdet(noise.T @ noise / len(y)).logabsdet
    return deviance + k * (n * (x.shape[1] + (n + 1) / 2) + k - 1) * np.log(len(labels))


def markov_choices(values):
    """The paper's protocol: Gaussian HMMs of 1 to 4 states, 500 draws of each, and the lowest score."""
    rows, (steps, n), scores = rows_of(standardised(values)), values.shape, {}
    for k in range(1, 5):
        states = values[:, 0].argsort().argsort() * k // steps
        sampler = Sampler(rows, states, k, np.random.default_rng(k), plain=True)
        draws = np.array([sampler.sweep() for _ in range(600)])[100:]
        result, n_parameters = cc_waic(draws), k * (k - 1 + n * (n + 3) / 2)
        bic = -2 * draws.sum(axis=1).max() + n_parameters * np.log(steps)
        scores[k] = {"cc_waic": result.value, "waic": result.waic, "bic": bic}
    return pd.DataFrame(scores).idxmin(axis=1).to_dict()


def shares_right(choices, truths):
    return pd.DataFrame(choices).eq(truths, axis=0).mean().to_dict()


def markov_series(n_states):
    cases = enumerate(product(MARKOV_SETTINGS, (2, 3), range(4)))
    return [
        make_markov(gap * np.arange(n_states), stay=stay, steps=steps, seed=seed).values
        for seed, ((stay, steps), gap, _) in cases
    ]


def test_the_ticc_benchmark(record):
    sequences = [(0, 0, 0), *PAPER_SEQUENCES] * 15
    sets = (make_regimes(s, segment_length=400, uneven=True, seed=seed) for seed, s in enumerate(sequences))
    shares = shares_right([ticc_choices(each.values) for each in sets], [max(s) + 1 for s in sequences])
    record("True K, 75 TICC sets of 1 to 4 regimes", **shares)
    assert shares["chosen"] >= 0.9


@pytest.mark.parametrize("window", [5, 1])
@pytest.mark.parametrize("n_states", [2, 3])
def test_hidden_markov_models(record, n_states, window):
    shares = shares_right([ticc_choices(values, window) for values in markov_series(n_states)], n_states)
    record(f"True K, 40 HMMs of {n_states} states, w {window}", **shares)
    assert shares["chosen"] >= 0.85


@pytest.mark.parametrize("n_states", [2, 3])
def test_the_criteria_alone(record, n_states):
    shares = shares_right(list(map(markov_choices, markov_series(n_states))), n_states)
    record(f"True K, the same {n_states}-state HMMs, the paper's protocol", **shares)
    assert shares["cc_waic"] >= max(0.7, shares["waic"] - 0.05)


@pytest.mark.parametrize("columns", [["waiting"], ["eruptions"], ["eruptions", "waiting"]])
def test_report_on_old_faithful(record, reference_data, columns):
    """Figures only. The paper finds 2 states, and the default finds 1, as the manual says."""
    values = pd.read_parquet(reference_data / "selection/faithful.parquet")[columns].to_numpy()
    choices = markov_choices(values) | {"ticc_w1": Ticc(window=1).fit(values).n_regimes_}
    record(f"Old Faithful, {' and '.join(columns)}, K", **choices, ticc_w5=Ticc().fit(values).n_regimes_)


def garch_log_likelihoods(returns, parameters):
    """l_t of r_t ~ N(μ, h_t), with h_t = ω + α (r_{t−1} − μ)² + β h_{t−1}."""
    mean, omega, alpha, beta = parameters
    if min(omega, alpha, beta) <= 0 or alpha + beta >= 1:
        return np.full(len(returns), -np.inf)
    squares = (returns - mean) ** 2
    variances = lfilter([1], [1, -beta], np.r_[returns.var(), omega + alpha * squares[:-1]])
    return -(np.log(2 * np.pi * variances) + squares / variances) / 2


def garch_draws(returns):
    """1,000 draws of l_t under a flat prior, by random-walk Metropolis from the mode, thinned by 10."""
    random = np.random.default_rng(0)
    start = [0.05, 0.02, 0.1, 0.85]
    state = minimize(lambda p: -garch_log_likelihoods(returns, p).sum(), start, method="Nelder-Mead").x
    current, draws = garch_log_likelihoods(returns, state), []
    slopes = [(garch_log_likelihoods(returns, state + step) - current) / 1e-6 for step in 1e-6 * np.eye(4)]
    for move in random.multivariate_normal(np.zeros(4), np.linalg.inv(np.inner(slopes, slopes)), (1_100, 10)):
        for step in move:
            proposed = garch_log_likelihoods(returns, state + step)
            if proposed.sum() - current.sum() > -random.exponential():
                state, current = state + step, proposed
        draws.append(current)
    return np.array(draws[100:])


def test_garch_of_the_sp500(record, reference_data):
    returns = pd.read_parquet(reference_data / "selection/sp500.parquet").log_return_pct.dropna().to_numpy()
    result = cc_waic(garch_draws(returns))
    shown = ("tau", "bandwidth", "p_eff", "p_plain", "p_full", "n_eff")
    record("GARCH(1,1), S&P 500, 1999 to 2018", **{name: getattr(result, name) for name in shown})
    # The total log-likelihood of 4 parameters has the variance 4/2, if the chain is right.
    assert result.p_full == pytest.approx(2, rel=0.3)
