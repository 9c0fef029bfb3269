"""Healthy fleets, incidents to plant in any fleet, and selections with a known cause."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fleetlens.fleet import Fleet
from fleetlens_datasets.inventory import ROLES, make_inventory

NOISES = ("normal", "heavy", "drifting", "proportional")
INCIDENTS = ("rise", "drop", "ramp", "rollout", "noise", "calm", "flat", "silence")


class Selection(NamedTuple):
    """Hosts that mostly share a cause."""

    attributes: pd.DataFrame
    selected: np.ndarray  # one boolean a host
    cause: dict[str, Any]
    matching: np.ndarray  # whether each host meets the cause


def healthy_fleet(
    n_hosts: int = 2000, n_steps: int = 1440, *, noise: str = "normal", jobs: bool = True, seed: int = 0
) -> Fleet:
    """A day of CPU with nothing wrong, and noise of about 1.

    Each role has its own level and daily cycle, from which every host strays a little. With ``jobs``, batch
    hosts work in shifts and databases run a backup twice a day, both not quite on time. Values go
    missing here and there.
    """
    rng = np.random.default_rng(seed)
    inventory = make_inventory(n_hosts, rng)
    role = pd.Index(list(ROLES)).get_indexer(inventory["role"])
    hours = np.arange(n_steps, dtype=np.float32) * 24 / n_steps

    def by_host(low: float, high: float, scatter: float) -> np.ndarray:
        typical = rng.uniform(low, high, len(ROLES))[role]
        return (typical + scatter * rng.standard_normal(n_hosts)).astype(np.float32)[:, None]

    values = by_host(25, 60, 2) + by_host(0, 15, 1) * np.cos((hours - by_host(0, 24, 0.2)) * np.pi / 12)
    clock = hours - by_host(0, 8, float(rng.choice([0, 0.03, 0.2])))
    working = (inventory["role"] == "batch").to_numpy()[:, None] & (clock % 8 < 3)
    backup = (inventory["role"] == "db").to_numpy()[:, None] & (clock % 12 > 1) & (clock % 12 < 3)
    values += by_host(15, 30, 2) * (jobs & (working | backup))
    values += _noise(noise, values, rng)

    values[rng.random(values.shape, np.float32) < 0.003] = np.nan
    for row in rng.choice(n_hosts, n_hosts // 20):
        start = rng.integers(n_steps)
        values[row, start : start + rng.geometric(min(200 / n_steps, 1))] = np.nan
    times = pd.date_range("2026-03-14", periods=n_steps, freq=pd.Timedelta(days=1) / n_steps, tz="UTC")
    return Fleet({"cpu": values}, ids=inventory.index, times=times, attributes=inventory, units={"cpu": "%"})


def _noise(kind: str, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if kind not in NOISES:
        raise ValueError(f"noise must be one of {', '.join(NOISES)}, not {kind!r}.")
    if kind == "heavy":
        return rng.standard_t(3, values.shape) / np.sqrt(3)
    white = rng.standard_normal(values.shape, np.float32)
    if kind == "drifting":
        return lfilter([0.6], [1, -0.8], white)
    return white * values / values.mean() if kind == "proportional" else white


def plant_incident(
    fleet: Fleet, rows: np.ndarray, kind: str, start: int, *, size: float = 0.0, stop: int | None = None
) -> Fleet:
    """A copy of the fleet in which the first metric of ``rows`` goes wrong from step ``start`` on.

    A rise, a drop and a ramp reach ``size``, in the metric's unit. So does a rollout, on one host after
    another over half of the time. Noise has that spread, and calm smooths nine tenths of the noise away.
    """
    values = {metric: fleet.values(metric) for metric in fleet.metrics}
    changed = values[fleet.metrics[0]] = values[fleet.metrics[0]].copy()
    during = changed[rows, start:stop]
    if kind == "silence":
        during[:] = np.nan
    elif kind == "flat":
        during[:] = np.nanmedian(changed[rows, max(start - 9, 0) : start + 1], axis=1, keepdims=True)
    elif kind == "noise":
        during += np.random.default_rng(start).normal(0, size, during.shape)
    elif kind == "calm":
        smooth = pd.DataFrame(during.T).rolling(15, min_periods=1, center=True).mean().to_numpy().T
        during += 0.9 * (smooth - during)
    elif kind == "rollout":
        during += size * (np.linspace(0, 2, during.shape[1]) >= np.linspace(0, 1, len(during))[:, None])
    elif kind in INCIDENTS:
        during += (
            np.linspace(0, size, during.shape[1]) if kind == "ramp" else size if kind == "rise" else -size
        )
    else:
        raise ValueError(f"kind must be one of {', '.join(INCIDENTS)}, not {kind!r}.")
    changed[rows, start:stop] = during
    return Fleet(values, ids=fleet.ids, times=fleet.times, attributes=fleet.attributes, units=fleet.units)


def wide_inventory(n_hosts: int, rng: np.random.Generator) -> pd.DataFrame:
    """Twenty attributes: nested, correlated, skewed, numeric, partly missing, and two identifiers."""
    inventory = make_inventory(n_hosts, rng)

    def skewed(prefix: str, count: int) -> np.ndarray:
        names = np.array([f"{prefix}{index}" for index in range(count)])
        return rng.choice(names, n_hosts, p=rng.dirichlet(np.full(count, 3)))

    for name, count in {"cluster": 30, "team": 12, "image": 8, "disk": 3, "nic": 4, "tier": 2}.items():
        inventory[name] = skewed(name[0], count)
    inventory["driver"] = ("for-" + inventory["nic"]).where(rng.random(n_hosts) < 0.8, skewed("for-n", 4))
    inventory["owner"] = pd.Series(skewed("o", 6), inventory.index).where(rng.random(n_hosts) < 0.8)
    inventory["memory_gb"] = rng.choice([16, 32, 64, 128, 256, 512], n_hosts)
    inventory["age_days"] = np.where(rng.random(n_hosts) < 0.95, rng.integers(1, 1500, n_hosts), np.nan)
    inventory["load"] = rng.lognormal(size=n_hosts)
    inventory["serial"] = 100_000 + np.arange(n_hosts)
    inventory["address"] = [f"10.{row >> 16}.{row >> 8 & 255}.{row & 255}" for row in range(n_hosts)]
    return inventory


def planted_cause(n_hosts: int = 10_000, n_terms: int = 2, *, seed: int = 0) -> Selection:
    """A cause of ``n_terms`` attributes: 85% of its hosts are selected, and a fifth as many unrelated ones.

    It holds from 25 hosts to a fifth of the fleet, and each term rules out a third or more of the hosts
    that the others leave.
    """
    rng = np.random.default_rng(seed)
    attributes = wide_inventory(n_hosts, rng)
    for _ in range(1000):
        names = rng.choice(attributes.columns[:-2], n_terms, replace=False).tolist()
        terms = [_term(attributes[name], rng) for name in names]
        masks = np.array([mask for _, mask in terms])
        matching = np.logical_and.reduce(masks)
        without = min(np.delete(masks, term, axis=0).all(axis=0).sum() for term in range(n_terms))
        if 25 <= matching.sum() <= min(n_hosts / 5, without * 2 / 3):
            selected = matching & (rng.random(n_hosts) < 0.85)
            selected[rng.choice(np.flatnonzero(~matching), selected.sum() // 5, replace=False)] = True
            cause = {name: value for name, (value, _) in zip(names, terms, strict=True)}
            return Selection(attributes, selected, cause, matching)
    raise ValueError(f"{n_hosts} hosts are too few for a cause of {n_terms} attributes.")


def _term(column: pd.Series, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    if not pd.api.types.is_numeric_dtype(column):
        value = column.dropna().iloc[rng.integers(column.count())]
        return value, (column == value).to_numpy()
    share = rng.uniform(0.05, 0.5)
    below = rng.uniform(0, 1 - share)
    low, high = column.quantile([below, below + share], interpolation="nearest")
    return pd.Interval(low, high, closed="both"), column.between(low, high).to_numpy()
