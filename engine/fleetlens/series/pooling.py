"""The course that a set of series shares, and each one's distance from it."""

import numpy as np

from fleetlens.compute import kernel
from fleetlens.series.gaps import known_mean

DEPTH = 16  # series that count at each step
N_PROBES = 9


@kernel
def pooled_courses(series: np.ndarray, rows: np.ndarray, bounds: np.ndarray, centre: bool) -> np.ndarray:
    """(pools, steps): the mean of the middle half of the first `DEPTH` known values at each step.

    Pool i is ``rows[bounds[i] : bounds[i + 1]]``. With ``centre``, every series is first moved to the pool's
    mean level, so that one which drops out leaves no edge.
    """
    n_steps = series.shape[1]
    courses = np.empty((len(bounds) - 1, n_steps), np.float32)
    table, counts = np.empty((DEPTH, n_steps), np.float32), np.empty(n_steps, np.int64)
    trims = np.empty(n_steps, np.int64)
    for pool in range(len(courses)):
        table[:], counts[:] = np.inf, 0
        n_open, n_used, n_even, level = n_steps, 0, 0, 0.0
        for row in rows[bounds[pool] : bounds[pool + 1]]:
            values, mean = series[row], np.float32(known_mean(series[row]) if centre else 0)
            if abs(mean) < np.inf:
                n_used, level = n_used + 1, level + float(mean)
                if n_even == n_used - 1 and _is_whole(
                    values
                ):  # the common case, which the processor does faster
                    line = table[n_even]
                    for step in range(n_steps):
                        line[step], counts[step] = values[step] - mean, n_used
                    n_even, n_open = n_used, n_steps * (n_used < DEPTH)
                for step in range(n_steps * (n_even < n_used)):
                    if counts[step] < DEPTH and np.isfinite(values[step]):
                        table[counts[step], step] = values[step] - mean
                        counts[step] += 1
                        n_open -= counts[step] == DEPTH
            if not n_open:
                break
        _sort_columns(table[: min(n_used, DEPTH)])
        course = courses[pool]
        for step in range(n_steps):
            course[step], trims[step] = 0, (counts[step] + 1) // 4
        for rank in range(DEPTH - DEPTH // 4):
            line = table[rank]
            for step in range(n_steps):
                course[step] += (
                    line[step] if (trims[step] <= rank) & (rank < counts[step] - trims[step]) else 0
                )
        for step in range(n_steps):
            course[step] = course[step] / (counts[step] - 2 * trims[step]) + level / n_used
    return courses


@kernel
def _is_whole(values: np.ndarray) -> bool:
    return bool(abs(values.sum()) < np.inf)


@kernel
def _sort_columns(table: np.ndarray) -> None:
    """An odd-even transposition sort, which the processor runs on many columns at once."""
    for sweep in range(len(table)):
        for rank in range(sweep % 2, len(table) - 1, 2):
            low, high = table[rank], table[rank + 1]
            for column in range(len(low)):
                low[column], high[column] = min(low[column], high[column]), max(low[column], high[column])


@kernel
def offsets_from(
    series: np.ndarray, courses: np.ndarray, pools: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """(3, series): each one's median offset from its pool's course, the offset that it keeps, the level.

    They are from `N_PROBES` steps between its start and stop. All but one of them reach the kept offset.
    """
    found, table = np.full((3, len(series)), np.nan), np.full((N_PROBES, len(series)), np.inf, np.float32)
    counts = np.zeros(len(series), np.int64)
    for row in range(len(series)):
        level = 0.0
        for probe in range(N_PROBES * (stops[row] > starts[row])):
            step = starts[row] + probe * (stops[row] - 1 - starts[row]) // (N_PROBES - 1)
            offset = series[row, step] - courses[pools[row], step]
            if abs(offset) < np.inf:  # `isfinite` of a difference is optimised away.
                table[counts[row], row] = offset
                counts[row] += 1
                level += abs(courses[pools[row], step])
        found[2, row] = level / counts[row]
    _sort_columns(table)
    for row, count in enumerate(counts):
        if 2 * count > N_PROBES:
            found[0, row] = table[count // 2, row]
            found[1, row] = max(table[1, row], 0) + min(table[count - 2, row], 0)
    return found


@kernel
def scatters(values: np.ndarray, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(3, pools): the median of each pool's known values, their deviation from it, and their number."""
    found, own = np.full((3, len(bounds) - 1), np.nan), np.empty(len(rows) + 1)
    for pool in range(len(bounds) - 1):
        count = 0
        for row in rows[bounds[pool] : bounds[pool + 1]]:
            own[count] = values[row]
            count += np.isfinite(values[row])
        if count:
            found[0, pool] = np.median(own[:count])
            for index in range(count):
                own[index] = abs(own[index] - found[0, pool])
            found[1, pool], found[2, pool] = 1.5 * np.median(own[:count]), count
    return found
