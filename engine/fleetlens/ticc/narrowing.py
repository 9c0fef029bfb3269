"""Which of a wide host's channels to model: one of each set that moves as one, the most telling first."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fleetlens.compute import map_chunks

_TOGETHER = 0.95  # a correlation
_BLOCKS = 32
_ROWS_COMPARED = 4_000
# Rare bursts are cut to this many deviations, or metrics that are nearly always idle would lead.
_CLIP = 2
_NEGLIGIBLE_VARIANCE = 0.05


def narrow(values: np.ndarray, columns: list[int], pinned: Sequence[int], most: int) -> dict[int, int | None]:
    """The ``columns`` of the standardised ``values`` (columns, steps) to leave out, so that ``most`` remain.

    Each comes with the remaining one that it moves with, if any. ``pinned`` ones remain in addition.
    """
    telling = np.concatenate(map_chunks(lambda part: _telling(values[columns[part]]), len(columns), 256))
    ranked = [columns[place] for place in np.argsort(-telling, kind="stable")]
    sample = values[:, :: 1 + values.shape[1] // _ROWS_COMPARED]
    sample = sample / (np.linalg.norm(sample, axis=1, keepdims=True) + np.float32(1e-30))
    left: dict[int, int | None] = dict.fromkeys(column for column in ranked if column not in pinned)

    def fold_into(kept: int) -> None:
        for column in np.flatnonzero(abs(sample @ sample[kept]) > _TOGETHER).tolist():
            if column in left and left[column] is None:
                left[column] = kept

    for column in pinned:
        fold_into(column)
    for _ in range(most):
        if (best := next((column for column, leader in left.items() if leader is None), None)) is None:
            break
        del left[best]
        fold_into(best)
    return left


def _telling(values: np.ndarray) -> np.ndarray:
    """How much each channel's blocks of rows differ, and how far one change stands out from the others."""
    clipped = np.clip(values, -_CLIP, _CLIP)
    edges = np.linspace(0, clipped.shape[1], np.clip(clipped.shape[1] // 8, 3, _BLOCKS) + 1).astype(int)
    blocks = [clipped[:, start:stop] for start, stop in pairwise(edges) if stop > start]
    within = np.log([block.var(axis=1) + _NEGLIGIBLE_VARIANCE for block in blocks]).mean(axis=0)
    means = np.array([block.mean(axis=1) for block in blocks])
    changes = np.square(means[2:] - means[:-2]) if len(means) > 2 else np.square(means)
    abrupt = changes.max(axis=0) / (np.median(changes, axis=0) + _NEGLIGIBLE_VARIANCE)
    return np.log(clipped.var(axis=1) + _NEGLIGIBLE_VARIANCE) - within + np.log1p(abrupt) / 2
