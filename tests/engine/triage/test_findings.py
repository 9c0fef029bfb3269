import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fleetlens import Fleet, progress, read
from fleetlens.compute import limit_threads
from fleetlens.receipt import Receipt
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.findings import find
from fleetlens_datasets.demos import bad_rack, error_profiles
from fleetlens_datasets.incidents import NOISES, healthy_fleet, plant_incident
from support.triage import comes_first, jaccard


@pytest.fixture(scope="module")
def fleet():
    return healthy_fleet(1500, 720, seed=5)


@pytest.fixture(scope="module")
def rack(fleet):
    return np.flatnonzero(fleet.attributes["rack"] == "r17")


def waves(n_hosts, n_steps=200):
    rng = np.random.default_rng(n_hosts)
    levels = rng.normal(40, 3, (n_hosts, 1))
    return levels + 10 * np.sin(np.linspace(0, 6, n_steps)) + rng.normal(size=(n_hosts, n_steps))


def test_the_bad_rack():
    demo = bad_rack(3000)
    finding, *others = find(demo.fleet)
    assert all(other.end for other in others)  # at most the night's backup
    np.testing.assert_array_equal(finding.rows, np.flatnonzero(demo.affected))
    assert demo.fleet.times[finding.onset] == demo.onset
    assert finding.explanations["condition"][0] == demo.cause
    assert "on 39 hosts at 13:42, and is still up; all are in rack r17, which holds 41" in finding.sentence
    assert all(metric in finding.sentence for metric in ("cpu", "latency", "iowait"))
    assert not demo.affected[finding.peers].any()
    assert (demo.fleet.attributes["role"].iloc[finding.peers] == "db").mean() > 0.9


def test_the_error_profiles():
    demo = error_profiles()
    (finding,) = find(demo.fleet)
    np.testing.assert_array_equal(finding.rows, np.flatnonzero(demo.affected))
    assert (finding.explanations["condition"][0], finding.onset) == (demo.cause, None)


def test_a_small_error_matrix():
    (finding,) = find(read(Path(__file__).parents[2] / "inputs" / "error_profile_matrix.csv"))
    assert finding.rows.tolist() == [8, 9, 10, 11, 12]
    assert finding.sentence.startswith("E1002 and E2040 are high on 5 hosts; all are in cluster X")
    assert "version = 4.1 fits as well" in finding.sentence


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("n_hosts", [3, 15, 300, 2000])
def test_a_healthy_fleet_has_no_findings(n_hosts, noise):
    assert find(healthy_fleet(n_hosts, 480, noise=noise)) == []


@pytest.mark.parametrize("mean", [0.01, 1, 50])
@pytest.mark.parametrize("ordered", [True, False])
def test_counting_noise_has_no_findings(mean, ordered):
    counts = np.random.default_rng(0).poisson(mean, (1500, 60)).astype(np.float32)
    assert find(Fleet({"errors": counts}, times=None if ordered else [f"E{n}" for n in range(60)])) == []


def test_a_shift_in_the_last_ten_minutes():
    rows = np.arange(11, 10_000, 500)
    (finding,) = find(plant_incident(healthy_fleet(10_000, 1440), rows, "rise", 1430, size=4))
    assert jaccard(finding.rows, rows) >= 0.8
    assert finding.sentence.endswith("at 23:50, and is still up")


@pytest.mark.parametrize(
    ("incident", "stop", "kind", "words"),
    [
        ("rise", None, "rose", "cpu rose from #% to #% on 41 hosts at 20:00, and is still up"),
        ("drop", 630, "fell", "cpu fell from #% to #% on 41 hosts from 20:00 until 21:00"),
        ("noise", None, "noisy", "cpu became noisier, from ±#% to ±#% a step, on 41 hosts at 20:00"),
        ("calm", None, "steady", "cpu became steadier, from ±#% to ±#% a step, on 41 hosts at 20:00"),
        ("flat", None, "flat", "cpu went flat on 41 hosts at 20:00"),
        ("silence", None, "silent", "cpu went silent on 41 hosts at 20:00"),
        ("silence", 630, "gap", "cpu went silent on 41 hosts from 20:00 until 21:00"),
    ],
)
def test_each_kind_of_incident(fleet, rack, incident, stop, kind, words):
    (finding,) = find(plant_incident(fleet, rack, incident, 600, size=12, stop=stop))
    assert (finding.kind, finding.onset) == (kind, 600)
    assert re.sub(r"[\d.]+%", "#%", finding.sentence) == f"{words}; all are in rack r17, which holds 41"
    assert len(finding.peers)
    assert not np.isin(finding.peers, rack).any()


