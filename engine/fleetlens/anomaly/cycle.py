"""What a host usually does at this time of day, or at this point of another cycle."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft

from fleetlens.series.periods import find_period
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import medians, percentiles

_DAY = pd.Timedelta(days=1)
_FEWEST_DAYS, _FEWEST_ROWS_A_DAY = 2.9, 12
_MOST_METRICS_SEARCHED = 200
# A metric follows the cycle if that leaves at most this share of its mean deviation.
_MOST_LEFT = 0.9
# Without a clock, a cycle must also explain this much of what the regimes leave, or they merely take turns.
_LEAST_WITHIN_REGIMES = 0.15


class Cycle(NamedTuple):
    period: float  # in rows
    by_clock: bool  # whether it is the day, and the times give each row's phase
    profile: np.ndarray  # (phases, n) the medians of the metrics that follow it, and 0 for the others
    follows: np.ndarray  # (n,)

    def departures(self, values: np.ndarray, times: pd.Index) -> np.ndarray | None:
        """``values`` (steps, n) less the profile. None if they have no times and do not show the cycle."""
        if self.by_clock and isinstance(times, pd.DatetimeIndex):
            return values - self.profile[_clock_phases(times, len(self.profile))]
        if len(values) < 2 * self.period:
            return None
        phases = _counted_phases(len(values), self.period)
        ours, theirs = (np.nan_to_num(x[:, self.follows]) for x in (self.profile, _fold(values, phases)))
        match = fft.irfft(fft.rfft(ours, axis=0) * fft.rfft(theirs, axis=0).conj(), len(ours), axis=0)
        departures = values - self.profile[(phases + match.sum(axis=1).argmax()) % len(ours)]
        return (
            departures
            if _deviation(departures[:, self.follows]) < _deviation(values[:, self.follows])
            else None
        )


def learn_cycle(
    values: np.ndarray, times: pd.Index, normal: np.ndarray, labels: np.ndarray
) -> tuple[Cycle, np.ndarray] | None:
    """The cycle of the ``normal`` (steps,) rows of ``values`` (steps, n), and all rows' departures."""
    known = np.where(normal[:, None], values, np.float32(np.nan))
    found = []
    if (day := _rows_a_day(times)) and normal.sum() >= _FEWEST_DAYS * day:
        found.append(_learn(values, known, _clock_phases(pd.DatetimeIndex(times), day), day, by_clock=True))
    period = find_period(values[:, :: 1 + values.shape[1] // _MOST_METRICS_SEARCHED])
    # The day holds every cycle that divides it, and a cycle of whole days is mostly the day.
    is_daily = (
        found and period and abs((ratio := max(day / period, period / day)) - round(ratio)) < 0.02 * ratio
    )
    if period and not is_daily and normal.sum() >= _FEWEST_DAYS * period:
        each = _learn(values, known, _counted_phases(len(values), period), period, by_clock=False)
        if each and _is_within_regimes(values[:, each[0].follows], labels, round(period)):
            found.append(each)
    return min(filter(None, found), key=lambda each: np.nanmean(abs(each[1][normal])), default=None)


def _learn(
    values: np.ndarray, known: np.ndarray, phases: np.ndarray, period: float, *, by_clock: bool
) -> tuple[Cycle, np.ndarray] | None:
    profile = _fold(known, phases, round(period))
    counts = np.count_nonzero(~np.isnan(known), axis=0)
    # A median of few cycles lies nearer to them than it will to the next one.
    optimism = (1 + 1.5 * period / np.maximum(counts, 1)).astype(np.float32)
    left = (known - profile[phases]) * optimism
    follows = np.nansum(abs(left), axis=0) < _MOST_LEFT * np.nansum(abs(known - medians(known)), axis=0)
    if not follows.any():
        return None
    profile[:, ~follows] = 0
    departures = np.where(follows & ~np.isnan(known), left, values - profile[phases])
    return Cycle(period, by_clock, profile, follows), departures


def _is_within_regimes(values: np.ndarray, labels: np.ndarray, lag: int) -> bool:
    table = pd.DataFrame(values).clip(-3, 3)
    left = (table - table.groupby(labels).transform("mean")).fillna(0).to_numpy()
    return bool(np.vdot(left[lag:], left[:-lag]) > _LEAST_WITHIN_REGIMES * np.vdot(left[lag:], left[lag:]))


def _rows_a_day(times: pd.Index) -> int:
    """0 unless the rows have times, close enough together to show a day's course."""
    if not isinstance(times, pd.DatetimeIndex) or times.hasnans or len(times) < 2:
        return 0
    step = (times[1:] - times[:-1]).median()
    return round(_DAY / step) if pd.Timedelta(0) < step <= _DAY / _FEWEST_ROWS_A_DAY else 0


def _clock_phases(times: pd.DatetimeIndex, n_phases: int) -> np.ndarray:
    local = times.tz_localize(None)  # People and cron jobs keep to the wall clock.
    shares = np.nan_to_num(((local - local.normalize()) / _DAY).to_numpy())
    return np.floor(shares * n_phases + 0.25).astype(np.intp) % n_phases


def _counted_phases(count: int, period: float) -> np.ndarray:
    return np.rint(np.arange(count) / period * round(period)).astype(np.intp) % round(period)


def _fold(values: np.ndarray, phases: np.ndarray, n_phases: int = 0) -> np.ndarray:
    """The median of the rows at each phase, (phases, n); NaN where there are none."""
    order, counts = np.argsort(phases, kind="stable"), np.bincount(phases, minlength=n_phases)
    turns = np.arange(len(phases)) - np.repeat(counts.cumsum() - counts, counts)
    table = np.full((counts.max(), len(counts), values.shape[1]), np.nan, np.float32)
    table[turns, phases[order]] = values[order]
    return percentiles(table.reshape(len(table), -1), [0.5]).reshape(len(counts), -1).astype(np.float32)


def _deviation(values: np.ndarray) -> float:
    """Of a typical metric, from one row to a row at any other time."""
    sample = evenly(values, 5_000)
    return float(np.median(medians(abs(sample - medians(sample)))))
