"""Edges that come round by the clock, as those of scheduled jobs do."""

import numpy as np

from fleetlens.compute import kernel
from fleetlens.series.contrasts import LEAST_PAST, LEVEL, NARROW, SHORTEST, SIZE

_MOST_SCHEDULES = 2  # of one series
_LONG_PERIOD = 36  # steps; at a shorter one, a single echo is often chance
_MOST_TRIED = 12  # edges by which a period is judged


@kernel
def unschedule(
    counts: np.ndarray, steps: np.ndarray, profiles: np.ndarray, periods: np.ndarray
) -> np.ndarray:
    """Take the scheduled edges out of the profiles from `find_peaks`, and return their periods, or 0."""
    mains = np.zeros(len(counts))
    for row, count in enumerate(counts):
        level = profiles[row, LEVEL][:count]
        narrow = profiles[row, NARROW][:count]
        sizes = profiles[row, SIZE][:count]
        known, peaks = steps[row][: count + 1], np.flatnonzero(sizes)
        scheduled = np.zeros(len(peaks))
        # One period at a time, so that an incident finds no echo in a job of another period.
        for _ in range(_MOST_SCHEDULES if len(peaks) > 1 else 0):
            period = _likeliest_period(known[peaks], sizes[peaks], scheduled, known[-1], periods)
            if not period:
                break
            mains[row] = mains[row] or period
            for number, peak in enumerate(peaks):
                if not scheduled[number] and _is_due(narrow, known, int(peak), period, sizes[peak]):
                    scheduled[number] = sizes[peak]
            _complete_pulses(known[peaks], sizes[peaks], period, scheduled)
        total = 0.0
        for number, peak in enumerate(peaks):
            total += scheduled[number]
            sizes[peak] -= scheduled[number]
            for index in range(peak, peaks[number + 1] if number + 1 < len(peaks) else count):
                level[index] -= total
    return mains


@kernel
def _likeliest_period(
    steps: np.ndarray, sizes: np.ndarray, scheduled: np.ndarray, n_steps: int, periods: np.ndarray
) -> float:
    """The period at which most of the edges that are not yet scheduled have echoes, or 0."""
    weights, left = np.zeros(len(periods)), np.flatnonzero(scheduled == 0)
    for choice, period in enumerate(periods):
        for place in range(0, len(left), len(left) // _MOST_TRIED + 1):
            met, expected = _echoes(left[place], steps, sizes, scheduled, n_steps, period)
            if met >= 1 + (period < _LONG_PERIOD) and 3 * met >= 2 * expected:
                weights[choice] += abs(sizes[left[place]])
    shortest, least = 0.0, 0.0
    for weight in weights:
        least = max(least, weight / 2)
    for choice, period in enumerate(
        periods
    ):  # They descend, and a period's multiples fit as well as it does.
        shortest = period if weights[choice] >= least > 0 else shortest
    return shortest


@kernel
def _slack(period: float) -> float:
    return max(period / 60, 2.0)


@kernel
def _echoes(
    number: int, steps: np.ndarray, sizes: np.ndarray, scheduled: np.ndarray, n_steps: int, period: float
) -> tuple[int, int]:
    """At how many of the nearest multiples of ``period`` a like edge lies, and at how many one could."""
    slack, expected, met = _slack(period), 0, 0
    for direction in (-1, 1):
        other = number
        for multiple in (1, 2, 3):
            due, echoed = steps[number] + direction * multiple * period, False
            while 0 <= other + direction < len(steps):
                late = direction * (steps[other + direction] - due)
                if late > slack:
                    break
                other += direction
                echoed |= late >= -slack and not scheduled[other] and 0.5 < sizes[other] / sizes[number] < 2
            met += echoed
            expected += echoed or LEAST_PAST <= due <= n_steps - LEAST_PAST
    return met, expected


@kernel
def _is_due(narrow: np.ndarray, steps: np.ndarray, peak: int, period: float, size: float) -> bool:
    """Whether the level moves about as far at a third or more of the nearest multiples of ``period``."""
    slack, expected, met = _slack(period), 0, 0
    for multiple in (-1, 1, -2, 2, -3, 3):
        first = max(np.searchsorted(steps, steps[peak - 1] + multiple * period - slack), SHORTEST)
        stop = np.searchsorted(steps, steps[peak] + multiple * period + slack) + 1
        stop, share = min(stop, len(narrow) - SHORTEST + 1), 0.0
        for index in range(first, stop):
            share = max(share, narrow[index] / size)
        expected, met = expected + (first < stop), met + (0.5 < share < 2)
        if met == 2:
            break
    return met > 0 and 3 * met >= expected


@kernel
def _complete_pulses(steps: np.ndarray, sizes: np.ndarray, period: float, scheduled: np.ndarray) -> None:
    """A job that starts also ends. Schedule its other edge, where a gap or an incident hid the echo."""
    for number in range(len(steps)):
        size, best, misfit = scheduled[number], -1, 0.3
        for other in range(np.searchsorted(steps, steps[number] - period), len(steps) if size else 0):
            if steps[other] > steps[number] + period:
                break
            if scheduled[other] * size < 0:
                best = -1
                break
            # A rise is ended by a later fall, and a fall was begun by an earlier rise.
            if (other - number) * size > 0 and abs(sizes[other] / size + 1) < misfit:
                best, misfit = other, abs(sizes[other] / size + 1)
        if best >= 0:
            scheduled[best] = sizes[best]
