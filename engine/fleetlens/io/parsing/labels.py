"""What the names of series say, above all label sets such as ``cpu{instance="a", rack="r1"}``."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fleetlens.io.parsing import words
from fleetlens.io.parsing.units import scale_of, split_unit

# The two columns of a table of labels that are no attributes.
HOST = "__host__"
_NESTED = 1.2  # outer hosts to each inner one, below which the inner ones lie within them
METRIC = "__name__"

_LABEL_SET = re.compile(r"([^{}]*)\{(.*)\}([^{}]*)", re.DOTALL)
_LABEL = re.compile(r'\s*"?([\w.\-/ ]+?)"?\s*[=:]\s*(?:"((?:[^"\\]|\\.)*)"|([^,"]*))\s*(?:,|$)')
# Prometheus 3 writes a name with dots in quotes, among the labels: {"mem.used",instance="a"}.
_QUOTED_NAME = re.compile(r'^((?:(?:[^",]++|"(?:[^"\\]|\\.)*+")++,)*?\s*)("(?:[^"\\]|\\.)*+")(?=\s*(?:,|$))')
_TAGS = re.compile(r"[\w.-]+(?:=|:(?!\d+$))[^,{}]*(?:, ?[\w.-]+[=:][^,{}]*)*")  # but not host:port
_NUMBERED = re.compile(r"[-.]\d+|(?<=[a-z])0\d+")
_SECOND_LEVEL = re.compile(r'\{host="(.*)"\}')
# How legends join a host and a metric: Windows' \\host\counter, and either order around a mark.
_COUNTER_PATH = re.compile(r"\\\\([^\\]+)\\(.+)")
_LEGEND_MARKS = (": ", " - ", ".", " ")


def joined_levels(headers: Sequence[object]) -> list[str]:
    """Headers as text. Tuples are (metric, host) as `DataFrame.pivot` gives them, unless plainly reversed."""
    levels = [[str(part) for part in h if part != ""] if isinstance(h, tuple) else [str(h)] for h in headers]
    pairs = [parts for parts in levels if len(parts) > 1]
    if pairs and _metric_share([p[-1] for p in pairs]) > _metric_share([p[0] for p in pairs]):
        levels = [parts[-1:] + parts[:-1] for parts in levels]
    return [f'{p[0]}{{host="{"/".join(p[1:])}"}}' if len(p) > 1 else "".join(p) for p in levels]


def without_levels(header: str) -> str:
    """Undo `joined_levels`, for a table whose hosts are in a column: its levels are such as (cpu, max)."""
    return _SECOND_LEVEL.sub(r" \1", header)


def split_legends(names: Sequence[str]) -> pd.DataFrame | None:
    """A host and a metric for each name, if the names cross several hosts with several metrics."""
    paths = [match.groups() for match in map(_COUNTER_PATH.fullmatch, names) if match]
    if len(paths) == len(names):
        return pd.DataFrame(paths, columns=[HOST, METRIC])
    for mark in (mark for mark in _LEGEND_MARKS if all(mark in name for name in names)):
        for split in (str.partition, str.rpartition):
            left, _, right = zip(*(split(name, mark) for name in names), strict=True)
            if min(len(set(left)), len(set(right))) < 2 or 3 * len(names) <= 2 * len(set(left)) * len(
                set(right)
            ):
                continue
            for hosts, metrics in ((left, right), (right, left)):
                if _metric_share(metrics) > 0.5 and not any(map(words.measured, set(hosts))):
                    return pd.DataFrame({HOST: hosts, METRIC: metrics})
    return None


def _metric_share(names: Sequence[str]) -> float:
    """The share of distinct names that say what was measured, and are not numbered as mem-01 is."""
    return float(np.mean([bool(words.measured(name)) and not _NUMBERED.search(name) for name in set(names)]))


def parse_label_sets(names: Sequence[str]) -> pd.DataFrame | None:
    """A row of labels for each name, or None unless most names are label sets or all are tags of hosts."""
    if all(map(_TAGS.fullmatch, names)) and any(
        words.key(label) in words.HOST for label, *_ in _LABEL.findall(names[0])
    ):
        names = [f"{{{name}}}" for name in names]
    if 2 * sum("{" in name for name in names[:100]) <= min(len(names), 100):
        return None
    sets = []
    for name in names:
        match = _LABEL_SET.fullmatch(name)
        inside = _QUOTED_NAME.sub(rf"\1{METRIC}=\2", match[2]) if match else ""
        labels = {
            label: re.sub(r"\\(.)", r"\1", in_quotes) or bare.strip()
            for label, in_quotes, bare in _LABEL.findall(inside)
        }
        if match and (metric := match[1].strip()) and words.key(metric) not in words.VALUE:
            # Within an expression, as in rate(sent_total{…}[5m]), the name is a rate's and not a counter's.
            labels.setdefault(METRIC, metric + match[3] * (metric.count("(") > metric.count(")")))
        sets.append(labels or {HOST: name})
    return label_table(sets)


def label_table(sets: Sequence[Mapping[str, str]], roles: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A row for each label set, with the host under `HOST`. ``attrs`` names the labels that it is made of."""
    labels = pd.DataFrame(list(sets), index=range(len(sets)), dtype="str")
    having = {
        role: [name for name in labels if (roles or {}).get(name) == role]
        for role in ("host", "metric", "ignore")
    }
    labels = labels.where(labels != "").drop(columns=having["ignore"])
    for name in having["metric"]:
        labels[METRIC] = labels.get(METRIC, "") + (f" {name}=" + labels.pop(name)).fillna("")
    given = labels.pop(HOST) if HOST in labels else pd.Series(index=labels.index, dtype="str")
    naming = having["host"] or _naming_labels(labels[[name for name in labels if name not in (roles or {})]])
    if len(naming) > 1:
        hosts = labels[naming[0]].str.cat(labels[naming[1:]], sep="/", na_rep="")
    elif naming and labels[naming[0]].isna().any() and "instance" in labels.columns.drop(naming):
        # As with cAdvisor's series for the machine itself, among those of its pods.
        hosts, naming = labels[naming[0]].fillna(labels["instance"]), [*naming, "instance"]
    else:
        hosts = labels.pop(naming[0]) if naming else given
    labels[HOST] = hosts.fillna(given)
    labels.attrs[HOST] = naming
    return labels


