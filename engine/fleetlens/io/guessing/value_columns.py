"""Which of a table's remaining columns are values, which are attributes, and which are neither."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fleetlens.io.assembly.codes import combined, follows
from fleetlens.io.guessing.plan import Plan, counts_rows, holds_epochs, is_whole
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Column

_PROBED_HOSTS = 20
_PROBED_ROWS = 100_000
_ENOUGH_ROWS = 10  # to tell a habit from chance


def find_values(plan: Plan, columns: str | None) -> None:
    """Give a role to every column that has none yet."""
    long, categories = plan.layout == "long", plan.layout == "categories"
    plan.ignore([c for c in plan.having(None) if _numbers_rows(c, plan)], "it only numbers the rows")
    if plan.layout != "wide":
        plan.ignore([column for column in plan.having(None) if column.is_blank], "no cell holds anything")
    if long and not plan.having("value"):
        plan.assign(plan.named(words.VALUE)[:1], "value")

    numeric = [
        c for c in plan.having(None) if c.kind == "number" or (c.kind == "empty" and plan.layout == "wide")
    ]
    values = [column for column in numeric if column.key not in words.ANNOTATION]
    if plan.having("time"):
        extras = [column for column in values if _is_bookkeeping(column, plan)]
        if len(extras) < len(values) + len(plan.having("value")):
            plan.ignore(extras, "it is bookkeeping and no measurement; give it the role 'value' to keep it")
            values = [column for column in values if column not in extras]
    if plan.layout != "wide":
        values = [column for column in values if not names_attribute(column) or _is_usage(column, plan)]
    if long and plan.having("host"):
        varying = [column for column in values if not _describes_hosts(column, plan)]
        values = varying if varying or plan.having("value") else values
        if plan.having("time") and len(values) + len(plan.having("value")) > 1:
            plan.assign(_dimensions(plan, values), "attribute")
    if not values and not plan.having("value") and plan.having("time"):
        values = [column for column in plan.having(None) if column.kind == "flag"]
    # Among one machine's metrics, as beside "used" and "free", a total is a metric too.
    totals = [column for column in values if column.key in words.TOTAL]
    if len(values) > len(totals) + 1 and totals and (categories or _are_hosts(values, plan, columns)):
        plan.ignore(totals, "it sums up the other columns")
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


def _numbers_rows(column: Column, plan: Plan) -> bool:
    if column.kind != "number":
        return False
    leads = column is plan.table.columns[0] and plan.table.has_header and bool(plan.having("time"))
    if leads and column.key in ("column_1", "unnamed_0"):  # an index, which starts anew in joined frames
        return is_whole(column)
    if leads and len(plan.table) >= _ENOUGH_ROWS and len(plan.table.columns) > 2:
        start = [str(cell) for cell in column.cells[:_ENOUGH_ROWS].to_pylist()]
        if start == [str(row + 1) for row in range(_ENOUGH_ROWS)]:
            return counts_rows(column)
    unnamed = column.name == "column 1" or (
        plan.layout == "long" and plan.table.has_header and re.fullmatch(r"column \d+", column.name)
    )
    return bool(column.key in words.ROW_NUMBER or unnamed) and counts_rows(column)


def _is_bookkeeping(column: Column, plan: Plan) -> bool:
    if re.search(r"(time|timestamp|(^|_)(ts|at|start|end))$", column.key) and not words.measured(column.name):
        return holds_epochs(column)
    if plan.layout == "wide":  # where any other name may be a host's
        return column.key in words.CALENDAR[:5] or column.name in words.SPLUNK_EXTRAS
    return column.key in words.BOOKKEEPING + words.CALENDAR or set(column.sample) == {"-1"}  # sar's all CPUs


def _are_hosts(values: list[Column], plan: Plan, columns: str | None) -> bool:
    if plan.layout != "wide" or not plan.having("time") or columns == "metrics":
        return False
    return columns == "hosts" or not any(words.measured(column.name) for column in values)


def names_attribute(column: Column) -> bool:
    """Whether a column of numbers holds names, as its own name or its leading zeros show."""
    padded = column.is_text and any(re.fullmatch(r"0\d+", cell) for cell in column.sample)
    return padded or column.key in words.HOST or column.key.rpartition("_")[2] in words.ATTRIBUTE


def _is_usage(column: Column, plan: Plan) -> bool:
    """Whether a name such as cpu_cores is what a host uses, which keeps changing, and not what it has."""
    ending = column.key.rpartition("_")[2]
    if not words.measured(column.name) or ending in ("id", *words.VERSION):
        return False
    if not (plan.having("time") and plan.having("host")):
        return False
    hosts, names = plan.having("host")[0].distinct
    return bool(combined(hosts, column.distinct[0]).max() >= 2 * len(names))


def _describes_hosts(column: Column, plan: Plan) -> bool:
    """Whether numbers differ between hosts but never within one, as a count of cores does."""
    hosts, names = plan.having("host")[0].distinct
    # A measurement too can stand still for a few steps.
    enough = _ENOUGH_ROWS if words.measured(column.name) and not plan.having("value") else 2
    if len(hosts) < enough * len(names):
        return False
    probed = column.cells.filter(hosts < _PROBED_HOSTS)
    # Beside a metric and its value, a column may change once a host, as its memory does at a resize.
    lenient = plan.having("metric") and plan.having("value") and len(hosts) >= _ENOUGH_ROWS * len(names)
    if pc.count_distinct(probed).as_py() > (2 if lenient else 1) * min(len(names), _PROBED_HOSTS):
        return False
    if lenient:
        return bool(combined(hosts, column.distinct[0]).max() < 2 * len(names))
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
