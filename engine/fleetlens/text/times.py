"""A fleet's steps as times that people read, and the times that they give as steps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from fleetlens.fleet import Fleet

_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d)?")
_LATEST_ALERT = pd.Timedelta(minutes=30)  # after the end of the data


def moments(fleet: Fleet, steps: ArrayLike) -> list[str]:
    """The times of some steps in the fleet's zone, with the date only if the data spans several."""
    times = fleet.times[np.asarray(steps, int)]
    if not isinstance(times, pd.DatetimeIndex):
        return [f"step {time}" if fleet.ordered else time for time in times]
    first, last = fleet.times[[0, -1]].tz_convert(fleet.receipt.zone)
    day = "" if first.date() == last.date() else "%d %b " if (last - first).days < 360 else "%Y-%m-%d "
    clock = "%H:%M:%S" if (fleet.receipt.step_seconds or 0) % 60 else "%H:%M"
    return times.tz_convert(fleet.receipt.zone).strftime(day + clock).tolist()


def moment(fleet: Fleet, step: int) -> str:
    return moments(fleet, [step])[0]


def stretch(fleet: Fleet, start: int, stop: int) -> str:
    """The steps from ``start`` up to, but without, ``stop``."""
    first, last = moments(fleet, [start, stop - 1])
    return first if first == last else f"{first} to {last.removeprefix('step ')}"


def step_at(fleet: Fleet, time: Any) -> int:
    """The last step at or before a time."""
    point, times = _on_axis(fleet, time), fleet.times
    grace = (
        max(_LATEST_ALERT, (times[-1] - times[0]) / len(times)) if isinstance(times, pd.DatetimeIndex) else 1
    )
    if not times[0] <= point <= times[-1] + grace:
        raise ValueError(f"{time} is outside the data, which runs from {stretch(fleet, 0, len(times))}.")
    return int((times <= point).sum()) - 1


def steps_between(fleet: Fleet, bounds: Sequence[Any] | None) -> slice | None:
    """The steps from one time to another, inclusive."""
    if bounds is None:
        return None
    if len(bounds) != 2 or isinstance(bounds, str):
        raise ValueError(f"A stretch is two times, not {bounds!r}.")
    first = _on_axis(fleet, bounds[0])
    start = int((fleet.times < first).sum())
    stop = int((fleet.times <= _on_axis(fleet, bounds[1], first)).sum())
    if start >= stop:
        raise ValueError(
            f"That stretch holds no data, which runs from {stretch(fleet, 0, len(fleet.times))}."
        )
    return slice(start, stop)


def _on_axis(fleet: Fleet, time: Any, after: Any = None) -> Any:
    """A time that compares with the fleet's. With no zone it is in the fleet's.

    A time of day is the first one ``after`` another time, or else the last one in the data.
    """
    times, zone = fleet.times, fleet.receipt.zone
    if not fleet.ordered:
        raise ValueError("These columns are categories with no order, so they have no times.")
    if not isinstance(times, pd.DatetimeIndex):
        with suppress(ValueError, TypeError):
            return float(time)
        raise ValueError(f"This data has no clock. Give a step number, not {time}.")
    if isinstance(time, Integral) and 0 <= int(time) < len(times):
        return times[int(time)]
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(time, str) and _TIME_OF_DAY.fullmatch(time := time.strip()):
            around = (times[-1] if after is None else after).tz_convert(zone).tz_localize(None)
            point = pd.Timestamp(f"{around.date()} {time}")
            if after is not None:
                point += pd.Timedelta(days=int(point < around))
            elif point > around:
                earlier = point - pd.Timedelta(days=1)
                point = earlier if earlier >= times[0].tz_convert(zone).tz_localize(None) else point
        elif isinstance(time, Real):
            point = pd.Timestamp(float(time), unit="s", tz="UTC")
        else:
            point = pd.to_datetime(time, format="ISO8601")
        if isinstance(point, pd.Timestamp):
            return point if point.tz else point.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    raise ValueError(f"Give a time such as 09:00 or 2026-03-14T09:00, not {time}.")


def typed_time(fleet: Fleet, step: int) -> str:
    """The shortest text that `step_at` reads as this step."""
    time = fleet.times[step]
    if not isinstance(time, pd.Timestamp):
        return str(time)
    local = time.tz_convert(fleet.receipt.zone)
    clock = local.strftime("%H:%M:%S" if local.second else "%H:%M")
    for text in (clock, f"{local.date()} {clock}"):
        with suppress(ValueError):
            if step_at(fleet, text) == step:
                return text
    return local.isoformat()
