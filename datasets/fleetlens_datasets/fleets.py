"""Synthetic fleets with known groups, after the benchmark of Ding et al. (PVLDB 8(5), 2015)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

SHARES = (0.3, 0.2, 0.15, 0.1, 0.08, 0.05, 0.04, 0.03, 0.02, 0.01, 0.01, 0.005, 0.003, 0.001, 0.001)
_CHUNK = 4096


class LabelledFleet(NamedTuple):
    values: np.ndarray  # (hosts, steps)
    labels: np.ndarray  # (hosts,) each host's group, or -1 for a host in none


def paper_fleet(
    n_hosts: int = 10_000,
    n_steps: int = 1000,
    *,
    strays: float = 0.01,
    noise: tuple[float, float] = (0.2, 0.6),
    phase_drift: float = 0.0,
    seed: int = 0,
) -> LabelledFleet:
    """Fifteen groups of 0.1% to 30% of the hosts, three from each of five models, as float32.

    A group is one pattern of unit spread plus white noise, whose spread is drawn for the group from the
    range ``noise``, so densities differ. ``strays`` is the share of hosts with a pattern of their own.
    Each host lags its pattern by up to ``phase_drift`` of the series' length.
    """
    rng = np.random.default_rng(seed)
    n_strays = round(strays * n_hosts)
    bounds = np.round(np.cumsum([0, *SHARES]) * (n_hosts - n_strays)).astype(int)
    labels = rng.permutation(np.repeat(np.arange(-1, len(SHARES)), [n_strays, *np.diff(bounds)]))
    longest_lag = round(phase_drift * n_steps)
    models = rng.permutation(len(SHARES)) % len(_MODELS)
    patterns = np.array([_pattern(model, n_steps + longest_lag, rng) for model in models], np.float32)
    lagged = np.lib.stride_tricks.sliding_window_view(patterns, n_steps, axis=1)
    spreads = rng.uniform(*noise, len(SHARES)).astype(np.float32)
    values = np.empty((n_hosts, n_steps), np.float32)
    for start in range(0, n_hosts, _CHUNK):
        groups, chunk = labels[start : start + _CHUNK], values[start : start + _CHUNK]
        rng.standard_normal(dtype=np.float32, out=chunk)
        chunk *= spreads[groups, None]
        chunk += lagged[groups, rng.integers(longest_lag + 1, size=len(groups))]
    for host in np.flatnonzero(labels < 0):
        pattern = _pattern(rng.integers(len(_MODELS)), n_steps, rng)
        values[host] = pattern + rng.normal(0, rng.uniform(*noise), n_steps)
    return LabelledFleet(values, labels)


def plant_pattern(
    values: np.ndarray, n_hosts: int = 40, *, noise: float = 0.1, seed: int = 0
) -> LabelledFleet:
    """A copy of a fleet in which ``n_hosts`` hosts, labelled 0, follow one new pattern.

    The pattern stays in the fleet's usual range, and ``noise`` is relative to its spread.
    """
    rng = np.random.default_rng(seed)
    hosts = rng.choice(len(values), n_hosts, replace=False)
    low, high = np.nanquantile(values[rng.integers(len(values), size=500)], [0.02, 0.98])
    pattern = _pattern(rng.integers(len(_MODELS)), values.shape[1], rng)
    pattern = low + (high - low) * (pattern - pattern.min()) / np.ptp(pattern)
    planted, labels = values.copy(), np.full(len(values), -1)
    planted[hosts] = pattern + rng.normal(0, noise * pattern.std(), (n_hosts, len(pattern)))
    labels[hosts] = 0
    return LabelledFleet(planted, labels)


def _pattern(model: int | np.integer, n_steps: int, rng: np.random.Generator) -> np.ndarray:
    """One draw from a model, with unit spread about a random level."""
    pattern = _MODELS[model](np.linspace(0, 1, n_steps), rng)
    return (pattern - pattern.mean()) / pattern.std() + rng.normal()


def _autoregression(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    memory = np.exp(-1 / (rng.uniform(0.01, 0.05) * len(time)))
    return lfilter([1], [1, -memory], rng.normal(size=len(time)))


def _forced_oscillation(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    own, forced = np.sin(2 * np.pi * (rng.uniform(2, 8, (2, 1)) * time + rng.random((2, 1))))
    return forced + own * np.exp(-rng.uniform(1, 4) * time)


def _drift(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.choice([-1, 1]) * time ** rng.uniform(0.5, 3) + 0.3 * _random_walk(time, rng)


def _peak(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.exp(-0.5 * ((time - rng.uniform(0.1, 0.9)) / rng.uniform(0.02, 0.08)) ** 2)


def _random_walk(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=len(time)).cumsum() / np.sqrt(len(time))


_MODELS: tuple[Callable[[np.ndarray, np.random.Generator], np.ndarray], ...] = (
    _autoregression,
    _forced_oscillation,
    _drift,
    _peak,
    _random_walk,
)
