"""Each host's jumps, measured against its own ups and downs at other times."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel

WEAKEST = 3.0
STRONGEST = 100.0
_WIDTHS = np.array([1, 2, 4, 8, 16])
_LOOK_BACK = 3  # widths
_APART = 3  # Jumps nearer than this many frames are one.
_PAST_DOUBT = 3.0
_LANES = 96  # A power of two would put a lane's frames into few sets of the cache.


class Events(NamedTuple):
    """Things that happened to hosts, in order of row."""

    rows: np.ndarray
    frames: np.ndarray
    strengths: np.ndarray  # negative for a fall

    def where(self, mask: np.ndarray) -> Events:
        kept = np.flatnonzero(mask)
        return Events(*(part.take(kept) for part in self))


def lasting_jumps(frames: np.ndarray, least_noise: float) -> Events:
    """The jumps of ``frames``, (hosts, d) float32, that last two frames or more, in standard deviations.

    A running median of three takes out spikes and keeps steps. A jump is the mean of a window less the mean
    before it, at the best of several widths. Its yardstick is the same quantity at all the times that it
    does not touch, so that drifting, bursty and recurring behaviour raise their own bar.
    """
    widths = _WIDTHS[: max(np.count_nonzero(frames.shape[1] >= 7 * _WIDTHS), 1)]
    rows, starts, strengths = _jumps(_running_median(np.ascontiguousarray(frames)), widths, least_noise)
    return Events(rows, starts + 1, strengths)


def sudden_jumps(frames: np.ndarray, least_noise: float) -> Events:
    """As `lasting_jumps`, for a single frame, which may be a spike or the very start of an incident."""
    return _jumps(frames, _WIDTHS[:1], least_noise)


def median_of_three(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))


def _jumps(frames: np.ndarray, widths: np.ndarray, least_noise: float) -> Events:
    found = np.empty((len(frames) * (frames.shape[1] // _APART + 1), 3), np.float32)
    count = _scan(np.ascontiguousarray(frames), widths, least_noise**2, found)
    return Events(
        found[:count, 0].astype(np.int32), found[:count, 1].astype(np.int32), found[:count, 2].copy()
    )


@kernel
def _running_median(frames: np.ndarray) -> np.ndarray:
    smooth = np.empty((len(frames), frames.shape[1] - 2), np.float32)
    for host in range(len(frames)):
        row, out = frames[host], smooth[host]
        for i in range(len(out)):
            out[i] = max(min(row[i], row[i + 1]), min(max(row[i], row[i + 1]), row[i + 2]))
    return smooth


@kernel
def _scan(frames: np.ndarray, widths: np.ndarray, least_variance: float, found: np.ndarray) -> int:
    """Hosts lie along the last axis of the work arrays, so that every inner loop is a vector operation."""
    d = frames.shape[1]
    work = np.zeros((6, d + 1, _LANES), np.float32)
    totals, jumps, sums, squares, variances, best = work[0], work[1], work[2], work[3], work[4], work[5]
    count = 0
    for start in range(0, len(frames), _LANES):
        n_lanes = min(_LANES, len(frames) - start)
        for lane in range(n_lanes):
            for frame in range(d):
                totals[frame + 1, lane] = frames[start + lane, frame]
        for frame in range(d):
            for lane in range(n_lanes):
                totals[frame + 1, lane] += totals[frame, lane]
            for lane in range(_LANES):
                variances[frame, lane], best[frame, lane] = least_variance, 0.0
        for width in widths:
            _contrasts(totals, width, jumps, sums, squares)
            _standardise(jumps, sums, squares, width, variances, best)
        for lane in range(n_lanes):
            for frame in range(d):
                strength = best[frame, lane]
                if abs(strength) >= WEAKEST and _is_peak(best, frame, lane):
                    found[count, 0], found[count, 1] = start + lane, frame
                    found[count, 2] = min(max(strength, -STRONGEST), STRONGEST)
                    count += 1
    return count


@kernel
def _contrasts(
    totals: np.ndarray, width: int, jumps: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """The jump at each frame, scaled to unit variance in white noise, and its running sums."""
    d = len(totals) - 1
    total, square = np.zeros(_LANES, np.float32), np.zeros(_LANES, np.float32)
    for frame in range(1, d):
        first, stop = max(frame - _LOOK_BACK * width, 0), min(frame + width, d)
        scale = 1 / np.sqrt(1 / (frame - first) + 1 / (stop - frame))
        before, after = np.float32(scale / (frame - first)), np.float32(scale / (stop - frame))
        for lane in range(_LANES):
            here = totals[frame, lane]
            jumps[frame, lane] = (totals[stop, lane] - here) * after - (here - totals[first, lane]) * before
        for lane in range(_LANES):
            total[lane] += jumps[frame, lane]
            sums[frame + 1, lane] = total[lane]
        for lane in range(_LANES):
            square[lane] += jumps[frame, lane] * jumps[frame, lane]
            squares[frame + 1, lane] = square[lane]


@kernel
def _standardise(
    jumps: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    width: int,
    variances: np.ndarray,
    best: np.ndarray,
) -> None:
    """A wide window has few others to compare with, so its variance is at least that of narrower ones.

    An incident's own sequel, such as its end, must not hide its start: a far calmer past counts instead.
    """
    d = len(jumps) - 1
    strengths = np.empty(_LANES, np.float32)
    noise = np.empty(_LANES, np.float32)
    for frame in range(max(width, _APART), d):
        first, stop = max(frame - width, 1), min(frame + _LOOK_BACK * width + 1, d)
        share = np.float32(1 / (d - 1 - (stop - first)))
        past_share = np.float32(_PAST_DOUBT / first)
        too_early = np.float32(0 if first >= max(16, 3 * width) else np.inf)
        for lane in range(_LANES):
            mean = (sums[d, lane] - sums[stop, lane] + sums[first, lane]) * share
            square = (squares[d, lane] - squares[stop, lane] + squares[first, lane]) * share
            rounding = np.float32(1e-6) * squares[d, lane]
            past = squares[first, lane] * past_share + too_early
            overall = square - mean * mean + rounding
            mean = mean if overall <= past else np.float32(0)
            noise[lane] = max(min(overall, past), variances[frame, lane])
            strengths[lane] = (jumps[frame, lane] - mean) / np.sqrt(noise[lane])
        for lane in range(_LANES):
            variances[frame, lane] = noise[lane]
        for lane in range(_LANES):  # Keeping the old value by an "if" compiles to a slow masked store.
            high, low = max(strengths[lane], best[frame, lane]), min(strengths[lane], best[frame, lane])
            best[frame, lane] = high if high >= -low else low


@kernel
def _is_peak(best: np.ndarray, frame: int, lane: int) -> bool:
    size = abs(best[frame, lane])
    for other in range(max(frame - _APART, 0), min(frame + _APART + 1, len(best))):
        if abs(best[other, lane]) > size or (other < frame and abs(best[other, lane]) == size):
            return False
    return True
