"""Wall-clock times as UTC, keeping both passes through the hour that a clock change repeats."""

import numpy as np
import pandas as pd

from fleetlens.io.errors import Unreadable
from fleetlens.io.parsing.times import DAY, NO_TIME, SECOND, Axis

# One zone for each of the common dates and hours at which clocks go back.
_CLOCK_CHANGES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Sydney",
)
_HOUR = 3600 * SECOND
_FIRST_SUNDAY = 3  # days into 1970


def to_utc(
    axis: Axis, times: np.ndarray, series: np.ndarray, zone: str | None, notes: list[str]
) -> tuple[Axis, np.ndarray]:
    """The axis in UTC and each row's place on it, given each row's place on ``axis`` and its series."""
    local = (axis.ticks != NO_TIME) & axis.local
    if not local.any():
        return axis, times
    shift = 0
    if zone is None and axis.unknown_zone:
        raise Unreadable(
            f"its times are marked {axis.unknown_zone}, which does not name one zone; "
            "set zone to a place, such as 'Asia/Kolkata'"
        )
    if zone is None:
        zone = _zone_of_repeated_hour(axis.ticks, local, times, series)
        if zone is None:
            notes.append("The times give no zone and were read as UTC; set zone if they are local.")
            return Axis("clock", axis.ticks), times
        start = axis.ticks[local].min(keepdims=True)
        shift = int((start - _localised(start, zone, summer=True))[0])
        notes.append(
            "The times give no zone and repeat an hour, as when clocks go back, so those after the change "
            "were moved on an hour; set zone to get the true times."
        )
    early, late = (
        np.where(local, _localised(axis.ticks, zone, summer=summer), axis.ticks) for summer in (True, False)
    )
    if (skipped := local & (early == NO_TIME)).any():
        time = pd.Timestamp(axis.ticks[skipped][0], unit="us")
        raise Unreadable(f"the time {time} does not exist in {zone}; set zone to the one it was saved in")
    if (early != late).any() and len(rows := np.flatnonzero((early != late)[times])):
        own = axis.ticks[times[series == series[rows[0]]]]
        if np.sign(np.diff(own)).sum() < 0 and own[0] > own[-1]:  # newest first
            rows = rows[::-1]
        second = rows[_second_pass(axis.ticks[times[rows]], series[rows])]
        repeated, places = np.unique(times[second], return_inverse=True)
        times = times.copy()
        times[second] = len(early) + places
        early = np.concatenate([early, late[repeated]])
        local = np.concatenate([local, local[repeated]])
    return Axis("clock", early + shift * local), times


def _localised(ticks: np.ndarray, zone: str, *, summer: bool) -> np.ndarray:
    wall = pd.DatetimeIndex(ticks.view("datetime64[us]"))
    return wall.tz_localize(zone, ambiguous=np.full(len(ticks), summer), nonexistent="NaT").asi8


def _second_pass(ticks: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Which rows of the repeated hour came after the change: repeats, or rows after the time fell back."""
    rows = pd.DataFrame({"series": series, "day": ticks // DAY, "tick": ticks})
    nights = [rows["series"], rows["day"]]
    fell_back = (rows["tick"].groupby(nights).diff() < 0).groupby(nights).cummax()
    return np.where(rows.duplicated(keep=False), rows.duplicated(), fell_back)


def _zone_of_repeated_hour(
    ticks: np.ndarray, local: np.ndarray, times: np.ndarray, series: np.ndarray
) -> str | None:
    """A zone whose clock change explains why the rows of one Sunday hour, and no others, come twice."""
    sunday_night = local & (ticks // DAY % 7 == _FIRST_SUNDAY) & (ticks % DAY < 6 * _HOUR)
    if not sunday_night.any():
        return None
    rows = np.flatnonzero(sunday_night[times])
    twice = pd.DataFrame({"series": series[rows], "time": times[rows]}).duplicated(keep=False).to_numpy()
    if not twice.any():
        return None
    night = ticks[times[rows]]
    for zone in _CLOCK_CHANGES:
        repeated = _localised(night, zone, summer=True) != _localised(night, zone, summer=False)
        if 2 * twice[repeated].sum() > repeated.sum() and 10 * twice[~repeated].sum() <= (~repeated).sum():
            return zone
    return None
