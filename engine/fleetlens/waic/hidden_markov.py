"""Recognising a plain hidden Markov model: independent Gaussian noise about states that can be very brief."""

from itertools import combinations

import numpy as np
from scipy.special import xlogy

from fleetlens.series.runs import runs
from fleetlens.waic.gibbs import Observations, Sampler

_TRIAL_SWEEPS, _FINAL_SWEEPS = 10, 30
_SEEDED_STARTS = 2
_SMOOTHING = 3
# What the model leaves over may stray from white Gaussian noise by this many standard errors, and a little.
_STANDARD_ERRORS = 3.5
_SLACK = 0.03
# A trial whose noise is this many times too far off is not worth finishing.
_HOPELESS = 3
_UNEQUAL = 1.5  # standard errors


def fit_hidden_markov(rows: Observations, n_states: int, random: np.random.Generator) -> Sampler | None:
    """A chain at the best mode found, or None unless the model describes ``rows`` (no earlier rows in them).

    It does if only white Gaussian noise is left over, and the states differ and each foretells the next.
    """
    samplers = [
        Sampler(rows, states, n_states, random, plain=True)
        for states in _starts(rows.windows[:, 1:], n_states, random)
    ]
    best = max(samplers, key=lambda sampler: _run(sampler, _TRIAL_SWEEPS))
    if _misfit(best) > _HOPELESS:
        return None
    _run(best, _FINAL_SWEEPS)
    fits = _misfit(best) <= 1 and _has_memory(best.switch_counts()) and _are_distinct(best)
    return best if fits and not _drifts(best.states) else None


def _run(sampler: Sampler, n_sweeps: int) -> float:
    """The log-likelihood that the chain reaches."""
    return [sampler.sweep().sum() for _ in range(n_sweeps)][-1]


def _starts(values: np.ndarray, n_states: int, random: np.random.Generator) -> list[np.ndarray]:
    """Rows split by their spread, along their main direction, and by the nearest of far-apart seeds."""
    padded = np.pad(values, ((_SMOOTHING // 2,), (0,)), "edge")
    nearby = np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING, axis=0)
    direction = np.linalg.eigh(values.T @ values).eigenvectors[:, -1]
    orders = np.square(nearby).sum(axis=(1, 2)), nearby.sum(axis=2) @ direction
    starts = [order.argsort().argsort() * n_states // len(values) for order in orders]
    for _ in range(_SEEDED_STARTS):
        distances, weights = [], np.ones(len(values))
        for _ in range(n_states):
            seed = values[random.choice(len(values), p=weights / weights.sum())]
            distances.append(np.square(values - seed, dtype=np.float64).sum(axis=1))
            weights = np.min(distances, axis=0) ** 2 + 1e-12
        starts.append(np.argmin(distances, axis=0))
    return starts


def _misfit(sampler: Sampler) -> float:
    """The noise's worst autocorrelation, skewness or excess kurtosis, as a multiple of what is allowed."""
    noise = np.einsum("tij,tj->ti", sampler.whiteners[sampler.states], sampler.rows.windows)
    noise /= noise.std(axis=0)
    squares = noise * noise
    # Each has mean 0 and variance 1 in white Gaussian noise.
    checks = noise[1:] * noise[:-1], noise * (squares - 3) / 6**0.5, (squares * (squares - 6) + 3) / 24**0.5
    worst = max(abs(check.mean(axis=0)).max() for check in checks)
    return worst / (_STANDARD_ERRORS / np.sqrt(len(noise)) + _SLACK)


def _has_memory(counts: np.ndarray) -> bool:
    """Whether BIC prefers a Markov chain to a mixture, whose states come in no order."""
    if not counts.any():
        return False
    independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    gain = 2 * (xlogy(counts, counts) - xlogy(counts, independent)).sum()
    return bool(gain > (len(counts) - 1) ** 2 * np.log(counts.sum()))


def _drifts(states: np.ndarray) -> bool:
    """Whether visits are more unequal than a Markov chain's.

    A slow drift makes long visits, with bursts of brief ones where it passes from one level to the next.
    """
    starts, stops, labels = runs(states)
    lengths = stops - starts
    relative = lengths / (np.bincount(labels, lengths)[labels] / np.bincount(labels)[labels])
    excess = np.mean(np.square(relative - 1)) - 1  # 0 ± 2 / √n for exponential visits
    return bool(excess > _UNEQUAL * 2 / np.sqrt(len(lengths)))


def _are_distinct(sampler: Sampler) -> bool:
    """Whether merging any two states would lose more than their parameters and the switches between them."""
    rows, counts = sampler.rows, sampler.switch_counts()
    members = (rows.windows[sampler.states == k].astype(np.float64) for k in range(sampler.n_states))
    moments = [windows.T @ windows for windows in members]
    if min(each[0, 0] for each in moments) <= 2 * (rows.n_channels + 1):
        return False

    def deviance(total: np.ndarray) -> float:
        return total[0, 0] * np.linalg.slogdet(total / total[0, 0]).logabsdet

    price = rows.n_channels * (rows.n_channels + 3) / 2 * np.log(len(rows.windows))
    return all(
        deviance(moments[a] + moments[b]) - deviance(moments[a]) - deviance(moments[b])
        > price + counts[a, b] + counts[b, a]
        for a, b in combinations(range(sampler.n_states), 2)
    )
