"""Fleets of services: many metrics with nothing wrong, and pods that come and go."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fleetlens.fleet import Fleet

SERVICES = ("checkout", "search", "payments", "catalog")
_JOB_PERIODS = (60, 240, 360, 480)  # minutes
_NOISES = ((100, 0), (3, 0), (100, 0.8), (6, 0.5))  # Student's degrees of freedom, and the autocorrelation
_SUFFIX_LETTERS = np.array(list("bcdfghjklmnpqrstvwxz2456789"))


def _times(n_steps: int, minutes: float) -> pd.DatetimeIndex:
    return pd.date_range("2026-03-14", periods=n_steps, freq=pd.Timedelta(minutes=minutes), tz="UTC")


def _daily(minutes: np.ndarray, phase: np.ndarray | float) -> np.ndarray:
    return np.sin(2 * np.pi * (minutes / 1440 + phase))


def busy_fleet(
    n_hosts: int = 100, n_steps: int = 420, n_metrics: int = 30, *, minutes: float = 5, seed: int = 0
) -> Fleet:
    """Healthy hosts of four services, at ``minutes`` a step.

    Each metric has its own unit, daily cycle and kind of noise. Some follow a load that all hosts share, and
    in a third of them one service runs a job that recurs at least twice in the range.
    """
    rng = np.random.default_rng(seed)
    service, clock = rng.integers(len(SERVICES), size=n_hosts), np.arange(n_steps) * minutes
    periods = [period for period in _JOB_PERIODS if 10 * minutes <= period <= clock[-1] / 2]
    values = {}
    for number in range(n_metrics):
        levels = rng.uniform(0.5, 1.5, len(SERVICES))[service] * rng.lognormal(0, 0.06, n_hosts)
        load = 1 + rng.uniform(0, 0.4) * _daily(clock, rng.random())
        load += rng.choice([0, 0.01]) * lfilter([0.45], [1, -0.9], rng.standard_normal(n_steps))
        freedom, memory = _NOISES[rng.integers(len(_NOISES))]
        noise = lfilter([1], [1, -memory], rng.standard_t(freedom, (n_hosts, n_steps)))
        series = load + rng.uniform(0.005, 0.05) * noise
        if periods and rng.random() < 1 / 3:
            period = rng.choice(periods)
            working = (clock + rng.uniform(0, period)) % period < rng.uniform(0.1, 0.4) * period
            series[service == rng.integers(len(SERVICES))] += rng.uniform(0.2, 1) * working
        values[f"metric_{number}"] = (10 ** rng.uniform(-2, 6) * levels[:, None] * series).astype(np.float32)
    attributes = pd.DataFrame(
        {"service": np.array(SERVICES)[service], "zone": rng.choice(list("abc"), n_hosts)}
    )
    ids = [f"host-{row:03}" for row in range(n_hosts)]
    return Fleet(values, ids=ids, times=_times(n_steps, minutes), attributes=attributes)


class Rollout(NamedTuple):
    """The first service's pods get image v2, one after another."""

    start: int  # a step
    length: int = 20  # steps
    share: float = 1.0  # of its pods
    slowdown: float = 1.0  # of the new pods' latency


def pod_fleet(
    n_replicas: int = 10,
    n_steps: int = 720,
    *,
    lifetimes: tuple[float, float] | None = None,
    rollout: Rollout | None = None,
    leak: float = 0.0,
    seed: int = 0,
) -> Fleet:
    """Pods of four services on 12 nodes, at one minute a step. A new pod has a new name, and warms up.

    With ``lifetimes``, the least and the most share of the range, pods are replaced all the time. With
    ``leak``, the first service's memory grows by that share a step until it has doubled, and the pod dies.
    """
    rng, steps = np.random.default_rng(seed), np.arange(n_steps)
    records, series = [], []
    for index, service in enumerate(SERVICES):
        levels, load = rng.uniform(0.5, 1.5, 3) * [30, 0.2, 400], 1 + 0.2 * _daily(steps, rng.random())
        growth = leak if index == 0 else 0.0
        lives = (0.95 / growth, 1.05 / growth) if growth else lifetimes and np.multiply(lifetimes, n_steps)
        for replica in range(n_replicas):
            upgrade = n_steps
            if rollout and index == 0 and replica < rollout.share * n_replicas:
                upgrade = rollout.start + int(rollout.length * replica / (rollout.share * n_replicas))
            for start, stop in _lives(n_steps, lives, upgrade, rng):
                age, new = steps - start, start >= upgrade
                cold = np.exp(-np.maximum(age, 0) / 1.5)
                slowdown = rollout.slowdown if rollout and new else 1.0
                shapes = np.array([load * (1 + cold), slowdown * (1 + cold), 1 - cold / 2 + growth * age])
                pod = shapes * (levels * rng.lognormal(0, 0.04, 3))[:, None]
                pod *= 1 + np.array([[0.04], [0.05], [0.005]]) * rng.standard_normal(pod.shape)
                series.append(np.where((age >= 0) & (steps < stop), pod, np.nan).astype(np.float32))
                name = f"{service}-{''.join(rng.choice(_SUFFIX_LETTERS, 8))}"
                records.append((name, service, f"{service}:v{1 + new}", f"n{rng.integers(1, 13)}"))
    attributes = pd.DataFrame(records, columns=["pod", "service", "image", "node"]).set_index("pod")
    units = {"cpu": "%", "latency": "s", "memory": "MiB"}
    values = dict(zip(units, np.stack(series, axis=1), strict=True))
    return Fleet(values, ids=attributes.index, times=_times(n_steps, 1), attributes=attributes, units=units)


def _lives(
    n_steps: int, lives: np.ndarray | tuple[float, float] | None, upgrade: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """The start and the stop of each pod of one replica. Two pods overlap by up to 2 steps."""
    starts = [-n_steps if lives is None else -int(rng.uniform(0, lives[0] - 1))]
    while starts[-1] < n_steps:
        following = n_steps if lives is None else starts[-1] + int(rng.uniform(*lives))
        starts.append(min(following, upgrade) if starts[-1] < upgrade < n_steps else following)
    return [(start, stop + int(rng.integers(3))) for start, stop in pairwise(starts)]
