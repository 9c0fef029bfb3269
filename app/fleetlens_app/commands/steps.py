"""A stretch of time, as typed on the command line."""

import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.wording import stretch


def steps_between(fleet: Fleet, bounds: list[str] | None) -> slice | None:
    """The steps from one ISO time or step number to another, inclusive. Times default to the fleet's zone."""
    if not bounds:
        return None
    if not fleet.ordered:
        raise ValueError("These columns are categories with no order, so they have no stretch of time.")
    times = fleet.times
    try:
        if isinstance(times, pd.DatetimeIndex):
            given = [pd.to_datetime(text, format="ISO8601") for text in bounds]
            first, last = (time if time.tz else time.tz_localize(fleet.receipt.zone) for time in given)
        else:
            first, last = map(float, bounds)
    except ValueError:
        form = "times such as 2026-03-14T09:00" if isinstance(times, pd.DatetimeIndex) else "step numbers"
        raise ValueError(f"Give the stretch as two {form}, not {' and '.join(bounds)}.") from None
    start, stop = int((times < first).sum()), int((times <= last).sum())
    if start >= stop:
        raise ValueError(f"That stretch holds no data, which runs from {stretch(fleet, 0, len(times))}.")
    return slice(start, stop)
