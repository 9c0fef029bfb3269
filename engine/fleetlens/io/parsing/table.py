"""A source as named columns, whatever its format."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.io.parsing import words

_SAMPLE_RUNS = 4
_SAMPLED_CELLS = 20_000  # in a whole table


class Column:
    """Named cells, as text or typed, and what a sample of them looks like."""

    def __init__(self, name: str, cells: pa.ChunkedArray, sample_size: int = 200) -> None:
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_time(cells.type) or pa.types.is_string_view(cells.type):
            cells = cells.cast(pa.string())
        elif pa.types.is_binary(cells.type):
            with suppress(pa.ArrowInvalid):  # Impala and Hive write text without marking it as such
                cells = cells.cast(pa.string())
        self.name = name
        self.key = words.key(name)
        self.cells = cells
        self.is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
        self.is_blank = cells.null_count == len(cells)
        self._sample_size = sample_size

    @cached_property
    def sample(self) -> list[str]:
        """Cells that hold something, as text, from all over the column."""
        run = self._sample_size // _SAMPLE_RUNS
        stride = max(run, len(self.cells) // _SAMPLE_RUNS)
        starts = range(0, len(self.cells), stride)
        found = _filled(cell for start in starts for cell in self.cells.slice(start, run).to_pylist())
        return found or _filled(pc.unique(self.cells)[: self._sample_size].to_pylist())

    @cached_property
    def kind(self) -> words.Kind:
        type_ = self.cells.type
        if self.is_blank:
            return "empty"
        if self.is_text:
            kinds = Counter(map(words.kind_of, self.sample))
            return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="empty")
        if pa.types.is_timestamp(type_) or pa.types.is_date(type_):
            return "date"
        if pa.types.is_boolean(type_):
            return "flag"
        numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
        return "number" if any(is_(type_) for is_ in numeric) else "other"

    @cached_property
    def distinct(self) -> tuple[np.ndarray, pd.Index]:
        """Each row's place among the distinct values (-1 for an empty cell), and those values."""
        encoded = pc.dictionary_encode(self.cells).combine_chunks()
        codes = np.asarray(encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices)
        values = encoded.dictionary
        if self.is_text and (tidy := _tidied(values)) != values:
            tidy = pc.dictionary_encode(tidy)
            if len(tidy.dictionary) < len(values):
                codes = np.append(tidy.indices.fill_null(-1), np.int32(-1))[codes]
            values = tidy.dictionary
        return codes, pd.Index(values.to_pandas(date_as_object=False))

    def texts(self) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.cells.cast(pa.string()))

    def at(self, rows: np.ndarray) -> pd.Series:
        """The values in some rows."""
        codes, values = self.distinct
        return pd.Series(pd.api.extensions.take(values.array, codes[rows], allow_fill=True)).infer_objects()


@dataclass
class Table:
    """One source. ``stem`` names the host or metric that the columns leave unnamed."""

    name: str
    stem: str
    columns: list[Column]
    separator: str | None = None
    has_header: bool = True
    partitioned: bool = False  # The rows come from a folder of files.
    notes: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)  # of the metrics, where the source declares them

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    def keep(self, rows: np.ndarray | slice) -> None:
        """Leave only some rows."""
        self.columns = columns_of(
            [column.name for column in self.columns],
            [c.cells[rows] if isinstance(rows, slice) else c.cells.filter(rows) for c in self.columns],
        )


def columns_of(names: Iterable[str], cells: list[pa.ChunkedArray]) -> list[Column]:
    """Columns with distinct names, leaving out those with neither a name nor a cell."""
    tidy = (unicodedata.normalize("NFC", name).strip("\ufeff").strip() for name in names)
    kept = [
        (name or f"column {number}", column)
        for number, (name, column) in enumerate(zip(tidy, cells, strict=True), 1)
        if name or column.null_count < len(column)
    ]
    size = int(np.clip(_SAMPLED_CELLS // max(len(kept), 1), 2 * _SAMPLE_RUNS, 200))
    distinct = numbered(name for name, _ in kept)
    return [Column(name, column, size) for name, (_, column) in zip(distinct, kept, strict=True)]


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with repeats told apart as "api", "api (2)"."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        result.append(name)
    return result


def _tidied(texts: pa.Array) -> pa.Array:
    """Text without the differences that nobody can see: padding, and how accents are stored."""
    texts = pc.utf8_normalize(pc.utf8_trim(texts, " \t\r\n\0\xa0\ufeff"), "NFC")
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _filled(cells: Iterable[object]) -> list[str]:
    texts = (str(cell).strip() for cell in cells if cell is not None)
    return [text for text in texts if text.casefold() not in words.MISSING]
