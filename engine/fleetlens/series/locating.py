"""Where in one short course a change began."""

import numpy as np

from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.scale import percentiles


def median_course(series: np.ndarray) -> np.ndarray:
    """The median over (series, steps) at each step."""
    return percentiles(nan_for_missing(series), [0.5])[0]


def shared_course(series: np.ndarray, marks: list[int], reach: int) -> np.ndarray:
    """The mean of (series, steps) as one read-only row, without the sharp moves that only a few of them make.

    Within ``reach`` of the steps in ``marks`` every move counts, since a shared edge may be a little uneven.
    """
    known = np.isfinite(series)
    latest = np.maximum.accumulate(
        np.where(known, np.arange(series.shape[1]), known.argmax(axis=1)[:, None]), axis=1
    )
    filled = np.take_along_axis(series, latest, axis=1)[known.any(axis=1)].astype(float)
    moves = np.diff(filled, prepend=filled[:, :1])
    if len(moves) > 2:
        usual = np.median(moves, axis=0)
        odd = np.abs(moves - usual) > 6 * np.abs(moves - usual).mean(axis=1, keepdims=True)
        odd &= np.abs(np.arange(series.shape[1]) - np.array(marks)[:, None]).min(axis=0) > reach
        moves = np.where(odd, usual, moves)
    course = np.where(known.any(axis=0), filled[:, 0].mean() + moves.mean(axis=0).cumsum(), np.nan)
    course = course[None].astype(np.float32)
    course.flags.writeable = False
    return course


def best_split(course: np.ndarray) -> int:
    """The index at which two constants fit best."""
    known = np.flatnonzero(np.isfinite(course))
    if len(known) < 2:
        return len(course) // 2
    before = np.arange(1, len(known))
    totals = np.cumsum(course[known] - course[known].mean())[:-1]
    return int(known[1 + np.argmax(totals**2 / (before * (len(known) - before)))])


def best_hinge(course: np.ndarray) -> int:
    """The first index on the second of the two straight lines that fit best."""
    known = np.flatnonzero(np.isfinite(course))
    if len(known) < 5:
        return len(course) // 2
    line = np.linalg.qr(np.vander(known.astype(float), 2))[0]
    feet = known[1 : -1 : len(known) // 256 + 1]
    hinges = np.maximum(known - feet[:, None], 0.0)
    hinges -= hinges @ line @ line.T
    return int(feet[np.argmax((hinges @ course[known]) ** 2 / (hinges**2).sum(axis=1))]) + 1
