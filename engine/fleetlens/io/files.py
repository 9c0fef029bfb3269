"""Opening a source. A file's first bytes give its format, whatever its name says."""

import gzip
import re
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens import progress
from fleetlens.io import errors, parquet, words
from fleetlens.io.errors import Unreadable, opening, quoted
from fleetlens.io.options import ReadOptions, Source
from fleetlens.io.prometheus import Reply, openmetrics_rows, parse_reply
from fleetlens.io.table import Column, Table, columns_of
from fleetlens.receipt import counted

_PIECE = 2**22
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_OPENMETRICS = re.compile(rb"# (TYPE|HELP) \w")


def name_of(source: Source) -> str:
    return (
        "DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name or Path(source).resolve().name
    )


def stem_of(source: Source) -> str:
    """A file's name without its endings."""
    if isinstance(source, pd.DataFrame):
        return "data"
    return re.sub(r"(?i)(?<=.)(\.[a-z]{2,7})?(\.gz)?$", "", name_of(source), count=1)


def load(source: Source, stem: str, options: ReadOptions) -> Table | Reply:
    """The contents of one source."""
    table = Table(name_of(source), stem, [])
    progress.report(f"Reading {table.name}")
    if isinstance(source, pd.DataFrame):
        table.columns = _frame_columns(source)
    elif Path(source).is_dir():
        table.columns, table.partitioned = parquet.columns(parquet.read_folder(Path(source))), True
    else:
        with opening():
            if (reply := _read_file(Path(source), table, options)) is not None:
                return reply
    _drop_blank_rows(table)
    if not table.partitioned:
        _drop_footer(table)
    if not len(table):
        raise Unreadable("it has no rows")
    return table


def _read_file(path: Path, table: Table, options: ReadOptions) -> Reply | None:
    if (size := path.stat().st_size) > errors.MAX_FILE_BYTES:
        raise Unreadable(f"it is larger than the limit of {_size(errors.MAX_FILE_BYTES)}")
    with path.open("rb") as file:
        if file.peek(4).startswith(b"PAR1"):
            table.columns = parquet.columns(parquet.read_file(path))
            return None
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = _unpacked(data, size)
    if not data:
        raise Unreadable("it is empty")

    from fleetlens.io import text  # its libraries are of no use to Parquet

    if data.startswith(b"PK\x03\x04"):
        text.read_rows(_workbook_rows(data, table.notes), table)
        return None
    data = text.as_utf8(data, options.get("encoding"), table.notes)
    if _JSON.match(data):
        return parse_reply(data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
    if _OPENMETRICS.match(data):
        text.read_rows(openmetrics_rows(data.decode()), table)
    else:
        text.read_delimited(data, table, options.get("separator"))
    return None


def _size(count: int) -> str:
    return f"{count / 2**30:.3g} GiB" if count >= 2**30 else f"{count / 2**20:.4g} MiB"


def _unpacked(data: bytes, size: int) -> bytes:
    limit = min(errors.MAX_FILE_BYTES, max(errors.ANY_RATIO_BYTES, errors.MAX_PACKING_RATIO * size))
    packed, unpacked = BytesIO(data), BytesIO()
    with gzip.open(packed) as file:
        while piece := file.read(_PIECE):
            progress.report("Unpacking", packed.tell() / size)
            if unpacked.tell() + len(piece) > limit:
                raise Unreadable(f"it unpacks to more than {_size(limit)}, the limit for a file of its size")
            unpacked.write(piece)
    return unpacked.getvalue()


def _frame_columns(frame: pd.DataFrame) -> list[Column]:
    names = [_frame_header(name) for name in frame.columns]
    series = [column for _, column in frame.items()]
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
        levels = [level for level in levels if level.name not in frame.columns]
        names = ["index" if level.name is None else str(level.name) for level in levels] + names
        series = levels + series
    return columns_of(names, [_arrow(column) for column in series])


def _frame_header(name: object) -> str:
    """A column's name; `DataFrame.pivot` gives pairs of a metric and a host."""
    if not isinstance(name, tuple):
        return str(name)
    parts = [str(part) for part in name if part != ""]
    return f'{parts[0]}{{host="{"/".join(parts[1:])}"}}' if len(parts) > 1 else "".join(parts)


def _arrow(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # objects of several types
        cells = pa.array(column.astype("str"), from_pandas=True)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _workbook_rows(data: bytes, notes: list[str]) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    _check_workbook_size(data)
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python()
    except (CalamineError, ValueError) as error:
        raise Unreadable("it is damaged, or a zip archive and not an xlsx workbook") from error
    if others := sum(other.height > 0 for other in sheets if other is not sheet):
        notes.append(f"Read the largest sheet, {quoted(sheet.name)}, and left {counted(others, 'other')}.")
    return [[_cell_text(cell) for cell in row] for row in rows]


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_workbook_size(data: bytes) -> None:
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > errors.MAX_WORKBOOK_BYTES:
            raise Unreadable(f"it unpacks to more than the limit of {_size(errors.MAX_WORKBOOK_BYTES)}")
        for name in filter(re.compile(r"xl/worksheets/\w+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > errors.MAX_WORKBOOK_CELLS:
                    raise Unreadable(
                        f"a sheet reaches to cell {corner[1].decode()}{int(corner[2])}, "
                        f"past the limit of {errors.MAX_WORKBOOK_CELLS:,} cells"
                    )


def _drop_blank_rows(table: Table) -> None:
    # Without times or names, a row of typed numbers that are all missing is a step like any other.
    if all(column.cells.null_count for column in table.columns) and any(c.is_text for c in table.columns):
        filled = np.zeros(len(table), bool)
        for column in table.columns:
            filled |= np.asarray(pc.is_valid(column.cells))
        if not filled.all():
            table.keep(filled)


def _drop_footer(table: Table) -> None:
    """Drop totals and remarks, such as "(12 rows)", from below the table."""
    while len(table) > 2:
        filled = (column for column in table.columns if column.cells[-1].is_valid)
        if (column := next(filled, None)) is None or not column.is_text:
            return
        text = column.cells[-1].as_py()
        remark = len(table.columns) > 1 and next(filled, None) is None and re.search(r"^\W|\S \S", text)
        summary = words.key(text) in words.TOTAL or (remark and words.kind_of(text) == "text")
        if not summary or pc.sum(pc.equal(column.cells, text)).as_py() > 1:  # a series of that name
            return
        table.keep(slice(0, len(table) - 1))
        table.notes.append(f"Dropped the row {quoted(text)} below the table.")
