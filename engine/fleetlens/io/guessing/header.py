"""Finding the header among the first rows of a sheet: titles go above it, and units may go below."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

import numpy as np
import pandas as pd

from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.parsing import words
from fleetlens.io.parsing.labels import joined_levels
from fleetlens.io.parsing.units import is_unit
from fleetlens.text.numbers import counted

HEAD_ROWS = 60
_JUDGED_COLUMNS = 100
_CANDIDATES = 12

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str] | None  # None if the values start at once
    body: int  # the first row of values
    notes: list[str]


def find_header(head: Sequence[Row]) -> Header:
    """The header, given the first `HEAD_ROWS` rows."""
    filled = {at: row[:_JUDGED_COLUMNS] for at, row in enumerate(head) if any(cell.strip() for cell in row)}
    if not filled:
        raise Unreadable("it is empty")
    order = list(filled)
    below = [filled[at] for at in order[-(len(order) // 2) :]]
    # What each column mostly holds, lower down, where it mostly holds something.
    usual = {
        column: Counter(map(words.kind_of, cells)).most_common(1)[0][0]
        for column, cells in enumerate(zip_longest(*below, fillvalue=""))
        if 2 * sum(bool(cell.strip()) for cell in cells) >= len(cells)
    }
    full = [at for at in order if _spans(filled[at], usual)][:_CANDIDATES] or order[:1]
    if set(usual.values()) <= {"text", "empty", "flag"}:
        at = next((at for at in full[:3] if _is_named(filled[at]) and _is_text(filled[at])), full[0])
    else:
        scores = {at: _score(filled[at], usual, first=at == full[0]) for at in full}
        at = max(full, key=lambda at: (scores[at], _count(filled[at])))
        if not scores[at]:
            # Rows that are longer than their header are refused later.
            texts = list(takewhile(lambda row: _is_text(filled[row]), order))
            if not texts or (_count(filled[texts[-1]]) == 1 and not filled[texts[-1]][0].isidentifier()):
                at = next((row for row in order if row < full[0] and _count(filled[row]) > 1), full[0])
                return Header(None, at, _skipped([head[row] for row in order if row < at]))
            at = texts[-1]
    return _names_at(_lowest_level(at, filled, usual), head, order, usual)


def _lowest_level(at: int, filled: dict[int, Row], usual: dict[int, words.Kind]) -> int:
    """Of several rows of names, the last, unless the first names the time or the others could be data."""
    could_be_data = "text" in usual.values() and "date" not in usual.values()
    if could_be_data or any(words.names_time(words.key(cell)) for cell in filled[at]):
        return at
    texts = takewhile(lambda row: _is_text(filled[row]), (row for row in filled if row > at))
    return max((row for row in texts if _spans(filled[row], usual) and not _units(filled[row])), default=at)


def _names_at(at: int, head: Sequence[Row], order: list[int], usual: dict[int, words.Kind]) -> Header:
    """The names in row ``at``, with what the rows just above and below it add."""
    above = [head[row] for row in order if row < at]
    names = [cell.strip() for cell in head[at]]
    if above and _groups_columns(above[-1], names):
        groups = pd.Series([cell.strip() or None for cell in above.pop()]).ffill().fillna("")
        pairs = zip_longest(names, groups, fillvalue="")
        names = joined_levels([(name, group) if names.count(name) > 1 else name for name, group in pairs])
    following = next((row for row in order if row > at), None)
    if following is not None and "number" in usual.values():
        below = head[following]
        if units := _units(below):
            pairs = zip_longest(names, units, fillvalue="")
            names, at = [f"{name} ({unit})" if is_unit(unit) else name for name, unit in pairs], following
        elif _count(below) == 1 and words.names_time(words.key(below[0])):  # where pandas names the index
            names[0], at = below[0].strip(), following
    # R heads no column of row names, so the times stand one place right of their name.
    time = next((place for place, name in enumerate(names) if words.names_time(words.key(name))), None)
    if time is not None and len(names) in usual and usual.get(time + 1) == "date" != usual.get(time):
        names = ["", *names]
    return Header(names, at + 1, _skipped(above))


def _count(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _spans(row: Row, usual: dict[int, words.Kind]) -> bool:
    """Whether a row fills the columns in use. The corner above the row names may be blank."""
    return all(column < len(row) and row[column].strip() for column in usual if column)


def _is_text(row: Row) -> bool:
    return all(words.kind_of(cell) == "text" for cell in row if cell.strip())


def _is_named(row: Row) -> bool:
    return any(words.names_time(key) or key in words.HOST for key in map(words.key, row))


def _score(row: Row, usual: dict[int, words.Kind], *, first: bool) -> int:
    """How surely a row is the header. Headers may hold times or step numbers too."""
    if _is_text(row):
        return 2 + _is_named(row)
    kinds = [words.kind_of(cell) for cell in row]
    steps = np.array([int(cell) for cell in row if cell.strip().isdecimal() and len(cell) < 19])
    counts_up = (
        len(steps) == kinds.count("number") > 2
        and (steps[0] <= 1 or steps[0] > 1e8)
        and len(set(np.diff(steps))) == 1
        and steps[1] > steps[0]
    )
    stands_out = any(
        kind in ("text", "date") and usual.get(column, kind) not in (kind, "text")
        for column, kind in enumerate(kinds)
    )
    blank_corner = 0 in usual and not row[0].strip()
    return int(_is_named(row) or (first and (counts_up or stands_out or blank_corner)))


def _groups_columns(row: Row, names: list[str]) -> bool:
    """Whether ``row`` names the hosts or metrics to which runs of repeated names belong."""
    repeats = [count for name, count in Counter(names).items() if name and count > 1]
    return len(repeats) > 1 and len({cell.strip() for cell in row[1:]} - {""}) == max(repeats)


def _units(row: Row) -> list[str] | None:
    cells = [cell.strip().strip("()[]") for cell in row]
    if any(words.kind_of(cell) in ("number", "date") for cell in cells):
        return None
    return cells if set(cells) <= {"", "-"} or any(map(is_unit, cells[1:])) else None


def _skipped(rows: list[Row]) -> list[str]:
    if not rows:
        return []
    start = " ".join(cell for cell in rows[0] if cell.strip())
    return [f"Skipped {counted(len(rows), 'row')} above the table, starting with {quoted(start)}."]
