"""A partitioned Parquet data set as a fleet whose values stay in the files until a worker needs them.

Both halves go through the ordinary reader. Here it gets the names and attributes, with each row's number in
place of its values, so its answer says where every series lies. On the workers it gets the values alone.
"""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa

from fleetlens.distributed.tasks import as_task, compute, run_alone
from fleetlens.fleet import Fleet
from fleetlens.io.assembly.assemble import Assembly, assemble
from fleetlens.io.errors import NoValues, Unreadable, naming, quoted
from fleetlens.io.formats import parquet
from fleetlens.io.formats.files import name_of, stem_of
from fleetlens.io.guessing.layouts import TableReader
from fleetlens.io.guessing.plan import Layout, Plan
from fleetlens.io.guessing.roles import plan_for
from fleetlens.io.options import ReadOptions, check
from fleetlens.io.parsing.table import Table
from fleetlens.io.reader import read_plan
from fleetlens.receipt import Receipt
from fleetlens.text.lists import unknown_name


def spread(fleet: Fleet) -> Fleet:
    """A fleet from this machine's memory, to be worked on by the cluster."""
    return fleet.with_values(
        {metric: da.from_array(fleet.values(metric), ("auto", -1), name=False) for metric in fleet.metrics}
    )


def read_partitioned(folder: str | PathLike[str], **options: Unpack[ReadOptions]) -> Fleet:
    """As `fleetlens.read` on a folder of Parquet files, which every worker must see under the same path."""
    check(options)
    name, path = name_of(folder), Path(folder).resolve()
    with naming(name):
        if not path.is_dir():
            raise Unreadable("workers read a folder of Parquet files, and there is no such folder")
        sizes, schema = _survey(path)
        plan = _plan(path, sizes, schema, Table(name, stem_of(folder), []), options)
    fields = _fields(schema)
    steps = pa.schema(fields[column.name] for column in plan.having("value"))
    index = _index(plan, options)
    asked = options.get("counters")
    if unknown := [metric for metric in asked or () if metric not in index.metrics]:
        raise unknown_name("metric", unknown[0], index.metrics)
    axis_options: ReadOptions = options | {"inventory": None}
    values, probes = {}, []
    for metric in index.metrics:
        chosen = None if asked is None else [metric] if metric in asked else []
        reader = _ValueReader(path, steps, plan.layout, metric, axis_options | {"counters": chosen})
        with naming(name):
            values[metric], probe = _series(reader, sizes, index.values(metric)[:, 0])
        probes.append(probe)
    units = {metric: unit for probe in probes for metric, unit in probe.units.items()}
    counters = tuple(metric for probe in probes for metric in probe.receipt.counters)
    receipt = replace(index.receipt, zone=probe.receipt.zone, counters=counters, gaps=None, layout=None)
    return index.with_values(values, times=probe.times, units=units, receipt=receipt)


def _survey(folder: Path) -> tuple[dict[Path, int], pa.Schema]:
    """The number of rows in each part that has any, and their columns."""
    parts = parquet.parts_of(folder)
    outlines = compute(list(map(as_task(partial(_outline, folder)), parts)), "Opening the files")
    schema = parquet.common_schema(parts, [schema for _, schema in outlines])
    if not (sizes := {part: size for part, (size, _) in zip(parts, outlines, strict=True) if size}):
        raise Unreadable("it has no rows")
    return sizes, schema


def _outline(folder: Path, part: Path) -> tuple[int, pa.Schema]:
    if not (folder / part).exists():
        raise Unreadable(f"a worker cannot see {folder / part}; all must find the folder under the same path")
    return parquet.outline(folder, part)


def _plan(
    folder: Path, sizes: dict[Path, int], schema: pa.Schema, table: Table, options: ReadOptions
) -> Plan:
    """The roles in the whole data set, from all its labels, with row numbers for the values."""
    steps = compute([as_task(_value_names)(folder, next(iter(sizes)), options)], "Opening the files")[0]
    names = [field.name for name, field in _fields(schema).items() if name not in steps]
    read = as_task(partial(parquet.read_part, folder, wanted=names))
    labels = parquet.stacked(compute(list(map(read, sizes)), "Reading names and attributes"))
    numbers = pa.chunked_array([np.arange(sum(sizes.values()), dtype=np.float64)])
    cells = dict.fromkeys(schema.names, numbers) | dict(zip(labels.column_names, labels.columns, strict=True))
    table.columns = parquet.columns(pa.table(cells))
    roles = dict.fromkeys(steps, "value") | dict(options.get("roles") or {})
    plan = plan_for(table, roles, options.get("columns"))
    parquet.check_rows_are_series(plan)
    return plan


