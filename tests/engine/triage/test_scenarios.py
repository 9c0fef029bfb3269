"""A few seeds of each case. The benchmark of accuracy runs twenty others."""

import json

import numpy as np
import pandas as pd
import pytest

from fleetlens import Fleet, find
from fleetlens.triage.findings import examine
from fleetlens_datasets.incidents import INCIDENTS, NOISES, healthy_fleet, plant_incident
from fleetlens_datasets.services import Rollout, busy_fleet, pod_fleet
from support import scenarios
from support.real_incidents import window
from support.triage import untruths

SEEDS = range(3)


def check(scenario):
    findings = find(scenario.fleet)
    assert scenario.is_first(findings), [finding.sentence for finding in findings]
    assert untruths(scenario.fleet, findings) == []
    return findings


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", ["step", "pulse", "leak"])
@pytest.mark.parametrize(("n_hosts", "share"), [(3, 0), (3, 1), (100, 0.12), (100, 0.7), (100, 1)])
def test_a_change_on_any_share_of_the_hosts(n_hosts, share, shape, seed):
    check(scenarios.shift(n_hosts, share, shape, seed))


@pytest.mark.parametrize("shape", ["step", "pulse", "leak"])
def test_one_host_in_a_fleet_that_is_screened(shape):
    check(scenarios.shift(20_000, 0, shape, 1))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("renamed", [False, True])
def test_a_leak_that_restarts_reset_is_one_finding(renamed, seed):
    (finding,) = check(scenarios.restarting_leak(seed, renamed))
    assert "memory keeps rising" in finding.sentence


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("lifetimes", [None, scenarios.CHURN])
def test_a_bad_rollout_names_its_image(share, lifetimes, seed):
    check(scenarios.bad_rollout(seed, share, lifetimes))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_hot_node_under_churn(seed):
    check(scenarios.hot_node(seed))


def test_a_clean_rollout_is_dated():
    (rollout,) = examine(pod_fleet(rollout=Rollout(400))).rollouts
    assert 400 <= rollout.start <= rollout.last


def test_a_clean_rollout_is_context():
    findings, checked, context = examine(pod_fleet(rollout=Rollout(400)))
    assert findings == []
    assert checked.startswith("Checked cpu, latency and memory on 50 hosts, 00:00 to 11:59, for rises, falls")
    assert context == [
        "10 checkout hosts were replaced from 06:40 to 06:58; image went from checkout:v1 to checkout:v2"
    ]


