"""Times as people write them: dates in any spelling, epochs, spreadsheet serials and step numbers."""

import re
import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.parsing import words

SECOND = 1_000_000  # ticks in a second, or in a step
DAY = 86_400 * SECOND
NO_TIME = np.iinfo(np.int64).min  # as NumPy's NaT

EPOCH_SECONDS = (6.3e8, 4.2e9)  # 1990 to 2100
_SERIAL_DAYS = (32_874, 60_000)  # 1990 to 2064
_SERIAL_OF_1970 = 25_569
_COMPACT_DATE = r"(?:199|20[0-3])\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?"
_DAY_AND_MONTH = r"^(?:[A-Za-z]{3,9},? )?(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b,?(.*)$"
_COMES_FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}
_SPAN = r"((\d\d?):(\d\d)(?::\d\d)?) ?[-–] ?(\d\d?):(\d\d)(?::\d\d)?$"
_SPANS_COMPARED = 100
_WITHIN_HOUR = (
    r"^(?P<hour>[^:]*[ T]\d\d?):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?P<rest>[^:\d].*|)$"
)
_RESPELLINGS = (
    (r"(?:GMT|UTC)([+-]\d[\d:]*)(?: \(.*\))?$", r"\1"),  # an offset as it stands; POSIX would turn its sign
    (r"(:\d\d ?[+-]\d\d:?\d\d)(?: [A-Z]+|\[.*\])$| @", r"\1"),
    (r"(\d)[ T_](\d\d?)[-.](\d\d)[-.](\d\d)", r"\1 \2:\3:\4"),  # or 09-30-00 would be an hour and offsets
    (r"(\d) (\d\d?)\.(\d\d)$", r"\1 \2:\3"),
    (r"年(\d+)月(\d+)日", r"-\1-\2"),
)
_ZONE_NAME = r":\d\d(?:\.\d+)?(?: [AP]M)? (?P<name>[A-FH-TV-Z][A-Z]{1,3}T|MES?Z|MSK)\b"
# Other names, such as CST and IST, stand for several zones, so only the option settles them.
_ZONE_HOURS = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_OFFSET = r"(?i)\d:?\d\d(?:[.,]\d+)? ?(?:[ap]m ?)?(?:z|[+-]\d\d?(?::?\d\d)?)$|\b(?:utc|gmt)\b"


@dataclass(frozen=True)
class Axis:
    """The distinct times of one source, or the names of its categories."""

    kind: Literal["clock", "steps", "categories"]
    ticks: np.ndarray  # NO_TIME where a cell holds none
    local: np.ndarray | bool = False  # which ticks are wall-clock times that give no zone
    zone: str | None = None  # the zone that a typed column carries
    unknown_zone: str | None = None  # an abbreviation on local times that only the user can settle


def row_numbers(count: int) -> Axis:
    return Axis("steps", np.arange(count) * SECOND)


def parse_times(values: pd.Index, date_order: str | None, mark: str, notes: list[str]) -> Axis:
    """Distinct cells as an axis. ``mark`` is the file's decimal mark."""
    if isinstance(values, pd.DatetimeIndex):
        zone = getattr(values.tz, "key", None)
        return Axis("clock", values.as_unit("us").asi8, values.tz is None, zone)
    if isinstance(values, pd.TimedeltaIndex):
        return Axis("steps", values.as_unit("us").asi8)
    if pd.api.types.is_numeric_dtype(values):
        return _from_numbers(values.to_numpy(float), notes)
    texts = pd.Series(pc.utf8_normalize(pa.array(values.astype("str")), "NFKC"), dtype="str")
    if (dated := texts.str.contains(words.DATE)).any():
        return _from_dates(texts.where(dated), date_order, mark, notes)
    if (of_day := texts.str.contains(words.TIME_OF_DAY)).any():
        notes.append("The times have no date, so the steps count seconds from midnight.")
        return Axis("steps", _ticks("1970-01-01 " + texts.where(of_day)))
    return _from_numbers(_numbers(texts, mark), notes)