def _value_names(folder: Path, part: Path, options: ReadOptions) -> set[str]:
    table = Table("", "", parquet.columns(parquet.read_part(folder, part)))
    plan = plan_for(table, options.get("roles") or {}, options.get("columns"))
    return {column.name for column in plan.having("value")}


def _fields(schema: pa.Schema) -> dict[str, pa.Field]:
    """The files' columns, by the tidied names that the reader gives them."""
    places = pa.table([[at] for at in range(len(schema))], schema.names)
    return {column.name: schema.field(column.cells[0].as_py()) for column in parquet.columns(places)}


def _index(plan: Plan, options: ReadOptions) -> Fleet:
    """The fleet with one step, whose value is the number of the series' row."""
    spare = {column.name for column in plan.having("value")[1:]}
    table = replace(plan.table, columns=[c for c in plan.table.columns if c.name not in spare])
    roles = {name: role for name, role in (options.get("roles") or {}).items() if name not in spare}
    return read_plan(Plan(table, plan.roles, "categories"), inventory=options.get("inventory"), roles=roles)


@dataclass(frozen=True)
class _ValueReader:
    """Reads one metric's series from the parts, on a worker."""

    folder: Path
    steps: pa.Schema
    layout: Layout
    metric: str
    options: ReadOptions

    def probe(self, part: Path, rows: np.ndarray | slice) -> _Probe | None:
        """All that some rows tell of the metric, but not their values; None if they have none."""
        if (found := self._assemble(part, rows)) is None:
            return None
        return _Probe(found.times, found.values[self.metric].dtype, found.units, found.receipt)

    def values(self, part: Path, rows: np.ndarray | slice, shape: tuple[int, int], dtype: Any) -> np.ndarray:
        found = self._assemble(part, rows)
        return np.full(shape, np.nan, dtype) if found is None else found.values[self.metric]

    def _assemble(self, part: Path, rows: np.ndarray | slice) -> Assembly | None:
        with naming(self.folder.name):
            data = parquet.read_part(self.folder, part, self.steps.names).select(self.steps.names)
            data = data[rows] if isinstance(rows, slice) else data.take(rows)
            table = Table(str(part), self.metric, parquet.columns(data.cast(self.steps, safe=False)))
            if text := next((column for column in table.columns if column.is_text), None):
                raise Unreadable(f"workers take values as numbers, but {quoted(text.name)} holds text")
            plan = Plan(table, dict.fromkeys((column.name for column in table.columns), "value"), self.layout)
            try:
                return assemble([TableReader(plan, self.options).read()], self.options, [])
            except NoValues:
                return None


class _Probe(NamedTuple):
    times: pd.Index
    dtype: np.dtype
    units: dict[str, str]
    receipt: Receipt


def _series(reader: _ValueReader, sizes: dict[Path, int], numbers: np.ndarray) -> tuple[da.Array, _Probe]:
    """One metric, (hosts, steps), given the number of each host's row, or NaN if it has none."""
    order = np.argsort(numbers, kind="stable")
    rows = numbers[order[: np.count_nonzero(~np.isnan(numbers))]].astype(np.int64)
    bounds = np.cumsum([0, *sizes.values()])
    shares = np.split(rows, np.searchsorted(rows, bounds[1:-1]))
    pieces = [
        (part, slice(None) if len(share) == size else share - start, len(share))
        for (part, size), start, share in zip(sizes.items(), bounds, shares, strict=False)
        if len(share)
    ]
    probes = (compute([as_task(reader.probe)(*piece[:2])], "Reading the steps")[0] for piece in pieces)
    if (probe := next(filter(None, probes), None)) is None:
        raise Unreadable(f"every value of {quoted(reader.metric)} is missing")

    # Whether the metric is a counter is decided once, or the parts might disagree.
    read = replace(reader, options=reader.options | {"counters": probe.receipt.counters}).values
    width, name = len(probe.times), f"read-series-{uuid4().hex}"
    # As one array, not one for each part: the scheduler then starts only a few reads at a time.
    reads = {
        (name, at, 0): (partial(run_alone, read, part, within, (count, width), probe.dtype),)
        for at, (part, within, count) in enumerate(pieces)
    }
    blocks = [da.Array(reads, name, (tuple(count for *_, count in pieces), (width,)), dtype=probe.dtype)]
    if absent := len(numbers) - len(rows):
        blocks.append(da.full((absent, width), np.nan, dtype=probe.dtype, chunks=(max(sizes.values()), -1)))
    series = da.concatenate(blocks)
    return series if (np.diff(order) > 0).all() else series[np.argsort(order)], probe
