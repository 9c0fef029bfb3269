"""The typical course of a set of hosts."""

from typing import NamedTuple

import numpy as np

from fleetlens.series.sampling import evenly
from fleetlens.series.scale import percentiles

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


def profile(values: np.ndarray, rows: np.ndarray) -> Profile:
    """The profile of ``values[rows]``, from a sample where there are many."""
    return profile_of(values[evenly(rows, PROFILED_HOSTS)])


def profile_of(series: np.ndarray) -> Profile:
    return Profile(*percentiles(series, [0.1, 0.5, 0.9]))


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
