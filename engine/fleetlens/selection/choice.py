"""Scoring each number of regimes by CC-WAIC, and choosing among them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.selection.criterion import CcWaic, Tally, adaptive_bandwidth
from fleetlens.selection.gibbs import Sampler

# The chain settles for this many sweeps, and as many again give the bandwidth.
_BURN_IN = 20
# Within these limits, a chain makes as many draws as `_WORK` multiplications for each regime allow.
_FEWEST_DRAWS, _MOST_DRAWS, _WORK = 80, 200, 5e8
# Regimes shift the level of l_t for as long as they last, which can make τ longer than a regime. A band that
# wide is the full penalty, which counts only half of the parameters.
_WIDEST_BAND = 10
# From this many degrees of freedom, the noise is nearly Gaussian.
_GAUSSIAN = 20

# A difference within its standard error, or under this, is noise.
_LEAST_DIFFERENCE = 4.0
# More regimes than this must beat all fewer by `_DECISIVE` standard errors, and leave Gaussian noise.
_ALWAYS_READABLE, _DECISIVE = 3, 6
# Failing that, the k-th regime is charged k times this share of the whole gain, or that gain's noise if more.
_LEAST_SHARE = 0.015
_MOST_READABLE = 6

_COLUMNS = ["cc_waic", "p_eff", "noise", "waic", "bandwidth"]


class Score(NamedTuple):
    criterion: CcWaic
    is_gaussian: bool  # whether the regimes leave only Gaussian noise unexplained


class Selection(NamedTuple):
    """How the number of regimes was chosen.

    ``scores`` has a row for each K that the data supports: ``cc_waic`` (lower is better), ``p_eff``,
    ``noise`` (the standard error of the difference from the best), plain ``waic`` and the ``bandwidth``.
    """

    scores: pd.DataFrame
    still_falling: bool  # a larger K scored clearly better than the chosen one, which was kept readable


def score(sampler: Sampler) -> Score | None:
    """Run a chain, and score its draws one at a time.

    None if the chain finds no use for one of its regimes: that would be the score of a smaller K.
    """
    work_a_draw = sampler.rows.windows.size * sampler.rows.n_channels
    n_draws = int(np.clip(_WORK / work_a_draw, _FEWEST_DRAWS, _MOST_DRAWS))
    centre, freedoms = np.zeros(len(sampler.states)), []
    for sweep in range(-2 * _BURN_IN, n_draws):
        if not np.bincount(sampler.states, minlength=sampler.n_states).all():
            return None
        log_likelihood = sampler.sweep()
        if sweep == 0:
            tally = Tally(centre, min(adaptive_bandwidth(centre), _WIDEST_BAND))
        if sweep >= 0:
            tally.add(log_likelihood[None])
            freedoms.append(sampler.freedom)
        elif sweep >= -_BURN_IN:
            centre += log_likelihood / _BURN_IN
    return Score(tally.result(), bool(np.median(freedoms) >= _GAUSSIAN))


def choose(scores: Mapping[int, Score]) -> tuple[int, Selection]:
    """The smallest K that no other beats by more than noise, from the ``scores`` of K = 1 and upwards.

    Real data never fits the model, so its score can fall at every K. That K is then cut to a readable one.
    """
    criteria = {k: each.criterion for k, each in scores.items()}
    best = min(criteria.values(), key=lambda criterion: criterion.value)
    table = _table({k: (c.value, c.p_eff, _noise(c, best), c.waic, c.bandwidth) for k, c in criteria.items()})
    chosen = simplest = min(
        k for k, c in criteria.items() if not any(_beats(o, c) for o in criteria.values())
    )
    is_decisive = all(_beats(criteria[simplest], c, _DECISIVE) for k, c in criteria.items() if k < simplest)
    if simplest > _ALWAYS_READABLE and not (is_decisive and scores[simplest].is_gaussian):
        chosen = _readable(table, min(simplest, _MOST_READABLE))
    return chosen, Selection(table, chosen < simplest)


def nothing_to_choose() -> Selection:
    """For a series without a channel: its one regime has nothing to predict."""
    return Selection(_table({1: (0.0, 0.0, 0.0, 0.0, 0)}), still_falling=False)


def _readable(table: pd.DataFrame, most: int) -> int:
    """The best K up to ``most``, once each regime is charged for the reading that it takes."""
    gain = table.cc_waic[1] - table.cc_waic.min()
    charges = np.maximum(_LEAST_SHARE * gain * np.arange(most + 1), table.noise[1]).cumsum()
    values = table.cc_waic.loc[:most]
    return int((values + charges[values.index]).idxmin())


def _beats(one: CcWaic, other: CcWaic, standard_errors: float = 1.0) -> bool:
    return other.value - one.value > max(standard_errors * _noise(one, other), _LEAST_DIFFERENCE)


def _noise(one: CcWaic, other: CcWaic) -> float:
    """The standard error of the difference. Each l_t is given the past, so the steps count as independent."""
    return float(np.sqrt(len(one.pointwise) * np.var(one.pointwise - other.pointwise)))


def _table(rows: Mapping[int, tuple]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS).rename_axis("K")
