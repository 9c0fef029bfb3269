"""Centres and spreads that a few wild values do not move."""

import numpy as np

from fleetlens.series.sampling import evenly

_MAD_TO_DEVIATION = 1.4826
_TAIL = 0.025
_VALUES_SAMPLED, _FEWEST_VALUES = 20_000, 20


def percentiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """``np.nanquantile(values, shares, axis=0)``, many times faster and silent on empty columns."""
    if not len(values):
        return np.full((len(shares), values.shape[1]), np.nan)
    ordered = np.sort(np.ascontiguousarray(values.T))  # NaN sorts last
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    rank = np.outer(shares, last)
    columns = np.arange(len(ordered))
    below, above = (ordered[columns, near(rank).astype(int)] for near in (np.floor, np.ceil))
    return below + (above - below) * (rank % 1)


def median(values: np.ndarray) -> float:
    """Of all values that are not NaN; NaN if there are none."""
    return float(percentiles(values.reshape(-1, 1), [0.5])[0, 0])


def medians(rows: np.ndarray) -> np.ndarray:
    """Each column's median over the values that it has, or 0."""
    counts = np.count_nonzero(~np.isnan(rows), axis=0)
    return np.nan_to_num(np.sort(rows, axis=0)[counts // 2, np.arange(rows.shape[1])])


def spreads(centred: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, from its median absolute value."""
    return medians(abs(centred)) * _MAD_TO_DEVIATION


def central_range(values: np.ndarray) -> tuple[float, float, float]:
    """The start, middle and end of the central 95% of the finite values, or of all if they are too few."""
    sample = evenly(values, _VALUES_SAMPLED).astype(np.float64)
    if not len(sample := np.sort(sample[np.isfinite(sample)])):
        return np.nan, np.nan, np.nan
    tail = int(np.ceil(_TAIL * len(sample))) if len(sample) >= _FEWEST_VALUES else 0
    return sample[tail], sample[len(sample) // 2], sample[-1 - tail]
