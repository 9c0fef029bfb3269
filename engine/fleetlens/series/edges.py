"""Abrupt changes of level, each judged against what the same series does at other times."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import (
    FAINTEST,
    LEAST_PAST,
    LEVEL,
    RAW,
    SCORE,
    SHORTEST,
    SIZE,
    SMOOTH,
    WIDTH,
    find_peaks,
)
from fleetlens.series.schedules import unschedule

FINEST = 0.01  # of its level: no series counts as steadier than this
_MOST_EDGES = 4  # of one series
_BATCH_VALUES = 100_000


class Edges(NamedTuple):
    """One entry an edge."""

    rows: np.ndarray
    onsets: np.ndarray
    ends: np.ndarray  # the number of steps, if the series never came back
    sizes: np.ndarray
    scores: np.ndarray
    levels: np.ndarray  # before the edge
    periods: np.ndarray  # the interval at which the series has scheduled edges, or 0


def find_edges(series: np.ndarray, floors: np.ndarray, gap_floors: np.ndarray, clock: Clock) -> Edges:
    """The strongest edges of (series, steps) that neither recur on a schedule nor are recoveries.

    ``floors`` is the least noise of each series, and ``gap_floors`` the same across a gap.
    """
    found, size = np.zeros((len(series), _MOST_EDGES, 6)), max(_BATCH_VALUES // clock.n_steps, 1)
    for start in range(0, len(series), size):
        batch = slice(start, start + size)
        rows, counts, steps, profiles = find_peaks(series[batch], floors[batch], clock.block, clock.straight)
        if len(rows):
            found[start + rows, :, 5] = unschedule(counts, steps, profiles, clock.periods)[:, None]
            _judge_all(start + rows, counts, steps, profiles, clock.block, gap_floors, found)
    rows, places = np.nonzero(found[:, :, 3])
    onsets, ends, *measures = found[rows, places].T
    return Edges(rows, onsets.astype(np.intp), ends.astype(np.intp), *measures)


@kernel
def _judge_all(
    rows: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
    profiles: np.ndarray,
    block: int,
    gap_floors: np.ndarray,
    found: np.ndarray,
) -> None:
    for place, row in enumerate(rows):
        _judge(profiles[place], counts[place], steps[place], block, gap_floors[row], found[row])


@kernel
def _judge(
    profile: np.ndarray, count: int, steps: np.ndarray, block: int, gap_floor: float, found: np.ndarray
) -> None:
    """Keep in ``found`` the strongest peaks that start something: onset, end, size, score and level."""
    raw, smooth, level = profile[RAW][:count], profile[SMOOTH][:count], profile[LEVEL][:count]
    sizes, peaks = profile[SIZE], np.flatnonzero(profile[SIZE][:count])
    largest = np.zeros((2, 3))  # the three largest falls and rises
    for index in peaks:
        size, ranked = abs(sizes[index]), largest[int(sizes[index] > 0)]
        for rank in range(3):
            ranked[rank], size = max(ranked[rank], size), min(ranked[rank], size)
    recovery = np.zeros(len(peaks), np.bool_)
    least_past = max(min(2 * LEAST_PAST, count // 2), block, LEAST_PAST)
    for number in range(len(peaks)):
        peak = int(peaks[number])
        size, width = sizes[peak], int(profile[WIDTH, peak])
        if recovery[number]:
            continue
        onset = _crossing(level, max(peak - width, 0), min(peak + width, count), peak, size)
        end = _return(number, peaks, smooth, level, sizes, onset, width, recovery)
        if onset < least_past or not _holds(raw, smooth, onset, end, size):
            continue
        # Once may be an earlier incident. Twice is what this series does.
        side = int(size > 0)
        first, second, third = largest[side, 0], largest[side, 1], largest[side, 2]
        once, twice = second if abs(size) >= first else first, third if abs(size) >= second else second
        scale = max(abs(size) / profile[SCORE, peak], once / 12, twice / 3, FINEST * abs(smooth[onset - 1]))
        if steps[min(onset + 2, count - 1)] - steps[onset - 3] > 6:
            scale = max(scale, gap_floor, abs(size) * (steps[onset] - steps[onset - 1]) / count)
        weakest = found[0]
        for edge in found:
            weakest = edge if edge[3] < weakest[3] else weakest
        if abs(size) / scale > max(weakest[3], FAINTEST):
            # A move towards the usual level is a recovery, however gradual the move away from it was.
            usual = _usual_level(level, onset, block)
            away = _mean(level, onset, min(onset + max(width, 3 * block), end)) - usual
            score = min(abs(size), 1.5 * away * np.sign(size)) / scale
            if score > max(weakest[3], FAINTEST):
                weakest[0], weakest[1], weakest[2], weakest[3] = steps[onset], steps[end], size, score
                weakest[4] = _mean(smooth, onset - SHORTEST, onset)


@kernel
def _mean(values: np.ndarray, start: int, stop: int) -> float:
    total = 0.0
    for index in range(start, stop):
        total += values[index]
    return total / (stop - start)


@kernel
def _usual_level(level: np.ndarray, stop: int, block: int) -> float:
    """The median of up to 48 values from the twelve blocks before ``stop``."""
    ordered, count = np.empty(48), 0
    for index in range(stop - 1, max(stop - 12 * block, 0) - 1, -((block + 3) // 4)):
        place, count = count, count + 1
        while place and ordered[place - 1] > level[index]:
            ordered[place], place = ordered[place - 1], place - 1
        ordered[place] = level[index]
    return ordered[count // 2]


@kernel
def _crossing(level: np.ndarray, start: int, stop: int, peak: int, size: float) -> int:
    """Page's estimate of the index at which the level passed the middle of an edge."""
    middle = _mean(level, start, peak) + size / 2
    total, lowest, crossing = 0.0, np.inf, peak
    for index in range(start, stop - 1):
        total += (level[index] - middle) / size
        if total < lowest:
            lowest, crossing = total, index + 1
    return crossing


