"""The odds that a row was borrowed from another regime, alone or as part of a stretch.

Where regimes overlap, a row says little by itself. The rest of the evidence is in how badly it suits its
neighbours, and in whether they look borrowed too. A hidden Markov chain weighs all of it: a row is at home,
borrowed alone, or within a stretch from one of the other regimes.
"""

import numpy as np
from scipy.ndimage import convolve1d

from fleetlens.anomaly.model import Likelihoods
from fleetlens.anomaly.predictor import MOST_LAGS
from fleetlens.waic.filtering import filter_forward, smooth_backward

# The prior: this share of rows is borrowed alone, and as many in stretches.
_SHARE = 0.005
_MOST_LOG_RATIO = 30


def borrowing_evidence(fits: Likelihoods, at_home: np.ndarray, stay: float) -> np.ndarray:
    """The log of the factor by which the data raises each row's odds of being borrowed, (rows,).

    ``fits`` holds (K, rows) for the K regimes, and ``at_home`` (K, rows) marks those that a row may be in.
    A stretch is expected to be midway, on a log scale, between one row and a typical ``stay``.
    """
    alone, after, between = (np.where(np.isnan(each).any(axis=0), fits.alone, each) for each in fits)

    def ratios(foreign: np.ndarray, own: np.ndarray) -> np.ndarray:
        logs = np.where(at_home, -np.inf, foreign - np.where(at_home, own, -np.inf).max(axis=0))
        return np.exp(np.clip(logs, -_MOST_LOG_RATIO, _MOST_LOG_RATIO))

    n_regimes, n_rows = at_home.shape
    single = ratios(alone, between).sum(axis=0, dtype=np.float64) / (n_regimes - 1)
    # One odd row makes its neighbours look odd too, so they compete to explain it.
    rivals = convolve1d(single, np.arange(-MOST_LAGS, MOST_LAGS + 1) != 0, mode="constant")
    tainted = (between != alone).any(axis=0)
    single /= 1 + _SHARE * rivals * tainted
    staying, entering = (
        np.vstack([np.ones(n_rows), single, ratios(each, after)], dtype=np.float32) for each in (after, alone)
    )
    staying[1:, 0] *= _SHARE  # the filter starts with every state as likely
    model = staying, entering, _transitions(n_regimes, 1 + np.sqrt(stay))
    filtered, _ = filter_forward(*model, np.zeros(n_rows, bool))
    shares = smooth_backward(filtered, *model)
    return np.log(shares[:, 1:].sum(axis=1) / shares[:, 0] / (2 * _SHARE))


def _transitions(n_regimes: int, stretch: float) -> np.ndarray:
    """Between the states: at home, borrowed alone, and in a stretch from each regime."""
    transitions = np.diag([0, 0] + [1 - 1 / stretch] * n_regimes)
    transitions[0, 1], transitions[0, 2:] = _SHARE, _SHARE / stretch / (n_regimes - 1)
    transitions[:, 0] = 1 - transitions.sum(axis=1)
    return transitions
