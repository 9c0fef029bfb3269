"""The kinds of array that cross the borders of packages."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Integers = NDArray[np.integer]  # rows, steps or labels
type Mask = NDArray[np.bool_]
