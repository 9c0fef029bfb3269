"""A metric that stops moving, and a host that stops reporting. No distance sees either."""

from typing import NamedTuple

import numpy as np

from fleetlens.anomaly.limits import HEADROOM
from fleetlens.anomaly.tables import reporting
from fleetlens.series.runs import runs

_SHORTEST = 10
_CHANCE = 1e-9
# A metric that repeats itself more often than this rests by nature, as counts and rounded gauges do.
_MOST_REPEATS = 0.5
_HABIT = 3  # A run is normal if the normal data has this many as long.


class Stillness(NamedTuple):
    scores: np.ndarray  # (steps,), over 1 within a run that is too long and else 0
    metrics: np.ndarray  # (steps,) whose run that is; n for the host's silence


def still_rows(values: np.ndarray) -> np.ndarray:
    """(n + 1, steps): whether each metric repeats its last value, and last whether the host is silent."""
    still = np.zeros((values.shape[1] + 1, len(values)), bool)
    still[:-1, 1:] = (values[1:] == values[:-1]).T
    reports = reporting(values)
    still[-1] = ~reports & np.logical_or.accumulate(reports)
    return still


def learn_longest_runs(still: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """For each line of `still_rows`, the longest run that its ``normal`` (steps,) rows lead one to expect."""
    longest = np.full(len(still), float(_SHORTEST))
    for line in np.flatnonzero(still.any(axis=1)):
        starts, stops, is_still = runs(still[line, normal])
        lengths = np.sort((stops - starts)[is_still])
        usual = lengths[: max(len(lengths) - _HABIT + 1, 0)]
        share = usual.sum() / max(usual.sum() + (stops - starts)[~is_still].sum(), 1)
        if line < len(still) - 1 and lengths.sum() > _MOST_REPEATS * normal.sum():
            longest[line] = np.inf
        elif len(usual):
            longest[line] = max(_SHORTEST, HEADROOM**2 * usual[-1], np.log(_CHANCE) / np.log(share))
    return longest


def judge_stillness(still: np.ndarray, longest: np.ndarray) -> Stillness:
    scores, metrics = np.zeros(still.shape[1], np.float32), np.zeros(still.shape[1], np.intp)
    for line in np.flatnonzero(still.sum(axis=1) > longest):
        starts, stops, is_still = runs(still[line])
        too_long = np.column_stack([starts, stops])[is_still & (stops - starts > longest[line])]
        # A metric that keeps doing so has taken to resting.
        for start, stop in too_long if len(too_long) <= _HABIT or line == len(still) - 1 else ():
            score = 1 + np.log((stop - start) / longest[line])
            metrics[start:stop][scores[start:stop] < score] = line
            np.maximum(scores[start:stop], score, out=scores[start:stop])
    return Stillness(scores, metrics)
