"""Finding the header among the first rows of a sheet: titles go above it, and units may go below."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

import numpy as np
import pandas as pd

from fleetlens.io import words
from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.units import is_unit
from fleetlens.receipt import counted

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

    above = [head[row] for row in order if row < at]
    names = [cell.strip() for cell in head[at]]
    if above and _groups_columns(above[-1], names):
        hosts = pd.Series([cell.strip() or None for cell in above.pop()]).ffill().fillna("")
        names = [
            f'{name}{{host="{host}"}}' if names.count(name) > 1 else name
            for name, host in zip_longest(names, hosts, fillvalue="")
        ]
    following = next((row for row in order if row > at), None)
    if following is not None and "number" in usual.values() and (units := _units(head[following])):
        pairs = zip_longest(names, units, fillvalue="")
        names = [f"{name} ({unit})" if is_unit(unit) else name for name, unit in pairs]
        at = following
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
    """Whether ``row`` names the hosts to which runs of repeated metric names belong."""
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
