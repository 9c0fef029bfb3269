"""How far each metric departs from its usual course, at several time scales at once."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from fleetlens.anomaly.limits import HEADROOM, habitual, spike_reach
from fleetlens.compute import map_chunks
from fleetlens.series.bands import WIDTHS, split_into_bands, swings
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import medians

_CELLS_A_TASK = 100_000
_ROWS_SAMPLED = 20_000
# Neighbours count for a row by two fading memories of so many rows: one finds its edges, one its bulk.
_MEMORIES, _PADDING = (1.5, 6), 40
# On the host's scale, a smaller spread is immaterial. Gaussian noise stays under these peaks.
_LEAST_SPREAD, _LEAST_PEAKS = 0.05, [[24.0], [10.0]]


class Scales(NamedTuple):
    """What is usual for each of n metrics."""

    centres: np.ndarray  # (n,)
    spreads: np.ndarray  # (bands, n)
    peaks: np.ndarray  # (2, n) the energies that it does not reach: in one row, and in most of nine

    def of(self, metrics: slice) -> Scales:
        return Scales(*(each[..., metrics] for each in self))


class Energy(NamedTuple):
    """The mean over the bands of a squared departure, in spreads. It is about 1 on normal rows."""

    cells: np.ndarray  # (n, steps)
    together: np.ndarray  # (steps,) the mean over the metrics, smoothed
    own: np.ndarray  # (steps,) that mean, less what a row owes to its neighbours or to one metric's spike
    alone: np.ndarray  # (steps,) the highest of any one metric, over its peak
    scales: Scales

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Each metric's mean over some ``rows``."""
        return self.cells[:, rows].mean(axis=1)


class _Part(NamedTuple):
    """The energies of some metrics, each (metrics, steps)."""

    scales: Scales
    cells: np.ndarray
    own: np.ndarray
    sustained: np.ndarray


def measure_energy(departures: np.ndarray, scales: Scales) -> Energy:
    """Of ``departures`` (steps, n)."""
    return _pooled(
        departures, lambda metrics, series: _measure(series, split_into_bands(series), scales.of(metrics))
    )


def learn_energy(departures: np.ndarray, normal: np.ndarray, least: Scales | None = None) -> Energy:
    """The same, under the scales of the ``normal`` (steps,) rows, which are no smaller than ``least``."""
    ones, sample = np.ones(departures.shape[1]), evenly(np.flatnonzero(normal), _ROWS_SAMPLED)
    least = least or Scales(ones, _LEAST_SPREAD * ones, _LEAST_PEAKS * ones)
    return _pooled(departures, lambda metrics, series: _learn(series, sample, least.of(metrics)))


def _learn(series: np.ndarray, rows: np.ndarray, least: Scales) -> _Part:
    bands, levels = split_into_bands(series), series[:, rows]
    normal, centres = bands[:, :, rows], medians(levels.T)
    normal[0] = np.nan_to_num(levels - centres[:, None])
    counts = np.count_nonzero(~np.isnan(levels), axis=1)
    spreads = np.sqrt(np.square(normal).sum(axis=2) / np.maximum(counts, 1))
    spreads = np.where(counts, np.maximum(spreads, least.spreads), np.inf)
    part = _measure(series, bands, Scales(centres, spreads, least.peaks))
    peaks = [
        np.max([low, HEADROOM**2 * habitual(each.T), spike_reach(each, low)], axis=0)
        for each, low in zip((part.own[:, rows], part.sustained[:, rows]), least.peaks, strict=True)
    ]
    return part._replace(scales=part.scales._replace(peaks=np.array(peaks)))


def _measure(series: np.ndarray, bands: np.ndarray, scales: Scales) -> _Part:
    np.subtract(bands[0], scales.centres[:, None], out=bands[0], where=~np.isnan(series))
    bands /= (scales.spreads[:, :, None] * len(WIDTHS) ** 0.5).astype(np.float32)
    np.square(bands, out=bands)
    if series.shape[1] < WIDTHS[-1]:
        # Every window may hold the one odd row, so each row is taken by itself.
        variances = np.square(scales.spreads).sum(axis=0)[:, None] * len(WIDTHS)
        own = np.nan_to_num(np.square(series - scales.centres[:, None]) / variances).astype(np.float32)
        return _Part(scales, bands.sum(axis=0), own, np.zeros_like(own))
    own = reduce(np.add, map(_eroded, bands, WIDTHS, strict=True))
    return _Part(scales, bands.sum(axis=0), own, own - swings(own, 1))


def _pooled(departures: np.ndarray, measure: Callable[[slice, np.ndarray], _Part]) -> Energy:
    steps, n = departures.shape
    cells = np.empty((n, steps), np.float32)

    def of_metrics(metrics: slice) -> tuple[Scales, np.ndarray, np.ndarray, np.ndarray]:
        scales, cells[metrics], own, sustained = measure(
            metrics, np.ascontiguousarray(departures[:, metrics].T)
        )
        beside, peaks = np.pad(own, ((0, 0), (1, 1))), scales.peaks[:, :, None].astype(np.float32)
        spikes = own - np.maximum(beside[:, 2:], beside[:, :-2])
        alone = np.maximum(own / peaks[0], sustained / peaks[1])
        return scales, own.sum(axis=0), spikes.max(axis=0, initial=0), alone.max(axis=0)

    parts = map_chunks(of_metrics, n, max(_CELLS_A_TASK // steps, 1), "Scoring the rows")
    scales, owns, spikes, alone = zip(*parts, strict=True)
    own = (reduce(np.add, owns) - reduce(np.maximum, spikes)) / n
    joined = Scales(*map(np.hstack, zip(*scales, strict=True)))
    return Energy(cells, _smoothed(cells.mean(axis=0)), own, reduce(np.maximum, alone), joined)


def _eroded(band: np.ndarray, width: int) -> np.ndarray:
    """The lesser of the two means that end and start at each row, so that an odd row taints no other."""
    if width == 1:
        return band
    padded = np.pad(band, ((0, 0), (width // 2, width // 2)), "edge")
    return np.minimum(padded[:, : 1 - width], padded[:, width - 1 :])


def _smoothed(energies: np.ndarray) -> np.ndarray:
    """A geometric mean of each row and its neighbours, so that lasting trouble outranks a spike."""
    logs = np.pad(np.log(energies + np.float32(0.01)), _PADDING, "symmetric")
    means = [
        lfilter([1 / rows], [1, 1 / rows - 1], logs[::way])[::way] for rows in _MEMORIES for way in (1, -1)
    ]
    return np.exp(np.mean(means, axis=0)[_PADDING:-_PADDING]).astype(np.float32)
