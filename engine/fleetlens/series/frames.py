"""Series at a coarser grain, and what a quick look at them shows."""

import numpy as np

from fleetlens.compute import kernel

N_FRAMES = 64
JITTER_LAG = 3


def frame_bounds(start: int, stop: int, most: int = N_FRAMES) -> np.ndarray:
    """The bounds of frames of nearly equal length."""
    count = min(stop - start, most)
    return start + np.arange(count + 1) * (stop - start) // count


def frame_means(series: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(series, frames): the mean of the known values between each two ``bounds``, or NaN."""
    return _frame_means(series, bounds.astype(np.uint64))


@kernel
def _frame_means(series: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    means = np.empty((len(series), len(bounds) - 1), np.float32)
    for row in range(len(series)):
        _average(series[row], bounds, means[row])
    return means


@kernel
def _average(values: np.ndarray, bounds: np.ndarray, means: np.ndarray) -> None:
    for frame in range(len(means)):
        total = np.float32(0)
        for step in range(bounds[frame], bounds[frame + 1]):
            total += values[step]
        means[frame] = total / np.float32(np.int64(bounds[frame + 1] - bounds[frame]))
        if not abs(total) < np.inf:
            total, count = np.float32(0), 0
            for step in range(bounds[frame], bounds[frame + 1]):
                known = abs(values[step]) < np.inf
                total += values[step] if known else np.float32(0)
                count += known
            means[frame] = total / np.float32(count)


@kernel
def frame_jitter(series: np.ndarray, width: int) -> np.ndarray:
    """(series, frames): the mean move from step to step, in frames of ``width`` that end with the range.

    Each move counts no further than the one two steps before it, so neither a spike nor an edge is noise.
    """
    n_frames = max(series.shape[1] - JITTER_LAG, 0) // width
    jitter, moves = np.empty((len(series), n_frames), np.float32), np.empty(n_frames * width, np.float32)
    bounds = np.empty(n_frames + 1, np.uint64)
    for frame in range(n_frames + 1):
        bounds[frame] = frame * width
    for row in range(len(series)):
        values = series[row, series.shape[1] - JITTER_LAG - len(moves) :]
        for index in range(len(moves)):
            earlier = abs(values[index + 1] - values[index])
            later = abs(values[index + 3] - values[index + 2])
            moves[index] = min(earlier, later) + np.float32(0) * (earlier + later)  # NaN if either is
        _average(moves, bounds, jitter[row])
    return jitter


@kernel
def split_moves(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Hampel filter on the moves from frame to frame.

    Returns the moves, the running median of five of them, and each series' usual distance between the two.
    A move to or from a missing frame is 0.
    """
    count = frames.shape[1] - 1
    moves, trends = np.empty((len(frames), count), np.float32), np.empty((len(frames), count), np.float32)
    spreads = np.empty(len(frames), np.float32)
    for row in range(len(frames)):
        own, move, trend = frames[row], moves[row], trends[row]
        for index in range(count):
            difference = own[index + 1] - own[index]
            move[index] = difference if abs(difference) < np.inf else np.float32(0)
        for index in range(count - 4):
            a, b, c, d, e = move[index], move[index + 1], move[index + 2], move[index + 3], move[index + 4]
            low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
            trend[index + 2] = max(min(low, high), min(max(low, high), e))
        trend[0] = trend[1] = trend[2]
        trend[-1] = trend[-2] = trend[-3]
        limit = np.float32(np.inf)
        for _ in range(4):
            total, kept = np.float32(0), 0
            for index in range(count):
                distance = abs(move[index] - trend[index])
                total += distance if distance <= limit else np.float32(0)
                kept += distance <= limit
            limit, last = np.float32(4) * total / np.float32(kept), limit
            if limit > np.float32(0.9) * last:
                break
        spreads[row] = limit / 3
    return moves, trends, spreads


@kernel
def keep_strongest(
    moves: np.ndarray, trends: np.ndarray, scales: np.ndarray, scores: np.ndarray, rows: np.ndarray
) -> None:
    """Keep in ``scores`` and ``rows``, both (2, frames, few), the series that jump most at each frame.

    The first list is by a series' noise. The second is by its third largest jump, so that hosts with
    scheduled jobs do not crowd out the rest.
    """
    for row in range(len(moves)):
        move, trend = moves[row], trends[row]
        first = second = third = np.float32(3) * scales[row]
        n_large = 0
        for frame in range(len(move)):
            n_large += abs(move[frame] - trend[frame]) > first
        if not n_large:
            continue
        for frame in range(len(move)):
            jump = abs(move[frame] - trend[frame])
            first, second, third = (
                max(first, jump),
                max(second, min(first, jump)),
                max(third, min(second, jump)),
            )
        for frame in range(len(move)):
            jump = abs(move[frame] - trend[frame])
            if jump > 3 * scales[row]:
                for by, score in enumerate((jump / scales[row], jump / third)):
                    weakest = np.argmin(scores[by, frame])
                    if score > scores[by, frame, weakest]:
                        scores[by, frame, weakest], rows[by, frame, weakest] = score, row
