"""The time of each row of a table."""

import re
from collections.abc import Container
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.guessing.plan import Plan, holds_bare_times_of_day, holds_epochs
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Column
from fleetlens.io.parsing.times import DAY, NO_TIME, Axis, parse_times, row_numbers
from fleetlens.text.numbers import counted

_REPEAT = r"[ ._]?\(?\d+\)?$"  # how a header that comes again is numbered


def row_times(plan: Plan, date_order: str | None, mark: str) -> tuple[Axis, np.ndarray]:
    """The axis and each row's place on it. Rows with no time are dropped from the table."""
    table, columns = plan.table, plan.having("time")
    if not columns:
        return row_numbers(len(table)), np.arange(len(table))
    column = columns[0] if len(columns) == 1 else _joined(columns)
    times, values = column.distinct
    axis = parse_times(values, date_order, mark, table.notes)
    if re.search(r"(?i)(?<![a-z])(utc|gmt)(?![a-z]| ?[+-])", column.name):
        axis = replace(axis, local=False)

    unknown = axis.ticks == NO_TIME
    if unknown.any() or times.min() < 0:
        timed = ~np.append(unknown, True)[times]
        example = quoted(values[unknown][0]) if unknown.any() else "an empty cell"
        if not timed.any() or unknown.sum() > max(2, len(values) / 20):
            raise Unreadable(
                f"{example} in column {quoted(column.name)} is no time; write times as "
                "2026-03-14 09:00, or give another column the role 'time' in roles"
            )
        table.notes.append(f"Dropped {counted(int((~timed).sum()), 'row')} with no time, such as {example}.")
        table.keep(timed)
        times = times[timed]
    if _is_time_of_day(column) and (np.diff(axis.ticks[times]) < -DAY / 2).any():
        raise Unreadable(f"the times in column {quoted(column.name)} pass midnight but give no date; add it")
    return axis, times


def check_one_clock(plan: Plan, settled: Container[str]) -> None:
    """Refuse series that stand side by side with times of their own, as in Time, a, Time, b."""
    time = plan.having("time")[0]
    name = re.sub(_REPEAT, "", time.name)
    for other in plan.table.columns:
        repeats = other.name.startswith(name) and re.fullmatch(_REPEAT, other.name[len(name) :])
        dated = repeats and (other.kind == "date" or holds_epochs(other))
        if dated and other.name not in settled and other.cells != time.cells:
            raise Unreadable(
                f"{quoted(time.name)} and {quoted(other.name)} give different times for one row; "
                "join the series by time, or save each as a file of its own"
            )


def _is_time_of_day(column: Column) -> bool:
    return column.is_text and any(re.match(words.TIME_OF_DAY, cell) for cell in column.sample[:3])


def _joined(columns: list[Column]) -> Column:
    """A date, or a year, a month and a day, with a time of day, or an hour and what parts it has."""
    columns = [_with_colons(column) if holds_bare_times_of_day(column) else column for column in columns]
    parts = {"hour" if column.key == "hr" else column.key: column for column in columns}
    date = [parts[key] for key in words.CALENDAR[:3] if key in parts]
    clock = list(filter(_is_time_of_day, columns)) or [parts[k] for k in words.CALENDAR[3:] if k in parts]
    if len(date) < 3:
        date = [column for column in columns if column not in clock]
        date, clock = (date, clock) if clock else (date[:1], date[1:])
    if len(date) not in (1, 3) or (len(clock) > 1 and "hour" not in parts):
        raise Unreadable("too many columns have the role 'time'; leave it to a date and a time of day")
    cells = pc.binary_join_element_wise(*map(_part, date), "-")
    if clock:
        times = pc.binary_join_element_wise(*map(_part, clock), ":")
        times = pc.replace_substring_regex(times, r"^(\d\d)$", r"\1:00")
        cells = pc.binary_join_element_wise(cells, times, " ")
    return Column(" ".join(column.name for column in date + clock), cells)


def _with_colons(column: Column) -> Column:
    texts = column.texts()
    cells = pc.utf8_lpad(texts, 6 if pc.max(pc.utf8_length(texts)).as_py() > 4 else 4, "0")
    cells = pc.utf8_rtrim(pc.replace_substring_regex(cells, r"(\d\d)", r"\1:"), ":")
    return Column(column.name, cells)


def _part(column: Column) -> pa.ChunkedArray:
    """Cells as they stand in a date: no midnight after a day, and 9.0 as 09."""
    return pc.utf8_lpad(pc.replace_substring_regex(column.texts(), r"( 00:00:00)?(\.0*)?$", ""), 2, "0")
