"""The period at which some metrics repeat themselves, from their autocorrelation."""

import numpy as np
from scipy import fft

_FEWEST_CYCLES = 4
_SHORTEST_PERIOD = 16
_MOST_FRAMES = 16_384
_LEAST_CORRELATION = 0.5
_PEAK = 0.8  # the part of its height from which a peak of the autocorrelation counts
_CLIP = 3


def find_period(values: np.ndarray) -> float | None:
    """In rows, of the standardised ``values`` (steps, n). It need not be a whole number."""
    if len(values) < _FEWEST_CYCLES * _SHORTEST_PERIOD:
        return None
    frame = -(-len(values) // _MOST_FRAMES)
    frames = np.einsum("frn->fn", values[: len(values) // frame * frame].reshape(-1, frame, values.shape[1]))
    clipped = np.clip(np.nan_to_num(frames / frame), -_CLIP, _CLIP)
    period = _repeating_lag(clipped - clipped.mean(axis=0))
    return period and period * frame


def _repeating_lag(centred: np.ndarray) -> float | None:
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
    return period if rebounds[:, round(period)].max() > _LEAST_CORRELATION else None
