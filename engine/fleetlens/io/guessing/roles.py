"""The layout of a table, and the columns that give each value its time, its host and its metric."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from fleetlens.io.assembly.codes import follows
from fleetlens.io.guessing.plan import (
    Plan,
    all_distinct,
    counts_rows,
    holds_bare_times_of_day,
    holds_epochs,
    is_clock,
    is_whole,
)
from fleetlens.io.guessing.step_columns import step_columns
from fleetlens.io.guessing.value_columns import find_values, names_attribute
from fleetlens.io.parsing import words
from fleetlens.io.parsing.labels import finest_machine
from fleetlens.io.parsing.table import Column, Table

_PROBED_COLUMNS = 20


def plan_for(table: Table, given: Mapping[str, str], columns: str | None) -> Plan:
    """Keep the roles that the user has ``given`` and find the others."""
    plan = Plan(table, {column.name: given[column.name] for column in table.columns if column.name in given})
    plan.ignore(
        [column for column in plan.having(None) if column.kind == "other"], "neither numbers nor text"
    )
    keyed = {column.key: column for column in table.columns}
    if {"us", "sy", "id"} <= set(keyed):  # vmstat and top
        keyed["id"].key = "idle"
    if steps := step_columns(plan, columns):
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
    find_values(plan, columns)
    return plan


def _find_time(plan: Plan) -> None:
    if plan.having("time"):
        return
    open_ = plan.having(None)
    dates = [column for column in open_ if column.kind == "date"]
    named = [c for c in open_ if words.names_time(c.key) and c.kind not in ("empty", "flag")]
    hosts = plan.having("host") or [c for c in plan.named((*words.SURE_HOST, "name")) if c.kind == "text"]
    if len(dates) > 1:  # a date that each host keeps, such as that of its last boot, comes last
        dates.sort(
            key=lambda c: (c not in named, bool(hosts) and follows(c.distinct[0], hosts[0].distinct[0]))
        )
    found = dates or named
    found = found or [c for c in open_[:_PROBED_COLUMNS] if not words.measured(c.name) and is_clock(c)]
    found = found or list(filter(_heads_rows_with_times, open_[:1]))
    if (
        dates
        and hosts
        and not plan.named(words.VALUE)
        and len(hosts[0].distinct[1]) > max(1, 0.9 * len(plan.table))
    ):
        return  # such as the day on which each host was installed, in an inventory that may list a few twice
    days = [c for c in dates if all(re.search(r"^[^:]*$| 00:00:00$", cell) for cell in c.sample)]
    days += [c for c in named if c.kind == "number" and all(re.fullmatch(r"20\d{6}", x) for x in c.sample)]
    of_day = [c for c in dates if re.match(words.TIME_OF_DAY, c.sample[0])]
    of_day += filter(holds_bare_times_of_day, named if days else [])
    # A whole time outranks the day and the hour by which a table is partitioned.
    whole = [c for c in named if c not in days + of_day and (c.kind == "date" or holds_epochs(c))]
    parts = [c for c in plan.named((*words.CALENDAR, "hr")) if c.kind == "number"]
    of_day = of_day[:1] or [c for c in parts if c.key not in words.CALENDAR[:3]]
    if whole and days:
        found = whole[:1]
    elif days and of_day and of_day[0].key not in ("minute", "second"):
        found = days[:1] + of_day
    elif not found and tuple(c.key for c in parts[:3]) == words.CALENDAR[:3]:
        found = parts
    else:
        found = found[:1]
    plan.assign(found, "time")


def _heads_rows_with_times(column: Column) -> bool:
    """Whether a first column holds elapsed times, or times in a spelling that must not pass for hosts."""
    if pa.types.is_duration(column.cells.type):
        return column.name == "index"
    return column.kind == "text" and all(re.search(r"\d.* \d\d?:\d\d\b", cell) for cell in column.sample)


def _find_metric(plan: Plan) -> None:
    if not plan.having("metric"):
        named = [column for column in plan.named(words.METRIC) if column.kind == "text"]
        # InfluxDB names a metric in two parts.
        plan.assign(named if {c.key for c in named} == {"measurement", "field"} else named[:1], "metric")


def _find_host(plan: Plan) -> None:
    """In a table with times: the column that tells apart the rows of one time."""
    if plan.having("host"):
        return
    named = [column for column in plan.named(words.HOST) if _could_name(column)]
    named = [column for column in named if column.kind != "number" or not all_distinct(column)]
    if named and named[0].key in words.SURE_HOST:
        machines = {
            column.name: column for column in named if column is named[0] or column.key in words.MACHINE
        }
        codes = {name: column.distinct[0] for name, column in machines.items() if len(machines) > 1}
        plan.assign([machines[finest_machine(named[0].name, codes)]], "host")
        return
    times = plan.having("time")[-1].distinct[0]
    together = np.flatnonzero(times == np.bincount(times + 1)[1:].argmax()) if times.max() >= 0 else times[:0]
    numeric = [column for column in plan.having(None) if column.kind == "number"]
    candidates = named + [column for column in plan.having(None) if column.kind == "text"]
    if len(numeric) > 1 and len(times) >= 2 * (times.max() + 1):
        candidates += [
            c for c in numeric if is_whole(c) and c.key not in words.VALUE and not words.measured(c.name)
        ]

    def told_apart(column: Column) -> int:
        codes, values = column.distinct
        count = len(np.unique(codes[together]))
        return count if column.kind == "text" or len(values) <= min(2 * count, len(codes) / 2) else 0

    best = max(candidates, key=told_apart, default=None)
    if best and told_apart(best) > 1:
        plan.assign([best], "host")
    elif ids := [column for column in numeric if _takes_turns(column, plan.having("time")[-1])]:
        plan.assign(ids[:1], "host")
    elif repeating := [column for column in named if not all_distinct(column)]:
        plan.assign(repeating[:1], "host")


def _takes_turns(column: Column, time: Column) -> bool:
    """Whether numbers are the ids of series that run side by side, each sampled at times of its own."""
    if column.key == "idle" or not re.search(r"Id$|(?i:(^|_| |item|host)id$|^(index|gpu)$)", column.name):
        return False
    (ids, names), (times, stamps) = column.distinct, time.distinct
    in_time = ids[np.argsort(stamps.argsort().argsort()[times], kind="stable")]
    return bool(len(ids) >= 2 * len(names) and np.mean(in_time[1:] != in_time[:-1]) > 0.7)


def _find_row_names(plan: Plan) -> None:
    """In a table without times: the column that names the rows."""
    if plan.having("host"):
        return
    named = plan.named(words.HOST)
    texts = [column for column in plan.having(None) if column.kind == "text"]
    if plan.layout != "rows" and not texts:
        named = [column for column in named if _could_name(column) and not counts_rows(column)]
    distinct = next((column for column in named if all_distinct(column)), None)
    if not named:
        corner = plan.table.columns[0]
        if plan.layout == "rows" and plan.table.has_header and corner.name not in plan.roles:
            texts += [corner] if corner.key not in words.ANNOTATION and counts_rows(corner) else []
        first = plan.having("metric") and texts[:1]
        distinct = next(iter(first or filter(all_distinct, texts)), None)
    plan.assign([distinct] if distinct else named[:1], "host")


def _find_category(plan: Plan) -> None:
    """In rows of a host, an error type and a count: the error type."""
    host, rest = plan.having("host")[0], plan.having(None)
    if plan.having("metric") or all_distinct(host):
        return
    counts = plan.having("value") or [c for c in rest if c.kind == "number" and not names_attribute(c)]
    for column in rest if len(counts) == 1 else ():
        if column not in counts and not follows(column.distinct[0], host.distinct[0]):
            plan.assign([column], "metric")
            return


def _could_name(column: Column) -> bool:
    """False for the readings of a host that is called "server" or "node"."""
    return column.kind != "number" or is_whole(column) or column.key.endswith("id")