def _naming_labels(labels: pd.DataFrame) -> list[str]:
    others = [name for name in labels if name != METRIC]
    named = sorted(
        (n for n in others if words.key(n) in words.HOST), key=lambda n: words.HOST.index(words.key(n))
    )
    if named:
        # The surest name gives way if it tells no series apart.
        label = next((name for name in named if labels[name].nunique() > 1), named[0])
        if labels[named[0]].nunique() == 1 and METRIC in labels and labels[METRIC].nunique() > 1:
            label = named[0]
        label = finest_machine(label, {name: pd.factorize(labels[name])[0] for name in named})
        # A pod's name is its own only within a namespace of a cluster.
        spaces = labels.filter(["cluster", "namespace"] if words.key(label) in words.POD else [])
        return [*(name for name in spaces if spaces[name].groupby(labels[label]).nunique().max() > 1), label]
    steady = [name for name in others if words.key(name) not in words.VERSION] or others
    if not (varying := [name for name in steady if labels[name].nunique() > 1] or steady[:1]):
        return []
    finest = max(varying, key=lambda name: labels[name].nunique())
    return [finest] if labels[finest].nunique() == len(labels[varying].drop_duplicates()) else varying


def finest_machine(surest: str, codes: Mapping[str, np.ndarray]) -> str:
    """Of the labels or columns that name hosts: the surest, unless its hosts hold several of another's.

    An exporter speaks for many pods, and a node runs many. Disks, whose names all machines share, differ.
    """
    for name, inner in codes.items():
        outer, count = codes[surest], inner.max() + 1
        if words.key(name) in words.MACHINE and count > outer.max() + 1:
            pairs = pd.unique((inner.astype(np.int64) * (outer.max() + 2) + outer + 1)[inner >= 0])
            # A pod that keeps its name may move, and is still one pod.
            if words.key(name) in words.POD or len(pairs) < _NESTED * count:
                surest = name
    return surest


def names_and_units(headers: Sequence[str]) -> list[tuple[str, str]]:
    """Each header without its unit, unless only the units tell the headers apart."""
    pairs = [split_unit(header) for header in headers]
    if len({name for name, _ in pairs}) == len(pairs):
        return pairs
    return [(header, unit) for header, (_, unit) in zip(headers, pairs, strict=True)]


def are_metrics(names: Sequence[str], units: np.ndarray, values: np.ndarray) -> bool:
    """Whether units or names show columns to be different measurements, and not one of many hosts."""
    if len({scale_of(unit)[1] for unit in units} - {""}) > 1:
        return True
    measured = [words.measured(name) for name in names]
    if len(names) == 1:
        return bool(measured[0]) or words.key(names[0]) in words.VALUE
    if _differ_by_number(names):
        return False
    some_have_units = any(units) and bool(np.nan_to_num(values[units == ""]).any())
    return some_have_units or (2 * sum(map(bool, measured)) >= len(names) and len(set(measured)) > 1)


def are_hosts(names: Sequence[str]) -> bool:
    """Whether the names in a column headed "metric" are plainly those of hosts."""
    return _differ_by_number(names) and _metric_share(names) == 0 and not any("{" in name for name in names)


def _differ_by_number(names: Sequence[str]) -> bool:
    """As hosts of one kind do: mem-01 and mem-02."""
    return len({_NUMBERED.sub("", name) for name in names}) < len(names)