def test_pods_are_matched_by_name_where_no_attribute_says_what_they_do():
    for slowdown, n_findings in [(1, 0), (3, 1)]:
        pods = pod_fleet(rollout=Rollout(400, slowdown=slowdown))
        assert (
            len(find(Fleet({"latency": pods.values("latency")}, ids=pods.ids, times=pods.times)))
            == n_findings
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_churn_is_no_news_and_hides_none(seed):
    fleet = scenarios.churn(seed)
    assert find(fleet) == []
    search = (fleet.attributes["service"] == "search").to_numpy()

    def slow_down(values):
        values[search, 500:] *= 3

    first = find(scenarios.changed(fleet, "latency", slow_down))[0]
    assert (first.kind, first.onset, first.explanations["text"][0][-6:]) == (
        "rose",
        pytest.approx(500, abs=2),
        "search",
    )


def test_pods_that_nothing_replaced_are_silent():
    pods = pod_fleet(rollout=Rollout(200))
    rows = np.flatnonzero(pods.attributes["image"] == "checkout:v2")[:4]
    values = {metric: pods.values(metric).copy() for metric in pods.metrics}
    for series in values.values():
        series[rows, 600:] = np.nan
    (finding,) = find(Fleet(values, ids=pods.ids, times=pods.times, attributes=pods.attributes))
    assert (finding.kind, finding.rows.tolist(), finding.onset) == ("silent", rows.tolist(), 600)


def test_constant_zeros_on_new_pods_did_not_go_flat():
    pods = pod_fleet(rollout=Rollout(400))
    assert find(Fleet({"errors": 0 * pods.values("cpu")}, ids=pods.ids, attributes=pods.attributes)) == []


@pytest.mark.parametrize("n_metrics", [1, 30])
@pytest.mark.parametrize("seed", SEEDS)
def test_many_healthy_metrics(n_metrics, seed):
    assert find(busy_fleet(40, 420, n_metrics, seed=seed)) == []


def test_different_services_are_not_apart():
    rng = np.random.default_rng(0)
    values = {name: rng.lognormal(0, 1.5, (30, 1)) * rng.normal(1, 0.02, (30, 200)) for name in "abcde"}
    assert find(Fleet(values)) == []


@pytest.mark.parametrize("seed", range(16))
def test_every_sentence_is_true(seed):
    rng = np.random.default_rng(seed)
    fleet = healthy_fleet(int(rng.choice([5, 60, 400])), 480, noise=NOISES[seed % 4], seed=seed)
    for kind in (INCIDENTS[seed % 8], rng.choice(INCIDENTS)):
        rows, start = (
            np.flatnonzero(rng.random(len(fleet)) < rng.uniform(0.3, 1)),
            int(rng.integers(100, 400)),
        )
        fleet = plant_incident(fleet, rows, kind, start, size=20, stop=rng.choice([None, start + 60]))
    assert untruths(fleet, find(fleet, sensitivity=1.4)) == []


def minutes(values, **details):
    times = pd.date_range(
        "2026-03-14 12:00", periods=next(iter(values.values())).shape[1], freq="min", tz="UTC"
    )
    return Fleet(values, times=times, **details)


def test_most_hosts_rising_is_not_the_rest_falling():
    values = np.random.default_rng(0).normal(30, 1, (100, 240))
    values[:70, 120:] += 55
    versions = pd.DataFrame({"version": ["v2"] * 70 + ["v1"] * 30})
    (finding,) = find(minutes({"cpu": values}, attributes=versions, units={"cpu": "%"}))
    assert (finding.before, finding.after) == pytest.approx((30, 85), abs=0.2)
    assert finding.sentence.endswith(
        "on 70 hosts at 14:00, and is still up; all have version = v2, as no others do"
    )


@pytest.mark.parametrize(
    ("factor", "words"), [(4, "rose from 0.2 s to 0.8 s"), (0, "fell from 0.2 s to 0 s")]
)
def test_a_change_on_every_host(factor, words):
    values = np.random.default_rng(0).normal(0.2, 0.0005, (60, 240))
    values[:, 120:] *= factor
    (finding,) = find(minutes({"latency": values}, units={"latency": "s"}))
    assert finding.sentence.startswith(f"latency {words} on all 60 hosts at 14:00, and is still")
    assert (finding.end, len(finding.peers), finding.hosts) == (None, 0, [str(row) for row in range(60)])


@pytest.mark.parametrize("onset", [0, 120, 200])
def test_the_time_left_to_a_limit(onset):
    values = np.random.default_rng(0).normal(40, 0.1, (20, 240))
    values[3] += 60 * np.maximum(np.arange(240) - onset, 0) / (239 + 17 - onset)
    (finding,) = find(minutes({"/data": values}, units={"/data": "%"}))
    assert finding.sentence.endswith(", and is full in about 17 minutes")
    assert finding.onset == pytest.approx(onset, abs=8)


@pytest.mark.parametrize(
    ("kind", "start", "stop"),
    [("rise", 500, None), ("drop", 400, 450), ("silence", 500, None), ("ramp", 0, None)],
)
def test_the_id_stays_as_the_range_slides(kind, start, stop):
    fleet = plant_incident(
        healthy_fleet(200, 900, jobs=False), np.arange(41), kind, start, size=40, stop=stop
    )
    assert len({find(window(fleet, first, first + 720))[0].id for first in range(0, 180, 23)}) == 1


@pytest.fixture(scope="module")
def two_incidents():
    fleet = plant_incident(healthy_fleet(200, 1440), np.arange(10), "rise", 570, size=20, stop=590)
    return plant_incident(fleet, np.arange(50, 90), "rise", 839, size=30)


@pytest.mark.parametrize(
    ("question", "onsets"),
    [
        ({}, [839, 570]),
        ({"at": "09:35"}, [570, 839]),
        ({"at": pd.Timestamp("2026-03-14 10:35+01:00")}, [570, 839]),
        ({"at": 845}, [839, 570]),
        ({"between": ("09:00", "10:00")}, [570]),
        ({"between": ("2026-03-14T11:00", "12:00")}, []),
    ],
)
def test_an_alert_ranks_and_a_stretch_limits(two_incidents, question, onsets):
    findings = find(two_incidents, **question)
    assert [finding.onset for finding in findings] == onsets
    assert len({finding.id for finding in findings}) == len(onsets)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"at": "soon"}, "Give a time such as"),
        ({"at": "25:00"}, "Give a time such as"),
        ({"at": "2026-03-20T09:00"}, "outside the data, which runs from 00:00 to 23:59"),
        ({"between": "09:00"}, "two times"),
        ({"sensitivity": 0}, "sensitivity must be from"),
        ({"sensitivity": np.nan}, "sensitivity must be from"),
    ],
)
def test_a_bad_question_is_refused(two_incidents, question, words):
    with pytest.raises(ValueError, match=words):
        find(two_incidents, **question)


def test_sensitivity_decides_a_faint_change():
    values = np.random.default_rng(0).normal(50, 2, (20, 240))
    values[3, 232:] += 9
    fleet = minutes({"cpu": values})
    assert [len(find(fleet, sensitivity=sensitivity)) for sensitivity in (0.5, 1.4)] == [0, 1]


@pytest.mark.parametrize("length", [20, 40, 60])
def test_a_climb_that_ends_at_once_is_one_rise_that_is_over(length):
    fleet = plant_incident(
        healthy_fleet(20, 720, jobs=False), np.arange(20), "ramp", 400, size=25, stop=400 + length
    )
    assert [(finding.kind, finding.end) for finding in find(fleet)] == [("rose", 400 + length)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_fleet_gets_an_answer_that_can_be_stored(seed):
    findings = find(fleet := scenarios.ragged(seed), sensitivity=[1, 4][seed % 2])
    assert len({finding.id for finding in findings}) == len(findings)
    for finding in findings:
        json.dumps(
            [finding.before, finding.after, finding.score, finding.onset, finding.end], allow_nan=False
        )
        assert (finding.hosts, "–" in finding.sentence) == (fleet.ids[finding.rows].tolist(), False)
        assert len(finding.rows)
        assert not np.isin(finding.peers, finding.rows).any()
        assert finding.end is None or finding.onset < finding.end < len(fleet.times)
