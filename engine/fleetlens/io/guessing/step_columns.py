"""Whether a table has a row for each series, and which of its columns are then the steps."""

import re

import numpy as np

from fleetlens.io.errors import quoted
from fleetlens.io.guessing.plan import Plan, all_distinct, is_clock, is_whole
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Column

_MANY_STEPS = 12
_STEP_NAME = re.compile(rf"(?i)({'|'.join(words.STEP_PREFIX)})[ _]?(\d+(?:\.\d+)?)")


def step_columns(plan: Plan, columns: str | None) -> list[Column]:
    """The columns that are steps; none if the table has another layout."""
    steps = _headed_steps(plan) if plan.table.has_header else _headerless_steps(plan, columns)
    return (
        steps if steps and not plan.having("time") and _is_row_for_each_series(plan, steps, columns) else []
    )


def _headed_steps(plan: Plan) -> list[Column]:
    """The columns headed by times or step numbers."""
    open_ = [c for c in plan.table.columns if plan.roles.get(c.name, "value") == "value"]
    matches = {c: match for c in open_ if (match := _STEP_NAME.fullmatch(c.name))}
    steps = [c for c in open_ if c not in matches and words.kind_of(c.name) == "date"]
    if len(steps) < 2:
        prefixes = {match[1].casefold() for match in matches.values()}
        numbers = np.sort([float(match[2]) for match in matches.values()])
        fits = len(matches) > 1 and len(prefixes) == 1 and (prefixes != {""} or not _are_codes(numbers))
        steps = list(matches) if fits else []
    return steps if set(plan.having("value")) <= set(steps) else []


def _are_codes(numbers: np.ndarray) -> bool:
    """Error codes such as 404, 500 and 503 are numbers too, but not evenly spaced ones."""
    gaps = np.diff(numbers)
    even = np.mean(gaps < 1.5 * np.median(gaps)) > 0.7 and np.mean(gaps > gaps.mean() / 2) > 0.9
    statuses = len(numbers) < _MANY_STEPS and 100 <= numbers[0] < numbers[-1] < 600
    return bool(numbers[0] < 1e8 and (statuses or not even))


def _headerless_steps(plan: Plan, columns: str | None) -> list[Column]:
    """The value columns of a table with no header, unless its rows are times."""
    table = plan.table
    first, values = table.columns[0], [c for c in plan.having(None) if c.kind in ("number", "empty")]
    table.notes.append("There is no header, so the columns are numbered.")
    if (
        any(c.kind == "date" or is_clock(c) for c in table.columns[:_MANY_STEPS])
        or columns
        or len(values) < 2
    ):
        return []
    if first is not values[0]:
        return values if all_distinct(first) or first.name in plan.roles else []
    if is_whole(first) and not all_distinct(first) and not any(map(is_whole, values[1:_MANY_STEPS])):
        table.notes.append(f"{quoted(first.name)} holds a few whole numbers, so it is a class and no value.")
        return values[1:]
    return values if len(values) >= len(table) else []


def _is_row_for_each_series(plan: Plan, steps: list[Column], columns: str | None) -> bool:
    """As against a row for each time, under headers that happen to be numbered."""
    chosen = set(steps)
    others = [column for column in plan.having(None) if column not in chosen]
    timed = any(column.kind == "date" or words.names_time(column.key) for column in others)
    if plan.having("host") or any(column.key in words.HOST or column.kind == "text" for column in others):
        return not timed or len(steps) >= _MANY_STEPS
    if words.kind_of(steps[0].name) == "date" or not plan.table.has_header:
        return True
    return not timed and not columns and (len(steps) >= _MANY_STEPS or len(steps) >= len(plan.table))
