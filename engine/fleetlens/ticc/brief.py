"""A start and a β for regimes that last only a few rows.

The search works on blocks of rows and the automatic β suppresses flicker, so both pass over such regimes.
They are accepted only on strong evidence: a plain hidden Markov model must describe the series.
"""

from typing import NamedTuple

import numpy as np

from fleetlens.ticc.alternation import Fit
from fleetlens.ticc.assignment import cheapest_path
from fleetlens.ticc.excerpts import excerpt, sampler_rows
from fleetlens.ticc.windows import Series, regime_moments
from fleetlens.waic.gibbs import Sampler
from fleetlens.waic.hidden_markov import fit_hidden_markov

_ROWS_TRIED = 4_000
_FEWEST_ROWS_A_REGIME = 20
_MOST_REPEATS = 0.25
# A fit is crisp if each regime keeps this share of its rows under a β this many times lower.
_STEADY_SHARE, _TIMES_LOWER = 0.9, 8
# The Markov model must find this many times the segments of the fit that it replaces.
_TIMES_THE_SEGMENTS = 1.5


class BriefStart(NamedTuple):
    moments: np.ndarray  # (K, nw + 1, nw + 1)
    switch_penalty: float


def is_crisp(series: Series, fit: Fit, switch_penalty: float) -> bool:
    """Whether the labels hardly depend on β, so that it hides no briefer segments."""
    labels, _ = cheapest_path(fit.costs, switch_penalty / _TIMES_LOWER, series.bounds)
    size = len(fit.regimes)
    pairs = np.bincount(fit.labels * size + labels, minlength=size**2).reshape(size, size)
    return bool((pairs.diagonal() >= _STEADY_SHARE * np.maximum(pairs.sum(axis=0), pairs.sum(axis=1))).all())


def brief_start(series: Series, n_regimes: int, rival: Fit, seed: int) -> BriefStart | None:
    """The states of a hidden Markov model, if it describes ``series`` and sees what the ``rival`` misses.

    Each state must last half a window on average, or no window would lie mostly within it.
    """
    series, rival_labels = excerpt(series, _ROWS_TRIED, rival.labels)
    rows = np.flatnonzero(series.usable)
    if len(rows) < _FEWEST_ROWS_A_REGIME * n_regimes:
        return None
    # The sampler's jitter would make a metric that rests on one value look Gaussian.
    if (np.diff(series.values) == 0).mean(axis=1).max() > _MOST_REPEATS:
        return None
    random = np.random.default_rng(seed)
    markov = fit_hidden_markov(sampler_rows(series._replace(window=1), seed), n_regimes, random)
    if markov is None:
        return None
    counts = markov.switch_counts()
    sizes = counts.sum(axis=1)
    exits = sizes - counts.diagonal()
    lasting = Sampler(sampler_rows(series, seed), rival_labels[rows], len(rival.regimes), random, plain=True)
    rival_segments = 1 + counts.sum() - lasting.switch_counts().trace()
    is_briefer = len(rival.regimes) < n_regimes or exits.sum() > _TIMES_THE_SEGMENTS * rival_segments
    if not is_briefer or (sizes <= exits * series.window / 2).any() or _explains_more(lasting, markov):
        return None
    labels = np.zeros(len(series.usable), np.int64)
    labels[rows] = markov.states
    # A switch costs its log odds, and not w times that: windows that count each row w times also blur it.
    odds = (n_regimes - 1) * counts.trace() / (exits.sum() + 1)
    return BriefStart(regime_moments(series, rows, labels, n_regimes), float(np.log(max(odds, 1))))


def _explains_more(lasting: Sampler, markov: Sampler) -> bool:
    """Whether dependence on earlier rows clearly beats brief states, by AIC on one draw of each."""
    n_slopes = lasting.n_states * lasting.rows.n_channels
    n_slopes *= lasting.rows.windows.shape[1] - markov.rows.windows.shape[1]
    return bool(lasting.sweep().sum() - markov.sweep().sum() > n_slopes / 2 + np.log(len(markov.states)))
