"""How large a change is in the raw values of its hosts, and how soon it will reach a limit."""

import re
from typing import NamedTuple

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.locating import median_course
from fleetlens.series.scale import median, percentiles
from fleetlens.triage.detectors.base import Episode
from fleetlens.triage.kinds import Kind, Shape
from fleetlens.triage.population import Signal

_HORIZON = 7  # days within which a limit is worth naming
_SHARES = re.compile(r"pct|percent|%", re.IGNORECASE)
_RESERVES = re.compile(r"free|avail|remaining", re.IGNORECASE)


class Size(NamedTuple):
    """Medians over the hosts. For a change in noise, they are of the move from step to step."""

    before: float | None = None
    after: float | None = None
    lasts: bool = False  # whether the latest values are still nearer to ``after``
    steps_left: float | None = None  # until the metric is full, or has run out


def measure(
    kind: Kind, shape: Shape, series: np.ndarray, onsets: np.ndarray, episode: Episode, signal: Signal
) -> Size | None:
    """The size of a change in (hosts, steps); None if the values did not move as ``kind`` says."""
    n_steps, span, end = series.shape[1], signal.clock.block, episode.end
    series = nan_for_missing(series)
    if of_noise := kind in ("noisy", "steady"):
        series, span = np.abs(np.diff(series, prepend=np.nan)), 3 * span
    if shape == "sawtooth":
        before, after = _middle(percentiles(series[:, onsets[0] :].T, [0.03, 0.97]))
    elif shape == "ramp":
        foot = _windows(series, onsets, end, span)[int(onsets[0] < span)]
        before, after = _levels(foot, _ramp_top(series[:, onsets[0] : end], kind, end < n_steps))
    else:
        earlier, later = _windows(series, onsets, end, span)
        (before, after), close = _levels(earlier, later), _levels(earlier[:, -SHORTEST:], later[:, :SHORTEST])
        if kind in ("rose", "fell") and abs(after - before) < 0.6 * abs(close[1] - close[0]):
            before, after = close  # Another edge lies within the windows.
    if kind == "silent":
        return Size(_known(before), lasts=end == n_steps)
    sign = {"rose": 1, "noisy": 1, "fell": -1, "steady": -1}.get(kind, 0)
    least = max(signal.floor / 2, abs(episode.size) / 5 * (kind in ("rose", "fell")))
    if sign and not sign * (after - before) > least:
        return None
    if of_noise and max(before, after) < (1.8 + 1.2 / np.sqrt(len(series))) * min(before, after):
        return None
    ends = _windows(series, np.full(len(series), n_steps), n_steps, span if of_noise else SHORTEST)[0]
    held = not sign or shape == "sawtooth" or sign * (median(_middle(ends)) - (before + after) / 2) > 0
    lasts = end == n_steps and bool(held)
    if (of_noise or np.ptp(onsets)) and end == n_steps and not lasts:
        return None
    growing = lasts and shape != "sawtooth" and kind in ("rose", "fell")
    left = _steps_left(median_course(series)[onsets.max() :], sign, signal) if growing else None
    return Size(_known(before), _known(after), lasts, left)


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _levels(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The median over hosts of each one's median, in two windows."""
    return _middle(np.array([_middle(earlier), _middle(later)]))


def _middle(values: np.ndarray) -> np.ndarray:
    """The median of each row."""
    return percentiles(values.T, [0.5])[0]


def _windows(series: np.ndarray, onsets: np.ndarray, end: int, span: int) -> tuple[np.ndarray, np.ndarray]:
    """Each host's last ``span`` known values before its onset, and its first from then up to ``end``."""
    counts = np.cumsum(~np.isnan(series), axis=1)
    ranks = counts - np.where(onsets > 0, counts[np.arange(len(series)), onsets - 1], 0)[:, None]
    rows, steps = np.nonzero(~np.isnan(series) & (ranks > -span) & (ranks <= span))
    rows, steps = rows[steps < end], steps[steps < end]
    windows = np.full((len(series), 2 * span), np.nan)
    windows[rows, ranks[rows, steps] + span - 1] = series[rows, steps]
    return windows[:, :span], windows[:, span:]


def _ramp_top(during: np.ndarray, kind: Kind, over: bool) -> np.ndarray:
    """The values around the furthest that a ramp got, which is its end if it goes on."""
    reach = max(during.shape[1] // 32, SHORTEST)
    course = np.nan_to_num(median_course(during), nan=np.nanmedian(during))
    top = int((course if kind == "rose" else -course).argmax()) + reach // 2 + 1 if over else during.shape[1]
    return during[:, max(top - reach, 0) : top]


def _steps_left(course: np.ndarray, sign: int, signal: Signal) -> float | None:
    """By the line through the latest third of a change, if both halves of that third agree on it."""
    if sign > 0 and _SHARES.search(signal.unit + signal.metric):
        limit = 100.0
    elif sign < 0 and _RESERVES.search(signal.metric):
        limit = 0.0
    else:
        return None
    steps = np.flatnonzero(np.isfinite(course))
    steps = steps[-max(len(steps) // 3, 8) :]
    if len(steps) < 8:
        return None
    slope, now = np.polyfit(steps - (len(course) - 1), course[steps], 1)
    halves = np.array([np.polyfit(half, course[half], 1)[0] for half in np.array_split(steps, 2)])
    noise = np.std(course[steps] - slope * steps)
    steady = sign * slope * len(steps) > 6 * noise and (halves / slope > 0.6).all()
    left = (limit - now) / slope if steady else -1.0
    # No further ahead than the trend has been seen to hold for, thrice over
    return float(left) if 0 < left < min(_HORIZON * signal.clock.day, 3 * len(course)) else None
