"""Hosts with recurring regimes, and anomalies in which no value is odd in itself."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

_NOISE = 0.15


class AnomalySeries(NamedTuple):
    train: pd.DataFrame  # clean
    test: pd.DataFrame
    regimes: np.ndarray  # of the test rows, as if nothing had happened
    anomalous: np.ndarray  # one boolean a test row


def make_anomalies(
    *,
    n_rows: int = 6_000,
    n_channels: int = 8,
    n_regimes: int = 3,
    segment_length: int = 500,
    irregular: bool = False,
    transition_length: int = 1,
    level_gap: float = 0.0,
    memory: float = 0.0,
    tail: float = np.inf,
    n_borrowed: int = 0,
    borrowed_length: int = 1,
    incident_length: int = 0,
    seed: int = 0,
) -> AnomalySeries:
    """Two series of ``n_rows`` each, in which every regime mixes a few hidden loads in its own way.

    Each metric has the same spread in every regime, and the regimes' means are about ``level_gap`` spreads
    from zero. The loads have a lag-1 autocorrelation of ``memory``, and the noise is Student's t with
    ``tail`` degrees of freedom. Segments have from half to one and a half times ``segment_length`` rows, or
    if ``irregular``, end at random after that many on average. A regime fades into the next over
    ``transition_length`` rows.

    The test series has ``n_borrowed`` stretches of ``borrowed_length`` rows from another regime, and from its
    middle on, ``incident_length`` rows of a regime that occurs nowhere else.
    """
    random = np.random.default_rng(seed)
    n_loads = max(n_channels // 3, 2)
    mixes = random.standard_normal((n_regimes + 1, n_loads, n_channels))
    mixes /= np.linalg.norm(mixes, axis=1, keepdims=True)
    means = level_gap * random.standard_normal((n_regimes + 1, n_channels))

    def schedule() -> np.ndarray:
        if irregular:
            lengths = random.geometric(1 / segment_length, n_rows)
        else:
            count = 2 * n_rows // segment_length + 2
            lengths = random.integers(segment_length // 2, segment_length * 3 // 2, count)
        turns = np.resize(random.permutation(n_regimes), len(lengths))
        return turns[np.searchsorted(lengths.cumsum(), np.arange(n_rows), "right")]

    def draw(labels: np.ndarray) -> pd.DataFrame:
        shocks = random.standard_normal((n_rows, n_loads))
        loads = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)
        shape = (n_rows, n_channels)
        values = _NOISE * (random.standard_t(tail, shape) if tail < np.inf else random.standard_normal(shape))
        for label, (mix, mean) in enumerate(zip(mixes, means, strict=True)):
            shares = uniform_filter1d(labels == label, transition_length, output=float)
            values += shares[:, None] * (loads @ mix + mean)
        return pd.DataFrame(values, columns=[f"m{channel}" for channel in range(n_channels)])

    train, regimes = draw(schedule()), schedule()
    sources, planting = regimes.copy(), np.random.default_rng([seed, 1])
    slots = np.arange(borrowed_length, n_rows - 2 * borrowed_length, 3 * borrowed_length)
    # Next to a switch, nobody could tell a borrowed stretch from an early or a late switch.
    slots = slots[
        regimes.take(slots - 2 * borrowed_length, mode="clip")
        == regimes.take(slots + 3 * borrowed_length, mode="clip")
    ]
    for start in planting.choice(slots, n_borrowed, replace=False):
        sources[start : start + borrowed_length] = (
            regimes[start] + planting.integers(1, n_regimes)
        ) % n_regimes
    sources[n_rows // 2 :][:incident_length] = n_regimes
    return AnomalySeries(train, draw(sources), regimes, sources != regimes)
