"""An array's rows, wherever they are."""

from typing import Any

from fleetlens.arrays import is_dask
from fleetlens.row_array import RowArray


def as_row_array(array: Any) -> RowArray:
    if not is_dask(array):
        return RowArray(array)
    from fleetlens.distributed.blocks import DaskRowArray

    return DaskRowArray(array)
