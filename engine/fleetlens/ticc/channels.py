"""From raw metrics to standardised channels: spikes, gaps, and channels that say nothing."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.compute import kernel, map_threads
from fleetlens.ticc.windows import Series

# Values further outside the central 98% than that range is wide (7σ for a Gaussian) are clipped.
_TAIL = 0.01
_ROWS_SAMPLED = 20_000
_ROUNDING = 8 * np.finfo(np.float64).eps
_DUPLICATE_CORRELATION = 1 - 1e-6
_MOST_MISSING = 0.3


class Scaling(NamedTuple):
    """How one column becomes a standardised channel."""

    column: int
    low: float
    high: float
    mean: float
    deviation: float


def learn_channels(
    x: np.ndarray, names: Sequence[Hashable], bounds: np.ndarray, window: int
) -> tuple[Series, list[Scaling], dict[Hashable, str]]:
    """Standardise ``x`` (steps, columns). Returns the series, its scalings, and why columns were left out."""
    found = map_threads(lambda column: _learn_scaling(x, column), range(x.shape[1]), "Reading the metrics")
    scalings = [scaling for scaling in found if isinstance(scaling, Scaling)]
    reasons = {column: reason for column, reason in enumerate(found) if isinstance(reason, str)}
    values, gaps = _standardise(x, scalings, bounds, window)
    dropped = dict.fromkeys(_too_gappy(gaps), "too many gaps")
    for copy, original in _duplicates(values, skip=list(dropped)).items():
        dropped[copy] = f"duplicates {names[scalings[original].column]}"
    if dropped:
        reasons |= {scalings[channel].column: reason for channel, reason in dropped.items()}
        kept = [channel for channel in range(len(scalings)) if channel not in dropped]
        values, gaps, scalings = values[kept], gaps[kept], [scalings[channel] for channel in kept]
    set_aside = {names[column]: reason for column, reason in sorted(reasons.items())}
    return _series(values, gaps, bounds, window), scalings, set_aside


def apply_channels(x: np.ndarray, scalings: list[Scaling], bounds: np.ndarray, window: int) -> Series:
    """Standardise new data as `learn_channels` did the data that was fitted."""
    return _series(*_standardise(x, scalings, bounds, window), bounds, window)


def _learn_scaling(x: np.ndarray, column: int) -> Scaling | str:
    """A column's scaling, or the reason that it has none."""
    seen = x[:, column].astype(np.float64)
    finite = np.isfinite(seen)
    if not finite.all():
        seen = seen[finite]
    if not len(seen):
        return "no values"
    least, most = seen.min(), seen.max()
    if most - least <= _ROUNDING * max(abs(least), abs(most)):
        return "constant"
    sample = np.sort(seen[:: 1 + len(seen) // _ROWS_SAMPLED])
    tail = min(int(np.ceil(_TAIL * len(sample))), (len(sample) - 1) // 2)
    low, high = sample[tail], sample[-1 - tail]
    if high > low:
        least, most = max(least, low - (high - low)), min(most, high + (high - low))
    # On the unit interval, squares neither overflow nor lose digits to an offset.
    np.clip(seen, least, most, out=seen)
    seen -= least
    seen /= most - least
    return Scaling(column, least, most, least + seen.mean() * (most - least), seen.std() * (most - least))


def _standardise(
    x: np.ndarray, scalings: list[Scaling], bounds: np.ndarray, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """The channels (n, steps), and where each has a gap too long to bridge."""
    values = np.empty((len(scalings), len(x)), np.float32)
    gaps = np.zeros(values.shape, bool)

    def fill(channel: int) -> None:
        column, low, high, mean, deviation = scalings[channel]
        raw = x[:, column].astype(np.float64)
        _scale_and_bridge(raw, low, high, mean, deviation, bounds, window, values[channel], gaps[channel])

    map_threads(fill, range(len(scalings)))
    return values, gaps


@kernel
def _scale_and_bridge(
    raw: np.ndarray,
    low: float,
    high: float,
    mean: float,
    deviation: float,
    bounds: np.ndarray,
    longest: int,
    out: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Bridge each host's gaps of up to ``longest`` rows with a line; mark and zero the longer ones."""
    for host in range(len(bounds) - 1):
        first, end = bounds[host], bounds[host + 1]
        last_seen = first - 1
        for t in range(first, end + 1):
            if t < end:
                if not np.isfinite(raw[t]):
                    continue
                out[t] = (min(max(raw[t], low), high) - mean) / deviation
            n_missing = t - last_seen - 1
            for missing in range(last_seen + 1, t):
                if n_missing > longest or n_missing == end - first:
                    out[missing], gaps[missing] = 0.0, True
                else:
                    before = out[last_seen if last_seen >= first else t]
                    after = out[t if t < end else last_seen]
                    out[missing] = before + (after - before) * (missing - last_seen) / (n_missing + 1)
            last_seen = t


def _too_gappy(gaps: np.ndarray) -> list[int]:
    """Channels to give up, worst first, until the rest are complete in most rows that have any value."""
    if not gaps.any():
        return []
    n_absent = gaps.sum(axis=0)
    n_reporting = np.count_nonzero(n_absent < len(gaps))
    worst_first = np.argsort(-gaps.sum(axis=1), kind="stable").tolist()
    dropped: list[int] = []
    for channel in worst_first[:-1]:
        if np.count_nonzero(n_absent == 0) >= (1 - _MOST_MISSING) * n_reporting:
            break
        dropped.append(channel)
        n_absent -= gaps[channel]
    return dropped


def _duplicates(values: np.ndarray, skip: list[int]) -> dict[int, int]:
    """Each channel that is an earlier one in other units, with that earlier one."""
    products = np.zeros((len(values), len(values)))
    for start in range(0, values.shape[1], _ROWS_SAMPLED):
        chunk = values[:, start : start + _ROWS_SAMPLED].astype(np.float64)
        products += chunk @ chunk.T
    norms = np.sqrt(products.diagonal())
    same = np.tril(abs(products) > _DUPLICATE_CORRELATION * np.outer(norms, norms), -1)
    same[skip] = same[:, skip] = False
    return {copy: int(earlier.argmax()) for copy, earlier in enumerate(same) if earlier.any()}


def _series(values: np.ndarray, gaps: np.ndarray, bounds: np.ndarray, window: int) -> Series:
    complete = ~gaps.any(axis=0)
    continues = complete.copy()
    continues[bounds[:-1]] = False
    n_windows = len(complete) - window + 1
    usable = np.zeros(len(complete), bool)
    centres = usable[window // 2 :][:n_windows]
    centres[:] = complete[:n_windows]
    for age in range(1, window):
        centres &= continues[age:][:n_windows]
    return Series(values, usable, bounds, window)
