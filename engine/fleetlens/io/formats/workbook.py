"""The sheets of an xlsx workbook as tables."""

import re
import zipfile
from contextlib import suppress
from io import BytesIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from fleetlens.io import errors
from fleetlens.io.errors import Unreadable, quoted, size_text
from fleetlens.io.formats.delimited import read_rows
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Table
from fleetlens.text.lists import listing

_MARKED_TEXT = re.compile(r"\W*\d[\d.\s]*,\d|\W*\d{1,3}(\.\d{3}){2}(?![\d.])")  # 1,5 or 1.310.000


def read_sheets(data: bytes, name: str, stem: str, decimal: str | None) -> list[Table]:
    """The largest sheet in sight, those in sight with the same columns, and any that describe hosts."""
    _check_size(data)
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = [workbook.get_sheet_by_name(each, load_merged_cells=False) for each in workbook.sheet_names]
        hidden = {each.name for each in workbook.sheets_metadata if each.visible != SheetVisibleEnum.Visible}
        largest = max(sheets, key=lambda s: (s.height > 1 and s.name not in hidden, s.height * s.width))
    except (CalamineError, ValueError) as error:
        raise Unreadable("it is damaged, or a zip archive and not an xlsx workbook") from error
    main, others = _table(largest, name, decimal), []
    for sheet in sheets:
        with suppress(Unreadable):  # such as a cover page
            others += [] if sheet is largest else [_table(sheet, name, decimal)]
    alike = [table for table in others if table.stem not in hidden and _shares_columns(table, main)]
    inventories = [table for table in others if _describes_hosts(table) and not _shares_columns(table, main)]
    tables = [main, *alike, *inventories]
    taken = [table.stem for table in tables]
    left = [sheet.name for sheet in sheets if sheet.height and sheet.name not in taken]
    for kind, is_hidden in (("sheets with other columns", False), ("hidden sheets", True)):
        if names := [quoted(each) for each in left if (each in hidden) == is_hidden]:
            main.notes.append(f"Left out the {kind}: {listing(names)}.")
    if not alike:
        main.name, main.stem = name, stem
    return tables


def _table(sheet: CalamineSheet, name: str, decimal: str | None) -> Table:
    table = Table(f"{name} [{sheet.name}]", sheet.name, [])
    rows = sheet.to_python()
    texts = {cell for row in rows for cell in row if isinstance(cell, str)}
    commas = decimal == "," or any(map(_MARKED_TEXT.match, texts))
    read_rows([[_cell_text(cell, commas) for cell in row] for row in rows], table)
    return table


def _shares_columns(table: Table, other: Table) -> bool:
    """Whether most columns have the same name and the same kind of cells, as a summary's do not."""
    ours, theirs = ([(column.key, column.kind) for column in each.columns] for each in (table, other))
    shared = len(set(ours) & set(theirs))
    return table.has_header and ours[:1] == theirs[:1] and 3 * shared > 2 * max(len(ours), len(theirs))


def _describes_hosts(table: Table) -> bool:
    texts = [column for column in table.columns if column.kind == "text"]
    timed = any(words.names_time(column.key) for column in table.columns)
    return not timed and len(texts) > 1 and any(column.key in words.SURE_HOST for column in texts)


def _cell_text(cell: object, commas: bool) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # Among decimal commas 1.204 would pass for a thousand, as 1.2040 cannot.
    return f"{text}0" if commas and text[-4:-3] == "." and "e" not in text else text


def _check_size(data: bytes) -> None:
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > errors.MAX_WORKBOOK_BYTES:
            raise Unreadable(f"it unpacks to more than the limit of {size_text(errors.MAX_WORKBOOK_BYTES)}")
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
