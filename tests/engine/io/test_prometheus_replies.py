import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fleetlens as fl
from fleetlens.io.formats.prometheus import parse_reply
from fleetlens.io.reader import read_replies


def reply(*series):
    result = [
        {"metric": labels, "values": [[1773478800 + 60 * step, str(value)] for step, value in samples]}
        for labels, samples in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}).encode()


def test_series_of_different_lengths_share_a_grid(inputs):
    path = inputs / "prometheus_query_range.json"
    fleet = fl.read(path)
    expected = np.full((4, 31), np.nan, np.float32)
    for row, series in enumerate(json.loads(path.read_bytes())["data"]["result"]):
        for time, value in series["values"]:
            expected[row, (time - 1798675200) // 60] = float(value)
    assert_array_equal(fleet.values("demo_cpu_percent"), np.where(np.isinf(expected), np.nan, expected))


def test_warnings_are_shown(inputs):
    notes = fl.read(inputs / "prometheus_warnings.json").receipt.notes
    assert "Prometheus warns: invented: one store did not answer." in notes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("empty", "no series matched"),
        ("error_11000", "11,000 points"),
        ("error_max_samples", "too many samples"),
    ],
)
def test_errors_are_shown(inputs, name, message):
    with pytest.raises(ValueError, match=message):
        fl.read(inputs / f"prometheus_{name}.json")


@pytest.mark.parametrize("size", [1, 7, 300])
def test_a_reply_may_be_cut_anywhere(size):
    labels = {"instance": "kühl", "values": "[[1]]", "note": '"values":[[1,"2"]]'}
    data = reply((labels, enumerate(range(40))), ({"instance": "b"}, [(3, "+Inf")]))
    series = parse_reply(data[start : start + size] for start in range(0, len(data), size)).series
    assert [found for found, _ in series] == [labels, {"instance": "b"}]
    assert [samples[:, 1].tolist() for _, samples in series] == [list(range(40)), [np.inf]]


def test_a_reply_that_stops_early_is_refused():
    data = reply(({"instance": "a"}, enumerate(range(5))))
    for end in range(len(data)):
        with pytest.raises(ValueError, match="not a complete reply"):
            parse_reply([data[:end]])


def test_replies_to_a_split_query_are_joined():
    halves = [reply(({"instance": "a"}, [(step, step) for step in steps])) for steps in ((0, 1), (2, 3))]
    fleet = read_replies([parse_reply([half]) for half in halves], "rate(x[5m])")
    assert fleet.values("rate(x[5m])").tolist() == [[0, 1, 2, 3]]


def test_an_upgraded_host_takes_the_new_series_over_the_stale_one():
    new = ({"instance": "a", "version": "2.10"}, [(step, 2) for step in range(15, 30)])
    old = ({"instance": "a", "version": "2.9"}, [(step, 1) for step in range(20)])
    fleet = read_replies([parse_reply([reply(new, old)])], "cpu")
    assert fleet.values().tolist() == [[1] * 15 + [2] * 15]
    assert list(fleet.attributes["version"]) == ["2.10"]
