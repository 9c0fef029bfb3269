"""Seeded incidents with their right answers, for the tests and the benchmarks of `find`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens import Fleet
from fleetlens_datasets.incidents import NOISES, healthy_fleet, plant_incident
from fleetlens_datasets.services import Rollout, busy_fleet, pod_fleet

CHURN = (0.01, 0.03)


class Scenario(NamedTuple):
    fleet: Fleet
    rows: np.ndarray
    kind: str
    onset: int
    slack: int
    words: str = ""

    def is_first(self, findings):
        """Whether the first finding has the hosts (F1 of 0.9), the direction, the onset and the words."""
        if not findings:
            return False
        first = findings[0]
        f1 = 2 * len(np.intersect1d(first.rows, self.rows)) / (len(first.rows) + len(self.rows))
        timely = abs((first.onset or 0) - self.onset) <= self.slack
        return f1 >= 0.9 and first.kind == self.kind and timely and self.words in first.sentence


def changed(fleet, metric, change):
    """A copy in which ``change(values)`` has altered one metric in place."""
    values = {name: fleet.values(name).copy() for name in fleet.metrics}
    change(values[metric])
    return Fleet(values, ids=fleet.ids, times=fleet.times, attributes=fleet.attributes, units=fleet.units)


def shift(n_hosts, share, shape, seed, jobs=False):
    """A rise or a fall on any hosts: a "step", a "pulse", or a "leak" that began before the range."""
    rng = np.random.default_rng([seed, n_hosts, int(100 * share)])
    n_steps = int(rng.choice([288, 720] if n_hosts > 5000 else [288, 720, 1440]))
    fleet = healthy_fleet(n_hosts, n_steps, noise=NOISES[seed % 4], jobs=jobs, seed=int(rng.integers(2**31)))
    if seed % 3 == 0:
        fleet = Fleet({"cpu": fleet.values()}, times=fleet.times)  # with no attributes, and no names
    rows = np.sort(rng.choice(n_hosts, max(round(share * n_hosts), 1), replace=False))
    sign, onset = rng.choice([-1, 1]), int(rng.uniform(0.25, 0.85) * n_steps)
    kind = "rose" if sign > 0 else "fell"
    if shape == "leak":
        fleet = plant_incident(fleet, rows, "ramp", 0, size=sign * rng.uniform(25, 45))
        return Scenario(fleet, rows, kind, 0, n_steps // 10)
    stop = onset + int(rng.uniform(0.03, 0.12) * n_steps) if shape == "pulse" else None
    fleet = plant_incident(fleet, rows, "rise", onset, size=sign * rng.uniform(12, 30), stop=stop)
    return Scenario(fleet, rows, kind, onset, 2)


def _pods_of(fleet, **attributes):
    return np.flatnonzero((fleet.attributes[list(attributes)] == list(attributes.values())).all(axis=1))


def restarting_leak(seed, renamed):
    rng = np.random.default_rng(seed)
    period, n_replicas = rng.uniform(50, 300), int(rng.integers(3, 30))
    if renamed:
        fleet = pod_fleet(n_replicas, leak=1 / period, seed=seed)
    else:

        def leak(values):
            ages = np.arange(720) / period + rng.random((n_replicas, 1)) * (seed % 2)
            values[:n_replicas] *= 1 + ages % 1

        fleet = changed(pod_fleet(n_replicas, seed=seed), "memory", leak)
    return Scenario(fleet, _pods_of(fleet, service="checkout"), "rose", 0, 72)


def bad_rollout(seed, share, lifetimes=None):
    rng = np.random.default_rng(seed)
    rollout = Rollout(int(rng.integers(200, 640)), int(rng.integers(1, 60)), share, rng.choice([1.5, 2, 4]))
    fleet = pod_fleet(int(rng.integers(4, 30)), rollout=rollout, lifetimes=lifetimes, seed=seed)
    return Scenario(fleet, _pods_of(fleet, image="checkout:v2"), "rose", rollout.start, 8, "checkout:v2")


def clean_rollout(seed):
    rng = np.random.default_rng(seed)
    rollout = Rollout(int(rng.integers(50, 700)), int(rng.integers(1, 90)), rng.choice([0.5, 1]))
    return pod_fleet(int(rng.integers(2, 40)), rollout=rollout, seed=seed)


def churn(seed):
    return pod_fleet(int(np.random.default_rng(seed).integers(3, 20)), lifetimes=CHURN, seed=seed)


def hot_node(seed):
    """Every pod on one node runs hot, from some time on or throughout."""
    rng, fleet = np.random.default_rng(seed), churn(seed)
    onset, rows = int(rng.integers(200, 600)) * (seed % 2), _pods_of(fleet, node="n7")

    def heat(values):
        values[rows, onset:] += rng.uniform(20, 45)

    during = np.isfinite(fleet.values("cpu")[rows, onset:])
    onset += int(during.any(axis=0).argmax()) * (seed % 2)
    return Scenario(
        changed(fleet, "cpu", heat),
        rows[during.any(axis=1)],
        "rose" if seed % 2 else "apart",
        onset,
        20,
        "n7",
    )


def busy(n_metrics, seed):
    rng = np.random.default_rng([seed, n_metrics])
    n_hosts, n_steps = (
        rng.choice([4, 20, 100] if n_metrics > 100 else [4, 20, 100, 1000]),
        rng.choice([120, 420, 1440]),
    )
    return busy_fleet(n_hosts, n_steps, n_metrics, minutes=rng.choice([1, 5]), seed=seed)


def ragged(seed):
    """A small fleet of any shape and type, with steps, ramps, holes, infinities and turnover."""
    rng = np.random.default_rng(seed)
    n_hosts, n_steps = rng.choice([1, 2, 3, 7, 40]), rng.choice([1, 2, 5, 9, 13, 33, 70, 200])
    lives = (
        np.sort(rng.integers(-n_steps, 2 * n_steps, (n_hosts, 2)))
        if seed % 3 == 0
        else np.array([[0, n_steps]])
    )
    values = {}
    for metric in ("memory_pct", "errors"):
        series = rng.choice([0, 5, -50]) + rng.choice([0, 0.1, 1]) * rng.standard_t(2, (n_hosts, n_steps))
        for _ in range(rng.integers(6)):
            rows, start = rng.random(n_hosts) < rng.random(), rng.integers(n_steps)
            part = series[rows, start : start + rng.choice([3, 20, 200])]
            ramp = np.arange(part.shape[1])
            options = [part + 30, part + ramp, part + ramp % 15, 0 * np.sign(part), np.nan, np.inf, 20 * part]
            series[rows, start : start + len(ramp)] = options[rng.integers(len(options))]
        series = np.where(
            (np.arange(n_steps) >= lives[:, :1]) & (np.arange(n_steps) < lives[:, 1:]), series, np.nan
        )
        forms = [
            series,
            series * 1e20,
            series * 1e-20,
            np.asfortranarray(series, np.float32),
            np.nan_to_num(series, posinf=0).astype(int),
        ]
        values[metric] = forms[rng.integers(len(forms))]
    attributes = pd.DataFrame(
        {name: rng.choice(["a", "b", None], n_hosts) for name in ["service", "node"][: seed % 5]}
    )
    times = pd.date_range(
        "2026-03-14", periods=n_steps, freq=rng.choice(["1s", "1min", "6h", "7D"]), tz="UTC"
    )
    return Fleet(values, times=times if seed % 4 else None, attributes=attributes if seed % 5 else None)
