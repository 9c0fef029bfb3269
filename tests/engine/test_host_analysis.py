"""A host among its peers, a group's rollout, and the words for many metrics."""

import numpy as np
import pandas as pd
import pytest

from fleetlens import Fleet
from fleetlens.analysis import regimes
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.text.labels import distinct_labels
from fleetlens.text.regimes import set_aside_summary
from fleetlens_datasets.demos import bad_rack

STEPS = np.arange(288)


def sentences(fleet, name):
    host = regimes.one_host(FleetAnalysis(fleet), name)
    return [
        each.sentence
        for each in regimes.judge(host, regimes.fit(host, regimes.RegimeSettings())).review.events
    ]


def test_a_backup_is_shared_with_the_peers_and_a_fault_is_not():
    demo = bad_rack()
    fleet = demo.fleet
    healthy = fleet.ids[(fleet.attributes["role"] == "db") & ~demo.affected][0]
    (backup,) = sentences(fleet, healthy)
    assert backup.startswith("iowait")
    assert backup.endswith("; 100% of its peers did the same")
    fault, last = sentences(fleet, fleet.ids[demo.affected][0])
    assert fault.startswith("a new regime began")
    assert last.endswith("; 100% of its peers did the same")


def rollout_of(is_new, change, night):
    random = np.random.default_rng(0)
    load, other, *noise = random.normal(size=(6, *is_new.shape))
    load = 0.04 * load + np.where((STEPS >= 120) & (STEPS < 216), night, 1)
    values = {"cpu": 40 * load + noise[0], "requests": 900 * load + 10 * noise[1], "memory": 50 + noise[2]}
    values["latency"] = 20 + np.where(is_new & (change == "link"), other, noise[2]) + 0.2 * noise[3]
    values["cpu"] += 8 * is_new * (change == "level")
    fleet = Fleet(values, ids=pd.Index([f"h{row:02}" for row in range(len(is_new))]))
    group = regimes.hosts_end_to_end(FleetAnalysis(fleet), np.arange(len(fleet)), "all")
    return regimes.rollout(group, regimes.fit(group, regimes.RegimeSettings())).entries


@pytest.mark.parametrize("night", [1, 0.4], ids=["by day", "across a night"])
@pytest.mark.parametrize(("change", "slack"), [("level", 1), ("link", 18)])
def test_a_rollout_is_dated_host_by_host_and_its_canary_comes_first(night, change, slack):
    starts = np.random.default_rng(1).permutation(np.linspace(70, 240, 40).astype(int))
    starts[30] = len(STEPS)
    is_new = starts[:, None] <= STEPS
    is_new[7, 20:50] = True
    entries = rollout_of(is_new, change, night)
    assert (next(iter(entries)), entries.pop("h30")) == ("h07", None)
    assert list(entries.values()) == sorted(entries.values())
    assert entries == pytest.approx({name: is_new[int(name[1:])].argmax() for name in entries}, abs=slack)


def test_a_wave_of_most_hosts_is_dated_too():
    starts = np.r_[40, 80, 80, np.full(17, 160)]
    assert list(rollout_of(starts[:, None] <= STEPS, "level", 1).values()) == pytest.approx(
        starts.tolist(), abs=2
    )


def test_long_names_get_short_labels_that_differ():
    names = [
        "node_memory_Active_bytes",
        "node_memory_Active_anon_bytes",
        "node_memory_Active_file_bytes",
        "node_disk_written_bytes_total",
        "node_network_receive_bytes_total",
        *(
            f'node_cpu_seconds_total{{cpu="{cpu}",mode="{mode}"}}'
            for cpu in "01"
            for mode in ("user", "idle")
        ),
        *("x" * 30 + end for end in "ab"),
        "load",
    ]
    labels = distinct_labels(names, 16)
    assert len(set(labels.values())) == len(names)
    assert max(map(len, labels.values())) <= 16
    assert ("anon" in labels[names[1]], "written" in labels[names[3]], labels["load"]) == (True, True, "load")


def test_many_metrics_that_were_set_aside_are_counted():
    reasons = dict(enumerate(["constant"] * 322 + ["moves with cpu"] * 60 + ["tells less"] * 102))
    assert set_aside_summary(reasons, 24) == (
        "24 of 508 metrics are modelled; 322 stand still, 60 move with a modelled one and 102 tell less. "
        "All are scored."
    )
