"""What is found on a real server, and what is asked of it."""

import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest
import requests
from numpy.testing import assert_allclose, assert_array_equal

import fleetlens as fl
from fleetlens.export.selector import selector_for
from fleetlens.io.errors import Unreadable
from fleetlens.io.prometheus import discovery
from fleetlens.io.prometheus.connection import Connection
from fleetlens_app.cli import main
from fleetlens_datasets.clusters import make_cluster
from fleetlens_datasets.exporters import raw_series
from support import remote_write
from support.prometheus import START, prometheus, serving, victoria_metrics, wait_for
from support.requirements import unavailable
from support.serving import free_port, listening

CLUSTER = make_cluster("leak", hours=3, n_nodes=6, n_services=3, replicas=6)
END = "2026-03-14T14:30Z"
SECONDS = START + 30 * np.arange(240)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("cluster"), CLUSTER) as url:
        yield url


@pytest.fixture
def asked(monkeypatch):
    """The form of each range query from now on."""
    forms, ask = [], Connection.range_query
    monkeypatch.setattr(Connection, "range_query", lambda self, form: forms.append(form) or ask(self, form))
    return forms


def assert_is_the_cluster(fleet):
    nodes, serving = fleet.related["node"], CLUSTER.pods[CLUSTER.pods["namespace"] == "shop"]
    assert (set(fleet.ids), list(nodes.ids)) == (set(CLUSTER.pods.index), list(CLUSTER.nodes))
    columns = ["namespace", "workload", "node", "image"]
    assert fleet.attributes[columns].to_dict() == CLUSTER.pods[columns].to_dict()
    rows, truth = fleet.ids.get_indexer(serving.index), CLUSTER.pods.index.get_indexer(serving.index)
    for metric, signal, tolerance in [
        ("cpu", "cpu", 0.03),
        ("memory", "memory", 0.05),
        ("requests", "requests", 0.03),
        ("latency p50", "latency", 0.25),
    ]:
        assert np.isnan(fleet.values(metric)[rows]).mean() < 0.02
        assert_allclose(
            np.nanmean(fleet.values(metric)[rows], axis=1),
            CLUSTER.of_pods[signal][truth].mean(axis=1),
            tolerance,
        )
    assert_array_equal(
        np.nanmax(fleet.values("restarts")[rows], axis=1), CLUSTER.of_pods["restarts"][truth, -1]
    )
    for name, values in CLUSTER.of_nodes.items():
        assert_allclose(np.nanmean(nodes.values(name), axis=1), values.mean(axis=1), 0.1)


def test_pods_and_nodes_have_their_true_values_and_attributes(url):
    fleet = fl.read_prometheus(url, last="3h", end=END)
    assert_is_the_cluster(fleet)
    assert all(
        any(text.startswith(f"{name} = ") for _, text in fleet.receipt.lines()) for name in fleet.metrics
    )


def test_victoria_metrics_gives_the_same(tmp_path):
    with victoria_metrics(tmp_path, {}) as url:
        remote_write.write(url, CLUSTER.seconds, raw_series(CLUSTER))
        n_series = sum(1 for _ in raw_series(CLUSTER))

        def holds_all():
            requests.get(f"{url}/internal/force_flush", timeout=60)
            return (
                requests.get(f"{url}/api/v1/export?match[]={{__name__!=''}}", timeout=60).text.count("\n")
                >= n_series
            )

        wait_for(holds_all)
        assert_is_the_cluster(fl.read_prometheus(url, last="3h", end=END))


def test_a_match_narrows_every_signal_and_keeps_the_attributes(url):
    workload = CLUSTER.pods["workload"].iloc[0]
    assert set(fl.read_prometheus(url, end=END, match='{namespace="batch"}').attributes["workload"]) == {
        "report"
    }
    fleet = fl.read_prometheus(url, end=END, match=f'job="{workload}"')
    assert (len(fleet), "cpu" in fleet.metrics, fleet.attributes["image"].nunique()) == (6, False, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"match": "namespace=shop"}, "with its quotes"),
        ({"match": 'a="b"} or up{c="d"'}, "with its quotes"),
        ({"match": 'namespace="none"'}, 'no series in that range that match namespace="none"'),
        ({"signals": ["node_lod"]}, "no metric 'node_lod'"),
        ({"query": "up", "match": 'a="b"'}, "write them into your query"),
    ],
)
def test_a_refusal_names_its_cause(url, options, cause):
    with pytest.raises(ValueError, match=cause):
        fl.read_prometheus(url, end=END, **options)