@kernel
def _return(
    number: int,
    peaks: np.ndarray,
    smooth: np.ndarray,
    level: np.ndarray,
    sizes: np.ndarray,
    onset: int,
    width: int,
    recovery: np.ndarray,
) -> int:
    """The index at which the series is back within half of an edge. Marks the edges that brought it back."""
    size, start = sizes[peaks[number]], max(onset - width, 0)
    middle, raw_middle = _mean(level, start, onset) + size / 2, _mean(smooth, start, onset) + size / 2
    foot = max(onset - 3 * width, 0)
    total, highest, end, later = 0.0, 0.0, onset, number + 1
    for index in range(onset, len(level)):
        total += (level[index] - middle) / size
        if total > highest:
            highest, end = total, index + 1
        elif highest - total > 1 or (index == len(level) - 1 and highest - total > 0.7):
            while later < len(peaks) and peaks[later] < end - SHORTEST:
                later += 1
            sharp = False
            for other in range(later, len(peaks)):
                if peaks[other] > index + SHORTEST:
                    break
                # The edge may be only the steepest part of a climb that ended at once.
                climb = level[peaks[other] - 2] - _mean(level, foot, foot + SHORTEST)
                if -max(2, 2 * climb / size) < sizes[peaks[other]] / size < -0.3:
                    sharp = recovery[other] = True
            # The slow curve strays over time, so an edge or the raw values must agree.
            if sharp or ((smooth[index] - raw_middle) / size < 0 and highest - total > width / 2):
                return end
            if index - end > 2 * width:
                highest, end = total, index + 1
    return len(level)


@kernel
def _holds(raw: np.ndarray, smooth: np.ndarray, onset: int, end: int, size: float) -> bool:
    """Whether enough values in a row moved, as they do not between two spikes."""
    base, run = _mean(smooth, max(onset - SHORTEST, 0), onset), 0
    for index in range(max(onset - 1, 0), end):
        run = run + 1 if (raw[index] - base) / size > 1 / 3 else 0
        if run == SHORTEST:
            return True
    return False
