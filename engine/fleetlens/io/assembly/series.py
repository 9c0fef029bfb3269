"""Labelled series, the form that every layout takes, and how they become hosts and metrics."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.compute import map_threads
from fleetlens.io.assembly.codes import combined, first_rows, follows, look_up
from fleetlens.io.errors import quoted
from fleetlens.io.parsing import words
from fleetlens.io.parsing.labels import HOST, METRIC
from fleetlens.io.parsing.table import numbered
from fleetlens.io.parsing.times import Axis
from fleetlens.text.lists import listing
from fleetlens.text.numbers import counted

# Prometheus repeats a series for five minutes after it ends, so its successor overlaps it a little.
_LONGEST_HANDOVER = 30


@dataclass
class Samples:
    """Values with the row and the time of each, or a matrix with those of its rows and columns."""

    rows: np.ndarray
    times: np.ndarray  # places on an Axis
    values: np.ndarray
    taken: np.ndarray | None = None  # the epoch seconds of each, where those are not the axis' own

    @property
    def dense(self) -> bool:
        return self.values.ndim == 2

    def listed(self) -> Samples:
        """The same samples, one by one."""
        if not self.dense:
            return self
        rows, columns = np.nonzero(~np.isnan(self.values))
        return Samples(self.rows[rows], self.times[columns], self.values[rows, columns])

    def at_times(self, kept: np.ndarray) -> Samples:
        """The samples at those places on the axis that are ``kept``."""
        if kept.all():
            return self
        keep = kept[self.times]
        return Samples(self.rows, self.times[keep], self.values[:, keep]) if self.dense else self.take(keep)

    def take(self, chosen: np.ndarray) -> Samples:
        """Some of the samples, or some rows of the matrix."""
        times = self.times if self.dense else self.times[chosen]
        taken = None if self.taken is None else self.taken[chosen]
        return Samples(self.rows[chosen], times, self.values[chosen], taken)


@dataclass
class Measure:
    """One column of values, whose rows are series, and the unit of each series."""

    name: str | None  # None if the name says nothing, as "value" does
    samples: Samples
    units: np.ndarray


@dataclass
class Part:
    """What one source adds to a fleet. The rows of its samples are the rows of ``attributes``."""

    name: str
    stem: str
    axis: Axis
    attributes: pd.DataFrame  # indexed by host
    host_labels: list[str] = field(default_factory=list)  # the Prometheus labels that named the hosts
    identity: pd.DataFrame | None = None  # their values for each host, if there are several
    metrics: dict[str | None, Samples] = field(default_factory=dict)
    units: dict[str | None, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # as declared, by metric family
    repeats: bool = False  # whether each step holds the latest sample before it, as in a range query


def identify(
    name: str, stem: str, axis: Axis, labels: pd.DataFrame, measures: list[Measure], notes: list[str]
) -> Part:
    """Sort series, each with a row of ``labels``, into hosts and metrics."""
    labels = labels.reset_index(drop=True)
    hosts = labels.pop(HOST).astype("str").fillna(stem) if HOST in labels else pd.Series(stem, labels.index)
    has_metrics, naming = METRIC in labels, list(labels.attrs.pop(HOST, []))
    metrics = labels.pop(METRIC).astype("str").fillna("") if has_metrics else pd.Series("", labels.index)
    (host_codes, host_names), (metric_codes, metric_names) = _one_spelling(hosts), _one_spelling(metrics)
    if len(host_names) < len(hosts):
        plain = pd.Series(host_names[host_codes]), pd.Series(metric_names[metric_codes])
        distinct = _tell_apart(*plain, hosts, labels, measures[0].samples, notes, naming)
        (host_codes, host_names), (metric_codes, metric_names) = map(pd.factorize, distinct)
    attributes = _latest(labels, host_codes, metric_codes, axis, measures[0].samples, notes)
    part = Part(name, stem, axis, attributes.set_axis(host_names), naming)
    if len(naming) > 1:
        identity = pd.DataFrame(
            {label: labels[label].fillna("") if label in labels else hosts for label in naming}
        )
        varies = (identity.groupby(host_codes).transform("nunique") > 1).to_numpy()
        part.identity = identity.mask(varies).iloc[first_rows(host_codes)]
    for measure in measures:
        for code, samples in enumerate(_by_metric(measure.samples, metric_codes, len(metric_names))):
            column = None if has_metrics and metric_names[code] and len(measures) == 1 else measure.name
            metric = " ".join(filter(None, (metric_names[code], column))) or None
            part.metrics[metric] = replace(samples, rows=look_up(host_codes.astype(np.int32), samples.rows))
            units = sorted(set(measure.units[metric_codes == code]) - {""})
            if len(units) > 1:
                notes.append(
                    f"The series of {quoted(metric or stem)} are in different units: {listing(units)}."
                )
            part.units[metric] = units[0] if len(units) == 1 else ""
    return part


def _one_spelling(names: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """`pandas.factorize`, taking names that differ only by case as one, in the commonest spelling."""
    codes, spellings = pd.factorize(names)
    plain = pd.Index(pc.utf8_normalize(pa.array(spellings), "NFKC"), dtype="str").str.lower().str.rstrip(".")
    if plain.equals(spellings):
        return codes, spellings
    folded = pd.factorize(plain)[0]
    order = np.lexsort((spellings != plain, -np.bincount(codes)))  # among equals, the plainest
    return folded[codes], spellings[order[first_rows(folded[order])]]


def _tell_apart(
    hosts: pd.Series,
    metrics: pd.Series,
    spelled: pd.Series,
    labels: pd.DataFrame,
    samples: Samples,
    notes: list[str],
    naming: list[str],
) -> tuple[pd.Series, pd.Series]:
    """Names under which no two series run side by side.

    Series of one host and metric that follow one another, as across an upgrade, keep one name. Those that
    run together, as a host's disks do, get the label that differs in their name, or the case in which the
    host was ``spelled``. A label that joins the hosts' names joins ``naming`` too.
    """

    metric_codes = pd.factorize(metrics)[0]
    groups = combined(pd.factorize(hosts)[0], metric_codes)
    if groups.max() + 1 == len(groups):
        return hosts, metrics
    listed = samples.listed()
    clashing = _side_by_side(groups, np.ones(len(groups), bool), listed)
    for label in [
        None,
        *sorted(labels, key=lambda name: words.key(name).rpartition("_")[2] in words.VERSION),
    ]:
        if not clashing.any():
            break
        values = spelled if label is None else labels[label].astype("str")
        codes = pd.factorize(values)[0]
        if follows(codes[clashing], groups[clashing]):
            continue
        finer = combined(groups, codes)
        if _overlap(finer, clashing, listed)[0].sum() == _overlap(groups, clashing, listed)[0].sum():
            continue
        if label is None:
            hosts = spelled
        else:
            affected = np.isin(metric_codes, metric_codes[clashing]) & (codes >= 0)
            tag = (f" {label}=" + values).where(affected, "")
            if _is_shared(hosts[affected], values[affected], metrics.nunique()):
                alone = affected & (metrics == "") & values.str.match("[A-Za-z]")
                metrics, kind = (metrics + tag).str.strip().mask(alone, values), "metric"
                del labels[label]
            else:
                hosts, kind = hosts + tag, "host"
                naming += [label] * bool(naming)
            notes.append(
                f"A host has several series at once, so {quoted(label)} became part of the {kind}'s name."
            )
        groups = finer
        clashing = _side_by_side(groups, clashing, listed)
    if samples.dense and clashing.any():
        copies = pd.DataFrame({"host": hosts, "metric": metrics})[clashing]
        notes.append(
            f"Several series are called {quoted(copies['host'].iloc[0])}; repeated names were numbered."
        )
        hosts = hosts.mask(clashing, copies.groupby("metric")["host"].transform(numbered))
    return hosts, metrics


def _overlap(groups: np.ndarray, among: np.ndarray, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """For each group of series, how many times another of its series had too, and how many it has in all."""
    count = groups.max() + 1
    chosen = (among & (np.bincount(groups)[groups] > 1))[samples.rows]
    rows, width = samples.rows[chosen].astype(np.int64), int(samples.times.max(initial=0)) + 1
    rows, times = np.divmod(pd.unique(rows * width + samples.times[chosen]), width)
    distinct = np.bincount(pd.unique(groups[rows] * width + times) // width, minlength=count)
    return np.bincount(groups[rows], minlength=count) - distinct, distinct


def _side_by_side(groups: np.ndarray, among: np.ndarray, samples: Samples) -> np.ndarray:
    shared, times = _overlap(groups, among, samples)
    return ((2 * shared > times) | (shared > _LONGEST_HANDOVER))[groups]


def _is_shared(hosts: pd.Series, values: pd.Series, n_metrics: int) -> bool:
    """Whether hosts have a label's values in common, as they do disk names and do not container ids."""
    if hosts.nunique() == 1:
        return n_metrics > 1
    pairs = len(pd.DataFrame({"host": hosts, "value": values}).drop_duplicates())
    return pairs >= values.nunique() * max(1.5, hosts.nunique() / 4)


