"""Which metrics are counters: by their declared type, or else by their names and behaviour together."""

import re
from collections.abc import Container, Mapping
from typing import Literal

import numpy as np

from fleetlens.io.assembly.rates import previous_steps

# What a name says: the convention for counters, a word that counters also use, or one that gauges do too.
type Hint = Literal["declared", "convention", "likely", "doubtful"]

_FAMILY = re.compile(r"(.*)[_.](total|count|sum|bucket)")
_ENDING = re.compile(r"(?i)(.*)[_. ](total|count|sum|bucket|counter)")
_LABELS_IN_NAME = re.compile(r" \S+=.*")
_CAPACITY = re.compile(
    r"(?i)(mem|memory|swap|disk|space|size|capacity|cores|cpus|inodes|hugepages|slots)(_[kmg]i?b|_bytes)?$"
)
# A count of things that happen only grows. A count of things that exist, such as threads, grows in a leak.
_HAPPENING = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:req(uest)?|response|call|quer(y|ie)|op(eration)?|transaction|event|error|failure|fault|exception"
    r"|timeout|retr(y|ie)|restart|hit|miss(e)?|read|write|packet|drop|collection|gc|eviction|commit|login"
    r"|invocation|execution|success|sent|received|processed|completed|failed|served|handled"
    r"|second|duration|latency|time|byte)(?i:s?)$"
)
# The counters of node_exporter, Telegraf and OpenTelemetry that have no ending, and often no type.
_KNOWN = re.compile(
    r"node_netstat_(?!.*(CurrEstab|Forwarding|DefaultTTL|MaxConn|Rto))\w+|node_vmstat_(?!nr_)\w+"
    r"|net_(bytes|packets|err|drop)_(recv|sent|in|out)|diskio_(reads|writes|\w+_bytes|\w+_time)|cpu_time_\w+"
    r"|(system|process|container|k8s[._](pod|node))[._](cpu[._]time|(disk|network|paging)[._]"
    r"(io|io_time|operations|operation_time|packets|errors|dropped|faults))"
)
_JUDGED_CELLS = 2**21


def hint(metric: str, types: Mapping[str, str], others: Container[str] = ()) -> Hint | None:
    """Why a metric may be a counter. ``types`` are those that its source declares, by family."""
    name = _LABELS_IN_NAME.sub("", metric)
    family = _FAMILY.fullmatch(name)
    if (own := types.get(name, "unknown")) not in ("unknown", "untyped"):
        return "declared" if own == "counter" else None
    if family and types.get(family[1]) in (
        ("counter",) if family[2] == "total" else ("histogram", "summary")
    ):
        return "declared"
    if _KNOWN.fullmatch(name):
        return "convention"
    if not (ending := _ENDING.fullmatch(name)):
        return None
    stem, word = ending[1], ending[2].lower()
    if word == "total":
        return "doubtful" if _CAPACITY.search(stem) else "convention"
    has_sum = metric.replace(name, name[: -len(word)] + "sum") in others
    return "likely" if word != "count" or has_sum or _HAPPENING.search(stem) else None


def is_counter(hinted: Hint | None, values: np.ndarray) -> bool:
    """A declared type settles it. A name counts only if the values rise, but for restarts."""
    if hinted is None or values.shape[1] < 2:
        return False
    if hinted == "declared":
        return True
    values = values[:: values.size // _JUDGED_CELLS + 1]
    before, after = np.take_along_axis(values, previous_steps(values), axis=1), values[:, 1:]
    rises, falls = np.count_nonzero(after > before), np.count_nonzero(after < before)
    # A restart falls most of the way to zero, and a lagging replica hardly at all; a gauge does in between.
    dips = np.count_nonzero((after < 0.99 * before) & (after > before / 2))
    if (values < 0).any() or 2 * falls > rises or 50 * dips > rises or (rises > 20 and 5 * falls > rises):
        return False
    if hinted == "convention":
        return bool(np.isfinite(after - before).any())
    return bool(rises >= 10 and (hinted == "likely" or rises > np.count_nonzero(after == before)))
