"""What each column of a table is: the time, the host, the metric's name, a value or an attribute."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from fleetlens.io import words
from fleetlens.io.errors import quoted
from fleetlens.io.table import Column, Table, follows
from fleetlens.names import listing

Layout = Literal["long", "wide", "rows", "categories"]

_MOST_VALUES_SHOWN = 60
_MANY_STEPS = 12
_PROBED_HOSTS = 20
_STEP_NAME = re.compile(rf"(?i)({'|'.join(words.STEP_PREFIX)})[ _]?(\d+(?:\.\d+)?)")


@dataclass
class Plan:
    """The role of every column, and the layout that they make."""

    table: Table
    roles: dict[str, str]
    layout: Layout = "wide"

    def having(self, role: str | None) -> list[Column]:
        return [column for column in self.table.columns if self.roles.get(column.name) == role]

    def assign(self, columns: list[Column], role: str) -> None:
        self.roles |= {column.name: role for column in columns}

    def named(self, keys: tuple[str, ...]) -> list[Column]:
        """The columns that have no role yet and one of these names, in the order of the names."""
        found = (column for column in self.having(None) if column.key in keys and column.kind != "empty")
        return sorted(found, key=lambda column: keys.index(column.key))

    def ignore(self, columns: list[Column], why: str) -> None:
        self.assign(columns, "ignore")
        if columns:
            self.table.notes.append(f"Ignored {listing([quoted(c.name) for c in columns])}: {why}.")

    def shown(self) -> dict[str, str]:
        """The roles that a user may want to correct."""
        hide_values = self.layout == "rows" or len(self.having("value")) > _MOST_VALUES_SHOWN
        roles = ((column.name, self.roles[column.name]) for column in self.table.columns)
        return {name: role for name, role in roles if not (hide_values and role == "value")}


def plan_for(table: Table, given: Mapping[str, str], columns: str | None) -> Plan:
    """Keep the roles that the user has ``given`` and find the others."""
    plan = Plan(table, {column.name: given[column.name] for column in table.columns if column.name in given})
    plan.ignore(
        [column for column in plan.having(None) if column.kind == "other"], "neither numbers nor text"
    )
    steps = _step_columns(plan) if table.has_header else _headerless_steps(plan, columns)
    if steps and not plan.having("time") and _is_row_for_each_series(plan, steps, columns):
        plan.layout = "rows"
        plan.assign(steps, "value")
        _find_metric(plan)
        _find_row_names(plan)
        plan.assign(plan.having(None), "attribute")
        return plan

    _find_time(plan)
    _find_metric(plan)
    if plan.having("time"):
        _find_host(plan)
    else:
        _find_row_names(plan)
    hosts, metrics = plan.having("host"), plan.having("metric")
    if hosts and not plan.having("time"):
        _find_category(plan)
        repeats = len(table) >= 3 * len(hosts[0].distinct[1]) and len(hosts) == 1
        plan.layout = "long" if repeats or plan.having("metric") else "categories"
    elif hosts or metrics:
        plan.layout = "long"
    _sort_out_the_rest(plan)
    return plan


def _step_columns(plan: Plan) -> list[Column]:
    """The columns headed by times or step numbers."""
    open_ = [c for c in plan.table.columns if plan.roles.get(c.name, "value") == "value"]
    if len(steps := [c for c in open_ if c.name[0].isalnum() and words.kind_of(c.name) == "date"]) < 2:
        matches = {c: match for c in open_ if (match := _STEP_NAME.fullmatch(c.name))}
        gaps = np.diff(np.sort([float(match[2]) for match in matches.values()])).round(6)
        # Error codes such as 404, 500 and 503 are numbers too, but not evenly spaced ones.
        even = (
            len(gaps) > 0
            and np.mean(gaps < 1.5 * np.median(gaps)) > 0.7
            and np.mean(gaps > 0.5 * gaps.mean()) > 0.9
        )
        codes = all(re.fullmatch(r"[1-5]\d\d", c.name) for c in matches)
        prefixes = {match[1].casefold() for match in matches.values()}
        steps = list(matches) if even and not codes and len(prefixes) == 1 else []
    chosen = set(steps)
    return steps if all(column in chosen for column in plan.having("value")) else []


def _headerless_steps(plan: Plan, columns: str | None) -> list[Column]:
    """The value columns of a table with no header, unless its rows are times."""
    table = plan.table
    first, values = table.columns[0], [c for c in plan.having(None) if c.kind in ("number", "empty")]
    table.notes.append("There is no header, so the columns are numbered.")
    if any(column.kind == "date" for column in table.columns) or columns or len(values) < 2:
        return []
    if first is not values[0]:
        return values if _all_distinct(first) or first.name in plan.roles else []
    if all(re.fullmatch(r"1\d{9}(\d{3})*(\.\d+)?", cell) for cell in first.sample):
        plan.assign([first], "time")
        return []
    if _is_whole(first) and not _all_distinct(first) and not any(map(_is_whole, values[1:_MANY_STEPS])):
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


def _find_time(plan: Plan) -> None:
    if plan.having("time"):
        return
    dates = [column for column in plan.having(None) if column.kind == "date"]
    named = [c for c in plan.having(None) if words.names_time(c.key) and c.kind not in ("empty", "flag")]
    found = sorted(dates, key=lambda column: column not in named) or named
    hosts = plan.having("host") or plan.named(words.HOST[:-2])
    if found and hosts and len(plan.table) > 1 and found[0] not in named and _all_distinct(hosts[0]):
        return  # such as the day on which each host was installed
    of_day = [column for column in dates if re.match(words.TIME_OF_DAY, column.sample[0])]
    days = [
        column for column in dates if all(re.search(r"^[^:]*$| 00:00:00$", cell) for cell in column.sample)
    ]
    plan.assign(days[:1] + of_day[:1] if days and of_day else found[:1], "time")


def _find_metric(plan: Plan) -> None:
    if not plan.having("metric"):
        named = [column for column in plan.named(words.METRIC) if column.kind == "text"]
        # InfluxDB names a metric in two parts.
        plan.assign(named if [c.key for c in named] == ["measurement", "field"] else named[:1], "metric")


def _find_host(plan: Plan) -> None:
    """In a table with times: the column that tells apart the rows of one time."""
    if plan.having("host"):
        return
    named = [column for column in plan.named(words.HOST) if column.kind != "date" and _could_name(column)]
    if named and named[0].key not in ("name", "id"):
        plan.assign(named[:1], "host")
        return
    times = plan.having("time")[-1].distinct[0]
    together = np.flatnonzero(times == np.bincount(times + 1)[1:].argmax()) if times.max() >= 0 else times[:0]
    numeric = [column for column in plan.having(None) if column.kind == "number"]
    candidates = named + [column for column in plan.having(None) if column.kind == "text"]
    if len(numeric) > 1 and len(times) >= 2 * (times.max() + 1):
        candidates += [
            c for c in numeric if _is_whole(c) and c.key not in words.VALUE and not words.measured(c.name)
        ]

    def told_apart(column: Column) -> int:
        codes, values = column.distinct
        count = len(np.unique(codes[together]))
        return count if column.kind == "text" or len(values) <= min(2 * count, len(codes) / 2) else 0

    best = max(candidates, key=told_apart, default=None)
    if best and told_apart(best) > 1:
        plan.assign([best], "host")
    elif repeating := [column for column in named if not _all_distinct(column)]:
        plan.assign(repeating[:1], "host")


def _find_row_names(plan: Plan) -> None:
    """In a table without times: the column that names the rows."""
    if plan.having("host"):
        return
    named = plan.named(words.HOST)
    texts = [column for column in plan.having(None) if column.kind == "text"]
    if plan.layout != "rows" and not texts:
        named = [column for column in named if _could_name(column) and not _counts_rows(column)]
    distinct = next((column for column in named if _all_distinct(column)), None)
    if not named:
        first = plan.having("metric") and texts[:1]
        distinct = next(iter(first or filter(_all_distinct, texts)), None)
    plan.assign([distinct] if distinct else named[:1], "host")


def _find_category(plan: Plan) -> None:
    """In rows of a host, an error type and a count: the error type."""
    host, rest = plan.having("host")[0], plan.having(None)
    if plan.having("metric") or _all_distinct(host):
        return
    counts = plan.having("value") or [c for c in rest if c.kind == "number" and not _names_attribute(c)]
    for column in rest if len(counts) == 1 else ():
        if column not in counts and not follows(column.distinct[0], host.distinct[0]):
            plan.assign([column], "metric")
            return


def _sort_out_the_rest(plan: Plan) -> None:
    """Values and attributes, and what is neither."""
    long, categories = plan.layout == "long", plan.layout == "categories"
    numbering = [c for c in plan.having(None) if c.key in words.ROW_NUMBER or c.name == "column 1"]
    plan.ignore([column for column in numbering if _counts_rows(column)], "it only numbers the rows")
    if plan.layout != "wide":
        empty = [c for c in plan.having(None) if c.cells.null_count == len(c.cells)]
        plan.ignore(empty, "no cell holds anything")
    if long and not plan.having("value"):
        plan.assign(plan.named(words.VALUE)[:1], "value")

    numeric = [
        c for c in plan.having(None) if c.kind == "number" or (c.kind == "empty" and plan.layout == "wide")
    ]
    values = [column for column in numeric if column.key not in words.ANNOTATION]
    if plan.layout != "wide":
        values = [column for column in values if not _names_attribute(column)]
    if long and plan.having("host"):
        varying = [c for c in values if words.measured(c.name) or not _describes_hosts(c, plan)]
        values = varying if varying or plan.having("value") else values
    if categories and len(values) > 2:
        plan.ignore(
            [column for column in values if column.key in words.TOTAL], "it sums up the other columns"
        )
    plan.assign([column for column in values if column.name not in plan.roles], "value")

    if not categories:
        marks = [
            c
            for c in plan.having(None)
            if c.kind in ("flag", "date") or c.key in words.ANNOTATION or not long
        ]
        plan.ignore(
            [column for column in marks if not _is_steady(column, plan)],
            "it marks rows and is no measurement; give it the role 'value' to keep it",
        )
    plan.assign(plan.having(None), "attribute")


def _names_attribute(column: Column) -> bool:
    padded = column.is_text and any(re.fullmatch(r"0\d+", cell) for cell in column.sample)
    return padded or column.key in words.HOST or column.key.rpartition("_")[2] in words.ATTRIBUTE


def _describes_hosts(column: Column, plan: Plan) -> bool:
    """Whether numbers differ between hosts but never within one, as a count of cores does."""
    hosts, names = plan.having("host")[0].distinct
    probed = column.cells.filter(hosts < _PROBED_HOSTS)
    if len(hosts) < 2 * len(names) or pc.count_distinct(probed).as_py() > min(len(names), _PROBED_HOSTS):
        return False
    return _is_steady(column, plan) and (len(column.distinct[1]) > 1 or bool(plan.having("metric")))


def _is_steady(column: Column, plan: Plan) -> bool:
    if hosts := plan.having("host"):
        return follows(column.distinct[0], hosts[0].distinct[0])
    return column.kind == "text" and len(column.distinct[1]) == 1


def _all_distinct(column: Column) -> bool:
    codes, values = column.distinct
    return len(values) == np.count_nonzero(codes >= 0)


def _is_whole(column: Column) -> bool:
    return all(re.fullmatch(r"-?\d+(\.0*(e\+00)?)?", cell) for cell in column.sample)


def _could_name(column: Column) -> bool:
    """False for the readings of a host that is called "server" or "node"."""
    return column.kind != "number" or _is_whole(column) or column.key.endswith("id")


def _counts_rows(column: Column) -> bool:
    return column.kind == "number" and _is_whole(column) and _all_distinct(column)
