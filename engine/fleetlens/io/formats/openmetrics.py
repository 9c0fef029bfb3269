"""OpenMetrics text with times, as ``promtool`` backfills it."""

import re

from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.formats.delimited import read_rows
from fleetlens.io.parsing.table import Table
from fleetlens.text.numbers import counted

START = re.compile(rb'\s*# (TYPE|HELP|UNIT) [\w"]')

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_LABELS = rf'\{{(?:[^"}}\n]++|{_STRING})*+\}}'
# The name comes before the labels or, since Prometheus 3, in quotes among them.
_LINE = re.compile(
    rf"(?m)^[ \t]*+(?:([A-Za-z_:][\w:.-]*+|(?=\{{))[ \t]*+({_LABELS})?+[ \t]*+(\S+)[ \t]+(\d\S*)|([^#\s].*))"
)
_TYPE = re.compile(rf"(?m)^# TYPE ({_STRING}|\S+) (\w+)")


def read_openmetrics(text: str, table: Table) -> None:
    """Fill ``table`` with a row for each sample."""
    lines = _LINE.findall(text)
    rows = [[name + (labels or "{}"), value, time] for name, labels, value, time, _ in lines if time]
    if not rows:
        raise Unreadable("its samples have no times; save the reply to a range query instead")
    if others := [other for *_, other in lines if other]:
        table.notes.append(
            f"Left out {counted(len(others), 'line')} with no sample and time, such as {quoted(others[0])}."
        )
    table.types = {name.strip('"'): kind.lower() for name, kind in _TYPE.findall(text)}
    read_rows([["series", "value", "time"], *rows], table)
