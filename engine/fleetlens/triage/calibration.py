"""The one test: is a change, or a number of changes at one moment, beyond what happens anyway?

The j-th highest score at a moment must pass what chance would reach anywhere in the fleet, and a multiple of
what this metric shows at other moments. Both allow for the number of hosts, steps and metrics.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.triage.detectors.base import Changes, Detector
from fleetlens.triage.tracks import Tracks

_FALSE_ALARMS = 0.02  # fleets with a finding by chance, for each way of looking
_RANKS = np.array([1, 2, 4, 8, 16])
_N_SEGMENTS = 16
_TAIL = 9  # The highest of n ordinary scores is taken to grow as n ** (1 / _TAIL).
_ROUGHNESS = 1.3  # The scale of a score is itself an estimate.
_HEAVY_TAILS = 1 / 40  # The more metrics there are, the further from normal is the noise of the worst one.
_LEAST_MARGIN = 1.3
_MOST_MOMENTS = 64
_CLEAR = 6.0
_FEWEST_MOMENTS = 4
OVER = 0.8
_BRIEF = 8  # steps
_MATERIAL = 0.5  # the least share of its level × √(steps × hosts) that is worth anyone's time


class Alarm(NamedTuple):
    """Changes of one sign at one moment that passed the test."""

    changes: Changes  # strongest first
    surprise: float  # the score over its threshold
    staggered: bool = False


def alarms(
    changes: Changes, detector: Detector, tracks: Tracks, n_metrics: int, leniency: np.ndarray, slack: int
) -> list[Alarm]:
    """The moments that pass, strongest first. ``leniency``, one value a step, divides the thresholds."""
    n_moments = len(leniency) // slack + 1
    tries = n_metrics * (n_moments if detector.timed else _N_SEGMENTS) / _FALSE_ALARMS
    shared = _RANKS if detector.independent else 1  # Hosts that follow one load move as one series does.
    by_chance = _ROUGHNESS * np.sqrt(2 * np.log(tries) / shared + 2 * np.log(len(tracks.roles)) / _RANKS)
    by_chance *= n_metrics**_HEAVY_TAILS
    lowest = by_chance[np.count_nonzero(len(changes.rows) >= _RANKS) - 1]
    if changes.scores.max() * leniency.max() < lowest:
        return []
    changes = changes.where(np.argsort(-changes.scores, kind="stable"))
    moments = changes.onsets // slack if detector.timed else np.zeros(len(changes.rows), np.intp)
    rising = (changes.sizes > 0).astype(np.intp)

    def ranked(values: np.ndarray) -> np.ndarray:
        return _ranked(moments, rising, values, n_moments)

    # A change that is over had its end to choose as well as its onset, and a brief one may be a spike.
    durations = changes.ends - changes.onsets if detector.timed else np.full(len(moments), 1.5 * _BRIEF)
    weights = np.where(changes.ends < len(leniency), OVER * np.minimum(durations / _BRIEF, 1) ** 0.5, 1)
    table = ranked(weights * changes.scores)
    # Among restless hosts a clear change is common, and so is a large one, but one that is both is not.
    marks = np.sqrt(changes.scores * np.where(np.isfinite(changes.shares), changes.shares, changes.scores))
    anyway, marked = ranked(marks), ranked(weights * marks)
    margins = np.maximum((_N_SEGMENTS * n_metrics / _FALSE_ALARMS) ** (1 / (_TAIL * _RANKS)), _LEAST_MARGIN)
    if detector.timed:
        ordinary = np.maximum(margins * _typical_maxima(anyway), _coincidences(anyway, tries))
        leniency = leniency[np.minimum(np.arange(n_moments) * slack, len(leniency) - 1), None]
    else:  # Chance moves as many series down as up.
        ordinary, leniency = margins * anyway[::-1, :1], leniency.min()
    n_hosts = _RANKS * (_RANKS[-1] / 2 if tracks.pooled else 1)
    bulk = ranked(weights * changes.shares * np.sqrt(durations)) * np.sqrt(n_hosts)
    tests = [table / by_chance, marked / np.maximum(ordinary, 1e-30), bulk / _MATERIAL]
    surprises = (leniency * np.minimum.reduce(tests))[:, : None if detector.timed else 1]

    found, free = [], np.ones(len(moments), bool)
    for sign, moment in _passing(surprises):
        there = (rising == sign) & (np.abs(moments - moment) <= 1)
        if 2 * np.count_nonzero(there & free) > np.count_nonzero(there):
            free &= ~there
            for rank in _telling_ranks(surprises[sign, moment]):
                seeds = there & (weights * marks >= marked[sign, moment, rank])
                found.append(Alarm(changes.where(seeds), float(surprises[sign, moment, rank])))
    return found


def _passing(surprises: np.ndarray) -> np.ndarray:
    """The signs and moments that pass, strongest first."""
    best = surprises.max(axis=2)
    return np.argwhere(best >= 1)[np.argsort(-best[best >= 1], kind="stable")[:_MOST_MOMENTS]]


def _telling_ranks(surprises: np.ndarray) -> list[int]:
    """The clearest rank, and any far wider one: a few large changes and many small may be two things."""
    clearest, widest = int(surprises.argmax()), int(np.flatnonzero(surprises >= 1)[-1])
    return [clearest, widest] if widest > clearest + 1 else [clearest]


def _ranked(moments: np.ndarray, rising: np.ndarray, values: np.ndarray, n_moments: int) -> np.ndarray:
    """(sign, moments, `_RANKS`): the j-th highest of ``values`` within one moment of each."""
    cells = (rising[:, None] * (n_moments + 2) + moments[:, None] + np.arange(3)).ravel()
    order = np.lexsort((-values.repeat(3), cells))
    ranks = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order]) + 1
    table = np.zeros((2 * (n_moments + 2), len(_RANKS)))
    kept = np.isin(ranks, _RANKS)
    table[cells[order][kept], np.searchsorted(_RANKS, ranks[kept])] = values[order[kept] // 3]
    return table.reshape(2, n_moments + 2, -1)[:, 1:-1]


def _typical_maxima(table: np.ndarray) -> np.ndarray:
    """By rank, the highest score of either sign in the median stretch of the range, as incidents fill few."""
    count = min(_N_SEGMENTS, max(table.shape[1] // 8, 1))
    starts = np.arange(count) * table.shape[1] // count
    inner = table.max(axis=0, keepdims=True)
    inner[:, starts] = inner[:, starts - 1] = 0  # or one change would fill two stretches
    maxima = np.sort(np.maximum.reduceat(inner, starts, axis=1), axis=1)
    return maxima[:, (count - 1) // 2, None] * (count > 2)


def _coincidences(table: np.ndarray, tries: float) -> np.ndarray:
    """By sign and rank j, the score that single series reach so often that j of them will meet by chance."""
    highest = -np.sort(-table[:, :, 0], axis=1)
    shares = -np.expm1(-((np.cumprod(np.arange(1.0, _RANKS[-1] + 1))[_RANKS - 1] / tries) ** (1 / _RANKS)))
    places = np.minimum(shares * table.shape[1] + 4, table.shape[1] - 1).astype(int)
    return (highest[:, places] * (_RANKS > 1))[:, None]


def staggered_alarms(
    changes: Changes,
    n_metrics: int,
    leniency: np.ndarray,
    commonest: Callable[[np.ndarray], tuple[np.ndarray, float]],
) -> list[Alarm]:
    """Lasting changes at moments of their own that gather in one attribute value.

    ``commonest`` gives, for some rows, which of them share the best cause, and its p-value.
    """
    found, n_steps, sensitivity = [], len(leniency), leniency.min()
    clear = (
        (changes.ends == n_steps)
        & (changes.scores * sensitivity > _CLEAR)
        & (changes.shares * sensitivity > _MATERIAL / 8)
    )
    for sign in (-1, 1):
        lasting = changes.where(clear & (sign * changes.sizes > 0))
        if len(np.unique(lasting.onsets // SHORTEST)) >= _FEWEST_MOMENTS:
            shared, p_value = commonest(lasting.rows)
            surprise = np.log(max(p_value, 1e-300)) / np.log(_FALSE_ALARMS / n_metrics) / 2
            if surprise >= 1 and np.ptp(np.quantile(lasting.onsets[shared], [0.25, 0.75])) > SHORTEST:
                found.append(Alarm(lasting.where(shared), float(surprise), staggered=True))
    return found
