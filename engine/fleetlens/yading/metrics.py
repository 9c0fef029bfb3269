"""Several metrics as one: their frames side by side, each weighted by what it tells of the hosts."""

from collections.abc import Sequence

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.yading.frames import CHUNK_VALUES, Reduction, reduce_series
from fleetlens.yading.neighbours import pairwise

SAMPLE_SIZE = 400
_NEIGHBOUR = 4
# In noise, no host lies much farther from the centre than from its neighbours. From the first ratio
# to the second, a metric goes from counting for little to counting in full.
_TELLING = (1.35, 2.0)
_NOISE_TOGETHER = 0.3  # Not 0: a group too rare for the sample may yet stand out in such a metric.
_MOST_CONTRAST = 10.0  # No metric counts for more because its hosts' neighbours lie nearer than this.


def reduce_all(*series: np.ndarray, reductions: Sequence[Reduction]) -> tuple[np.ndarray, np.ndarray]:
    """`reduce_series` of each metric, side by side, and whether each host has any value."""
    if len(series) == 1:
        return reduce_series(series[0], reductions[0])
    frames = np.empty((len(series[0]), sum(len(each.offset) for each in reductions)), np.float32)
    present = np.zeros(len(frames), np.bool_)

    def reduce_chunk(rows: slice) -> None:
        for values, reduction, columns in zip(series, reductions, columns_of(reductions), strict=True):
            frames[rows, columns], has_values = reduce_series(values[rows], reduction)
            present[rows] |= has_values

    size = max(CHUNK_VALUES // max(values.shape[1] for values in series), 1)
    map_chunks(reduce_chunk, len(frames), size, "Reducing the series")
    return frames, present


def columns_of(reductions: Sequence[Reduction]) -> list[slice]:
    """Where each metric's frames lie."""
    stops = np.cumsum([len(each.offset) for each in reductions]).tolist()
    return list(map(slice, [0, *stops[:-1]], stops, strict=True))


def appraise(reduction: Reduction, sample: np.ndarray) -> tuple[float, float]:
    """The unit of the distances in a ``sample`` of one metric's series, and how telling they are."""
    frames, present = reduce_series(sample, reduction)
    if len(frames := frames[present]) < 2:
        return 1.0, 0.0
    k = min(_NEIGHBOUR, max(len(frames) // 5, 1))
    near = np.partition(pairwise(frames, frames), k, axis=1)[:, k].astype(np.float64)
    far = np.abs(frames - np.median(frames, axis=0)).sum(axis=1, dtype=np.float64)
    usual_near, usual_far = _trimmed_mean(near), _trimmed_mean(far)
    unit: float = max(usual_near, usual_far / _MOST_CONTRAST) or float(far.mean())
    if not unit:
        return float(frames.shape[1]), 0.0
    contrast = np.quantile(far / np.maximum(near, unit), 0.98)
    return float(unit), float(np.interp(contrast, _TELLING, (0, 1)))


def _trimmed_mean(distances: np.ndarray) -> float:
    return float(np.minimum(distances, np.quantile(distances, 0.95)).mean())


def weighted(
    reductions: Sequence[Reduction], appraisals: Sequence[tuple[float, float]]
) -> tuple[list[Reduction], np.ndarray]:
    """The reductions under which the telling metrics have equal noise, and each one's weight."""
    units, telling = np.transpose(appraisals)
    weights = np.maximum(telling, _NOISE_TOGETHER / max(int(np.sum(telling < 1)), 1))
    weights /= weights.max()
    scales = units / weights / sum(len(each.offset) for each in reductions)
    return [
        each._replace(scale=each.scale * scale) for each, scale in zip(reductions, scales, strict=True)
    ], weights
