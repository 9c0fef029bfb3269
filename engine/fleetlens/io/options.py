"""The options that settle what a file leaves open."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict
from zoneinfo import available_timezones

import pandas as pd

from fleetlens.text.lists import unknown_name

type Readable = str | PathLike[str] | pd.DataFrame

ROLES = ("time", "host", "metric", "value", "attribute", "ignore")


class PlainOptions(TypedDict, total=False):
    """The options that are plain data, and so can be stored."""

    columns: Literal["hosts", "metrics"] | None
    """What the value columns are, in a table with a row for each time."""
    zone: str | None
    """The IANA zone of times that give none, and in which to show all times."""
    roles: Mapping[str, str] | None
    """One of `ROLES` for any column, by name."""
    date_order: Literal["dmy", "mdy", "ymd"] | None
    """Whether 03/04/2026 has the day or the month first."""
    decimal: Literal[".", ","] | None
    """The decimal mark."""
    step: float | str | None
    """The step of the grid, in seconds or as text such as "5min"."""
    separator: str | None
    """The character between the cells of text files."""
    encoding: str | None
    """The encoding of text files."""
    counters: Sequence[str] | None
    """Exactly the metrics to turn into rates."""


class ReadOptions(PlainOptions, total=False):
    """The keyword options of `read`. None, like leaving one out, lets the file decide."""

    inventory: Readable | None
    """A table of attributes with a row for each host."""


_CHOICES = {"columns": ("hosts", "metrics"), "date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ",")}


def check(options: ReadOptions) -> None:
    """Refuse an option that has no meaning, before any file is opened."""
    for name, value in options.items():
        if name not in ReadOptions.__annotations__:
            raise unknown_name("option", name, ReadOptions.__annotations__)
        if name in _CHOICES and value is not None and value not in _CHOICES[name]:
            raise ValueError(f"Set {name} to {' or '.join(map(repr, _CHOICES[name]))}, not {value!r}.")
    for role in (options.get("roles") or {}).values():
        if role not in ROLES:
            raise unknown_name("role", role, ROLES)
    if (zone := options.get("zone")) and zone not in (zones := available_timezones()):
        if re.fullmatch(r"[A-Z]{2,5}|.*[+-][\d:]+", zone):  # the nearest name to CEST is EST, seven hours off
            raise ValueError(f"Set zone to a place, such as 'Europe/Berlin', not {zone!r}.")
        raise unknown_name("zone", zone, sorted(zones))
    if len(options.get("separator") or ",") != 1:
        raise ValueError(f"Set separator to one character, not {options['separator']!r}.")
    step_seconds(options)


def step_seconds(options: ReadOptions) -> float | None:
    """The option ``step`` as a number."""
    if (step := options.get("step")) is None:
        return None
    text = re.sub(
        r"(?<=\d)[dw](?![a-z])", lambda unit: unit[0].upper(), str(step)
    )  # PromQL's 7d is pandas' 7D
    try:
        seconds = pd.Timedelta(text).total_seconds() if text[-1:].isalpha() else float(text)
    except ValueError:
        seconds = 0.0
    if not 1e-6 <= seconds < 1e10:
        raise ValueError(f"Set step to a length of time such as 60 or '5min', not {step!r}.")
    return seconds
