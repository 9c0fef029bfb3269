"""A flat map of the fleet, and regions drawn on it."""

from typing import NamedTuple

import numpy as np

from fleetlens.arrays import Floats
from fleetlens.compute import kernel, serial_blas

_MOST_HOSTS = 8000
_FEW = 4
_EXTREME = 4  # times as far out as all but a few rows


class Plane(NamedTuple):
    points: Floats  # (2, hosts)
    shares: Floats  # of the variance, along each axis


def principal_plane(frames: Floats, *, tamed: bool = True) -> Plane:
    """Each row's first two principal components. If ``tamed``, extreme rows are drawn in from afar."""
    with serial_blas():
        # Stored links hold lassos on this map, so its sample must never change.
        rows = np.random.default_rng(0).choice(len(frames), min(len(frames), _MOST_HOSTS), replace=False)
        sample = frames[np.sort(rows)].astype(np.float64)
        distances = np.linalg.norm(sample - np.median(sample[:: 1 + len(sample) // 200], axis=0), axis=1)
        # Enough far rows to make a group are what the map is there to show.
        n_few = min(len(sample) // 20, max(_FEW, len(sample) // 1000))
        reach = _EXTREME * np.sort(distances)[-1 - n_few]
        is_tamed = tamed and 0 < reach < distances.max()
        sample = sample[distances <= reach] if is_tamed else sample
        centre = sample.mean(axis=0)
        sample -= centre
        variances, axes = np.linalg.eigh(sample.T @ sample)
        plane, shares = np.zeros((2, frames.shape[1])), np.zeros(2)
        plane[: len(variances)] = axes.T[::-1][:2]
        shares[: len(variances)] = variances[::-1][:2] / (variances.sum() or 1)
        # Higher values lie to the right, and the map never flips between fits.
        plane[plane.sum(axis=1) < 0] *= -1
        points = _project(frames, centre, plane)
        if is_tamed:
            usual = plane @ sample.T
            margins = np.ptp(usual, axis=1, keepdims=True) / 10
            np.clip(
                points,
                usual.min(axis=1, keepdims=True) - margins,
                usual.max(axis=1, keepdims=True) + margins,
                out=points,
            )
        return Plane(points, shares)


@kernel
def _project(frames: np.ndarray, centre: np.ndarray, plane: np.ndarray) -> np.ndarray:
    points = np.empty((2, len(frames)), np.float32)
    for row in range(len(frames)):
        x = y = 0.0
        for frame in range(frames.shape[1]):
            offset = frames[row, frame] - centre[frame]
            x += offset * plane[0, frame]
            y += offset * plane[1, frame]
        points[0, row], points[1, row] = x, y
    return points


@kernel
def inside_polygon(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Which of ``points`` (2, hosts) lie within ``corners`` (2, corners), by the even-odd rule."""
    inside = np.zeros(points.shape[1], np.bool_)
    for corner in range(corners.shape[1]):
        x0 = corners[0, corner - 1]
        y0 = corners[1, corner - 1]
        x1 = corners[0, corner]
        y1 = corners[1, corner]
        slope = (x1 - x0) / (y1 - y0)
        for point in range(points.shape[1]):
            x, y = points[0, point], points[1, point]
            inside[point] ^= ((y0 > y) != (y1 > y)) & (x < x0 + slope * (y - y0))
    return inside
