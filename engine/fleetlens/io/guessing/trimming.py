"""Undoing what was done to a table for the eye: blank rows, repeated headers, totals and merged cells."""

import re
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.guessing.plan import all_distinct
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Column, Table
from fleetlens.text.numbers import counted

_PROBED_COLUMNS = 20
_STATISTIC = re.compile(r"(min|max)(imum)?|median|peak|count|st(d|dev|ddev)|p\d\d|\d\d(th)?_percentile")


def trim(table: Table) -> Table:
    """The table with only its rows of data."""
    _drop_blank_rows(table)
    if not table.partitioned:
        _drop_footer(table)
        _drop_inner_headers(table)
        _fill_down(table)
    if not len(table):
        raise Unreadable("it has no rows")
    return table


def _drop_blank_rows(table: Table) -> None:
    # Without times or names, a row of typed numbers that are all missing is a step like any other.
    if all(column.cells.null_count for column in table.columns) and any(c.is_text for c in table.columns):
        filled = np.zeros(len(table), bool)
        for column in table.columns:
            filled |= np.asarray(pc.is_valid(column.cells))
        if not filled.all():
            table.keep(filled)


def _drop_footer(table: Table) -> None:
    """Drop totals, statistics and remarks, such as "(12 rows)", from below the table."""
    footer: list[str] = []
    for row in range(len(table) - 1, 1, -1):
        filled = (column for column in table.columns if column.cells[row].is_valid)
        if (column := next(filled, None)) is None or not column.is_text:
            break
        text = column.cells[row].as_py()
        remark = len(table.columns) > 1 and next(filled, None) is None and re.search(r"^\W|\S \S", text)
        total = words.key(text) in words.TOTAL or bool(remark and words.kind_of(text) == "text")
        if not (total or _STATISTIC.fullmatch(words.key(text))):
            break
        if pc.sum(pc.equal(column.cells, text)).as_py() > 1:  # a series of that name
            break
        footer.append(text)
        # Hosts may be called max or p01, so among names a statistic goes only with a total above it.
        if total or words.kind_of(str(column.cells[0])) in ("date", "number"):
            table.keep(slice(0, row))
            table.notes += [f"Dropped the row {quoted(text)} below the table." for text in footer]
            footer.clear()


def _drop_inner_headers(table: Table) -> None:
    """Drop the header where it comes again, as between appended exports, and the comments before it."""
    texts = (column for column in table.columns[:_PROBED_COLUMNS] if column.is_text)
    time = next((column for column in texts if words.names_time(column.key) or column.kind == "date"), None)
    if time is None or not pc.any(again := pc.equal(time.cells, time.name)).as_py():
        return
    for column in table.columns:
        for name in pc.unique(column.cells.filter(again)).drop_null().to_pylist():
            if words.key(str(name)) != words.key(column.name) and f'"{name}"' not in column.name:
                raise Unreadable(
                    f"a second table in it has {quoted(name)} in place of {quoted(column.name)}; "
                    "save each table as a file of its own"
                )
    dropped = np.asarray(pc.or_kleene(again, pc.starts_with(table.columns[0].texts(), "#")).fill_null(False))
    table.notes.append(f"Dropped {counted(int(dropped.sum()), 'row')} of repeated headers.")
    table.keep(~dropped)


def _fill_down(table: Table) -> None:
    """Repeat the hosts and times that head a run of rows, as in a pivot table or in merged cells."""
    for at, (column, inner) in enumerate(pairwise(table.columns[:4])):
        if not (0 < len(table) <= 2 * column.cells.null_count and column.cells[0].is_valid):
            return
        keys = all(c.key in words.HOST + words.METRIC or c.kind == "date" for c in (column, inner))
        if not keys or (inner.kind != "date" and all_distinct(inner)):
            return
        table.columns[at] = Column(column.name, pc.fill_null_forward(column.cells))
        table.notes.append(f"The empty cells of {quoted(column.name)} were filled from above.")
