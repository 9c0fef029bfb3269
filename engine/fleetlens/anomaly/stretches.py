"""Merging flagged rows into ranked stretches."""

import numpy as np

from fleetlens.series.runs import runs

_GAP = 5


def flagged_stretches(scores: np.ndarray) -> np.ndarray:
    """The (start, stop) of each run of scores over 1, the weightiest first, (events, 2).

    Runs are joined across a few rows, and across any gap that is short beside both of them.
    """
    starts, stops, flagged = runs(scores > 1)
    starts, stops = starts[flagged], stops[flagged]
    while len(starts) > 1:
        lengths = stops - starts
        reach = np.minimum(
            np.minimum(lengths[1:], lengths[:-1]) * 2, np.maximum(lengths[1:], lengths[:-1]) / 2
        )
        apart = starts[1:] - stops[:-1] > np.maximum(reach, _GAP)
        if apart.all():
            break
        starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
    # On a log scale, one wild row does not outrank an hour of trouble.
    weights = np.add.reduceat(np.where(scores > 1, np.log1p(scores), 0), starts)
    return np.column_stack([starts, stops])[np.argsort(-weights, kind="stable")]
