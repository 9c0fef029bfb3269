"""The roles of a table's columns, and the tests of a column by which they are found."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fleetlens.io.errors import quoted
from fleetlens.io.parsing.table import Column, Table
from fleetlens.text.lists import listing

# A row for each sample, for each time, for each series, or for each host with no time axis.
Layout = Literal["long", "wide", "rows", "categories"]

_MOST_VALUES_SHOWN = 60
_EPOCH_OR_SERIAL = re.compile(r"1\d{9}(\d{3})*(\.\d+)?|4\d{4}([.,]\d+)?")


@dataclass
class Plan:
    """The role of every column, and the layout that they make."""

    table: Table
    roles: dict[str, str]
    layout: Layout = "wide"
    notes: list[str] = field(default_factory=list)  # true only if the table is read by this plan

    def having(self, role: str | None) -> list[Column]:
        return [column for column in self.table.columns if self.roles.get(column.name) == role]

    def assign(self, columns: list[Column], role: str) -> None:
        self.roles |= {column.name: role for column in columns}

    def named(self, keys: tuple[str, ...]) -> list[Column]:
        """The columns that have no role yet and one of these names, in the order of the names."""
        found = (column for column in self.having(None) if column.key in keys and not column.is_blank)
        return sorted(found, key=lambda column: keys.index(column.key))

    def ignore(self, columns: list[Column], why: str) -> None:
        self.assign(columns, "ignore")
        if columns:
            self.notes.append(f"Ignored {listing([quoted(c.name) for c in columns])}: {why}.")

    def shown(self) -> dict[str, str]:
        """The roles that a user may want to correct."""
        hide_values = self.layout == "rows" or len(self.having("value")) > _MOST_VALUES_SHOWN
        roles = ((column.name, self.roles[column.name]) for column in self.table.columns)
        return {name: role for name, role in roles if not (hide_values and role == "value")}


def all_distinct(column: Column) -> bool:
    codes, values = column.distinct
    return len(values) == np.count_nonzero(codes >= 0)


def is_whole(column: Column) -> bool:
    return all(re.fullmatch(r"[-−(]?\d+(\.0*(e\+00)?)?[-)]?", cell) for cell in column.sample)


def counts_rows(column: Column) -> bool:
    return column.kind == "number" and is_whole(column) and all_distinct(column)


def holds_bare_times_of_day(column: Column) -> bool:
    """Whether a column "time" holds 0905 or 090500, with or without the leading zeros."""
    if column.key != "time" or column.kind != "number" or not all(map(str.isdigit, column.sample)):
        return False
    numbers = np.array(column.sample, float)
    return bool(
        100 <= numbers.max() < 240_000 and (numbers % 100 < 60).all() and (numbers % 10_000 < 6_000).all()
    )


def holds_epochs(column: Column) -> bool:
    """Whether numbers have the size of today's epochs or serial dates."""
    if column.kind != "number" or not all(map(_EPOCH_OR_SERIAL.fullmatch, column.sample)):
        return False
    return any(len(cell) != 5 for cell in column.sample)


def is_clock(column: Column) -> bool:
    """Whether numbers are times, whatever their name: like epochs, and about evenly spaced."""
    if not holds_epochs(column):
        return False
    codes, values = column.distinct
    cells = values.astype("str").str.replace(",", ".")
    gaps = np.diff(np.sort(cells[cells.str.fullmatch(_EPOCH_OR_SERIAL.pattern)].astype(float)))
    if len(gaps) < 2:
        return len(gaps) == 1 and len(codes) > 3
    return bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.1) > 0.6)
