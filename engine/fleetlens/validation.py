"""What the estimators share: missing values are allowed, and tables are checked."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data


class Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def checked_table(estimator: BaseEstimator, x: ArrayLike, *, reset: bool, fewest_rows: int = 2) -> np.ndarray:
    """``x`` as floats (steps, n), checked against the columns that ``estimator`` was fitted to."""
    if isinstance(x, pd.DataFrame):
        for name, dtype in x.dtypes.items():
            if not (pd.api.types.is_numeric_dtype(dtype) or dtype == np.object_):
                raise ValueError(f"The column {name!r} holds {dtype} values, not numbers.")
    return validate_data(
        estimator,
        x,
        reset=reset,
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        ensure_min_samples=fewest_rows if reset else 1,
    )


def column_names(x: ArrayLike, table: np.ndarray) -> pd.Index:
    """The names of the columns of ``x``, or their positions if it is an array."""
    return x.columns if isinstance(x, pd.DataFrame) else pd.RangeIndex(table.shape[1])
