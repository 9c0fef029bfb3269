"""Numbers, times and names as people read them."""

import math
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fleetlens.fleet import Fleet
from fleetlens.receipt import counted

NO_ORDER = "These columns have no order in time, so a host has no regimes."
STILL_FALLING = "More regimes would score better still; the number was kept small to stay readable."

_PREFIXES = ["", "k", "M", "G", "T", "P", "E"]
_TAKE_PREFIXES = ("B", "B/s", "bit", "bit/s")


def number(value: float, unit: str = "") -> str:
    """Three significant digits, such as "0.0123", "45.6 ms" or "1.2M"."""
    if not math.isfinite(value):
        return "–"
    rounded = float(f"{value:.3g}")
    thousands = min(int(math.log10(max(abs(rounded), 1)) // 3), len(_PREFIXES) - 1)
    digits, prefix = f"{rounded / 1000**thousands:.3g}", _PREFIXES[thousands]
    if unit in _TAKE_PREFIXES:
        return f"{digits} {prefix}{unit}"
    return f"{digits}{prefix}{unit}" if unit in ("", "%") else f"{digits}{prefix} {unit}"


def percent(share: float) -> str:
    """A share that never rounds to none or all unless it is."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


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


def group_name(number: int) -> str:
    return "Outliers" if number < 0 else f"Group {number + 1}"


def regime_name(number: int) -> str:
    return ascii_uppercase[number] if number < len(ascii_uppercase) else str(number + 1)


def relation(edge: Any) -> str:
    """A row of `Ticc.graph`, such as "latency follows iowait after 2 steps"."""
    source = "itself" if edge.source == edge.target else edge.source
    verb = "moves against" if edge.strength < 0 else "follows" if edge.lag else "moves with"
    return f"{edge.target} {verb} {source}" + (f" after {counted(edge.lag, 'step')}" if edge.lag else "")


def dependency(edge: Any) -> str:
    """A `relation` with its strength."""
    return f"{relation(edge)} ({edge.strength:+.2f})"


def strongest_dependencies(edges: pd.DataFrame) -> str:
    """The first two edges of a `Ticc.graph` that join different channels."""
    return (
        "; ".join(map(dependency, edges[edges["source"] != edges["target"]].head(2).itertuples())) or "none"
    )


def printable(text: str) -> str:
    """Text with its control characters escaped, for a terminal or a file of lines."""
    return text if text.isprintable() else repr(text)[1:-1]
