"""What `Yading` takes: one array, several by name, or a fleet."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from fleetlens.arrays import is_dask
from fleetlens.distributed.dispatch import as_row_array
from fleetlens.fleet import Fleet
from fleetlens.row_array import RowArray
from fleetlens.yading.subset import Subset, checked_rows

type Series = ArrayLike | Mapping[str, ArrayLike] | Fleet


def by_metric(
    X: Series, validate: Callable[..., np.ndarray], rows: ArrayLike | None = None
) -> dict[str, RowArray]:
    """Each metric's ``rows``, checked and not copied. ``validate`` checks a lone array."""
    if isinstance(X, Fleet):
        X = {metric: X.values(metric) for metric in X.metrics}
    if not isinstance(X, Mapping) or issparse(X):
        return {"values": _checked(X, validate, rows)}
    if not X:
        raise ValueError("There is no metric to group by.")
    if len({np.shape(values)[:1] for values in X.values()}) > 1:
        raise ValueError("The metrics must all have the same hosts.")
    return {metric: _checked(values, check_array, rows) for metric, values in X.items()}


def _checked(X: Any, validate: Callable[..., np.ndarray], rows: ArrayLike | None) -> RowArray:
    check = partial(validate, ensure_all_finite=False)
    if not is_dask(X):
        return RowArray(check(X) if rows is None else Subset(check(X), rows))
    series = as_row_array(X if rows is None else X[checked_rows(rows, np.shape(X)[0])])
    # scikit-learn would gather the array to check it, so it checks a likeness of one row.
    check(np.zeros((min(len(series), 1), *series.array.shape[1:]), series.array.dtype))
    return series


def labels_of(X: Series, rows: ArrayLike | None) -> tuple[pd.Index | None, pd.Index | None]:
    """The names of the hosts and of the steps, if the input has them."""
    table = next(iter(X.values())) if isinstance(X, Mapping) else X
    if isinstance(table, Fleet | pd.DataFrame):
        hosts, times = (table.ids, table.times) if isinstance(table, Fleet) else table.axes
        return hosts if rows is None else hosts[rows], times
    return None if rows is None else pd.Index(rows), None
