"""Opening a source. A file's first bytes give its format, whatever its name says."""

import gzip
import re
from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from fleetlens import progress
from fleetlens.io import errors
from fleetlens.io.errors import Unreadable, opening, size_text
from fleetlens.io.formats import parquet
from fleetlens.io.formats.dataframes import frame_columns
from fleetlens.io.formats.prometheus import Reply, parse_reply
from fleetlens.io.guessing.trimming import trim
from fleetlens.io.options import Readable, ReadOptions
from fleetlens.io.parsing.table import Table, numbered

_PIECE = 2**22
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')


def name_of(source: Readable) -> str:
    return (
        "DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name or Path(source).resolve().name
    )


def stem_of(source: Readable) -> str:
    """A file's name without its endings."""
    if isinstance(source, pd.DataFrame):
        return "data"
    return re.sub(r"(?i)(?<=.)(\.[a-z]{2,7})?(\.gz)?$", "", name_of(source), count=1)


def distinct_stems(sources: Sequence[Readable]) -> list[str]:
    """The stems, with those that repeat told apart by a folder, as in "load (web-01)", or else a number."""
    stems = list(map(stem_of, sources))
    folders = [() if isinstance(item, pd.DataFrame) else Path(item).absolute().parts[:-1] for item in sources]
    differing = next((names for names in zip(*folders, strict=False) if len(set(names)) > 1), None)
    if differing:
        counts = Counter(stems)
        stems = [f"{stem} ({differing[at]})" if counts[stem] > 1 else stem for at, stem in enumerate(stems)]
    return numbered(stems)


def load(source: Readable, stem: str, options: ReadOptions) -> list[Table] | Reply:
    """The contents of one source. Only a workbook has several tables, and its largest comes first."""
    table = Table(name_of(source), stem, [])
    progress.report(f"Reading {table.name}")
    contents: list[Table] | Reply = [table]
    if isinstance(source, pd.DataFrame):
        table.columns = frame_columns(source)
    elif Path(source).is_dir():
        table.columns, table.partitioned = parquet.columns(parquet.read_folder(Path(source))), True
    else:
        with opening():
            contents = _read_file(Path(source), table, options)
    return contents if isinstance(contents, Reply) else list(map(trim, contents))


def _read_file(path: Path, table: Table, options: ReadOptions) -> list[Table] | Reply:
    if (size := path.stat().st_size) > errors.MAX_FILE_BYTES:
        raise Unreadable(f"it is larger than the limit of {size_text(errors.MAX_FILE_BYTES)}")
    if path.is_fifo():
        raise Unreadable("it is a pipe; save its contents as a file")
    with path.open("rb") as file:
        if (start := file.peek(4)).startswith(b"PAR1"):
            table.columns = parquet.columns(parquet.with_index(parquet.read_file(path)))
            return [table]
        data = _unpacked(file, size) if start.startswith(b"\x1f\x8b") else path

    from fleetlens.io.formats import delimited, openmetrics, workbook

    if not (start := next(delimited.pieces(data), b"")):
        raise Unreadable("it is empty")
    if start.startswith(b"PK\x03\x04"):
        return workbook.read_sheets(
            b"".join(delimited.pieces(data)), table.name, table.stem, options.get("decimal")
        )
    data = delimited.as_utf8(data, options.get("encoding"), table.notes)
    if _JSON.match(start := next(delimited.pieces(data), b"")):
        return parse_reply(delimited.pieces(data))
    if openmetrics.START.match(start):
        openmetrics.read_openmetrics(b"".join(delimited.pieces(data)).decode(errors="replace"), table)
    else:
        delimited.read_delimited(data, table, options.get("separator"))
    return [table]


def _unpacked(packed: BinaryIO, size: int) -> memoryview:
    limit = min(errors.MAX_FILE_BYTES, max(errors.ANY_RATIO_BYTES, errors.MAX_PACKING_RATIO * size))
    unpacked = BytesIO()
    with gzip.open(packed) as file:
        while piece := file.read(_PIECE):
            progress.report("Unpacking", packed.tell() / size)
            if unpacked.tell() + len(piece) > limit:
                raise Unreadable(
                    f"it unpacks to more than {size_text(limit)}, the limit for a file of its size"
                )
            unpacked.write(piece)
    return unpacked.getbuffer()
