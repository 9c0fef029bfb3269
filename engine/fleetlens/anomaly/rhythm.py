"""A host's daily (or other) cycle as context: night-time traffic at noon is wrong, though no value is odd."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from fleetlens.anomaly.limits import HEADROOM, Limit, gaussian_reach, habitual, limit_at
from fleetlens.series.scale import medians, spreads

_FEWEST_CYCLES = 4
_SHORTEST_PERIOD = 16
_MOST_FRAMES = 16_384
_LEAST_CORRELATION = 0.5
# The cycle must explain this much of what the regimes leave: regimes that merely take turns are no cycle.
_LEAST_WITHIN_REGIMES = 0.15
_PEAK = 0.8  # the part of its height from which a peak of the autocorrelation counts
_CLIP = 3
_LEAST_SPREAD = 0.02
# New data follows the cycle unless its typical distance from it is this many times the normal one.
_ASTRAY = 6
_LEAST_DISTANCE = 9.0


class Rhythm(NamedTuple):
    frame: int  # rows are averaged in frames of this many
    period: float  # in frames
    columns: np.ndarray  # the metrics that follow the cycle
    profile: np.ndarray  # (phases, columns) their medians
    spread: np.ndarray  # (columns,) around the profile
    typical: float  # the median distance from it
    limit: Limit

    def departures(self, values: np.ndarray) -> np.ndarray | None:
        """How far each frame of ``values`` is from the cycle, in spreads, (frames, columns).

        The phase is read from the data. None if it is too short for that, or does not follow the cycle.
        """
        if len(values) < 2 * self.period * self.frame:
            return None
        frames = _frames(values, self.frame)[:, self.columns]
        phases = _phases(len(frames), self.period)
        folded = _fold(np.nan_to_num(frames), self.period)
        match = fft.irfft(
            fft.rfft(self.profile, axis=0) * fft.rfft(folded, axis=0).conj(), len(folded), axis=0
        )
        expected = np.roll(self.profile, -match.sum(axis=1).argmax(), axis=0)[phases]
        departures = _lasting((frames - expected) / self.spread, self.period)
        return departures if np.median(_distances(departures)) < _ASTRAY * self.typical else None

    def scores(self, departures: np.ndarray, steps: int) -> np.ndarray:
        """One score a row. A cycle that has drifted as a whole raises the threshold with it."""
        distances = _distances(departures)
        scores = self.limit.scores(distances / max(np.median(distances) / self.typical, 1))
        return scores[np.minimum(np.arange(steps) // self.frame, len(scores) - 1)]


def learn_rhythm(values: np.ndarray, labels: np.ndarray, normal: np.ndarray) -> Rhythm | None:
    """The cycle in ``values`` (steps, n), unless it is only the regimes ``labels`` taking turns."""
    if len(values) < _FEWEST_CYCLES * _SHORTEST_PERIOD:
        return None
    frame = -(-len(values) // _MOST_FRAMES)
    frames = _frames(values, frame)
    normal = normal[::frame][: len(frames)]
    frames[~normal] = np.nan
    clipped = np.clip(np.nan_to_num(frames), -_CLIP, _CLIP)
    clipped -= clipped.mean(axis=0)
    if not (found := _period(clipped)):
        return None
    period, columns = found
    phases = _phases(len(frames), period)
    members = np.equal.outer(np.unique(labels), labels[::frame][: len(frames)]).astype(np.float32)
    means = members @ clipped[:, columns] / np.maximum(members.sum(axis=1, keepdims=True), 1)
    left = clipped[:, columns] - members.T @ means
    lag = round(period)
    if np.vdot(left[lag:], left[:-lag]) <= _LEAST_WITHIN_REGIMES * np.vdot(left[lag:], left[lag:]):
        return None
    profile = _fold(frames[:, columns], period)
    residuals = frames[:, columns] - profile[phases]
    spread = np.maximum(spreads(residuals), _LEAST_SPREAD)
    departures = _lasting(residuals / spread, period)[normal]
    # The profile has absorbed part of each of its few cycles.
    distances = _distances(departures) * (1 + 3 * period / len(departures))
    if not (typical := float(np.median(distances))):
        return None
    clipped = np.clip(departures, -_CLIP, _CLIP)
    products = clipped.T @ clipped
    freedom = np.trace(products) ** 2 / np.square(products).sum()
    threshold = max(typical * gaussian_reach(freedom), HEADROOM * float(habitual(distances)), _LEAST_DISTANCE)
    limit = limit_at(threshold, distances)
    return Rhythm(frame, period, columns, profile, spread, typical, limit)


def _period(centred: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The lag at which the metrics repeat themselves, and the metrics that do."""
    steps = len(centred)
    size = fft.next_fast_len(steps + steps // 2, real=True)
    sums = fft.irfft(np.square(abs(fft.rfft(centred.T, size))), size)[:, : steps // 2]
    # Dividing by the energy of just the rows that overlap keeps a peak where it belongs.
    squares = np.square(centred.T)
    energies = (squares + squares[:, ::-1]).cumsum(axis=1)[:, ::-1][:, : steps // 2] / 2
    correlations = sums / (energies + 1e-30)
    # A cycle falls away and comes back, as a trend does not.
    rebounds = np.minimum(correlations, correlations - np.minimum.accumulate(correlations, axis=1))
    rebounds[:, :_SHORTEST_PERIOD] = 0
    longest = steps // _FEWEST_CYCLES
    cyclic = rebounds[:, : longest + 1].max(axis=1) > _LEAST_CORRELATION
    if not cyclic.any():
        return None
    pooled = rebounds[cyclic].mean(axis=0)
    first = int(np.argmax(pooled[: longest + 1] >= _PEAK * pooled[: longest + 1].max()))
    period = float(first + pooled[first : first + first // 2].argmax())
    # Each further multiple of the period fixes it more finely.
    multiple = 2
    while (multiple + 0.25) * period < len(pooled):
        low, high = round((multiple - 0.25) * period), round((multiple + 0.25) * period)
        peak = pooled[low:high]
        weights = np.maximum(peak - (_PEAK * peak.max() + (1 - _PEAK) * peak.min()), 0) + 1e-30
        period = float(np.average(np.arange(low, high), weights=weights)) / multiple
        multiple *= 2
    # Most periods are whole numbers of rows.
    if abs(period - round(period)) * multiple / 2 <= max(1, period / 100):
        period = round(period)
    columns = np.flatnonzero(rebounds[:, round(period)] > _LEAST_CORRELATION)
    return (period, columns) if len(columns) else None


def _frames(values: np.ndarray, frame: int) -> np.ndarray:
    whole = values[: len(values) // frame * frame]
    return np.einsum("frn->fn", whole.reshape(-1, frame, values.shape[1])) / frame


def _phases(count: int, period: float) -> np.ndarray:
    return np.rint(np.arange(count) / period * round(period)).astype(np.intp) % round(period)


def _fold(frames: np.ndarray, period: float) -> np.ndarray:
    """The median over the cycles at each phase, (phases, n)."""
    cycles, n_phases = np.arange(np.ceil(len(frames) / period)), round(period)
    rows = np.rint((cycles[:, None] + np.arange(n_phases) / n_phases) * period).astype(np.intp)
    padded = np.vstack([frames, np.full_like(frames[:1], np.nan)])
    return medians(padded[np.minimum(rows, len(frames))].reshape(len(cycles), -1)).reshape(n_phases, -1)


def _lasting(departures: np.ndarray, period: float) -> np.ndarray:
    """Running medians over a 24th of the cycle. Anything briefer is for the other statistics to judge."""
    size = 2 * int(period / 48) + 1
    return np.column_stack([median_filter(column, size) for column in np.nan_to_num(departures).T])


def _distances(departures: np.ndarray) -> np.ndarray:
    return np.square(departures).mean(axis=1)