def test_too_many_series_are_refused_before_any_is_fetched(url, asked, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_SERIES", 100)
    with pytest.raises(ValueError, match="narrow them with a match"):
        fl.read_prometheus(url, end=END)
    assert all(form["query"].startswith("count") for form in asked)


@pytest.mark.parametrize("query", [None, ["node_load1", "node_network_receive_bytes_total"]])
def test_a_refresh_asks_only_for_what_is_new_and_equals_a_whole_load(url, asked, query):
    earlier = fl.read_prometheus(url, query, last="2h", end="2026-03-14T14:20Z")
    asked.clear()
    fresh = fl.read_prometheus(url, query, last="2h", end=END, earlier=earlier)
    assert min(float(form["start"]) for form in asked) >= earlier.times[-1].timestamp() - 600
    whole = fl.read_prometheus(url, query, last="2h", end=END)
    assert (fresh.metrics, list(fresh.ids), list(fresh.times)) == (
        whole.metrics,
        list(whole.ids),
        list(whole.times),
    )
    pd.testing.assert_frame_equal(fresh.attributes, whole.attributes)
    for metric in whole.metrics:
        assert_array_equal(fresh.values(metric), whole.values(metric))


def test_a_signal_that_fails_leaves_the_rest_and_no_all_clear(url, monkeypatch, capsys):
    ask = Connection.range_query

    def refusing(self, form):
        if "container_memory" in form["query"] or "restarts" in form["query"]:
            raise Unreadable("it answered “no”")
        return ask(self, form)

    monkeypatch.setattr(Connection, "range_query", refusing)
    assert main(["triage", "--prometheus", url, "--end", END, "--exit-code"]) == 4
    output = capsys.readouterr()
    assert output.out.startswith("No all-clear")
    assert "memory, restarts could not be read, as it answered “no”" in output.err


def test_the_users_file_adds_and_replaces_signals(url, tmp_path, monkeypatch):
    signal = '[[signal]]\nname = "{}"\nof = "node"\nneeds = "node_load1"\n'
    signal += 'query = "{} * max by ($by) ($needs{{$match}})"\n'
    (path := tmp_path / "ours.toml").write_text(signal.format("load", 0) + signal.format("queue", 1))
    monkeypatch.setenv("FLEETLENS_SIGNALS", str(path))
    nodes = fl.read_prometheus(url, end=END).related["node"]
    assert ("queue" in nodes.metrics, "load" in nodes.metrics) == (True, False)  # a constant is no signal
    path.write_text(signal.format("load", 1).replace('"node"', '"rack"'))
    with pytest.raises(ValueError, match=r"ours\.toml: .*'rack'"):
        fl.read_prometheus(url, end=END)


def test_other_series_come_on_request_and_clocks_constants_and_infos_never(tmp_path):
    ramp = np.arange(240.0)
    given = {
        "queue_depth": ramp % 7,
        "jobs_done_total": 60 * ramp + ramp % 5,
        "limit": 0 * ramp,
        "last_run_timestamp_seconds": SECONDS,
        "app_info": 0 * ramp + 1,
    }
    with serving(tmp_path) as url:
        remote_write.write(
            url,
            SECONDS,
            [
                ({"__name__": name, "instance": host}, values)
                for name, values in given.items()
                for host in "ab"
            ],
        )
        unknown = fl.read_prometheus(url, end=str(SECONDS[-1]))
        chosen = fl.read_prometheus(url, end=str(SECONDS[-1]), signals=["queue_depth"])
    assert (unknown.metrics, chosen.metrics) == (["jobs_done rate", "queue_depth"], ["queue_depth"])
    assert np.nanmedian(unknown.values("jobs_done rate")) == pytest.approx(2, rel=0.02)


def test_a_native_histogram_gives_latency_and_errors(tmp_path):
    def series(code, counts):
        labels = {"__name__": "http_request_duration_seconds", "pod": "api-1", "code": code}
        samples = (
            remote_write.native_histogram(second, -3, step * np.array(counts))
            for step, second in enumerate(SECONDS[:100], 1)
        )
        return remote_write.field(1, remote_write.labelled(labels) + b"".join(samples))

    with serving(tmp_path) as url:
        remote_write.send(url, [series("200", [10, 70, 10]), series("503", [1, 1, 8])])
        fleet = fl.read_prometheus(url, last="1h", end=str(SECONDS[99]))
    medians = {metric: np.nanmedian(fleet.values(metric)) for metric in fleet.metrics}
    assert 0.125 < medians["latency p50"] < 0.25 < medians["latency p99"] <= 0.5
    assert (medians["requests"], medians["errors"]) == pytest.approx((100 / 30, 10))


def test_a_real_node_exporter(tmp_path):
    if not shutil.which("prometheus-node-exporter"):
        unavailable("there is no prometheus-node-exporter on PATH")
    port = free_port()
    job = {
        "job_name": "node",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    config = json.dumps({"scrape_configs": [job]}).replace("{", "{{").replace("}", "}}")
    exporter = ["prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}"]
    with listening(exporter, port), prometheus(tmp_path, {}, config=config) as url:
        scrapes = f"{url}/api/v1/query?query=count_over_time(node_load1[1m])>=8"
        wait_for(lambda: time.sleep(0.5) or requests.get(scrapes, timeout=60).json()["data"]["result"])
        fleet = fl.read_prometheus(url, last="20s", signals=["node_context_switches_total"])
        assert main(["triage", "--prometheus", url]) == 0
    assert (len(fleet), fleet.member) == (1, "node")
    assert {"cpu user", "cpu steal", "memory", "load", "up", "node_context_switches rate"} <= set(
        fleet.metrics
    )
    assert 0 < np.nanmean(fleet.values("cpu user") + fleet.values("cpu system")) <= 105
    assert not [name for name in fleet.receipt.on_request if name.endswith(("_info", "time_seconds"))]


def test_the_selector_of_some_pods_matches_theirs_alone(url):
    fleet = fl.read_prometheus(url, end=END)
    rows = np.flatnonzero(fleet.attributes["node"] == CLUSTER.nodes[0])
    found = requests.post(f"{url}/api/v1/series", {"match[]": selector_for(fleet, rows)}, timeout=60).json()[
        "data"
    ]
    assert {labels["pod"] for labels in found} == set(fleet.ids[rows])
