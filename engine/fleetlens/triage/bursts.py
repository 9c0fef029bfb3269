"""Moments at which far more hosts have an event than at other moments, fleet-wide or within one attribute.

This is a scan statistic (Kulldorff 1997) over time, strength and attribute value. The fleet's own events at
other times are the null, so heavy tails and restless hosts need no model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from fleetlens.triage.categories import Category
from fleetlens.triage.jumps import STRONGEST, WEAKEST, Events

_LEVELS = np.geomspace(WEAKEST, STRONGEST, 32)[:-1]
_LEVELS_BY_VALUE = (0, 4, 9)
_REACHES = (0, 1, 4)  # frames to either side that count as the same moment
_LEAST_RATIO = 4
_FEWEST = 4
LEAST_SURPRISE = 18.0  # nats; a fleet offers some thousands of moments, levels and metrics
_MOST_BURSTS = 8


class Burst(NamedTuple):
    """The hosts with an event from frame ``first`` to ``last``, and what chance would have given."""

    first: int
    last: int
    surprise: float
    rows: np.ndarray
    strengths: np.ndarray
    usual_rates: np.ndarray  # the share of hosts that reach each level at an ordinary moment
    suspects: np.ndarray  # whether each host has the attribute value that stood out; all, if none did

    def members(self, suspects: np.ndarray | None = None) -> np.ndarray:
        """The rows more likely part of the burst than of the background, judged apart for the suspects."""
        suspects = self.suspects if suspects is None else suspects
        inside, levels = suspects[self.rows], _level(self.strengths)
        kept = np.zeros(len(self.rows), bool)
        for side, size, least in ((inside, suspects.sum(), 0.0), (~inside, (~suspects).sum(), 8.0)):
            counts = _at_least(np.bincount(levels[side], minlength=len(_LEVELS)))
            expected = size * self.usual_rates
            excess = np.where(surprise(counts, expected, 2) > least, counts - 2 * expected, 0)
            if excess.max() > 0:
                kept |= side & (levels >= excess.argmax())
        return self.rows[kept]

    def strength(self, rows: np.ndarray) -> float:
        return float(np.median(self.strengths[np.isin(self.rows, rows)]))


def find_bursts(events: Events, n_frames: int, n_hosts: int, categories: Sequence[Category]) -> list[Burst]:
    """The most surprising bursts among events of positive strength."""
    if len(events.rows) < 2:
        return []
    levels = _level(events.strengths)
    counts = np.bincount(levels * n_frames + events.frames, minlength=len(_LEVELS) * n_frames)
    counts = _at_least(counts.reshape(len(_LEVELS), n_frames)).astype(float)
    usual = {reach: _background(counts, reach) for reach in _REACHES}
    ratios = _least_ratios(counts)
    by_reach = np.array(
        [surprise(_pooled(counts, reach), usual[reach], ratios[:, None]).max(axis=0) for reach in _REACHES]
    )
    by_value = np.zeros((len(categories) + 1, 2, n_frames))
    shares = [np.bincount(codes, minlength=len(names)) / n_hosts for codes, names in categories]
    for level in _LEVELS_BY_VALUE:
        strong = events.where(levels >= level)
        totals = np.maximum(_pooled(counts[level], 1), usual[1][level])
        if totals.max() >= _FEWEST:
            for best, category, share in zip(by_value[1:], categories, shares, strict=True):
                _raise_to_best_value(best, strong, category.codes, share, totals, ratios[level])
    surprises = np.maximum(by_reach.max(axis=0), by_value[:, 0].max(axis=0))

    bursts: list[Burst] = []
    while len(bursts) < _MOST_BURSTS and surprises.max() >= LEAST_SURPRISE:
        # A wide reach is as surprising anywhere near the moment; the narrow ones centre it.
        frame = int(np.where(surprises >= LEAST_SURPRISE, surprises + by_reach[:2].sum(axis=0), 0).argmax())
        reach = max(_REACHES[by_reach[:, frame].argmax()], 1) if by_reach[:, frame].max() > 8 else 1
        attribute = int(by_value[:, 0, frame].argmax())
        of_value, code = by_value[attribute, :, frame]
        suspects = np.ones(n_hosts, bool)
        if of_value >= LEAST_SURPRISE:
            suspects = categories[attribute - 1].codes == code
        near = events.where(np.abs(events.frames - frame) <= reach)
        rows, starts = np.unique(near.rows, return_index=True)
        strengths = np.maximum.reduceat(near.strengths, starts)
        first, last = max(frame - reach, 1), min(frame + reach, n_frames - 1)
        rates = usual[reach][:, frame] / n_hosts
        bursts.append(Burst(first, last, float(surprises[frame]), rows, strengths, rates, suspects))
        surprises[max(first - 3, 0) : last + 4] = 0
    return bursts


def _level(strengths: np.ndarray) -> np.ndarray:
    steps = np.log(strengths / WEAKEST) / np.log(_LEVELS[1] / WEAKEST)
    return np.clip(steps, 0, len(_LEVELS) - 1).astype(np.intp)


def _at_least(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts[::-1], axis=0)[::-1]


def _pooled(counts: np.ndarray, reach: int) -> np.ndarray:
    return convolve1d(counts, np.ones(2 * reach + 1), mode="constant")


def _background(counts: np.ndarray, reach: int) -> np.ndarray:
    """The events to expect within ``reach`` of each frame: as at ordinary times, or as on its flanks."""
    n_frames = counts.shape[1]
    ordinary = np.sort(counts, axis=1)[:, : n_frames - max(n_frames // 16, 2)].mean(axis=1, keepdims=True)
    flanks = (np.abs(np.arange(-2 * reach - 6, 2 * reach + 7)) > reach + 1).astype(float)
    nearby, n_nearby = (convolve1d(part, flanks, mode="constant") for part in (counts, np.ones(n_frames)))
    return (2 * reach + 1) * (np.maximum(ordinary, nearby / np.maximum(n_nearby, 1)) + 1 / n_frames)


def _least_ratios(counts: np.ndarray) -> np.ndarray:
    """By level, the excess that counts. Where tails are steep, a slight bias multiplies the events."""
    totals = counts.sum(axis=1) + 1
    steepness = totals[:-1] / totals[1:]
    return np.maximum(_LEAST_RATIO, 2.5 * np.append(steepness[0], steepness))


def surprise(counts: np.ndarray, expected: np.ndarray, least_ratio: np.ndarray | float) -> np.ndarray:
    """Poisson's log-likelihood ratio. A slight excess counts for nothing, however many hosts show it."""
    ratio = np.maximum(counts / np.maximum(expected, 1e-9), 1)
    return np.where(ratio >= least_ratio, counts * (np.log(ratio) - 1) + expected, 0)


def _raise_to_best_value(
    best: np.ndarray,
    events: Events,
    codes: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
    least_ratio: float,
) -> None:
    """Keep in ``best``, (2, frames), the surprise and the code of the value that stands out at each frame."""
    n_frames, n_values = len(totals), len(shares)
    codes = codes.take(events.rows).astype(np.intp)
    counts = np.bincount(codes * n_frames + events.frames, minlength=n_values * n_frames).reshape(
        n_values, n_frames
    )
    pooled = counts.copy()
    pooled[:, 1:] += counts[:, :-1]
    pooled[:, :-1] += counts[:, 1:]
    values, frames = np.divmod(np.flatnonzero(pooled >= _FEWEST), n_frames)
    if len(values):
        found = pooled[values, frames]
        otherwise = 3 * (counts.sum(axis=1)[values] - found) / n_frames
        surprises = surprise(
            found, np.maximum(shares[values] * totals[frames], otherwise), least_ratio
        ) - np.log(n_values)
        np.maximum.at(best[0], frames, surprises)
        won = surprises == best[0, frames]
        best[1, frames[won]] = values[won]
