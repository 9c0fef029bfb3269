import numpy as np
import pandas as pd
import pytest

from fleetlens import Fleet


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
