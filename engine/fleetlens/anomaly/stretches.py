"""Merging flagged rows into stretches."""

import numpy as np

from fleetlens.series.runs import runs

_GAP = 5


def merged_runs(flagged: np.ndarray) -> np.ndarray:
    """The (start, stop) of each run of ``flagged`` (steps,) rows, (runs, 2).

    Runs are joined across a few rows, and across any gap that is short beside both of them.
    """
    if not flagged.any():
        return np.zeros((0, 2), np.intp)
    starts, stops, kept = runs(flagged)
    starts, stops = starts[kept], stops[kept]
    while len(starts) > 1:
        lengths = stops - starts
        reach = np.minimum(
            np.minimum(lengths[1:], lengths[:-1]) * 2, np.maximum(lengths[1:], lengths[:-1]) / 2
        )
        apart = starts[1:] - stops[:-1] > np.maximum(reach, _GAP)
        if apart.all():
            break
        starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
    return np.column_stack([starts, stops])


def weight(scores: np.ndarray) -> float:
    """What a stretch is ranked by. On a log scale, one wild row does not outrank an hour of trouble."""
    return float(np.log1p(scores[scores > 1]).sum())
