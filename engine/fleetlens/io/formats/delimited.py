"""Delimited text, and other rows of text, as a table."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import filterfalse, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import chardet
import pyarrow as pa
import pyarrow.csv

from fleetlens import progress
from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.guessing.header import HEAD_ROWS, Header, find_header
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Table, columns_of

if TYPE_CHECKING:
    from _csv import Reader

# A file stays on disk unless it must be unpacked or decoded: a copy costs a sixth of the time to parse it.
Content = Path | memoryview

# Left to choose among every encoding, a detector reads the few accents of a small file as rare scripts.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "cp1252", "cp1251", "koi8-r", "cp932", "euc-jp", "cp949", "gb18030", "big5")
# Numbers and repeats say nothing of the language, and drown the words that do. UTF-16's zeros keep it whole.
_BETWEEN_WORDS = re.compile(rb"(?<!\0)[\t-?]+(?!\0)")
_PIECE_BYTES = 2**18
_SNIFFED_CHARACTERS = 20_000
_OPEN_QUOTE = "a quote in it is never closed"
_MAYBE_A_SPAN = re.compile(r"[ T]\d\d:\d\d-\d\d:\d\d$")  # Arrow would take its end for an offset
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


def pieces(data: Content, start: int = 0) -> Iterator[bytes]:
    with _opened(data, start) as stream:
        yield from iter(partial(stream.read, _PIECE_BYTES), b"")


def _opened(data: Content, start: int) -> pa.NativeFile:
    stream = pa.input_stream(data, compression=None)
    stream.seek(start if start >= 0 else max(stream.size() + start, 0))
    return stream


def as_utf8(data: Content, encoding: str | None, notes: list[str]) -> Content:
    """Text in any encoding as UTF-8."""
    piece = next(filterfalse(bytes.isascii, pieces(data)), next(pieces(data)))
    sample = b" ".join(dict.fromkeys(_BETWEEN_WORDS.split(piece)))
    found = (
        encoding or chardet.detect(sample, max_bytes=_PIECE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    )
    if found is None:
        raise Unreadable(
            "it is not CSV, TSV, xlsx, Parquet or a reply from Prometheus; if it is text, set encoding"
        )
    if found in ("ascii", "utf-8") and not encoding:
        return data
    if not encoding and not found.lower().startswith("utf"):
        notes.append(f"The text was read as {found}; if names look wrong, set encoding.")
    try:
        return memoryview(b"".join(pieces(data)).decode(found).encode().removeprefix(codecs.BOM_UTF8))
    except (UnicodeError, LookupError) as error:
        raise Unreadable(f"it is not {found} text; set encoding to the one it was saved in") from error


def read_delimited(data: Content, table: Table, separator: str | None) -> None:
    """Fill ``table`` from UTF-8 text."""
    start = 0
    if declared := _SEPARATOR_LINE.match(next(pieces(data), b"")):
        start, separator = declared.end(), separator or declared[1].decode()
    lines = list(islice(_lines(data, start), 4 * HEAD_ROWS))
    table.separator = separator = separator or _sniff(lines[:HEAD_ROWS])
    try:
        reader = _rows(lines, separator)
        head, ends = [], [0]
        for row in islice(reader, HEAD_ROWS):
            head.append(row)
            ends.append(reader.line_num)
        header = find_header(head)
        body = start + len("".join(lines[: ends[header.body]]).encode())
        # Arrow is far the faster, but takes neither rows of unequal length nor padding before a quote.
        padded = any(f'{separator} "' in line for line in lines[ends[header.body] :])
        width = max(map(len, head[header.body :]), default=0)
        times = _time_columns(header, head[header.body :])
        cells = None if padded or not width else _read_even_rows(data, body, width, times, table)
        if cells is None:
            cells = _transposed(_rows(_lines(data, body), separator))
    except csv.Error as error:
        raise Unreadable(_OPEN_QUOTE) from error
    if any(re.search(f"\n.*{re.escape(separator)}", str(column[-1])) for column in cells):
        raise Unreadable(_OPEN_QUOTE)
    _fill(table, header, cells)


def read_rows(rows: Sequence[Sequence[str]], table: Table) -> None:
    """Fill ``table`` from rows of text."""
    header = find_header(rows[:HEAD_ROWS])
    _fill(table, header, _transposed(rows[header.body :]))


def _lines(data: Content, start: int) -> io.TextIOWrapper:
    return io.TextIOWrapper(_opened(data, start), "utf-8", errors="replace", newline="")


def _rows(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _sniff(lines: list[str]) -> str:
    import clevercsv

    # Every line gets its share, so that a very wide header does not crowd out the rows.
    share = _SNIFFED_CHARACTERS // max(len(lines), 1)
    shown = (re.sub(r'"[^"]*"', "q", line).replace("\0", "").rstrip("\r\n")[:share] for line in lines)
    dialect = clevercsv.Sniffer().sniff("\n".join(shown), delimiters=list(",;\t|"))
    return (dialect and dialect.delimiter) or ","


def _time_columns(header: Header, rows: list[list[str]]) -> set[int]:
    """The columns that Arrow may type, as it does if they are all ISO 8601 or numbers. The rest stay text."""
    named = {at for at, name in enumerate(header.names or ()) if words.key(name) in ("time", "timestamp")}
    return {at for at in named if not any(_MAYBE_A_SPAN.search(row[at]) for row in rows if at < len(row))}


def _read_even_rows(
    data: Content, start: int, width: int, times: set[int], table: Table
) -> list[pa.ChunkedArray] | None:
    """The columns from byte ``start`` on, or None unless every row has ``width`` cells."""
    notes = []

    def uneven(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t\x1a{table.separator}"):
            return "skip"
        line = b"\n" + row.text.encode()
        if row.actual_columns < width and "\n" not in row.text and b"".join(pieces(data, -len(line))) == line:
            notes.append(f"Dropped the last line, {quoted(row.text)}, which is cut short.")
            return "skip"
        return "error"

    names = [str(column) for column in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            _opened(data, start),
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(2**22, width * 2**15), 2**28)),
            pyarrow.csv.ParseOptions(
                delimiter=table.separator,
                newlines_in_values=any(b'"' in piece for piece in pieces(data, start)),
                invalid_row_handler=uneven,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: pa.string() for at, name in enumerate(names) if at not in times},
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    table.notes += notes
    return columns


def _transposed(rows: Iterable[Sequence[str]]) -> list[pa.ChunkedArray]:
    """Rows of any lengths as columns, with short rows padded."""
    pieces = []
    remaining = (row for row in rows if row)
    while batch := list(islice(remaining, 50_000)):
        progress.report()
        columns = (pa.array([cell or None for cell in cells], pa.string()) for cells in zip_longest(*batch))
        pieces.append(pa.table({str(at): cells for at, cells in enumerate(columns)}))
    return pa.concat_tables(pieces, promote_options="default").columns if pieces else []


def _fill(table: Table, header: Header, cells: list[pa.ChunkedArray]) -> None:
    if not cells:
        raise Unreadable("it has a header but no rows")
    names = header.names or [""] * len(cells)
    for extra in cells[len(names) :]:
        if stray := next(filter(str.strip, extra.drop_null()[:100].to_pylist()), None):
            raise Unreadable(
                f"a row has more cells than the header, ending in {quoted(stray)}; "
                "quote the cells that hold the separator, or set separator"
            )
    blanks = [pa.chunked_array([pa.nulls(len(cells[0]), pa.string())]) for _ in names[len(cells) :]]
    table.columns = columns_of(names, cells[: len(names)] + blanks)
    table.has_header = header.names is not None
    table.notes += header.notes
