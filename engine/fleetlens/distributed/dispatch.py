"""Telling a Dask array from one on this machine."""

import sys
from typing import Any

from fleetlens.row_array import RowArray


def is_dask(array: object) -> bool:
    """Whether ``array`` is a Dask collection. There can be none before someone has imported Dask."""
    dask = sys.modules.get("dask")
    return dask is not None and dask.is_dask_collection(array)


def as_row_array(array: Any) -> RowArray:
    if not is_dask(array):
        return RowArray(array)
    from fleetlens.distributed.blocks import DaskRowArray

    return DaskRowArray(array)
