"""Parquet files, and data sets: folders of such files that share their columns and split the rows."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from fleetlens.compute import map_threads
from fleetlens.io import errors
from fleetlens.io.assembly.codes import combined, first_rows
from fleetlens.io.errors import Unreadable, opening, quoted
from fleetlens.io.guessing.plan import Plan
from fleetlens.io.parsing.labels import joined_levels
from fleetlens.io.parsing.table import Column, columns_of
from fleetlens.io.parsing.times import EPOCH_SECONDS

_ENDINGS = (".parquet", ".parq", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_file(path: Path, wanted: Sequence[str] | None = None) -> pa.Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, memory_map=True) as file:
        _check_size(file.metadata.num_rows * file.metadata.num_columns)
        return file.read(wanted)


def with_index(data: pa.Table) -> pa.Table:
    """The table as pandas had it: an evenly spaced index is saved only in the metadata."""
    for index in (data.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict):
            rows = range(index["start"], index["stop"], index["step"])
            name = str(index["name"] or "index")
            meant = index["name"] or rows.start > EPOCH_SECONDS[0]
            if meant and len(rows) == len(data) and name not in data.column_names:
                data = data.add_column(0, name, pa.array(rows))
    return data


def columns(data: pa.Table) -> list[Column]:
    # pandas saves its index last, under a name of its own if it has none.
    names = sorted(data.column_names, key=lambda name: not name.startswith("__index_level_"))
    if len(set(names)) == len(names):
        data = data.select(names)
    names = [re.sub(r"^__index_level_\d+__$", "index", name) for name in data.column_names]
    if data.column_names[:1] == ["__index_level_0__"] and pa.types.is_integer(data.field(0).type):
        names[0] = "column 1"  # row numbers, as in a CSV file
    # It saves a header of several levels as the text of a tuple.
    levels = [tuple(re.findall(r"'([^']*)'", name)) if name.startswith("('") else name for name in names]
    return columns_of(joined_levels(levels), data.columns)


def read_folder(folder: Path) -> pa.Table:
    """The rows of every file of a data set."""
    parts = parts_of(folder)
    outlines = [outline(folder, part) for part in parts]
    _check_size(sum(n_rows * len(schema) for n_rows, schema in outlines))
    common_schema(parts, [schema for _, schema in outlines])
    return stacked(map_threads(lambda part: read_part(folder, part), parts, f"Reading {folder.name}"))


def parts_of(folder: Path) -> list[Path]:
    """A data set's files, relative to it, with part.2 before part.10. Writers hide their own by _ or ."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    parts = [
        path
        for path in found
        if path.suffix.lower() in _ENDINGS and not any(name.startswith(("_", ".")) for name in path.parts)
    ]
    if not parts:
        raise Unreadable("it is a folder with no Parquet files; name the files in it")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def outline(folder: Path, part: Path) -> tuple[int, pa.Schema]:
    """A part's number of rows, and its columns."""
    import pyarrow.parquet as pq

    with opening(str(part)), pq.ParquetFile(folder / part) as file:
        return file.metadata.num_rows, file.schema_arrow.remove_metadata()


def read_part(folder: Path, part: Path, wanted: Sequence[str] | None = None) -> pa.Table:
    """A part's columns, and one more for each folder above it with a name such as zone=eu."""
    with opening(str(part)):
        data = read_file(folder / part, wanted)
    for name, _, value in (unquote(name).partition("=") for name in part.parts[:-1] if "=" in name):
        if name not in data.column_names:
            cell = pa.scalar(None if value == _NO_VALUE else value, pa.string())
            data = data.append_column(name, pa.repeat(cell, len(data)))
    return data


def common_schema(parts: Sequence[Path], schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The columns that every part must have, each of a type that holds all its cells."""
    names = set(schemas[0].names)
    for part, schema in zip(parts, schemas, strict=True):
        if odd := names.symmetric_difference(schema.names):
            raise Unreadable(f"only one of {parts[0]} and {part} has the column {quoted(min(odd))}")
    return stacked([schema.empty_table() for schema in dict.fromkeys(schemas)]).schema


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise Unreadable(f"its files disagree on the type of a column ({error})") from error


def check_one_table(plan: Plan) -> None:
    """Refuse a folder whose files are no pieces of one table, such as one for each metric: they would mix."""
    if not plan.having("time"):
        check_rows_are_series(plan)
        return
    if not plan.having("host"):
        raise Unreadable("a folder needs a row for each series, or a column of hosts; name the files in it")
    one_host = plan.having("host")[0].distinct[0] == 0
    keys = [column for role in ("time", "host", "metric", "attribute") for column in plan.having(role)]
    if pd.DataFrame({key.name: key.distinct[0][one_host] for key in keys}).duplicated().mean() > 1 / 3:
        raise Unreadable("its files repeat the same hosts and times; name them, to read each as a metric")


def check_rows_are_series(plan: Plan) -> None:
    """Refuse a folder that is no data set, which workers could read a file at a time."""
    if plan.layout not in ("rows", "categories") or not plan.having("value"):
        raise Unreadable(
            "a data set needs a row for each series; name other layouts' files, with no scheduler"
        )
    if not (hosts := plan.having("host")):
        return
    series = named = hosts[0].distinct[0]
    for column in hosts[1:] + plan.having("metric"):
        series = combined(series, column.distinct[0])
    repeated = named >= 0
    repeated[first_rows(combined(series, series))] = False
    if repeated.any():
        host = hosts[0].cells[int(repeated.argmax())].as_py()
        raise Unreadable(
            f"{quoted(host)} has several rows, but a data set needs one for each series; add a column "
            "'metric', or name the files in it"
        )


def _check_size(cells: int) -> None:
    if cells > errors.MAX_CELLS:
        raise Unreadable(f"it has {cells:,} cells, and the limit is {errors.MAX_CELLS:,}")
