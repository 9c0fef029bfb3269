"""How far each metric departs from its usual course, at several time scales at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from fleetlens.anomaly.limits import HEADROOM, habitual, spike_reach
from fleetlens.compute import map_chunks
from fleetlens.series.bands import WIDTHS, split_into_bands
from fleetlens.series.sampling import evenly

_CELLS_A_TASK = 250_000
_ROWS_SAMPLED = 20_000
_SUSTAINED = 9
# Neighbours count for a row by two fading memories of so many rows: one finds its edges, one its bulk.
_MEMORIES = (1.5, 6)


class Scale(NamedTuple):
    """What is usual for one metric."""

    centre: float
    spreads: tuple[float, ...]  # of each band
    peaks: tuple[float, ...]  # the energies that it does not reach: in one row, and in most of `_SUSTAINED`


# On the host's scale, a smaller spread is immaterial. Gaussian noise stays under these peaks.
_LEAST = Scale(0, (0.05,) * len(WIDTHS), (24, 10))


class Energy(NamedTuple):
    """The mean over the bands of a squared departure, in spreads. It is about 1 on normal rows."""

    cells: np.ndarray  # (n, steps)
    together: np.ndarray  # (steps,) the mean over the metrics, smoothed
    own: np.ndarray  # (steps,) that mean, less what a row owes to its neighbours or to one metric's spike
    alone: np.ndarray  # (steps,) the highest of any one metric, over its peak
    scales: list[Scale]

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Each metric's mean over some ``rows``."""
        return self.cells[:, rows].mean(axis=1)

    @property
    def centres(self) -> np.ndarray:
        return np.array([scale.centre for scale in self.scales])

    @property
    def spreads(self) -> np.ndarray:
        """Of each metric's level."""
        return np.array([scale.spreads[0] for scale in self.scales])


class _Metric(NamedTuple):
    scale: Scale
    energy: np.ndarray
    own: np.ndarray
    sustained: np.ndarray


def measure_energy(departures: np.ndarray, scales: list[Scale]) -> Energy:
    """Of ``departures`` (steps, n)."""
    return _pooled(departures, lambda j, series: _measure(series, split_into_bands(series), scales[j]))


def learn_energy(departures: np.ndarray, normal: np.ndarray, least: list[Scale] | None = None) -> Energy:
    """The same, under the scales of the ``normal`` (steps,) rows, which are no smaller than ``least``."""
    sample = evenly(np.flatnonzero(normal), _ROWS_SAMPLED)
    return _pooled(departures, lambda j, series: _learn(series, sample, least[j] if least else _LEAST))


def _learn(series: np.ndarray, sample: np.ndarray, least: Scale) -> _Metric:
    bands, rows = split_into_bands(series), sample[~np.isnan(series[sample])]
    if not len(rows):
        return _measure(series, bands, least._replace(spreads=(np.inf,) * len(WIDTHS)))
    normal = bands[:, rows]
    normal[0] -= (centre := np.median(normal[0]))
    spreads = np.maximum(np.sqrt(np.square(normal).mean(axis=1)), least.spreads)
    metric = _measure(series, bands, Scale(float(centre), tuple(spreads), least.peaks))
    peaks = (
        max(low, HEADROOM**2 * float(habitual(each[rows])), spike_reach(each[rows], low))
        for each, low in zip((metric.own, metric.sustained), least.peaks, strict=True)
    )
    return metric._replace(scale=metric.scale._replace(peaks=tuple(peaks)))


def _measure(series: np.ndarray, bands: np.ndarray, scale: Scale) -> _Metric:
    bands[0] -= np.float32(scale.centre) * ~np.isnan(series)
    bands /= np.array(scale.spreads, np.float32)[:, None] * np.float32(len(WIDTHS) ** 0.5)
    np.square(bands, out=bands)
    own = np.sum(list(map(_eroded, bands, WIDTHS, strict=True)), axis=0)
    return _Metric(scale, bands.sum(axis=0), own, median_filter(own, _SUSTAINED))


def _pooled(departures: np.ndarray, of_metric: Callable[[int, np.ndarray], _Metric]) -> Energy:
    steps, n = departures.shape
    cells, scales = np.empty((n, steps), np.float32), [_LEAST] * n

    def of_metrics(metrics: slice) -> np.ndarray:
        own, spikes, alone = totals = np.zeros((3, steps), np.float32)
        for j in range(metrics.start, metrics.stop):
            metric = of_metric(j, np.ascontiguousarray(departures[:, j]))
            scales[j], cells[j] = metric.scale, metric.energy
            own += metric.own
            beside = np.pad(metric.own, 1)
            np.maximum(spikes, metric.own - np.maximum(beside[2:], beside[:-2]), out=spikes)
            for energies, peak in zip((metric.own, metric.sustained), metric.scale.peaks, strict=True):
                np.maximum(alone, energies / np.float32(peak), out=alone)
        return totals

    parts = map_chunks(of_metrics, n, max(_CELLS_A_TASK // steps, 1), "Scoring the rows")
    own, spikes, alone = np.stack(parts, axis=1)
    own = (own.sum(axis=0) - spikes.max(axis=0)) / n
    return Energy(cells, _smoothed(cells.mean(axis=0)), own, alone.max(axis=0), scales)


def _eroded(band: np.ndarray, width: int) -> np.ndarray:
    """The lesser of the two means that end and start at each row, so that an odd row taints no other."""
    if width == 1:
        return band
    padded = np.pad(band, width // 2, "edge")
    return np.minimum(padded[: len(band)], padded[width - 1 :])


def _smoothed(energies: np.ndarray) -> np.ndarray:
    """A geometric mean of each row and its neighbours, so that lasting trouble outranks a spike."""
    logs = np.log(energies + np.float32(0.01))
    means = [
        lfilter([1 / rows], [1, 1 / rows - 1], logs[::way])[::way] for rows in _MEMORIES for way in (1, -1)
    ]
    return np.exp(np.mean(means, axis=0)).astype(np.float32)