def _latest(
    labels: pd.DataFrame,
    hosts: np.ndarray,
    metrics: np.ndarray,
    axis: Axis,
    samples: Samples,
    notes: list[str],
) -> pd.DataFrame:
    """Each host's attributes: those of its latest series that gives them."""
    if hosts.max() + 1 == len(hosts):
        return labels
    changing = [name for name in labels if not follows(pd.factorize(labels[name])[0], hosts)]
    if not changing:
        return labels.iloc[first_rows(hosts)]
    if axis.kind != "categories":
        samples = samples.listed()
        ends = np.full(len(labels), np.iinfo(np.int64).min)
        np.maximum.at(ends, samples.rows, axis.ticks[samples.times])
        order = np.argsort(ends, kind="stable")
        labels, hosts, metrics = labels.iloc[order], hosts[order], metrics[order]
    for name in changing:
        changed = (labels[name].groupby([hosts, metrics]).nunique() > 1).groupby(level=0).any().sum()
        if changed:
            notes.append(
                f"{quoted(name)} changes on {counted(int(changed), 'host')}; the latest value was kept."
            )
    return labels.groupby(hosts).last()


def _by_metric(samples: Samples, metrics: np.ndarray, count: int) -> list[Samples]:
    if count == 1:
        return [samples]
    codes = look_up(metrics.astype(np.min_scalar_type(count)), samples.rows)  # narrow, for a radix sort
    order = np.argsort(codes, kind="stable")
    pieces = np.split(order, np.searchsorted(codes, np.arange(1, count, dtype=codes.dtype), sorter=order))
    return map_threads(samples.take, pieces)
