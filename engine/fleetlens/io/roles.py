"""What each column of a table is: the time, the host, the metric's name, a value or an attribute."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fleetlens.io import words
from fleetlens.io.plan import Plan, all_distinct, counts_rows, is_clock, is_whole
from fleetlens.io.steps import step_columns
from fleetlens.io.table import Column, Table, follows

_PROBED_HOSTS = 20
_PROBED_ROWS = 100_000


def plan_for(table: Table, given: Mapping[str, str], columns: str | None) -> Plan:
    """Keep the roles that the user has ``given`` and find the others."""
    plan = Plan(table, {column.name: given[column.name] for column in table.columns if column.name in given})
    plan.ignore(
        [column for column in plan.having(None) if column.kind == "other"], "neither numbers nor text"
    )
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
    _sort_out_the_rest(plan)
    return plan


def _find_time(plan: Plan) -> None:
    if plan.having("time"):
        return
    open_ = plan.having(None)
    dates = [column for column in open_ if column.kind == "date"]
    named = [c for c in open_ if words.names_time(c.key) and c.kind not in ("empty", "flag")]
    found = sorted(dates, key=lambda column: column not in named) or named
    found = found or [c for c in open_[:_PROBED_HOSTS] if not words.measured(c.name) and is_clock(c)]
    hosts = plan.having("host") or [c for c in plan.named(words.HOST[:-2]) if c.kind == "text"]
    if dates and hosts and len(plan.table) > 1 and not plan.named(words.VALUE) and all_distinct(hosts[0]):
        return  # such as the day on which each host was installed
    days = [c for c in dates if all(re.search(r"^[^:]*$| 00:00:00$", cell) for cell in c.sample)]
    of_day = [c for c in dates if re.match(words.TIME_OF_DAY, c.sample[0])] or plan.named(("hour", "hr"))
    plan.assign(days[:1] + of_day[:1] if days and of_day else found[:1], "time")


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
    if named and named[0].key not in ("name", "id"):
        plan.assign(named[:1], "host")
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
    elif repeating := [column for column in named if not all_distinct(column)]:
        plan.assign(repeating[:1], "host")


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
    counts = plan.having("value") or [c for c in rest if c.kind == "number" and not _names_attribute(c)]
    for column in rest if len(counts) == 1 else ():
        if column not in counts and not follows(column.distinct[0], host.distinct[0]):
            plan.assign([column], "metric")
            return


def _sort_out_the_rest(plan: Plan) -> None:
    """Values and attributes, and what is neither."""
    long, categories = plan.layout == "long", plan.layout == "categories"
    numbering = [c for c in plan.having(None) if c.key in words.ROW_NUMBER or c.name == "column 1"]
    plan.ignore([column for column in numbering if counts_rows(column)], "it only numbers the rows")
    if plan.layout != "wide":
        plan.ignore([column for column in plan.having(None) if column.is_blank], "no cell holds anything")
    if long and not plan.having("value"):
        plan.assign(plan.named(words.VALUE)[:1], "value")

    numeric = [
        c for c in plan.having(None) if c.kind == "number" or (c.kind == "empty" and plan.layout == "wide")
    ]
    values = [column for column in numeric if column.key not in words.ANNOTATION]
    if plan.layout != "wide":
        values = [column for column in values if not _names_attribute(column)]
    if long and plan.having("host"):
        varying = [column for column in values if not _describes_hosts(column, plan)]
        values = varying if varying or plan.having("value") else values
        if plan.having("time") and len(values) + len(plan.having("value")) > 1:
            plan.assign(_dimensions(plan, values), "attribute")
    if not values and not plan.having("value") and plan.having("time"):
        values = [column for column in plan.having(None) if column.kind == "flag"]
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
    # A measurement too can stand still for a few steps.
    enough = 10 if words.measured(column.name) and not plan.having("value") else 2
    if len(hosts) < enough * len(names):
        return False
    probed = column.cells.filter(hosts < _PROBED_HOSTS)
    if pc.count_distinct(probed).as_py() > min(len(names), _PROBED_HOSTS):
        return False
    return _is_steady(column, plan) and (len(column.distinct[1]) > 1 or bool(plan.having("value")))


def _dimensions(plan: Plan, numeric: list[Column]) -> list[Column]:
    """Numbers that tell apart the rows of one host and time, as a core's number or a status code does."""
    rows = np.flatnonzero(plan.having("host")[0].distinct[0] < _PROBED_HOSTS)[:_PROBED_ROWS]
    texts = [column for column in plan.having(None) if column.kind == "text"]
    keys = plan.having("host") + plan.having("time") + plan.having("metric") + texts
    probe = pd.DataFrame({column.name: column.distinct[0][rows] for column in keys})
    found: list[Column] = []
    for column in sorted(filter(is_whole, numeric), key=lambda column: len(set(column.sample))):
        cells = len(probe) - probe.duplicated().sum()
        if 2 * len(probe) < 3 * cells or len(found) + 1 == len(numeric) + len(plan.having("value")):
            break
        finer = probe.assign(**{column.name: column.distinct[0][rows]})
        # The same few values come back at every time, as measurements do not.
        ways = (len(finer) - finer.duplicated().sum()) / cells
        if ways > 1.25 and finer[column.name].nunique() <= min(4 * ways, len(rows) / 2):
            found.append(column)
            probe = finer
    return found


def _is_steady(column: Column, plan: Plan) -> bool:
    if hosts := plan.having("host"):
        return follows(column.distinct[0], hosts[0].distinct[0])
    return column.kind == "text" and len(column.distinct[1]) == 1


def _could_name(column: Column) -> bool:
    """False for the readings of a host that is called "server" or "node"."""
    return column.kind != "number" or is_whole(column) or column.key.endswith("id")
