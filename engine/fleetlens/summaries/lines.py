"""Series reduced to a plot's pixels, with every spike kept."""

import numpy as np

from fleetlens.compute import kernel, map_chunks

_HOSTS_PER_CHUNK = 4096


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
        # Subtracting first keeps the detail of values on a large offset.
        pixels = ((values[rows[chunk]] - y_range[0]) * scale).astype(np.float32, order="C", copy=False)
        return _crossings(pixels, edges, height)

    changes = sum(map_chunks(draw, len(rows), _HOSTS_PER_CHUNK), np.zeros((width, height + 1), np.int32))
    return np.cumsum(changes, axis=1)[:, :-1].T


@kernel
def _crossings(lines: np.ndarray, edges: np.ndarray, height: int) -> np.ndarray:
    """In each pixel column, +1 where a line's span begins and −1 just past its end."""
    last_step = lines.shape[1] - 1
    changes = np.zeros((len(edges) - 1, height + 1), np.int32)
    at_edge = np.full(len(edges), np.nan, np.float32)
    for row in range(len(lines)):
        line = lines[row]
        for column in range(len(edges)):
            if 0 <= edges[column] <= last_step:
                step = int(edges[column])
                rise = line[min(step + 1, last_step)] - line[step]
                at_edge[column] = line[step] + rise * (edges[column] - step)
        for column in range(len(changes)):
            # np.fmin and np.fmax pass over NaN, so a lone value between two gaps still shows.
            low = np.fmin(at_edge[column], at_edge[column + 1])
            high = np.fmax(at_edge[column], at_edge[column + 1])
            first = max(int(np.ceil(edges[column])), 0)
            for step in range(first, min(int(np.floor(edges[column + 1])), last_step) + 1):
                low, high = np.fmin(low, line[step]), np.fmax(high, line[step])
            if high >= 0 and low < height:
                changes[column, int(max(low, 0))] += 1
                changes[column, int(min(high, height - 1)) + 1] -= 1
    return changes