@pytest.mark.parametrize(("start", "size"), [(400, 40), (0, 12)])
def test_a_slow_leak(fleet, rack, start, size):
    (finding,) = find(plant_incident(fleet, rack, "ramp", start, size=size))
    assert jaccard(finding.rows, rack) > 0.9
    assert finding.sentence.startswith("cpu rose gradually")
    assert finding.onset == pytest.approx(start, abs=72)


@pytest.mark.parametrize("n_growing", [8, 90])
def test_hosts_that_have_always_grown(n_growing):
    (finding,) = find(plant_incident(Fleet({"disk": waves(300)}), np.arange(n_growing), "ramp", 0, size=20))
    assert jaccard(finding.rows, np.arange(n_growing)) > 0.9
    assert re.fullmatch(
        r"disk rose gradually from [\d.]+ to [\d.]+ on \d+ hosts throughout", finding.sentence
    )


def test_a_rise_on_one_host_after_another(fleet, rack):
    (finding,) = find(plant_incident(fleet, rack, "rollout", 200, size=8))
    assert jaccard(finding.rows, rack) > 0.9
    assert (finding.kind, finding.onset) == ("rose", pytest.approx(200, abs=45))


def test_a_small_role_is_no_finding_but_a_rack_like_it_is():
    values, odd = waves(1000), np.where(np.arange(1000) < 20, "b", "a")
    values[:20] += 55
    assert find(Fleet({"cpu": values}, attributes=pd.DataFrame({"role": odd}))) == []
    assert len(find(Fleet({"cpu": values}, attributes=pd.DataFrame({"rack": odd})))) == 1


@pytest.mark.parametrize(("start", "words"), [(190, "10 hosts rose from "), (0, "10 hosts run high (")])
def test_a_metric_called_after_its_file_is_left_unsaid(start, words):
    values = waves(300)
    values[:10, start:] += 55
    (finding,) = find(Fleet({"export_7": values}, receipt=Receipt(sources=("export_7.csv.gz",))))
    assert finding.sentence.startswith(words)


def test_a_rollout_to_many_hosts(fleet):
    rows = np.flatnonzero(fleet.attributes["version"] == "4.1")
    (finding,) = find(plant_incident(fleet, rows, "rise", 500, size=10))
    assert finding.explanations["condition"][0] == {"version": "4.1"}
    assert jaccard(finding.rows, rows) > 0.9


def test_two_incidents_are_two_findings(fleet, rack):
    few = np.arange(0, 600, 60)
    found = find(
        plant_incident(plant_incident(fleet, few, "rise", 400, size=15, stop=440), rack, "silence", 650)
    )
    assert [(finding.kind, len(finding.rows)) for finding in found] == [("silent", 41), ("rose", 10)]


def test_silence_in_every_metric_is_one_finding():
    values = {metric: waves(100) for metric in ("cpu", "memory", "gpu")}
    values["gpu"][50:] = np.nan  # These hosts have none.
    for series in values.values():
        series[:6, 150:] = series[99] = np.nan
    assert [finding.sentence for finding in find(Fleet(values))] == [
        "every metric went silent on 6 hosts at step 150",
        "99 sent no data at all",
    ]


def test_a_last_step_that_has_not_arrived_is_no_silence():
    values = waves(200)
    values[:120, -1] = np.nan
    assert find(Fleet({"cpu": values})) == []


@pytest.mark.parametrize("n_hosts", [2, 3, 5, 20, 500])
@pytest.mark.parametrize("incident", ["rise", "drop", "noise", "flat", "silence"])
def test_one_host_can_be_the_finding(n_hosts, incident):
    fleet = Fleet({"cpu": waves(n_hosts)})
    assert find(fleet) == []
    (finding,) = find(plant_incident(fleet, np.array([1]), incident, 160, size=25))
    assert (finding.rows.tolist(), finding.onset) == ([1], 160)


