"""Series reduced to a plot's pixels, with every spike kept."""

import numpy as np

from fleetlens.compute import kernel, map_chunks

_HOSTS_PER_CHUNK = 2048
_LANES = 64

_FLATTENING = 4  # times the range of most hosts


def envelope(values: np.ndarray, most_points: int) -> tuple[np.ndarray, np.ndarray]:
    """At most ``most_points`` rows that draw like ``values`` (steps, channels), and the step of each.

    Every stretch of steps gives two rows: its lowest and its highest values, the highest first if it falls.
    """
    if len(values) <= most_points:
        return np.arange(len(values)), values
    starts = np.linspace(0, len(values), most_points // 2, endpoint=False).astype(int)
    steps = np.column_stack([starts, np.append(starts[1:], len(values)) - 1])
    extremes = np.stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], axis=1)
    falls = values[steps[:, 0]] > values[steps[:, 1]]
    extremes = np.where(falls[:, None], extremes[:, ::-1], extremes)
    return steps.ravel(), extremes.reshape(-1, values.shape[1])


def value_range(values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value; a range around it if there is only one, and (0, 1) if none."""
    low, high = (float(extreme.reduce(values, axis=None, initial=np.nan)) for extreme in (np.fmin, np.fmax))
    if np.isnan(low):
        return 0.0, 1.0
    return (low, high) if low < high else (low, low + max(abs(low) * 0.1, 1.0))


def readable_range(series: np.ndarray) -> tuple[float, float]:
    """The `value_range` of ``series`` (hosts, steps), less any few that would flatten all the others."""
    lows, highs = (extreme.reduce(series, axis=1, initial=np.nan) for extreme in (np.fmin, np.fmax))
    if np.isnan(lows).all():
        return value_range(lows)
    low, high = np.nanquantile(lows, 0.1, method="higher"), np.nanquantile(highs, 0.9, method="lower")
    reach = _FLATTENING * (high - low) or np.inf
    ends = np.append(lows, highs)
    return value_range(ends[(low - reach <= ends) & (ends <= high + reach)])


def line_density(
    values: np.ndarray,
    rows: np.ndarray,
    step_range: tuple[float, float],
    y_range: tuple[float, float],
    shape: tuple[int, int],
) -> np.ndarray:
    """How many of the lines ``values[rows]`` cross each pixel; ``shape`` is (height, width), bottom first."""
    height, width = shape
    edges = np.linspace(*step_range, width + 1)
    scale = height / (y_range[1] - y_range[0])

    def draw(chunk: slice) -> np.ndarray:
        changes = np.zeros((width, height + 1), np.int32)
        _add_crossings(values, rows[chunk], edges, y_range[0], scale, changes)
        return changes

    changes = sum(map_chunks(draw, len(rows), _HOSTS_PER_CHUNK), np.zeros((width, height + 1), np.int32))
    return np.cumsum(changes, axis=1)[:, :height].T


@kernel
def _add_crossings(
    values: np.ndarray, rows: np.ndarray, edges: np.ndarray, bottom: float, scale: float, changes: np.ndarray
) -> None:
    """In each pixel column, +1 where a line's span begins and −1 just past its end.

    Lines go `_LANES` at a time, step by step, so that all but the counting is vectorised.
    """
    height = changes.shape[1] - 1
    offset = min(max(int(edges[0]), 0), values.shape[1] - 1)
    last = min(max(int(edges[-1]) + 1, offset), values.shape[1] - 1) - offset
    lines = np.empty((last + 1, _LANES), np.float32)
    low, high = np.empty(_LANES, np.float32), np.empty(_LANES, np.float32)
    begins, ends = np.empty(_LANES, np.uint32), np.empty(_LANES, np.uint32)
    for first_line in range(0, len(rows), _LANES):
        n_lines = min(_LANES, len(rows) - first_line)
        for lane in range(n_lines):
            series = values[rows[first_line + lane], offset:]
            for step in range(last + 1):
                lines[step, lane] = (series[step] - bottom) * scale
        for column in range(len(changes)):
            left, right = max(edges[column] - offset, 0.0), min(edges[column + 1] - offset, last)
            if left > right:
                continue
            low[:], high[:] = np.inf, -np.inf
            _widen(lines, left, low, high)
            for step in range(int(left) + 1, int(np.ceil(right))):
                _widen(lines, float(step), low, high)
            _widen(lines, right, low, high)
            for lane in range(_LANES):
                # A span outside the picture begins and ends in one place.
                begin = np.int32(min(max(low[lane], np.float32(0)), np.float32(height)))
                end = np.int32(min(max(high[lane] + np.float32(1), np.float32(0)), np.float32(height)))
                begins[lane], ends[lane] = begin, max(begin, end)
            counts = changes[column]
            for lane in range(n_lines):
                counts[begins[lane]] += 1
                counts[ends[lane]] -= 1


@kernel
def _widen(lines: np.ndarray, at: float, low: np.ndarray, high: np.ndarray) -> None:
    """Take in each line's value at a fractional step. NaN compares false, so gaps are passed over."""
    before, after, share = int(at), int(np.ceil(at)), np.float32(at - int(at))
    for lane in range(_LANES):
        value = lines[before, lane] + share * (lines[after, lane] - lines[before, lane])
        low[lane] = value if value < low[lane] else low[lane]
        high[lane] = value if value > high[lane] else high[lane]
