"""The kinds of array that cross the borders of packages."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Integers = NDArray[np.integer]  # rows, steps or labels
type Mask = NDArray[np.bool_]


def is_dask(array: object) -> bool:
    """Whether ``array`` is a Dask collection. It asks the array, as another thread may be importing Dask."""
    graph = getattr(array, "__dask_graph__", None)
    return graph is not None and graph() is not None
