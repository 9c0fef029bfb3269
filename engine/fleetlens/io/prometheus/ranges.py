"""Which times to ask Prometheus for."""

import math
import re
import time
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from fleetlens.io.options import step_seconds

MAX_STEPS = 1_000_000
ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 86_400)
_CLOCK_SKEW = pd.Timedelta(minutes=5)


class Grid(NamedTuple):
    """Step i lies at ``first + i * step`` milliseconds."""

    first: int
    step: int
    size: int

    @classmethod
    def ending(cls, end: float, span: float, step: float) -> Grid:
        """All three in seconds."""
        milliseconds = max(round(step * 1000), 1)
        if (size := int(span * 1000 // milliseconds) + 1) > MAX_STEPS:
            raise ValueError(
                f"That range has {size:,} steps, over the limit of {MAX_STEPS:,}; use a longer step."
            )
        return cls(round(end * 1000) - (size - 1) * milliseconds, milliseconds, size)

    @property
    def last(self) -> int:
        return self.first + (self.size - 1) * self.step

    def part(self, start: int, stop: int) -> Grid:
        return Grid(self.first + start * self.step, self.step, stop - start)

    def form(self) -> dict[str, str]:
        times = {"start": self.first, "end": self.last, "step": self.step}
        return {name: f"{value / 1000:.3f}" for name, value in times.items()}


def round_step(least: float) -> int:
    return next((size for size in ROUND_SECONDS if size >= least), ROUND_SECONDS[-1])


def span_seconds(last: str | float) -> float:
    try:
        return step_seconds({"step": last}) or 0
    except ValueError:
        raise ValueError(f"Set the range to a length of time such as 6h or 7d, not {last!r}.") from None


def range_end(end: str | datetime | None, at: str | datetime | None, span: float, zone: str | None) -> float:
    """In epoch seconds: as given, or else now, but so early that two thirds of the range precede an alert."""
    if end is not None:
        return instant(end, zone, "end").timestamp()
    now = math.floor(time.time())
    return now if at is None else min(now, math.floor(instant(at, zone).timestamp() + span / 3))


def instant(given: str | datetime, zone: str | None, name: str = "alert’s time") -> pd.Timestamp:
    """ISO 8601, epoch seconds or milliseconds, or a time of day, which is the latest one that has come."""
    with suppress(ValueError, KeyError, OverflowError):
        text, zone = str(given).strip(), zone or "UTC"
        if re.fullmatch(r"\d{10}(\d{3}|\.\d*)?", text):
            return pd.Timestamp(float(text) / (1000 if float(text) > 1e11 else 1), unit="s", tz="UTC")
        if re.fullmatch(r"\d{1,2}:\d\d(:\d\d)?", text):
            now = pd.Timestamp.now(zone).tz_localize(None) + _CLOCK_SKEW
            moment = pd.Timestamp(f"{now.date()} {text}")
            moment -= pd.Timedelta(days=int(moment > now))
        else:
            moment = pd.to_datetime(text, format="ISO8601")
        if isinstance(moment, pd.Timestamp):
            return (
                moment if moment.tz else moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
            )
    raise ValueError(f"Set the {name} to a time such as 2026-03-14T09:00, not {given!r}.")
