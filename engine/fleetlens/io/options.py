"""The options that settle what a file leaves open."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

import pandas as pd

Source = str | PathLike[str] | pd.DataFrame

ROLES = ("time", "host", "metric", "value", "attribute", "ignore")


class ReadOptions(TypedDict, total=False):
    """The keyword options of `read`. None, like leaving one out, lets the file decide."""

    columns: Literal["hosts", "metrics"] | None
    """What the value columns are, in a table with a row for each time."""
    inventory: Source | None
    """A table of attributes with a row for each host."""
    zone: str | None
    """The IANA zone of times that give none, and in which to show all times."""
    roles: Mapping[str, str] | None
    """One of `ROLES` for any column, by name."""
    date_order: Literal["dmy", "mdy"] | None
    """Whether 03/04/2026 has the day or the month first."""
    decimal: Literal[".", ","] | None
    """The decimal mark."""
    encoding: str | None
    """The encoding of text files."""
    counters: Sequence[str] | None
    """Exactly the metrics to turn into rates."""
