"""Step 2: reduce each series to frame means (PAA; Ding et al. 2015, section 3.2)."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from fleetlens.compute import kernel, map_chunks
from fleetlens.series.gaps import bridge_gaps, known_mean, nan_for_missing

FEWEST_FRAMES = 32  # Fewer would average a short spike away.
MOST_FRAMES = 128
_RECENT_FRAMES = 12
_FINEST_CUT = 32
_ROUNDING = 1e-13
_RECENT_WEIGHT = 3.0
CHUNK_VALUES = 2_000_000
_LARGEST = 1e15  # In units of the fleet's spread: squares and sums stay finite in float32.


class Reduction(NamedTuple):
    """How a series becomes frames: ``(frame means - offset) / scale``, which float32 holds at any level."""

    edges: np.ndarray  # (d + 1,) the first step of each frame, then the series' length
    offset: np.ndarray  # (d,)
    scale: float
    by_shape: bool  # Standardise each series first.
    ordered: bool
    n_baseline: int = 0  # Take away each series' baseline first: the mean of so many first frames.


def plan_reduction(
    pilot: np.ndarray, *, by_shape: bool, ordered: bool, by_change: bool = False, baseline: int | None = None
) -> Reduction:
    """Choose the frames and their units from a few series, (series, steps), none of them empty.

    ``baseline`` is the number of first steps that a change is measured from.
    """
    n_steps = pilot.shape[1]
    count = n_steps
    if ordered and n_steps > FEWEST_FRAMES:
        # The sampling theorem asks for two frames a period.
        needed = 2 * n_steps * frequency_bound(pilot)
        count = min(int(np.clip(8 * np.ceil(needed / 8), FEWEST_FRAMES, MOST_FRAMES)), n_steps)
    edges = even_edges(n_steps, count)
    if by_change:
        edges = _finer_at_the_end(edges) if ordered else edges
        n_baseline = (len(edges) + 1) // 3 if ordered else len(edges) - 1
        if baseline:
            edges = np.union1d(edges, baseline)
            n_baseline = int(np.searchsorted(edges, baseline))
        reduction = Reduction(edges, np.zeros(len(edges) - 1), 1.0, by_shape, ordered, n_baseline)
        # Measured in units of the largest value, since float32 may not hold the metric's own.
        largest = float(np.abs(pilot[np.isfinite(pilot)]).max()) or 1.0
        changes = np.abs(reduce_series(pilot, reduction._replace(scale=largest))[0])
        changes = changes[changes > 0]
        return reduction._replace(scale=largest * float(np.median(changes)) if len(changes) else 1.0)
    if by_shape:
        return Reduction(edges, np.zeros(count), 1.0, by_shape, ordered)
    values = np.sort(nan_for_missing(pilot)[:, edges[:-1]], axis=0).astype(np.float64)
    medians = values[np.isfinite(values).sum(axis=0) // 2, np.arange(count)]
    offset = np.where(np.isnan(medians), pilot[0, np.isfinite(pilot[0])][0], medians)
    gaps = np.abs(values - offset)
    gaps = gaps[gaps > 0]
    scale = np.median(gaps) if len(gaps) else 1.0
    return Reduction(edges, offset, float(scale), by_shape, ordered)


def even_edges(n_steps: int, count: int) -> np.ndarray:
    """The edges of ``count`` frames whose widths differ by at most one step."""
    return np.arange(count + 1) * n_steps // count


def _finer_at_the_end(edges: np.ndarray) -> np.ndarray:
    """Frames that narrow towards the last step, so that a change minutes old fills several of them."""
    n_steps, width = edges[-1], edges[1]
    ages = np.geomspace(max(width / _FINEST_CUT, 1), width, _RECENT_FRAMES).round().astype(edges.dtype)
    return np.union1d(edges, n_steps - ages[ages < width])


def frequency_bound(series: np.ndarray) -> float:
    """The 80th percentile of the series' typical frequencies, in cycles a step; 0 if none has one.

    The first local minimum of a series' autocorrelation, where it is negative, is half its period.
    """
    n_steps = series.shape[1]
    known = np.isfinite(series)
    centred = np.where(known, series, 0).astype(np.float64)
    centred -= centred.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
    centred *= known
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), np.finfo(float).tiny)
    length = fft.next_fast_len(3 * n_steps // 2, real=True)
    spectrum = fft.rfft(centred.astype(np.float32), length)
    lags = fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[:, : n_steps // 2]
    inner = lags[:, 1:-1]
    # Noise alone dips below zero at once, but not by four standard errors.
    negative = inner < -4 / np.sqrt(n_steps) * lags[:, :1]
    minima = negative & (inner <= lags[:, :-2]) & (inner < lags[:, 2:])
    frequencies = minima.any(axis=1) / (2 * (minima.argmax(axis=1) + 1))
    return float(np.quantile(frequencies, 0.8))


def reduce_series(series: np.ndarray, reduction: Reduction) -> tuple[np.ndarray, np.ndarray]:
    """The frames, (hosts, d) float32, and whether each host has any value. It reads a chunk at a time."""
    frames = np.empty((len(series), len(reduction.offset)), np.float32)
    present = np.empty(len(series), np.bool_)

    def reduce_chunk(rows: slice) -> None:
        _frame_means(as_kernel_input(series[rows]), *reduction, frames[rows], present[rows])

    map_chunks(reduce_chunk, len(series), max(CHUNK_VALUES // series.shape[1], 1), "Reducing the series")
    return frames, present


def as_kernel_input(series: np.ndarray) -> np.ndarray:
    """Contiguous read-only floats, so that two compiled versions of a kernel serve any input."""
    view = np.ascontiguousarray(series, np.float32 if series.dtype == np.float32 else np.float64).view()
    view.flags.writeable = False
    return view


@kernel
def _frame_means(
    series: np.ndarray,
    edges: np.ndarray,
    offset: np.ndarray,
    scale: float,
    by_shape: bool,
    ordered: bool,
    n_baseline: int,
    frames: np.ndarray,
    present: np.ndarray,
) -> None:
    """Each job has a loop of its own, so that all but the sums are vector operations."""
    d = len(offset)
    means, widths, weights = np.empty(d), np.empty(d), np.empty(d)
    for frame in range(d):
        widths[frame] = edges[frame + 1] - edges[frame]
        weights[frame] = _RECENT_WEIGHT if 0 < n_baseline < frame and 2 * widths[frame] < edges[1] else 1.0
    for host in range(len(series)):
        values, out = series[host], frames[host]
        for frame in range(d):
            total = 0.0
            for step in range(np.uint64(edges[frame]), np.uint64(edges[frame + 1])):
                total += values[step]
            means[frame] = total
        n_spoilt = 0
        for frame in range(d):
            means[frame] /= widths[frame]
            n_spoilt += not abs(means[frame]) < np.inf
        n_empty = _skip_missing(means, values, edges) if n_spoilt else 0
        present[host] = n_empty < d
        if n_empty and ordered:
            bridge_gaps(means, d)
        if by_shape:
            _standardise(means, values)
        baseline = known_mean(means[:n_baseline]) if n_baseline else 0.0
        for frame in range(d):
            change = means[frame] - baseline
            change = 0.0 if abs(change) < _ROUNDING * abs(baseline) else change - offset[frame]
            value = change / scale * weights[frame]
            out[frame] = 0.0 if np.isnan(value) else min(max(value, -_LARGEST), _LARGEST)


@kernel
def _skip_missing(means: np.ndarray, values: np.ndarray, edges: np.ndarray) -> int:
    """Average again the frames that hold a missing value. Returns how many hold nothing else."""
    n_empty = 0
    for frame in range(len(means)):
        if not np.isfinite(means[frame]):
            means[frame] = known_mean(values[edges[frame] : edges[frame + 1]])
            n_empty += np.isnan(means[frame])
    return n_empty


@kernel
def _standardise(means: np.ndarray, values: np.ndarray) -> None:
    """Use the spread of the steps, not of the frames, so that a flat but noisy series stays flat."""
    guess = known_mean(means)  # So near the mean that one pass over the steps loses no digits.
    total, squares, count = 0.0, 0.0, 0
    for step in range(len(values)):
        gap = values[step] - guess
        known = abs(gap) < np.inf
        gap = gap if known else 0.0
        total += gap
        squares += gap * gap
        count += known
    centre, spread = guess + total / count, np.sqrt(squares / count - (total / count) ** 2)
    varies = spread > 1e-14 * abs(centre)
    for frame in range(len(means)):
        means[frame] = (means[frame] - centre) / spread if varies else 0.0
