"""Synthetic incidents with a planted cause, for the dashboard's demos."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fleetlens.compute import map_chunks
from fleetlens.fleet import Fleet
from fleetlens.io.prometheus.catalogue import built_in_catalogue
from fleetlens.receipt import Receipt
from fleetlens_datasets.clusters import make_cluster
from fleetlens_datasets.inventory import DATABASE_RACK, ROLES, make_inventory

_TIMES = pd.date_range("2026-03-14", periods=720, freq="2min", tz="UTC")
_HOURS = np.arange(len(_TIMES), dtype=np.float32) / 30
_ONSET = 13.7
_UNITS = {"cpu": "%", "requests": "req/s", "latency": "ms", "iowait": "%", "memory": "%"}


class Demo(NamedTuple):
    """A fleet and its ground truth."""

    fleet: Fleet
    cause: dict[str, str]
    affected: np.ndarray  # one boolean a host
    onset: pd.Timestamp | None = None


def bad_rack(n_hosts: int = 12_000, seed: int = 0) -> Demo:
    """A day of five metrics. At 13:42 the disks of one database rack degrade.

    From then on its CPU runs high, and its latency follows I/O wait and not requests. Every database also
    runs a backup at night, and batch hosts work in shifts, so healthy hosts change regime too.
    """
    rng = np.random.default_rng(seed)
    inventory = make_inventory(n_hosts, rng)
    in_rack = (inventory["rack"] == DATABASE_RACK).to_numpy()
    if not in_rack.any():
        raise ValueError(f"{n_hosts} hosts are too few to reach rack {DATABASE_RACK}.")
    affected = in_rack.copy()
    affected[rng.choice(np.flatnonzero(in_rack), 2, replace=False)] = False
    roles = pd.Index(list(ROLES)).get_indexer(inventory["role"])
    in_america = inventory["zone"].str.startswith("us").to_numpy()
    values = {metric: np.empty((n_hosts, len(_TIMES)), np.float32) for metric in _UNITS}

    def fill(chunk: slice) -> None:
        metrics = _simulate(roles[chunk], in_america[chunk], affected[chunk], [seed, chunk.start])
        for metric, series in zip(_UNITS, metrics, strict=True):
            values[metric][chunk] = series

    map_chunks(fill, n_hosts, 256, "Making the demo")
    receipt = _synthetic("Bad rack", f"The disks of rack {DATABASE_RACK} degrade at 13:42.")
    fleet = Fleet(
        values, ids=inventory.index, times=_TIMES, attributes=inventory, units=_UNITS, receipt=receipt
    )
    return Demo(
        fleet, {"rack": DATABASE_RACK}, affected, _TIMES[0] + pd.Timedelta(minutes=round(_ONSET * 60))
    )


def _simulate(
    roles: np.ndarray, in_america: np.ndarray, affected: np.ndarray, seed: list[int]
) -> list[np.ndarray]:
    """The metrics of `_UNITS`, in its order, each (hosts, steps)."""
    rng = np.random.default_rng(seed)
    web, db, batch = (roles[:, None] == list(ROLES).index(role) for role in ("web", "db", "batch"))

    def noise() -> np.ndarray:
        return rng.standard_normal((len(roles), len(_HOURS)), np.float32)

    def by_role(*levels: float) -> np.ndarray:
        return np.array(levels, np.float32)[roles, None] * (
            1 + 0.03 * rng.standard_normal((len(roles), 1), np.float32)
        )

    def during(start: float, end: float) -> np.ndarray:
        return (start <= _HOURS) & (end > _HOURS)

    peak = np.where(in_america[:, None] & web, np.float32(20), np.float32(14))
    daytime = np.cos((_HOURS - peak) * np.float32(np.pi / 12))
    working = batch & (during(0, 4) | during(8, 12) | during(16, 20))
    backup = db & during(2, 4.5)
    degraded = affected[:, None] & during(_ONSET, 24)

    burst, stall = noise(), noise()
    load = 1 + by_role(0.45, 0.3, 0.1, 0.06, 0) * daytime + 0.08 * burst + np.float32(2.5) * working
    requests = by_role(900, 600, 4000, 350, 20) * load
    iowait = by_role(1, 1.5, 0.4, 4, 3) * (1 + 0.15 * stall)
    iowait += backup * (12 + 2 * stall) + degraded * (20 + 4 * stall)
    cpu = by_role(36, 55, 11, 26, 20) * load + 0.9 * noise() + (0.9 * backup + 1.3 * degraded) * iowait
    latency = by_role(40, 65, 2, 12, 90) * (np.where(degraded, 0.12 * iowait, load) + 0.03 * noise())
    memory = by_role(45, 58, 86, 74, 30) + 0.4 * noise() + working * (25 + 2 * burst) + backup * (6 + stall)
    return [np.clip(cpu, 0, 100), requests, latency, np.maximum(iowait, 0), memory]


def error_profiles(n_hosts: int = 10_000, seed: int = 0) -> Demo:
    """Counts of 100 error types. One cluster on one version throws three errors that others do not."""
    rng = np.random.default_rng(seed)
    inventory = make_inventory(n_hosts, rng).drop(columns="rack")
    inventory.insert(0, "cluster", rng.choice([f"c{number:02}" for number in range(1, 21)], n_hosts))
    cause = {"cluster": "c07", "version": "4.1"}
    affected = (inventory[list(cause)] == pd.Series(cause)).all(axis=1).to_numpy() & (
        rng.random(n_hosts) < 0.95
    )

    n_types = 100
    types = rng.permutation(n_types)
    rates = np.full((len(ROLES), n_types), 0.02)
    for role, usual in enumerate(types[: 4 * len(ROLES)].reshape(len(ROLES), 4)):
        rates[role, usual] = rng.uniform(2, 14, 4)
    expected = rates[pd.Index(list(ROLES)).get_indexer(inventory["role"])]
    expected[np.ix_(affected, types[-3:])] = [210, 70, 35]
    names = [f"E{code}" for code in np.sort(rng.choice(np.arange(1000, 8000), n_types, replace=False))]

    receipt = _synthetic("Error profiles", "Version 4.1 misbehaves in cluster c07.")
    counts = {"errors": rng.poisson(expected).astype(np.float32)}
    fleet = Fleet(counts, ids=inventory.index, times=names, attributes=inventory, receipt=receipt)
    return Demo(fleet, cause, affected)


def noisy_neighbour(n_hosts: int = 288, seed: int = 0) -> Demo:
    """A cluster as it is read from Prometheus. A pod arrives on one node, and slows down the others there."""
    cluster = make_cluster(
        "neighbour", hours=6, n_nodes=n_hosts // 12, n_services=n_hosts // 18, replicas=18, seed=seed
    )
    times = pd.to_datetime(cluster.seconds[1::2], unit="s", utc=True)
    catalogue = built_in_catalogue()
    receipt = _synthetic(
        "Kubernetes cluster", f"{cluster.pods.index[-1]} starves its neighbours on {cluster.nodes[0]}."
    )

    def fleet(member: str, values: dict[str, np.ndarray], **details: Any) -> Fleet:
        known = {
            each.name: each
            for each in catalogue.signal + catalogue.template
            if (each.of == "node") == (member == "node")
        }
        signals = {name: known[name.partition(" /")[0]] for name in values}
        return Fleet(
            {name: series[:, 1::2].astype(np.float32) for name, series in values.items()},
            times=times,
            units={
                name: unit
                for name, each in signals.items()
                if (unit := "s" if "latency" in name else each.unit)
            },
            watches={name: each.watch for name, each in signals.items() if each.watch},
            member=member,
            receipt=receipt,
            **details,
        )

    values = {name.replace("latency", "latency p50"): series for name, series in cluster.of_pods.items()}
    nodes = fleet("node", cluster.of_nodes, ids=cluster.nodes)
    pods = fleet(
        "pod",
        values,
        ids=cluster.pods.index,
        attributes=cluster.pods.drop(columns="owner"),
        related={"node": nodes},
    )
    return Demo(
        pods, {"node": cluster.nodes[0]}, pods.ids.isin(cluster.answers[0][0]), times[cluster.onset // 2]
    )


def _synthetic(title: str, cause: str) -> Receipt:
    return Receipt(sources=(f"{title} (synthetic demo)",), notes=(f"This data is synthetic. {cause}",))


DEMOS: dict[str, Callable[[], Demo]] = {
    "rack": bad_rack,
    "errors": error_profiles,
    "cluster": noisy_neighbour,
}
