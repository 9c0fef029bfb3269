"""Cells as numbers: decimal commas, thousands marks, and units that change from cell to cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.compute import map_chunks
from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Column, Table
from fleetlens.io.parsing.units import scales_of
from fleetlens.text.numbers import counted

_CHUNK = 2**18
_PLAIN = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
_EITHER_MARK = r"^[1-9]\d{0,2}[.,]\d{3}$"
_ENOUGH_EVIDENCE = 1000


@dataclass
class Numbers:
    """Values as written, and for each the place in ``suffixes`` of the unit that followed it."""

    values: np.ndarray
    codes: np.ndarray | None = None  # None if no value has a unit
    suffixes: Sequence[str] = ("",)


def decimal_mark(columns: Sequence[Column], separator: str | None) -> str:
    """The mark by which to read cells such as 1,234, as the other cells of the file show it."""
    cells = _joined([column for column in columns if column.is_text])
    with_comma = [chunk for chunk in cells.chunks if _holds(chunk, b",")]
    sampled = (cell for column in columns if column.is_text for cell in column.sample)
    if not with_comma and separator != ";" and not any(cell.count(".") > 1 for cell in sampled):
        return "."
    dots, commas, whole, doubtful = 0, 0, False, None
    cells = pa.chunked_array(with_comma + cells.chunks, cells.type)
    for start in range(0, len(cells), _CHUNK // 8):
        digits = _split(pc.unique(cells.slice(start, _CHUNK // 8)))["digits"].dropna()
        dot, comma = digits.str.match(words.DOT_DECIMAL), digits.str.match(words.COMMA_DECIMAL)
        dots, commas = dots + (dot & ~comma).sum(), commas + (comma & ~dot).sum()
        whole |= digits.str.fullmatch(r"\d{1,3}").any()
        doubtful = doubtful or next(iter(digits[digits.str.match(_EITHER_MARK)]), None)
        if dots + commas >= _ENOUGH_EVIDENCE:
            break
    if doubtful is None or max(dots, commas) > 10 * min(dots, commas):
        return "," if commas > dots else "."
    if not dots and not commas and whole and separator == ",":  # 987 and "1,204"
        return "."
    raise Unreadable(
        f"{quoted(doubtful)} may have a decimal mark or a thousands mark; set decimal to '.' or ','"
    )


def parse_numbers(columns: Sequence[Column], mark: str, table: Table) -> Numbers:
    """The columns as the rows of a new array. Text that is no number is missing, and noted."""
    if not any(column.is_text for column in columns):
        arrays = [_typed(column) for column in columns]
        return Numbers(np.stack(arrays, dtype=np.result_type(*arrays)))
    cells = _joined(columns, mark)
    values = np.empty(len(cells))

    def parse(rows: slice) -> tuple[np.ndarray, np.ndarray, pd.DataFrame] | None:
        chunk = cells[rows].combine_chunks()
        plain = _with_dots(chunk, mark)
        try:
            values[rows] = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            plain = pc.if_else(pc.match_substring_regex(plain, _PLAIN), plain, None)
            values[rows] = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if plain.null_count == chunk.null_count:
            return None
        rest = np.flatnonzero(pc.and_(pc.is_null(plain), pc.is_valid(chunk)))
        encoded = chunk.take(rest).dictionary_encode()
        parsed, places = _parse_distinct(encoded.dictionary, mark), np.asarray(encoded.indices)
        values[rows][rest] = parsed["value"].to_numpy()[places]
        return rest + rows.start, places, parsed

    numbers = Numbers(values.reshape(len(columns), -1))
    suffixes, junk, example = {"": 0}, 0, 0
    for rows, places, parsed in filter(None, map_chunks(parse, len(cells), _CHUNK, "Reading the values")):
        if (bad := parsed["junk"].to_numpy()[places]).any():
            junk, example = junk + int(bad.sum()), example if junk else int(rows[bad][0])
        local, names = pd.factorize(parsed["suffix"])
        if any(names):
            if numbers.codes is None:
                numbers.codes = np.zeros(numbers.values.shape, np.int32)
            codes = np.array([suffixes.setdefault(name, len(suffixes)) for name in names])
            numbers.codes.reshape(-1)[rows] = codes[local[places]]
    numbers.suffixes = list(suffixes)
    if junk:
        table.notes.append(
            f"Left out {counted(junk, 'cell')} with no number, such as {quoted(cells[example])} "
            f"in column {quoted(columns[example // len(table)].name)}."
        )
    return numbers


def to_base_units(numbers: Numbers, series: np.ndarray, count: int, notes: list[str]) -> np.ndarray:
    """Scale the values in place, and give the unit of each of ``count`` series.

    ``series`` says to which series each value belongs, and broadcasts against the values.
    """
    if numbers.codes is None:
        return np.full(count, "", object)
    values, series = numbers.values, np.broadcast_to(series, numbers.values.shape)
    # A bare zero suits any unit, so it has no say.
    telling = np.isfinite(values) & ((values != 0) | (numbers.codes > 0))
    scales = scales_of(numbers.suffixes, bare=not numbers.codes[telling].all())
    factors, bases = zip(*scales, strict=True)
    base_codes, units = pd.factorize(np.array(bases, object))
    values *= np.array(factors)[numbers.codes]
    base = base_codes[numbers.codes]
    pairs = pd.Series(series[telling].astype(np.int64) * len(units) + base[telling]).value_counts(
        ascending=True
    )
    usual = np.zeros(count, np.int64)
    usual[pairs.index // len(units)] = pairs.index % len(units)
    odd = telling & (base != usual[series])
    # Without a prefix, as in 12 beside 14%, a unit that is left off changes nothing.
    if len(units) == 2 and set(factors) == {1.0} and units[1] == "%":
        usual[series[odd]] = 1
    elif odd.any():
        found, expected = (units[codes[odd][0]] or "no unit" for codes in (base, usual[series]))
        notes.append(
            f"Left out {counted(int(odd.sum()), 'value')} in another unit than the rest of the series, "
            f"such as {quoted(found)} among {quoted(expected)}."
        )
        values[odd] = np.nan
    return units[usual]


def as_matrix(columns: Sequence[Column]) -> np.ndarray:
    """Typed columns as the columns of a new array, turned over in pieces that fit the cache."""
    arrays = [_typed(column) for column in columns]
    shape, dtype = (len(arrays[0]), len(arrays)), np.result_type(*{array.dtype for array in arrays})
    # Arrow's pool reuses the pages of earlier reads, and fresh pages can cost more than the copy.
    matrix = np.ndarray(shape, dtype, pa.allocate_buffer(shape[0] * shape[1] * dtype.itemsize))

    def fill(rows: slice) -> None:
        for start in range(0, len(arrays), 64):
            tile = np.array([array[rows] for array in arrays[start : start + 64]])
            matrix[rows, start : start + 64] = tile.T

    # Slicing holds the GIL, so shorter pieces would keep the other threads waiting.
    map_chunks(fill, len(matrix), 12_500, "Reading the values")
    return matrix


def _typed(column: Column) -> np.ndarray:
    cells = column.cells
    if column.kind not in ("number", "flag", "empty"):
        raise Unreadable(f"column {quoted(column.name)} holds no numbers; give it another role in roles")
    if pa.types.is_duration(cells.type):
        return cells.to_numpy() / np.timedelta64(1, "s")
    return (cells if cells.type == pa.float32() else cells.cast(pa.float64(), safe=False)).to_numpy()


def _joined(columns: Sequence[Column], mark: str = ".") -> pa.ChunkedArray:
    """All cells as text, with typed numbers written in the decimal ``mark`` by which they will be read."""
    texts = (
        column.cells.cast(pa.string())
        if column.is_text or mark == "."
        else pc.replace_substring(column.cells.cast(pa.string()), ".", mark)
        for column in columns
    )
    return pa.chunked_array([chunk for cells in texts for chunk in cells.chunks], pa.string())


def _holds(texts: pa.Array, character: bytes) -> bool:
    characters = texts.buffers()[2]
    return characters is not None and character in characters.to_pybytes()


def _with_dots(texts: pa.Array, mark: str) -> pa.Array:
    """The cells with a dot for the decimal mark, leaving out those in which a dot may mark thousands."""
    if mark == ".":
        return texts
    return pc.replace_substring(pc.if_else(pc.match_substring(texts, "."), None, texts), ",", ".")


def _split(texts: pa.Array) -> pd.DataFrame:
    """Each text and the parts of the number in it."""
    texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), words.BOOKED_NEGATIVE, r"-\1\2")
    found = pc.extract_regex(texts, words.NUMBER)
    parts = pa.Table.from_arrays([texts, *found.flatten()], ["text", *found.type.names]).to_pandas()
    parts["digits"] = parts["digits"].str.replace("[ '’]", "", regex=True)
    return parts


def _parse_distinct(texts: pa.Array, mark: str) -> pd.DataFrame:
    """The value and the suffix of each text, and whether it is junk: neither a number nor a word for none."""
    parts = _split(texts)
    digits = parts["digits"]
    dot, comma = digits.str.match(words.DOT_DECIMAL), digits.str.match(words.COMMA_DECIMAL)
    by_dot = digits.str.replace(",", "")
    by_comma = digits.str.replace(".", "").str.replace(",", ".")
    plain = by_dot.where(dot & ~(comma & (mark == ",")), by_comma.where(comma))
    value = np.asarray(pa.array(plain + parts["exponent"], pa.string()).cast(pa.float64()))
    value = np.where(parts["sign"].isin(["-", "−"]), -value, value)
    text = parts["text"].str.lower()
    value = np.select([text == "true", text == "false"], [1.0, 0.0], value)
    return pd.DataFrame(
        {
            "value": value,
            "suffix": (parts["suffix"] + " " + parts["currency"]).str.strip().fillna(""),
            "junk": np.isnan(value) & ~text.isin(words.MISSING),
        }
    )
