"""Tables as files."""

import csv

import pandas as pd

_FORMULA = r"^(\s*[=+\-@]|[\t\r\n])"


def spreadsheet_csv(table: pd.DataFrame) -> bytes:
    """CSV in which no text can run as a formula: an apostrophe goes before any that would."""

    def inert(texts: pd.Series) -> pd.Series:
        return texts.astype("str").str.replace(_FORMULA, r"'\1", regex=True)

    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else inert(column))
    header = inert(table.columns.to_series()).tolist()
    # The byte-order mark makes Excel read UTF-8. Quoting all text keeps a semicolon from starting a cell.
    return safe.to_csv(index=False, header=header, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
