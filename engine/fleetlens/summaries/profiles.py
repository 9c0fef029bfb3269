"""The typical course of a set of hosts."""

from typing import NamedTuple

import numpy as np

# The median of this many hosts lies within about 2% of the middle rank.
PROFILED_HOSTS = 512


class Profile(NamedTuple):
    """The 10th, 50th and 90th percentile over hosts, one value a step; NaN where no host has one."""

    low: np.ndarray
    median: np.ndarray
    high: np.ndarray

    @property
    def typical(self) -> float:
        """The median's own median over time."""
        return float(percentiles(self.median[:, None], [0.5])[0, 0])

    @property
    def spread(self) -> tuple[float, float]:
        """The usual lower and upper edge of the band."""
        low, high = percentiles(np.column_stack([self.low, self.high]), [0.5])[0]
        return float(low), float(high)


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """At most ``most`` of ``rows``, in order, and the same ones every time."""
    if len(rows) <= most:
        return rows
    # A fixed stride would alias with hosts that are numbered by rack or role.
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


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


def profile(values: np.ndarray, rows: np.ndarray) -> Profile:
    """The profile of ``values[rows]``, from a sample where there are many."""
    return Profile(*percentiles(values[evenly(rows, PROFILED_HOSTS)], [0.1, 0.5, 0.9]))


def most_typical(values: np.ndarray, rows: np.ndarray, most: int) -> np.ndarray:
    """Up to ``most`` of ``rows`` to draw as examples: a sample, less the third farthest from its median."""
    sample = evenly(rows, 3 * most // 2)
    distances = np.nansum(np.abs(values[sample] - profile(values, sample).median), axis=1)
    return sample[np.argsort(distances, kind="stable")[: len(sample) - len(sample) // 3]]


def without_offsets(series: np.ndarray) -> np.ndarray:
    """``series`` (hosts, steps), each less the offset from the others that it has both first and last.

    A shared model of regimes would otherwise tell the hosts apart. A rollout is at neither end, so it stays.
    """
    gaps, span = series - percentiles(series, [0.5]), max(series.shape[1] // 10, 1)
    first, last = (np.nan_to_num(percentiles(end.T, [0.5])[0]) for end in (gaps[:, :span], gaps[:, -span:]))
    return series - np.median([first, last, np.zeros_like(first)], axis=0)[:, None]
