"""A cluster as the raw series of node_exporter, cAdvisor, kube-state-metrics and its applications."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from fleetlens_datasets.clusters import SCRAPE, Cluster

type Series = tuple[dict[str, str], np.ndarray]  # labels, and a value for each scrape or NaN
type _Exported = Iterator[tuple[str, dict[str, str], np.ndarray]]  # with the metric's name first

BUCKETS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, np.inf])
_SPREAD = 0.5  # of a request's logarithmic duration


def raw_series(cluster: Cluster, *, open_telemetry: bool = False, seed: int = 0) -> Iterator[Series]:
    rng = np.random.default_rng(seed)
    addresses = {node: f"10.0.{row // 250}.{row % 250 + 1}" for row, node in enumerate(cluster.nodes)}
    for row, node in enumerate(cluster.nodes):
        signals = {name: values[row] for name, values in cluster.of_nodes.items()}
        yield from _labelled(_node_exporter(node, signals), job="node", instance=f"{addresses[node]}:9100")
    for row, pod in enumerate(cluster.pods.itertuples()):
        signals = {name: values[row] for name, values in cluster.of_pods.items()}
        names = {"namespace": pod.namespace, "pod": pod.Index}
        kubelet = {"job": "kubelet", "instance": f"{addresses[pod.node]}:10250"}
        yield from _labelled(_cadvisor(pod, signals, rng), **kubelet, **names)
        yield from _labelled(
            _kube_state(pod, signals), job="kube-state-metrics", instance="10.1.0.9:8080", **names
        )
        if not np.isnan(signals["requests"]).all():
            names = {f"k8s_{name}_name": value for name, value in names.items()} if open_telemetry else names
            address = f"10.2.{row // 250}.{row % 250 + 1}:8080"
            yield from _labelled(
                _application(signals, open_telemetry, rng), job=pod.workload, instance=address, **names
            )


def _labelled(series: _Exported, **target: str) -> Iterator[Series]:
    return (({"__name__": name, **labels, **target}, values) for name, labels, values in series)


def _counter(increases: np.ndarray, restarts: np.ndarray | None = None) -> np.ndarray:
    counts = np.nancumsum(increases, dtype=float)
    if restarts is not None:
        counts -= np.maximum.accumulate(np.where(np.diff(restarts, prepend=0) > 0, counts - increases, 0))
    return np.where(np.isnan(increases), np.nan, counts)


def _node_exporter(node: str, signals: dict[str, np.ndarray]) -> _Exported:
    one = np.ones_like(signals["load"])
    modes = {mode: signals[f"cpu {mode}"] for mode in ("user", "system", "iowait", "steal")}
    for mode, share in (modes | {"idle": np.maximum(100 - sum(modes.values()), 0)}).items():
        for core in "01":
            yield "node_cpu_seconds_total", {"cpu": core, "mode": mode}, _counter(share / 100 * SCRAPE)
    yield "node_memory_MemTotal_bytes", {}, 32e9 * one
    yield "node_memory_MemAvailable_bytes", {}, np.rint(32e7 * (100 - signals["memory"]))
    yield "node_load1", {}, signals["load"].round(2)
    yield "node_disk_io_time_seconds_total", {"device": "sda"}, _counter(signals["disk busy"] / 100 * SCRAPE)
    for mount in ("/", "/data"):
        labels = {"mountpoint": mount, "fstype": "ext4"}
        yield "node_filesystem_size_bytes", labels, 5e11 * one
        yield "node_filesystem_avail_bytes", labels, np.rint(5e9 * (100 - signals[f"filesystem {mount}"]))
    for way, signal in (("receive", "network in"), ("transmit", "network out")):
        yield (
            f"node_network_{way}_bytes_total",
            {"device": "eth0"},
            np.rint(_counter(signals[signal] * SCRAPE)),
        )
        yield f"node_network_{way}_errs_total", {"device": "eth0"}, 0 * one
    yield "node_uname_info", {"nodename": node, "release": "6.8.0"}, one
    yield "node_boot_time_seconds", {}, 1.77e9 * one
    yield "up", {}, one


def _cadvisor(pod: Any, signals: dict[str, np.ndarray], rng: np.random.Generator) -> _Exported:
    """The pod's own cgroup, and each life of its container under a new id."""
    cgroup, restarts = f"/kubepods/burstable/pod{rng.integers(2**48):012x}", signals["restarts"]
    yield "container_cpu_usage_seconds_total", {"id": cgroup}, _counter(signals["cpu"] * SCRAPE)
    yield "container_memory_working_set_bytes", {"id": cgroup}, np.rint(signals["memory"])
    for life in np.unique(restarts[~np.isnan(restarts)]):
        name, running = f"{rng.integers(2**48):012x}", np.where(restarts == life, 1, np.nan)
        labels = {"container": pod.workload, "id": f"{cgroup}/{name}", "name": name, "image": pod.image}
        yield "container_cpu_usage_seconds_total", labels, _counter(running * signals["cpu"] * SCRAPE)
        yield "container_cpu_cfs_periods_total", labels, _counter(running * 10 * SCRAPE)
        throttled = _counter(running * signals["throttling"] / 10 * SCRAPE)
        yield "container_cpu_cfs_throttled_periods_total", labels, np.floor(throttled)
        yield "container_memory_working_set_bytes", labels, np.rint(running * signals["memory"])


def _kube_state(pod: Any, signals: dict[str, np.ndarray]) -> _Exported:
    one, kind = signals["restarts"] * 0 + 1, "Job" if pod.workload == "report" else "ReplicaSet"
    yield "kube_pod_info", {"node": pod.node, "created_by_kind": kind, "created_by_name": pod.owner}, one
    yield "kube_pod_container_info", {"container": pod.workload, "image": pod.image}, one
    yield "kube_pod_container_info", {"container": "proxy", "image": "mesh/proxy:2.0"}, one
    yield "kube_pod_container_status_restarts_total", {"container": pod.workload}, signals["restarts"]
    yield "kube_pod_status_ready", {"condition": "true"}, one - (np.diff(signals["restarts"], prepend=0) > 0)


def _application(signals: dict[str, np.ndarray], open_telemetry: bool, rng: np.random.Generator) -> _Exported:
    running, restarts = signals["requests"] * 0 + 1, signals["restarts"]
    below = ndtr(np.log(BUCKETS[:, None] / np.nan_to_num(signals["latency"], nan=1)) / _SPREAD)
    counts = rng.poisson(
        np.diff(below, axis=0, prepend=0) * np.nan_to_num(signals["requests"]) * SCRAPE
    ).cumsum(axis=0)
    failed = rng.binomial(counts[-1], np.nan_to_num(signals["errors"]) / 100)
    family = "http_server_request_duration_seconds" if open_telemetry else "http_request_duration_seconds"
    for bound, count in zip(BUCKETS, counts, strict=True):
        yield (
            f"{family}_bucket",
            {"le": f"{bound:g}".replace("inf", "+Inf")},
            _counter(running * count, restarts),
        )
    name, label = (
        (f"{family}_count", "http_response_status_code")
        if open_telemetry
        else ("http_requests_total", "code")
    )
    yield f"{family}_sum", {}, _counter(counts[-1] * signals["latency"] * np.exp(_SPREAD**2 / 2), restarts)
    for code, count in (("200", counts[-1] - failed), ("500", failed)):
        yield name, {label: code}, _counter(running * count, restarts)
    yield "up", {}, running
