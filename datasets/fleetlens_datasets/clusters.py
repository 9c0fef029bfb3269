"""A Kubernetes cluster's true signals, with one planted incident. `exporters` turns them into raw series."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy.signal import lfilter

type Incident = Literal[
    "healthy",
    "rollout",
    "half deploy",
    "whole deploy",
    "slowdown",
    "leak",
    "bad node",
    "neighbour",
    "hardware",
]
INCIDENTS = get_args(Incident.__value__)
SCRAPE = 30  # seconds
_SERVICES = ("cart", "checkout", "catalog", "payment", "search", "frontend", "email", "shipping")
_LETTERS = list("bcdfghjklmnpqrstvwxz2456789")


@dataclass
class Cluster:
    """Each signal is (members, scrapes), and NaN while a pod does not run."""

    seconds: np.ndarray  # of each scrape, since the epoch
    pods: pd.DataFrame  # namespace, workload, owner, node and image, by name
    nodes: pd.Index
    of_pods: dict[str, np.ndarray] = field(default_factory=dict)
    of_nodes: dict[str, np.ndarray] = field(default_factory=dict)
    onset: int = 0  # a scrape
    # The planted answers: for each finding, its hosts and what its sentence must name.
    answers: list[tuple[list[str], list[str]]] = field(default_factory=list)


def make_cluster(
    incident: Incident = "healthy",
    *,
    end: str = "2026-03-14T14:30Z",
    hours: float = 6.5,
    n_nodes: int = 14,
    n_services: int = 6,
    replicas: int = 10,
    seed: int = 0,
) -> Cluster:
    """Services with a daily cycle and bursts, a job twice an hour, and a backup at noon on two nodes.

    The incident begins 25 to 40 minutes before the end. A leak and a disk's troubles begin earlier.
    """
    rng = np.random.default_rng(seed)
    last = int(pd.Timestamp(end).timestamp())
    seconds = last - SCRAPE * np.arange(int(hours * 3600 / SCRAPE))[::-1]
    nodes = pd.Index([f"node-{number:02}" for number in range(1, n_nodes + 1)])
    onset = len(seconds) - int(rng.integers(50, 80))
    pods = _schedule(incident, seconds, nodes, n_services, replicas, onset, rng)
    cluster = Cluster(seconds, pods, nodes, onset=onset)
    _run_pods(cluster, incident, rng)
    _run_nodes(cluster, incident, rng)
    cluster.pods = pods.drop(columns=["start", "stop", "service", "new"])
    return cluster


def _schedule(
    incident: Incident,
    seconds: np.ndarray,
    nodes: pd.Index,
    n_services: int,
    replicas: int,
    onset: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Who runs where and when. Incidents strike the first service or the first node."""
    n_steps, rows = len(seconds), []

    def add(workload: str, owner: str, tag: str, node: int, start: int, stop: int, service: int = -1) -> None:
        name, namespace = f"{owner}-{''.join(rng.choice(_LETTERS, 5))}", "shop" if service >= 0 else "batch"
        rows.append(
            (
                name,
                namespace,
                workload,
                owner,
                nodes[node],
                f"shop/{workload}:{tag}",
                start,
                stop,
                service,
                start > 0,
            )
        )

    places = rng.permutation(n_services * replicas) % len(nodes)
    replaced = {"rollout": replicas, "whole deploy": replicas, "half deploy": replicas // 2}.get(incident, 0)
    for service, name in enumerate(
        rng.permutation([_SERVICES[n % 8] + (f"{n // 8}" if n >= 8 else "") for n in range(n_services)])
    ):
        old, new = (f"{name}-{''.join(rng.choice(_LETTERS, 9))}" for _ in range(2))
        for replica in range(replicas):
            handover = onset + 20 * replica // replicas if not service and replica < replaced else n_steps
            add(name, old, "1.8.2", places[service * replicas + replica], 0, handover + 1, service)
            if handover < n_steps:
                add(name, new, "1.9.0", int(rng.integers(len(nodes))), handover, n_steps, service)
    for start in np.flatnonzero(seconds % 1800 < SCRAPE).tolist():
        add(
            "report", f"report-{seconds[start] // 60}", "3.1", int(rng.integers(len(nodes))), start, start + 9
        )
    if incident == "neighbour":
        add("transcode", f"transcode-{''.join(rng.choice(_LETTERS, 9))}", "0.4", 0, onset - 3, n_steps)
    columns = ["pod", "namespace", "workload", "owner", "node", "image", "start", "stop", "service", "new"]
    return pd.DataFrame(rows, columns=columns).set_index("pod")


def _wander(
    rng: np.random.Generator, shape: tuple[int, int], spread: float, memory: float = 0.8
) -> np.ndarray:
    """A factor about 1, whose noise is correlated in time."""
    return np.exp(
        lfilter([spread * np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(shape, np.float32))
    ).astype(np.float32)


def _run_pods(cluster: Cluster, incident: Incident, rng: np.random.Generator) -> None:
    pods, steps = cluster.pods, np.arange(len(cluster.seconds))
    shape, services = (len(pods), len(steps)), pods["service"].to_numpy()
    age = steps - pods["start"].to_numpy()[:, None]
    alive, serving = (age >= 0) & (steps < pods["stop"].to_numpy()[:, None]), services >= 0
    warming = pods["new"].to_numpy()[:, None] * np.exp(-np.maximum(age, 0) / 4)

    def by_service(low: float, high: float, scatter: float) -> np.ndarray:
        levels = np.exp(rng.uniform(np.log(low), np.log(high), services.max() + 2))
        return (levels[services] * rng.normal(1, scatter, len(pods)))[:, None]

    daily = 1 + 0.4 * np.cos((cluster.seconds / 3600 - 14) * np.pi / 12)
    load = (
        daily
        * _wander(rng, (services.max() + 2, len(steps)), 0.06, 0.9)[services]
        * _wander(rng, shape, 0.04)
    )
    latency = by_service(0.02, 0.3, 0.04) * load**0.25 * _wander(rng, shape, 0.05, 0.5) * (1 + warming)
    cpu = by_service(0.1, 0.5, 0.06) * load * _wander(rng, shape, 0.05, 0.3) * (1 + warming)
    memory = by_service(2e8, 9e8, 0.04) * _wander(rng, shape, 0.015, 0.95) * (1 - 0.5 * warming)
    errors, restarts = by_service(0.0005, 0.004, 0.1) * np.ones(shape), np.zeros(shape)

    since, first = steps >= cluster.onset, services == 0
    on_first_node = serving & (pods["node"] == cluster.nodes[0]).to_numpy()
    slow = {"slowdown": serving, "bad node": on_first_node, "neighbour": on_first_node}.get(incident)
    if incident in ("half deploy", "whole deploy"):
        slow = first & pods["new"].to_numpy()
    if slow is not None:
        latency[np.ix_(slow, since)] *= rng.uniform(2, 4)
        named = {
            "bad node": [cluster.nodes[0]],
            "neighbour": [cluster.nodes[0], pods.index[-1]],
            "slowdown": [],
        }
        cluster.answers.append((list(pods.index[slow]), ["latency", *named.get(incident, ["1.9.0"])]))
    if incident == "neighbour":
        cpu[-1] = 5 * _wander(rng, (1, len(steps)), 0.03)
    if incident == "leak":
        lives = rng.uniform(90, 130, (first.sum(), 1))
        restarts[first], grown = np.divmod(
            np.maximum(steps - len(steps) * rng.uniform(0.2, 0.5), 0) / lives, 1
        )
        memory[first] *= 1 + 1.5 * grown
        cluster.answers.append((list(pods.index[first]), ["memory", "restart"]))
    signals = {
        "cpu": cpu,
        "throttling": 0.5 * cpu * _wander(rng, shape, 0.5),
        "memory": memory,
        "restarts": restarts,
    }
    cluster.of_pods = {name: np.where(alive, values, np.nan) for name, values in signals.items()}
    for name, values in {
        "latency": latency,
        "requests": by_service(8, 60, 0.04) * load,
        "errors": 100 * errors,
    }.items():
        cluster.of_pods[name] = np.where(alive & serving[:, None], values, np.nan)


def _run_nodes(cluster: Cluster, incident: Incident, rng: np.random.Generator) -> None:
    nodes, steps = cluster.nodes, np.arange(len(cluster.seconds))
    shape = len(nodes), len(steps)

    def total(signal: str) -> np.ndarray:
        return (
            pd.DataFrame(cluster.of_pods[signal])
            .groupby(cluster.pods["node"].to_numpy())
            .sum()
            .reindex(nodes, fill_value=0)
            .to_numpy()
        )

    backup = (np.arange(len(nodes))[:, None] >= len(nodes) - 2) & (
        abs(cluster.seconds % 86_400 - 43_800) < 600
    )
    backup &= len(steps) * SCRAPE > 86_400  # Shown only once, it would be news.
    user = np.minimum(100 * total("cpu") / 8 + 3 * _wander(rng, shape, 0.2), 85)
    iowait, steal = 0.6 * _wander(rng, shape, 0.4) + 12 * backup, 0.15 * _wander(rng, shape, 0.5)
    disk = 8 * _wander(rng, shape, 0.3) + 60 * backup
    data = rng.uniform(25, 60, (len(nodes), 1)) + steps * 0.0004
    if incident == "bad node":
        steal[0, cluster.onset :] += 20 * rng.integers(2)  # The node's own series need not show why.
    if incident == "hardware":
        dying, filling, *robbed = rng.choice(len(nodes) - 2, 8, replace=False)
        worse = np.clip((steps - 0.45 * len(steps)) / (0.3 * len(steps)), 0, 1)
        disk[dying], iowait[dying] = (
            disk[dying] + 80 * worse,
            iowait[dying] + 18 * worse * _wander(rng, shape, 0.2)[0],
        )
        steal[robbed, cluster.onset :] += 18 * _wander(rng, shape, 0.2)[robbed, cluster.onset :]
        data[filling] += (93 - data[filling, -1]) * np.maximum(steps / len(steps) - 0.6, 0) / 0.4
        cluster.answers += [
            (list(nodes[robbed]), ["steal"]),
            ([nodes[dying]], ["disk busy"]),
            ([nodes[filling]], ["/data"]),
        ]
    traffic = total("requests") * 9000 + 2e5
    cluster.of_nodes = {
        "cpu user": user,
        "cpu system": 0.12 * user * _wander(rng, shape, 0.1),
        "cpu iowait": iowait,
        "cpu steal": steal,
        "memory": 100 * total("memory") / 32e9 + 8 * _wander(rng, shape, 0.01),
        "load": 0.08 * (user + iowait + steal) * _wander(rng, shape, 0.2),
        "disk busy": np.minimum(disk, 100),
        "filesystem /": rng.uniform(40, 70, (len(nodes), 1)) + 0.02 * _wander(rng, shape, 0.3),
        "filesystem /data": data,
        "network in": traffic * _wander(rng, shape, 0.1),
        "network out": 2 * traffic * _wander(rng, shape, 0.1),
    }
