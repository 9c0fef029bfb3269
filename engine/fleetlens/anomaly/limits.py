"""Thresholds that a healthy host does not reach, whether its noise is Gaussian or heavy-tailed.

A percentile will not do: it flags its share of any data, and says nothing beyond the rows at hand. So a
statistic is modelled as a multiple of F(d, ν), which is how a squared distance behaves under Student's t,
and the threshold is a far quantile of that.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

_FALSE_ALARM_RATE = 2e-6
# The score of a median row, for every statistic and regime, so that scores can be compared.
_TYPICAL = 0.125
_NU = np.geomspace(2, 2_000, 24)
_TAILS = (0.1, 0.03, 0.01, 0.003)
_FEWEST_IN_A_TAIL = 8
_FEWEST_FOR_HILL = 30
_HEAVIEST_TAIL = 2 / 3  # that of Student's t with 3 degrees of freedom
_SMALLEST = 1e-6
_STRETCHES = 32
_RECURRENCES = 6
# A threshold that rests on what is `habitual` is this many times as high.
HEADROOM = 2


class Limit(NamedTuple):
    threshold: float
    power: float  # maps the median to `_TYPICAL`

    def scores(self, statistic: np.ndarray) -> np.ndarray:
        """``statistic`` on a scale where 1 is the threshold."""
        ratios = statistic / np.float32(self.threshold)
        if self.power <= 1:
            return ratios ** np.float32(self.power)
        return np.where(ratios < 1, np.minimum(ratios, 1) ** np.float32(self.power), ratios)


def far_quantile(statistic: np.ndarray, freedom: float, n_independent: float = np.inf) -> float:
    """The threshold for a ``statistic`` (rows,) of so many degrees of ``freedom``, which may hold anomalies.

    ν is read from ever farther quantiles, each time among the rows under the threshold so far. A heavy tail
    is thus followed to its end, while anomalies, which lie beyond a gap, never count. A model learned from
    only ``n_independent`` rows fits new ones worse, which caps ν.
    """
    ordered = np.sort(statistic)
    if not len(ordered):
        return np.inf
    medians, *tails, farthest = _quantiles(max(round(freedom), 1))
    median = max(float(ordered[len(ordered) // 2]), _SMALLEST)
    threshold = median * np.exp(np.interp(np.log(n_independent), np.log(_NU), np.log(farthest / medians)))
    count = len(ordered)
    for share, quantiles in zip(_TAILS, tails, strict=True):
        if share < _TAILS[0] and share * count < _FEWEST_IN_A_TAIL:
            break
        seen = max(float(ordered[int((1 - share) * (count - 1))]), median)
        ratio = np.interp(
            np.log(seen / median), *np.log([quantiles / medians, farthest / quantiles])[:, ::-1]
        )
        threshold = max(threshold, seen * np.exp(ratio))
        count = int(np.searchsorted(ordered, threshold))
    return float(threshold)


def spike_reach(peaks: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """How high each line of squared errors ``peaks`` (lines, rows) can go, by Hill's (1975) tail index.

    One metric's heavy tail shows here long before it shows in the sum over all metrics. Only the peaks under
    the reach so far count, starting from ``usual``.
    """
    reach, lines = np.zeros(len(peaks)), np.arange(len(peaks))
    if peaks.shape[1] < 4 * _FEWEST_FOR_HILL:
        return reach
    ordered = np.sort(peaks)
    logs = np.log(np.maximum(ordered, _SMALLEST)).cumsum(axis=1, dtype=np.float64)
    for _ in range(2):
        count = np.count_nonzero(ordered < np.maximum(usual, reach)[:, None], axis=1)
        size = np.maximum(count // 50, _FEWEST_FOR_HILL)
        base = np.maximum(ordered[lines, count - size - 1], _SMALLEST)
        index = (logs[lines, count - 1] - logs[lines, count - size - 1]) / size - np.log(base)
        found = base * (size / np.maximum(count, 1) / (5 * _FALSE_ALARM_RATE)) ** np.minimum(
            index, _HEAVIEST_TAIL
        )
        reach = np.where(count >= 4 * size, found, reach)
    return reach


def unflagged(scores: np.ndarray) -> np.ndarray:
    """``scores`` in the same order, but under the threshold. Those up to ½ stay as they are."""
    return np.where(scores > 0.5, 1 - 0.25 / np.maximum(scores, 0.5), scores)


def limit_at(threshold: float, normal: np.ndarray) -> Limit:
    """The limit of a statistic with this ``threshold`` and these ``normal`` values."""
    if threshold == np.inf:
        return Limit(np.inf, 1.0)
    median = float(np.median(normal))
    # A statistic that is mostly 0 has no typical value to match.
    power = np.log(_TYPICAL) / np.log(median / threshold) if median > _SMALLEST else 1
    return Limit(float(threshold), float(power))


@cache
def _quantiles(freedom: int) -> np.ndarray:
    """F's median, its `_TAILS` and its threshold, for each ν."""
    return fdtri(freedom, _NU, 1 - np.array([0.5, *_TAILS, _FALSE_ALARM_RATE])[:, None])


def habitual(values: np.ndarray) -> np.ndarray:
    """The height that ``values`` (rows, …) reach time and again: in 6 of 32 equal stretches."""
    if len(values) < _STRETCHES:
        return np.zeros(values.shape[1:])
    peaks = np.maximum.reduceat(values, np.arange(_STRETCHES) * len(values) // _STRETCHES)
    return np.sort(peaks, axis=0)[-_RECURRENCES]
