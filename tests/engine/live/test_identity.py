"""Which labels or columns name a host, in queries and in files."""

import itertools

import numpy as np
import pandas as pd
import pytest
import requests

import fleetlens as fl
from fleetlens.analysis.bookmarks import SavedLevel, replay
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.export.selector import selector_for
from support.prometheus import START, prometheus

END = str(START + 600)
SERIES = {
    **{
        f'{name}{{instance="ksm:8080",namespace="shop",pod="p{pod}"}}': pod
        for name in ("cpu", "mem")
        for pod in range(4)
    },
    **{
        f'{name}{{host="agent",instance="db{host}"}}': host
        for name in ("reads", "writes")
        for host in range(3)
    },
    **{
        f'power{{rack="r{rack}",zone="{zone}",slot="{slot}"}}': rack
        for rack in range(3)
        for zone in "ab"
        for slot in "xy"
    },
    **{
        f'twins{{namespace="{space}",pod="redis-{pod}"}}': pod
        for space in ("shop", "test")
        for pod in range(2)
    },
    **{
        f'busy{{instance="h{host}",device="{disk}"}}': host
        for host in range(2)
        for disk in ("sda", "sdb", "sdc")
    },
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with prometheus(
        tmp_path_factory.mktemp("server"), {name: [value] * 11 for name, value in SERIES.items()}
    ) as url:
        yield url


def read(url, query, **options):
    return fl.read_prometheus(url, query, last="10m", end=END, step=60, **options)


@pytest.mark.parametrize(
    ("query", "hosts", "n_metrics"),
    [
        (["cpu", "mem"], ["p0", "p1", "p2", "p3"], 2),
        (["reads", "writes"], ["db0", "db1", "db2"], 2),
        ("busy", ["h0", "h1"], 3),
    ],
)
def test_the_subject_is_the_host_and_not_its_exporter(url, query, hosts, n_metrics):
    fleet = read(url, query)
    assert (list(fleet.ids), len(fleet.metrics), fleet.receipt.gaps) == (hosts, n_metrics, 0)


def test_the_user_chooses_the_identifying_labels(url):
    assert list(read(url, "cpu", roles={"namespace": "host", "pod": "host"}).ids) == [
        f"shop/p{pod}" for pod in range(4)
    ]
    assert len(read(url, "busy", roles={"instance": "host", "device": "host"})) == 6
    with pytest.raises(ValueError, match="did you mean 'pod'"):
        read(url, "cpu", roles={"pods": "host"})


@pytest.mark.parametrize(
    ("query", "labels"),
    [("cpu", ["pod"]), ("sum by (rack, zone) (power)", ["rack", "zone"]), ("twins", ["namespace", "pod"])],
)
def test_a_selector_matches_exactly_the_selected_series(url, query, labels):
    fleet, metric = read(url, query), query.rstrip(")").rpartition("(")[2]
    identity = pd.DataFrame({"pod": fleet.ids}) if fleet.identity is None else fleet.identity
    for rows in itertools.chain(*(itertools.combinations(range(len(fleet)), size) for size in (1, 2, 3))):
        form = {"query": selector_for(fleet, np.array(rows)), "time": END}
        found = [
            each["metric"]
            for each in requests.post(f"{url}/api/v1/query", form, timeout=60).json()["data"]["result"]
        ]
        matched = {tuple(each[label] for label in labels) for each in found if each["__name__"] == metric}
        assert matched == set(identity[labels].iloc[list(rows)].itertuples(index=False, name=None))


@pytest.mark.parametrize("columns", [["time", "pod", "node", "cpu"], ["node", "cpu", "pod", "time"]])
def test_a_file_of_pods_on_nodes_keeps_every_value(columns):
    pods, steps = np.indices((500, 20)).reshape(2, -1)
    table = pd.DataFrame(
        {
            "time": START + 60 * steps,
            "pod": [f"p{pod}" for pod in pods],
            "node": [f"n{pod % 20}" for pod in pods],
            "cpu": pods + steps / 100,
        }
    )
    fleet = fl.read(table[columns])
    assert (len(fleet), fleet.member, fleet.attributes["node"].nunique()) == (500, "pod", 20)
    assert np.array_equal(fleet.values().ravel(), table["cpu"].astype(fleet.values().dtype))


def test_an_expression_has_a_short_name_and_stored_views_still_find_it_by_itself(url):
    fleet = read(url, [query := "sum by (pod) (cpu) / sum by (pod) (mem + 1)", "twice = 2 * cpu"])
    assert (fleet.metrics, fleet.queries["twice"]) == (["cpu ratio", "twice"], "2 * cpu")
    selection = replay(FleetAnalysis(fleet), [SavedLevel((query,))]).selection
    assert selection.level.metric == "cpu ratio"
