"""Every control, in any order, on awkward fleets."""

import random
import re

import numpy as np
import pandas as pd
import pytest

from fleetlens_app.cases.exports import EXPORTS
from support.wanderer import Wanderer

REFUSALS = ("too short for a window", "mark at least", "stretch is empty")


def gappy(rng):
    values = rng.normal(size=(2, 30, 80))
    values[rng.random(values.shape) < 0.3] = np.nan
    values[1, 5] = values[:, :8, 60:] = values[:, :, 20:30] = np.nan
    return values


FLEETS = {
    "tiny": lambda rng: rng.normal(size=(2, 3, 3)),
    "constant": lambda rng: np.full((2, 25, 40), 7.0),
    "gappy": gappy,
    "one machine": lambda rng: rng.normal(size=(2, 1, 100)),
}


@pytest.mark.parametrize("name", FLEETS)
def test_no_control_fails_and_the_link_restores_what_they_led_to(name, tmp_path):
    cpu, memory = FLEETS[name](np.random.default_rng(0))
    hosts, steps = np.indices(cpu.shape).reshape(2, -1)
    columns = {"time": 1773478800 + 60 * steps, "host": hosts, "rack": hosts % 3}
    table = pd.DataFrame(columns | {"cpu": cpu.ravel(), "memory": memory.ravel()})
    table.astype({"host": str, "rack": str}).to_parquet(path := tmp_path / "fleet.parquet")
    user, rng = Wanderer(path), random.Random(name)
    for _ in range(3):
        for _ in range(15):
            action, value = user.choose(rng)
            error = user.act(action, value)
            assert not error or any(refusal in error for refusal in REFUSALS), (action, value)
        colleague = Wanderer(path)
        colleague.act("link", user.link)
        for slot in ("breadcrumbs", "cards", "selection", "makeup"):
            assert colleague.html.get(slot) == user.html.get(slot)


def test_long_metric_names_are_told_apart_in_the_graphs(tmp_path):
    names = [
        "node_memory_Active_anon_bytes",
        "node_memory_Active_file_bytes",
        "requests_in_flight_now",
        "cpu",
    ]
    times = pd.date_range("2026-03-14", periods=100, freq="min", name="time")
    pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), times, names).to_csv(tmp_path / "host.csv")
    labels = re.findall(r'text-anchor="\w+">(.*)</text>', Wanderer(tmp_path / "host.csv").html["graphs"])
    assert labels == ["node_memory…anon", "node_memory…file", "requests_in…now", "cpu"]


def test_a_cluster_names_the_neighbour_and_every_export_and_link_knows_its_nodes(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLENS_CASES", str(tmp_path / "cases.sqlite"))
    user, colleague = Wanderer(demo="cluster"), Wanderer(demo="cluster")
    assert re.search(
        r"1</b>.*latency p50 rose.*transcode-\S+ arrived on node-01", user.html["findings"], re.DOTALL
    )
    actions = [
        ("fleet", "node"),
        ("drill", None),
        ("save-case", None),
        *(("export", name) for name in EXPORTS),
        ("open-host", "node-01"),
    ]
    for action, value in actions:
        assert not user.act(action, value), action
    assert not colleague.act("link", user.link)
    assert "All nodes" in colleague.html["breadcrumbs"] == user.html["breadcrumbs"]
    assert not colleague.act("finding", colleague.session.fleet.selection.listing.news[0].id)
    assert colleague.session.fleet.level.fleet.member == "pod"
