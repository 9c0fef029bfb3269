"""Choosing one regular grid for series with jitter, gaps and different lengths."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleetlens.io.assembly.codes import look_up
from fleetlens.io.assembly.series import Part, Samples
from fleetlens.io.errors import Unreadable
from fleetlens.io.parsing.times import DAY, NO_TIME, SECOND
from fleetlens.text.numbers import counted, duration

_PROBED_SERIES = 64
_FAR = 1000  # steps
_MEAN_MONTH = 2_629_746 * SECOND
_END_OF_1970 = 365 * DAY
_ROUND_STEPS = SECOND * np.array(
    [
        *(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5),
        *np.outer([1, 60], [1, 2, 3, 5, 10, 15, 20, 30]).flat,
        *np.multiply(3600, [1, 2, 3, 4, 6, 8, 12, 24, 168]),
    ]
)


@dataclass(frozen=True)
class Grid:
    """Slot k is at the tick ``origin + k * step``."""

    origin: int
    step: int

    def slots(self, ticks: np.ndarray, samples: Samples) -> tuple[Samples, np.ndarray]:
        """The samples, listed one by one if need be, and the slot of each of their times."""
        whole, rest = np.divmod(ticks - self.origin, self.step)
        if not rest.any():
            return samples, look_up(whole, samples.times)
        # A host that is scraped near the middle between two slots must not flit from one to the other.
        phase = rest / self.step
        angle = (2 * np.pi * phase).astype(np.float32)
        turn = np.cos(angle) + 1j * np.sin(angle)
        if samples.dense:
            own = _steady_phase(turn[samples.times].mean())
            slots = (whole + np.rint(phase - own).astype(np.int64))[samples.times]
            if len(np.unique(slots)) == len(np.unique(samples.times)):
                return samples, slots
            samples = samples.listed()
        turns = turn[samples.times]
        x, y = (np.bincount(samples.rows, part) for part in (turns.real, turns.imag))
        own = _steady_phase((x + 1j * y) / np.maximum(np.bincount(samples.rows), 1))
        return samples, np.rint((whole + phase)[samples.times] - own[samples.rows]).astype(np.int64)


def _steady_phase(mean_turn: np.ndarray) -> np.ndarray:
    """The offset from the grid, in steps, at which a series' times gather; 0 if they do not."""
    return np.where(np.abs(mean_turn) > 0.3, np.angle(mean_turn) / (2 * np.pi), 0.0)


def choose_grid(parts: list[Part], seconds: float | None, notes: list[str]) -> Grid:
    """The grid that suits the parts, from which samples at stray times are dropped."""
    ticks = np.sort(np.concatenate([[NO_TIME], *(part.axis.ticks for part in parts)]))
    ticks = ticks[1:][ticks[1:] != ticks[:-1]]
    own_steps = [
        _step(_intervals(part.axis.ticks, samples), ticks)
        for part in parts
        for samples in part.metrics.values()
    ]
    steps = [step for step in own_steps if step] or [_step(np.diff(ticks), ticks) or SECOND]
    step = round(seconds * SECOND) if seconds else min(steps)
    clock = parts[0].axis.kind == "clock"
    if clock and max(steps) > 1.5 * step and not seconds:
        notes.append(
            f"Some metrics come only every {duration(max(steps) / SECOND)} and have gaps on this grid; "
            "set step for a coarser one."
        )
    if clock:
        ticks = _drop_strays(parts, ticks, step, notes)

    phases = pd.Series(ticks % step).value_counts()
    shared = 2 * phases.iloc[0] > len(ticks)
    grid = Grid(int(phases.index[0]) if shared else 0 if clock and step <= DAY else int(ticks[0]), step)
    if len(phases) > 1:
        notes.append("Some samples fall between the steps, and were moved to the nearest one.")
    return grid