def _numbers(texts: pd.Series, mark: str) -> np.ndarray:
    thousands = "." if mark == "," else ","
    grouped = texts.str.contains(r"^\d{1,3}(?:[., ]\d{3}){2,}$")
    texts = texts.mask(grouped, texts.str.replace(r"\D", "", regex=True))
    texts = texts.str.replace(rf"(\d)[ {thousands}](\d{{3}})\b", r"\1\2", regex=True).str.replace(",", ".")
    prefixes = "|".join(words.STEP_PREFIX)
    texts = texts.str.replace(rf"(?i)^(?:{prefixes})[ _]?(\d)", r"\1", regex=True)
    return pd.to_numeric(texts, errors="coerce").to_numpy(float)


def _from_numbers(numbers: np.ndarray, notes: list[str]) -> Axis:
    known = numbers[np.isfinite(numbers)]
    middle = np.median(known) if len(known) else 0.0
    if len(known) and re.fullmatch(_COMPACT_DATE, f"{known[0]:.0f}"):
        texts = pd.Series(np.nan_to_num(numbers).astype(np.int64)).astype("str")
        if (compact := texts.str.fullmatch(_COMPACT_DATE)).sum() == len(known):
            return Axis("clock", _ticks(texts.where(compact)), local=True)
    if any(EPOCH_SECONDS[0] < middle / 1000**power < EPOCH_SECONDS[1] for power in range(4)):
        if all(float(f"{number:.5e}") == number for number in known[:100]):
            raise Unreadable(f"a spreadsheet has rounded its times, as in {middle:.5E}; export it again")
        # Seconds, milliseconds, microseconds and nanoseconds of these years never overlap.
        power = np.searchsorted([1e11, 1e14, 1e17], numbers)
        return Axis("clock", _rounded(numbers * np.array([1e6, 1e3, 1.0, 1e-3])[power]))
    if (
        _SERIAL_DAYS[0] < middle < _SERIAL_DAYS[1]
        and np.quantile(known, 0.05, method="higher") > _SERIAL_DAYS[0]
    ):
        notes.append("The times were read as a spreadsheet's serial dates.")
        return Axis(
            "clock", _rounded(np.round((numbers - _SERIAL_OF_1970) * (DAY // SECOND)) * SECOND), local=True
        )
    return Axis("steps", _rounded(numbers * SECOND))


def _rounded(ticks: np.ndarray) -> np.ndarray:
    known = np.abs(ticks) < 2.0**61
    return np.where(known, np.rint(np.where(known, ticks, 0)).astype(np.int64), NO_TIME)


def _from_dates(texts: pd.Series, order: str | None, mark: str, notes: list[str]) -> Axis:
    texts = _starts_of_spans(texts)
    for spelling, standard in _RESPELLINGS:
        texts = texts.str.replace(spelling, standard, regex=True)
    names = pc.struct_field(pc.extract_regex(pa.array(texts), _ZONE_NAME), "name")
    zone_names = pc.unique(names).drop_null().to_pylist()
    unknown_zone = next((name for name in zone_names if name not in _ZONE_HOURS), None)
    for name in zone_names:
        offset = f" {_ZONE_HOURS[name]:+03}00" if name in _ZONE_HOURS else ""
        texts = texts.str.replace(rf" {name}\b(.*)", rf"\1{offset}", regex=True)
    local = ~texts.str.contains(_OFFSET).to_numpy(bool) | ~texts.str.contains("[:T]").to_numpy(bool)
    if not (doubtful := texts.str.match(_DAY_AND_MONTH)).any():
        return Axis("clock", _ticks(texts), local, unknown_zone=unknown_zone)
    parts = texts[doubtful].str.extract(_DAY_AND_MONTH)
    first, second, third, rest = parts[0], parts[2], parts[3], parts[4]

    def ticks(order: str) -> np.ndarray:
        year, month, day = ((first, second, third)[order.index(letter)] for letter in "ymd")
        year = year.str.pad(3, fillchar="0").str.pad(4, fillchar="2")
        return _ticks(
            texts.mask(doubtful, (year + "-" + month + "-" + day + rest).where(month.astype(int) <= 12))
        )

    if order is None:
        day_first, month_first = first.astype(int) > 12, second.astype(int) > 12
        if day_first.any() and month_first.any():
            one, other = (quoted(texts[doubtful][sure].iloc[0]) for sure in (day_first, month_first))
            raise Unreadable(f"{one} has the day first but {other} the month; write all dates one way")
        if month_first.any():
            order = "mdy"
        elif (
            day_first.any()
            or (parts[1] == ".").all()
            or mark == ","
            or (first.astype(int) == second.astype(int)).all()
        ):
            order = "dmy"
        elif (order := _more_regular({order: ticks(order) for order in ("dmy", "mdy")})) is None:
            raise Unreadable(
                f"{quoted(texts[doubtful].iloc[0])} may have the day or the month first; "
                "set date_order to 'dmy' or 'mdy'"
            )
        if third.astype(int).between(1, 31).all() and second.astype(int).max() <= 12:
            example = texts[doubtful].iloc[0]
            order = _place_of_year({each: ticks(each) for each in (order, "ymd")}, example, parts[1].iloc[0])
        notes.append(f"Dates were read with the {_COMES_FIRST[order]} first.")
    return Axis("clock", ticks(order), local, unknown_zone=unknown_zone)


def _place_of_year(readings: dict[str, np.ndarray], example: str, separator: str) -> str:
    """Of a reading with a two-digit year last and one with it first, the one that the file bears out."""
    (usual, year_last), (_, year_first) = readings.items()
    if order := _more_regular(readings):
        return order
    if np.array_equal(year_last, year_first) or (year_first[year_last != NO_TIME] == NO_TIME).any():
        return usual
    # With dashes the year often comes first. With slashes or dots it seldom does, unless the date looks old.
    if separator != "-" and year_first.max() < year_last.max() <= time.time() * SECOND + DAY:
        return usual
    raise Unreadable(
        f"{quoted(example)} may have the year first or last; set date_order to 'ymd' or {usual!r}"
    )


def _starts_of_spans(texts: pd.Series) -> pd.Series:
    """In 09:00-09:05 the second time is an end and no offset, if it keeps pace with the first."""
    sample = texts.dropna().head(_SPANS_COMPARED).str.extract(_SPAN).drop(columns=0).astype(float)
    start, end = 60 * sample[1] + sample[2], 60 * sample[3] + sample[4]
    if start.nunique() > 2 and ((end - start) % 1440).nunique() == 1:
        return texts.str.replace(_SPAN, r"\1", regex=True)
    return texts


def _ticks(texts: pd.Series) -> np.ndarray:
    """Dates that start with the year or name their month, so that no spelling of them is in doubt."""
    # Most spellings are slow to parse, so each hour is parsed once, and the minutes and seconds are added.
    cells = pc.replace_substring_regex(pa.array(texts), r"(:\d\d),(\d)", r"\1.\2")
    hours = pc.replace_substring_regex(cells, _WITHIN_HOUR, r"\1:00\4").to_pandas()
    within = pc.extract_regex(cells, _WITHIN_HOUR)
    minutes, seconds = (
        np.asarray(pc.utf8_lpad(pc.struct_field(within, name), 1, "0").cast(pa.float64()).fill_null(0))
        for name in ("minutes", "seconds")
    )
    codes, distinct = pd.factorize(hours, use_na_sentinel=False)
    ticks = pd.to_datetime(distinct, format="mixed", utc=True, errors="coerce").as_unit("us").asi8[codes]
    return np.where(ticks == NO_TIME, NO_TIME, ticks + _rounded((60 * minutes + seconds) * SECOND))


def _more_regular(readings: dict[str, np.ndarray]) -> str | None:
    """The reading whose times lie on a regular grid, unless both do or neither does."""
    filled, even = {}, {}
    for order, ticks in readings.items():
        gaps = np.diff(np.unique(ticks[ticks != NO_TIME]))
        if not len(gaps):
            return None
        filled[order] = min(1.0, np.median(gaps) / gaps.mean())
        even[order] = gaps.min() == gaps.max()
    best, other = sorted(readings, key=lambda order: (even[order], filled[order]), reverse=True)
    return best if even[best] > even[other] or filled[best] > 1.2 * filled[other] else None