@pytest.mark.parametrize(("n_hosts", "n_odd"), [(6, 1), (20, 1), (1000, 1), (1000, 15)])
def test_hosts_that_differ_throughout(n_hosts, n_odd):
    (finding,) = find(plant_incident(Fleet({"cpu": waves(n_hosts)}), np.arange(n_odd), "rise", 0, size=55))
    assert (finding.kind, finding.rows.tolist(), finding.onset) == ("apart", list(range(n_odd)), None)
    assert finding.sentence.startswith("cpu runs high")


@pytest.mark.parametrize("shape", [(1, 50), (2, 1), (5, 2), (30, 11), (30, 12), (40, 130)], ids=str)
@pytest.mark.parametrize("value", [0, 7e14, np.nan, np.inf])
def test_fleets_with_nothing_in_them(shape, value):
    assert find(Fleet({"cpu": np.full(shape, value)})) == []


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, -80)])
def test_the_unit_makes_no_difference(scale, offset):
    values = waves(300)
    values[:10, 190:] += 10
    (finding,) = find(Fleet({"bytes": values * scale + offset}))
    assert (finding.rows.tolist(), finding.onset) == (list(range(10)), 190)


def test_a_change_that_is_tiny_beside_the_level_is_no_news():
    values = waves(300)
    values[:10, 190:] += 10
    assert find(Fleet({"bytes": values + 1e6})) == []


def test_threads_and_reused_work_change_nothing(fleet, rack):
    fleet = plant_incident(fleet, rack, "rise", 700, size=5)
    with limit_threads(1):
        (alone,) = find(fleet)
    (reused,) = find(fleet, explainer=Explainer(fleet.attributes))
    assert (alone.sentence, alone.score) == (reused.sentence, reused.score)


def test_it_can_be_cancelled(fleet):
    def cancel(stage, fraction):
        if stage == "Looking for changes":
            raise progress.Cancelled

    with progress.watch(cancel), pytest.raises(progress.Cancelled):
        find(fleet)


def test_an_incident_tops_a_real_fleet(reference_data):
    fleet, rows = read(reference_data / "fleets" / "google2011_cpu.parquet"), np.arange(5, 1600, 40)
    assert len(find(fleet)) <= 3
    assert comes_first(find(plant_incident(fleet, rows, "silence", 280))[:1], rows)
    assert any(
        jaccard(found.rows, rows) > 0.7
        for found in find(plant_incident(fleet, rows, "rise", 200, size=20))[:2]
    )


@pytest.mark.parametrize("n_steps", [60, 288])
def test_a_change_within_a_few_steps_of_either_end_is_no_error(n_steps):
    rng = np.random.default_rng(n_steps)
    for onset in [*range(1, 15, 2), *range(n_steps - 8, n_steps)]:
        values = rng.normal(50, 1, (12, n_steps))
        values[np.arange(n_steps) >= onset + rng.integers(-1, 2, (12, 1))] += 30
        assert {finding.kind for finding in find(Fleet({"cpu": values}))} <= {"rose"}


@pytest.mark.parametrize(("foot", "top"), [(0.2, 0.6), (0.4, 0.7), (0.1, 0.75)])
def test_a_slow_climb_that_levels_off_is_found(foot, top):
    values = 8 * np.exp(np.random.default_rng(0).normal(0, 0.25, (14, 300)))
    values[3] += 80 * np.clip((np.linspace(0, 1, 300) - foot) / (top - foot), 0, 1)
    (finding,) = find(
        Fleet({"busy": values}, times=pd.date_range("2026-03-14", periods=300, freq="min", tz="UTC"))
    )
    assert (finding.kind, finding.hosts) == ("rose", ["3"])
    assert finding.onset == pytest.approx(300 * foot, abs=30)


@pytest.mark.parametrize("start", [-35, 150])
def test_a_leak_that_restarts_reset_is_dated_by_its_first_rise(start):
    rng = np.random.default_rng(0)
    grown = np.maximum(np.arange(400) - start, 0) / rng.uniform(50, 70, (10, 1)) % 1
    finding, *_ = find(Fleet({"memory": rng.normal(100, 1, (10, 400)) + 120 * grown}))
    assert finding.onset == pytest.approx(max(start, 0), abs=8)