def _intervals(ticks: np.ndarray, samples: Samples) -> np.ndarray:
    """The times from one sample to the next, within some of the series."""
    if samples.dense:
        intervals = np.diff(np.sort(ticks[samples.times]))  # np.unique hashes, at many times the cost
        intervals = intervals[intervals > 0]
        if len(intervals) == 0 or intervals.min() == intervals.max():
            return intervals
        probed = slice(None, None, len(samples.rows) // _PROBED_SERIES + 1)
        samples = Samples(samples.rows[probed], samples.times, samples.values[probed]).listed()
        rows, times = samples.rows, ticks[samples.times]
    else:
        wanted = np.zeros(samples.rows.max(initial=0) + 1, bool)
        wanted[samples.rows[np.random.default_rng(0).integers(len(samples.rows), size=_PROBED_SERIES)]] = True
        wanted |= len(wanted) <= _PROBED_SERIES
        chosen = np.flatnonzero(look_up(wanted, samples.rows))
        rows, times = samples.rows[chosen], ticks[samples.times[chosen]]
    order = np.lexsort((times, rows))
    intervals = np.diff(times[order])[np.diff(rows[order]) == 0]
    return intervals[intervals > 0]


def _step(intervals: np.ndarray, ticks: np.ndarray) -> int | None:
    """The shortest interval that is common: the longer ones are gaps, and rare short ones are extras."""
    if not len(intervals):
        return None
    short = np.quantile(intervals, 0.1, method="lower")
    single = intervals[(intervals >= short / 2) & (intervals < 1.75 * short)]
    values, counts = np.unique(single, return_counts=True)
    if len(values) > 1 and 27 * DAY < values[0] < values[-1] < 32 * DAY:
        step = float(_MEAN_MONTH)
    elif 2 * counts.max() > len(single) and (len(single) > 2 or values[0] % SECOND == 0):
        step = float(values[counts.argmax()])
    else:
        step = _round_step(single.mean())
    if (
        np.mean(np.abs(intervals / step - np.rint(intervals / step)) < 0.3) > 0.8
        and (ticks[-1] - ticks[0]) / step > 0.7
    ):
        return int(step)
    # Sparse series, such as counts of rare errors, show their step only all together.
    lattice = int(np.gcd.reduce(np.diff(ticks)))
    filled = len(ticks) * lattice / (ticks[-1] - ticks[0])
    return lattice if filled > 0.5 else int(step)


def _round_step(mean: float) -> float:
    nearest = _ROUND_STEPS[np.abs(_ROUND_STEPS - mean).argmin()]
    return round(nearest) if abs(nearest - mean) < 0.1 * mean else max(1.0, float(f"{mean:.3g}"))


def _drop_strays(parts: list[Part], ticks: np.ndarray, step: int, notes: list[str]) -> np.ndarray:
    """Drop the few times that lie very far from the rest, as those of a clock that was never set do."""
    occupied = np.count_nonzero(np.diff(ticks // step)) + 1
    islands = np.split(ticks, np.flatnonzero(np.diff(ticks) / step > max(_FAR, int(occupied))) + 1)
    dated = [island for island in islands if island[0] > _END_OF_1970] or islands
    largest = max(map(len, dated))
    kept = [island for island in dated if len(island) == largest or len(island) > max(2, largest / 100)]
    first, last = kept[0][0], kept[-1][-1]
    if first == ticks[0] and last == ticks[-1]:
        return ticks
    dropped = 0
    for part in parts:
        within = (part.axis.ticks >= first) & (part.axis.ticks <= last)
        if len(parts) > 1 and 2 * within.sum() < np.count_nonzero(part.axis.ticks != NO_TIME):
            raise Unreadable(
                f"the times of {part.name} lie far from the others; leave it out, or give it as inventory "
                "if it describes hosts"
            )
        for metric, samples in part.metrics.items():
            part.metrics[metric] = samples.at_times(within)
            dropped += samples.values.size - part.metrics[metric].values.size
    stray = np.datetime64(int(ticks[0] if ticks[0] < first else ticks[-1]), "us").astype("datetime64[s]")
    notes.append(f"Dropped {counted(dropped, 'sample')} far from all other times, such as at {stray} UTC.")
    return ticks[(ticks >= first) & (ticks <= last)]
