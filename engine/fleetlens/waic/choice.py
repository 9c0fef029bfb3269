"""Scoring each number of regimes by CC-WAIC, and choosing among them."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.waic.criterion import CcWaic, DrawTotals, adaptive_bandwidth
from fleetlens.waic.gibbs import Sampler

# Within its limits, a chain makes as many draws as this many multiplications for each regime allow.
_WORK = 3e7
# Regimes shift the level of l_t for as long as they last, which can make τ longer than a regime. A band that
# wide is the full penalty, which counts only half of the parameters.
_WIDEST_BAND = 10
# From this many degrees of freedom, the noise is nearly Gaussian.
_GAUSSIAN = 20
# Up to this many, its tails are too heavy for a regime or two more to make it so.
_WILD = 3
# A regime is given up once it has only this share of its first rows.
_LEAST_KEPT = 0.15

# A difference within its standard error, or under this, is noise.
_LEAST_DIFFERENCE = 4.0
# No two hosts are quite alike, so with several of them this share of the whole gain is noise too.
_BETWEEN_HOSTS = 0.05
# More regimes than this must beat all fewer by `_DECISIVE` standard errors, and leave Gaussian noise.
_ALWAYS_READABLE, _DECISIVE = 3, 6
# Failing that, the k-th regime is charged k times this share of the whole gain, or that gain's noise if more.
_LEAST_SHARE = 0.015
MOST_READABLE = 6

_COLUMNS = ["cc_waic", "p_eff", "noise", "waic", "bandwidth"]


class Effort(NamedTuple):
    burn_in: int  # the chain settles for this many sweeps, and as many again give the bandwidth
    fewest_draws: int
    most_draws: int


THOROUGH, HASTY = Effort(20, 80, 200), Effort(6, 12, 12)


class Score(NamedTuple):
    criterion: CcWaic
    freedom: float  # ν, of the noise that the regimes leave unexplained


class Choice(NamedTuple):
    """How the number of regimes was chosen.

    ``scores`` has a row for each K that the data supports: ``cc_waic`` (lower is better), ``p_eff``,
    ``noise`` (the standard error of the difference from the best), plain ``waic`` and the ``bandwidth``.
    """

    scores: pd.DataFrame
    still_falling: bool  # a larger K scored clearly better than the chosen one, which was kept readable


def score(sampler: Sampler, effort: Effort = THOROUGH) -> Score | None:
    """Run a chain, and score its draws one at a time.

    None if the chain gives up one of the regimes that it starts from. The score would then be that of a
    smaller K, or of other regimes than those that are shown.
    """
    work_a_draw = sampler.rows.windows.size * sampler.rows.n_channels
    n_draws = int(np.clip(_WORK / work_a_draw, effort.fewest_draws, effort.most_draws))
    centre, freedoms = np.zeros(len(sampler.states)), []
    first, sizes = sampler.states, np.bincount(sampler.states, minlength=sampler.n_states)
    for sweep in range(-2 * effort.burn_in, n_draws):
        kept = np.bincount(first, sampler.states == first, sampler.n_states)
        if (kept <= _LEAST_KEPT * sizes).any():
            return None
        log_likelihood = sampler.sweep()
        if sweep == 0:
            tally = DrawTotals(centre, min(adaptive_bandwidth(centre), _WIDEST_BAND))
        if sweep >= 0:
            tally.add(log_likelihood[None])
            freedoms.append(sampler.freedom)
        elif sweep >= -effort.burn_in:
            centre += log_likelihood / effort.burn_in
    return Score(tally.result(), float(np.median(freedoms)))


def choose(scores: Mapping[int, Score], *, several_hosts: bool = False) -> tuple[int, Choice]:
    """The smallest K that no other beats by more than noise, from the ``scores`` of K = 1 and upwards.

    Real data never fits the model, so its score can fall at every K. That K is then cut to a readable one.
    """
    criteria = {k: each.criterion for k, each in scores.items()}
    best = min(criteria.values(), key=lambda criterion: criterion.value)
    table = _table({k: (c.value, c.p_eff, _noise(c, best), c.waic, c.bandwidth) for k, c in criteria.items()})
    least = max(_LEAST_DIFFERENCE, several_hosts * _BETWEEN_HOSTS * (criteria[1].value - best.value))

    def beats(one: CcWaic, other: CcWaic, standard_errors: float = 1.0) -> bool:
        return other.value - one.value > max(standard_errors * _noise(one, other), least)

    chosen = simplest = min(k for k, c in criteria.items() if not any(beats(o, c) for o in criteria.values()))
    is_decisive = all(beats(criteria[simplest], c, _DECISIVE) for k, c in criteria.items() if k < simplest)
    # True regimes improve the score one by one, where chains that drift make it zigzag.
    is_decisive &= not any(
        beats(criteria[a], criteria[b]) for a, b in combinations(criteria, 2) if b < simplest
    )
    if simplest > _ALWAYS_READABLE and not (is_decisive and scores[simplest].freedom >= _GAUSSIAN):
        chosen = _readable(table, min(simplest, MOST_READABLE))
    return chosen, Choice(table, chosen < simplest)


def could_exceed_readable(scores: Mapping[int, Score]) -> bool:
    """Whether a K over `MOST_READABLE` could still be chosen, given the ``scores`` up to it."""
    return scores[max(scores)].freedom > _WILD


def nothing_to_choose() -> Choice:
    """For a series without a channel: its one regime has nothing to predict."""
    return Choice(_table({1: (0.0, 0.0, 0.0, 0.0, 0)}), still_falling=False)


def _readable(table: pd.DataFrame, most: int) -> int:
    """The best K up to ``most``, once each regime is charged for the reading that it takes."""
    gain = table.cc_waic[1] - table.cc_waic.min()
    charges = np.maximum(_LEAST_SHARE * gain * np.arange(most + 1), table.noise[1]).cumsum()
    values = table.cc_waic.loc[:most]
    return int((values + charges[values.index]).idxmin())


def _noise(one: CcWaic, other: CcWaic) -> float:
    """The standard error of the difference. Each l_t is given the past, so the steps count as independent."""
    return float(np.sqrt(len(one.pointwise) * np.var(one.pointwise - other.pointwise)))


def _table(rows: Mapping[int, tuple]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS).rename_axis("K")
