"""The host view's controls, with no browser."""

import re

import numpy as np
import pandas as pd
import pytest

from fleetlens_app.cli import main
from support.sessions import write_fleet
from support.wanderer import Wanderer


def wide_host(path):
    values = np.random.default_rng(0).normal(size=(600, 508))
    values[:, 186:] = 1
    values[400:, :3] += 8
    pd.DataFrame(values).add_prefix("node_memory_Thing").add_suffix("_bytes").to_parquet(path)
    return path


def test_a_wide_host_opens_and_says_what_is_modelled(tmp_path, capsys):
    path = wide_host(tmp_path / "node.parquet")
    assert main(["segment", str(path), "--pin", "node_memory_Thing100_bytes"]) == 0
    assert "of 508 metrics are modelled; 322 stand still" in capsys.readouterr().out
    user = Wanderer(path)
    assert "of 508 metrics are modelled; 322 stand still" in user.html["graphs"]
    assert "a new regime began" in user.html["events"]
    for card in user.html["graphs"].split("<article")[1:]:
        labels = re.findall(r'text-anchor="\w+">([^<]+)</text>', card)
        assert len(set(labels)) == len(labels) > 2
        assert set(re.findall(r"Thing\d+", card.partition("</svg>")[2].partition("</p>")[0])) <= set(
            re.findall(r"Thing\d+", " ".join(labels))
        )


def test_a_metric_is_found_pinned_and_unpinned(tmp_path):
    user = Wanderer(wide_host(tmp_path / "node.parquet"))
    state, start = user.session.host, user.html["graphs"]
    metric = next(name for name, reason in state.fitted.model.set_aside_.items() if reason == "tells less")
    user.act("search-metrics", f"{metric[12:].upper()} node")
    assert user.html["metric_list"].count("<tr>") == 1
    user.act("pin", metric)
    assert metric in state.fitted.model.channels_
    assert "Unpin" in user.html["metric_list"]
    assert user.session.view().host.settings.pinned == (metric,)
    user.act("pin", metric)
    assert user.html["graphs"] == start


@pytest.mark.parametrize("name", ["08-1", "08-9"])
def test_names_letters_and_colours_do_not_depend_on_the_path(reference_data, tmp_path, name):
    week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet", filters=[("id", "==", name)])
    week.drop(columns=["id", "t", "filled"]).to_parquet(tmp_path / "vm.parquet")
    user = Wanderer(tmp_path / "vm.parquet")
    for trace, word in zip(user.session.host.fitted.traces, ["idle", "busy"], strict=False):
        user.act("rename", [trace.key, word])
    start, seen = user.html["graphs"], {}
    for option, notch in [
        ("sparsity", 30),
        ("switch_penalty", -25),
        ("sparsity", -30),
        ("switch_penalty", 35),
        ("sparsity", 30),
        ("switch_penalty", -25),
        ("sparsity", 0),
        ("switch_penalty", 0),
    ]:
        user.act("set-penalty", [option, str(notch)])
        assert seen.setdefault(user.session.host.settings, user.html["graphs"]) == user.html["graphs"]
    assert user.html["graphs"] == start


def test_events_that_are_not_listed_are_counted(tmp_path):
    values = np.random.default_rng(0).normal(size=(3_000, 14))
    values[50 + 100 * np.arange(28), np.arange(28) % 14] = 20
    pd.DataFrame(values).add_prefix("m").add_suffix("_ms").to_parquet(tmp_path / "db.parquet")
    assert "20 of 28 events" in Wanderer(tmp_path / "db.parquet").html["events"]


def test_a_host_that_was_opened_from_a_group_leads_back_to_it(tmp_path):
    user = Wanderer(write_fleet(tmp_path / "load.parquet"))
    user.act("open-group", None)
    user.act("regimes", "3")
    group = {slot: user.html[slot] for slot in ("events", "graphs", "breadcrumbs")}
    user.act("open-host", "h031")
    assert "back-to-group" in user.html["breadcrumbs"]
    user.act("back-to-group", None)
    assert group.items() <= user.html.items()
