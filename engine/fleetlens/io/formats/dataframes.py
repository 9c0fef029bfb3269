"""A DataFrame as columns."""

import pandas as pd
import pyarrow as pa

from fleetlens.io.parsing.labels import joined_levels
from fleetlens.io.parsing.table import Column, columns_of
from fleetlens.io.parsing.times import EPOCH_SECONDS


def frame_columns(frame: pd.DataFrame) -> list[Column]:
    """The columns, after those of the index unless it only numbers the rows."""
    index = frame.index
    names, series = joined_levels(list(frame.columns)), [column for _, column in frame.items()]
    if any(index.names) or not pd.api.types.is_integer_dtype(index) or index.max() > EPOCH_SECONDS[0]:
        levels = [index.get_level_values(at) for at in range(index.nlevels)]
        levels = [level for level in levels if level.name not in frame.columns]
        names = ["index" if level.name is None else str(level.name) for level in levels] + names
        series = levels + series
    return columns_of(names, [_arrow(column) for column in series])


def _arrow(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    try:
        cells = pa.array(column, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:  # objects of several types
        cells = pa.array(column.astype("str"), from_pandas=True)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
