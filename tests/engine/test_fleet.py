import numpy as np
import pandas as pd
import pytest

from fleetlens import Fleet, find, read


@pytest.fixture
def fleet():
    cpu = np.arange(6.0).reshape(2, 3)
    times = pd.date_range("2026-03-14", periods=3, freq="5min", tz="UTC")
    return Fleet({"cpu": cpu, "mem": -cpu}, ids=["web-01", "web-02"], times=times, units={"cpu": "%"})


def test_values_are_shared_but_read_only():
    array = np.zeros((2, 3))
    values = Fleet({"cpu": array}).values()
    assert np.shares_memory(values, array)
    assert array.flags.writeable
    assert not values.flags.writeable


def test_a_host_is_a_table_of_its_metrics(fleet):
    assert fleet.host("web-02").to_dict("list") == {"cpu": [3, 4, 5], "mem": [-3, -4, -5]}
    assert fleet.host("web-02").index.equals(fleet.times)


def test_wrong_and_missing_names_get_a_hint(fleet):
    with pytest.raises(ValueError, match="did you mean 'cpu'"):
        fleet.values("cpus")
    with pytest.raises(ValueError, match="name one of cpu, mem"):
        fleet.values()
    with pytest.raises(ValueError, match="name one of web-01, web-02"):
        fleet.host()


def test_shapes_must_agree():
    with pytest.raises(ValueError, match="one shape"):
        Fleet({"cpu": np.zeros((2, 3)), "mem": np.zeros((2, 4))})
    with pytest.raises(ValueError, match="do not fit"):
        Fleet({"cpu": np.zeros((2, 3))}, ids=["a"])


def test_named_columns_have_no_order(fleet):
    errors = Fleet({"errors": np.zeros((1, 2))}, times=["E1", "E2"])
    assert fleet.ordered
    assert not errors.ordered
    assert ("Range", "2 categories in no order") in errors.receipt.lines()


def test_a_fleet_built_by_hand_has_a_true_receipt(fleet):
    assert dict(fleet.receipt.lines()) == {
        "Hosts": "2",
        "Metrics": "cpu (%), mem",
        "Attributes": "none",
        "Range": "2026-03-14 00:00:00 to 2026-03-14 00:10:00, 3 steps",
        "Step": "5 min",
        "Zone": "UTC",
    }


@pytest.fixture
def pods():
    times = pd.date_range("2026-03-14 09:00", periods=4, freq="min", tz="UTC")
    nodes = Fleet({"load": np.ones((2, 4))}, ids=["n1", "n2"], times=times, member="node")
    return Fleet(
        {"cpu": np.arange(12.0).reshape(3, 4), "mem": np.zeros((3, 4))},
        ids=["a", "b", "c"],
        times=times,
        attributes=pd.DataFrame({"node": ["n1", "n2", "n1"]}),
        units={"cpu": "%", "mem": "B"},
        queries={"cpu": "rate(cpu_seconds[5m])"},
        member="pod",
        related={"node": nodes},
    )


@pytest.mark.parametrize("hosts", [["c", "a"], [True, False, True]])
def test_a_selection_is_a_fleet_of_those_hosts_metrics_and_times(pods, hosts):
    part = pods.select(hosts=hosts, metrics="cpu", between=("09:01", "09:02"))
    assert (part.values().tolist(), list(part.ids)) == ([[1, 2], [9, 10]], ["a", "c"])
    assert (part.units, part.attributes["node"].tolist()) == ({"cpu": "%"}, ["n1", "n1"])
    assert part.related["node"].times.equals(part.times)
    assert ("Pods", "2") in part.receipt.lines()


def test_a_selection_of_metrics_and_times_copies_nothing(pods):
    assert np.shares_memory(pods.select(metrics=["cpu"], between=(1, 2)).values(), pods.values("cpu"))


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"hosts": ["d"]}, "no pod 'd'"),
        ({"metrics": ["cpus"]}, "did you mean 'cpu'"),
        ({"between": ("11:00", "12:00")}, "no data"),
    ],
)
def test_a_selection_of_what_is_not_there_names_the_cause(pods, choice, cause):
    with pytest.raises(ValueError, match=cause):
        pods.select(**choice)


def test_a_metric_is_found_by_its_name_or_its_query(pods):
    assert pods.metric("rate(cpu_seconds[5m])") == pods.metric("cpu") == ("cpu", "%", "rate(cpu_seconds[5m])")


@pytest.mark.parametrize(("column", "member"), [("pod", "pod"), ("gpu_id", "GPU"), ("server", "host")])
def test_a_fleet_knows_what_its_members_are_and_its_findings_say_so(column, member):
    hosts, steps = np.indices((6, 100)).reshape(2, -1)
    values = np.random.default_rng(0).normal(20, 1, 600) + 20 * (steps >= 70)
    fleet = read(
        pd.DataFrame({"time": 1773478800 + 60 * steps, column: [f"x{host}" for host in hosts], "cpu": values})
    )
    assert f"on all 6 {member}s at" in find(fleet)[0].sentence
