import itertools
from functools import partial

import numpy as np
import pytest

from fleetlens import Fleet, read
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.findings import find
from fleetlens_datasets.incidents import NOISES, healthy_fleet, plant_incident, planted_cause, wide_inventory
from fleetlens_datasets.inventory import make_inventory
from support import real_incidents as real
from support import scenarios
from support.triage import cause_comes_first, comes_first

SEEDS = range(1000, 1020)


@pytest.mark.parametrize("n_terms", [1, 2, 3])
def test_the_planted_cause_comes_first(n_terms, record):
    first = [cause_comes_first(planted_cause(5000, n_terms, seed=seed)) for seed in range(1000, 1060)]
    record(f"explain: a cause of {n_terms} attributes", first=sum(first), of=len(first))
    assert np.mean(first) >= 0.95


def test_random_selections_are_not_explained(record):
    rng = np.random.default_rng(1000)
    explainer = Explainer(wide_inventory(5000, rng))
    sizes = [3, 10, 40, 200, 1000] * 60
    explained = [not explainer.explain(rng.choice(5000, size, replace=False)).empty for size in sizes]
    record("explain: random selections", explained=sum(explained), of=len(sizes))
    assert np.mean(explained) <= 0.05


def test_real_faults(reference_data, record):
    faults = list(real.real_faults(reference_data))
    figures = {
        "first": sum(real.is_found(find(fleet), fleet, service) for fleet, service in faults),
        "with_at": sum(
            real.is_found(find(fleet, fleet.times[-real.AFTER]), fleet, service) for fleet, service in faults
        ),
    }
    for name, scores in {
        "three_sigma": real.three_sigma_scores,
        "median_shift": real.median_shift_scores,
    }.items():
        figures[name] = sum(fleet.ids[scores(fleet).argmax()] == service for fleet, service in faults)
    record("find: real faults", **figures, of=len(faults))
    assert figures["first"] >= 11
    assert figures["with_at"] >= 12


@pytest.mark.parametrize("system", real.SYSTEMS)
def test_real_healthy_hours(reference_data, system, record):
    hours = list(real.healthy_hours(reference_data, system))
    alarms = sum(bool(find(fleet)) for fleet in hours)
    plain = sum(real.three_sigma_scores(fleet).max() > 3 for fleet in hours)
    record(f"find: healthy hours of {system}", with_findings=alarms, three_sigma=int(plain), of=len(hours))
    assert alarms <= len(hours) / 10 if system == "boutique" else alarms <= plain


@pytest.mark.parametrize("jobs", [False, True])
@pytest.mark.parametrize("shape", ["step", "pulse", "leak"])
def test_a_change_on_any_share(shape, jobs, record):
    """A change that falls on a job's own start or end is often lost, so the bar is lower with jobs."""
    cells = [
        (3, 0),
        (3, 1),
        (100, 0),
        (100, 0.12),
        (100, 0.7),
        (100, 1),
        (2000, 0),
        (2000, 0.01),
        (2000, 0.5),
    ]
    counts = [count_first(scenarios.shift(*cell, shape, seed, jobs) for seed in SEEDS) for cell in cells]
    record(
        f"find: a {shape}{' among jobs' * jobs}",
        first=sum(counts),
        of=20 * len(cells),
        worst_of_20=min(counts),
    )
    assert min(counts) >= (15 if jobs else 19)


@pytest.mark.parametrize("shape", ["step", "pulse", "leak"])
def test_a_change_among_100_000_hosts(shape, record):
    first = count_first(
        scenarios.shift(100_000, [0, 0.001, 0.7, 1][seed // 5 % 4], shape, seed) for seed in SEEDS
    )
    record(f"find: a {shape} among 100,000 hosts", first=first, of=20)
    assert first >= 19


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a leak that restarts reset", lambda seed: scenarios.restarting_leak(seed, seed % 4 < 2)),
        ("a bad rollout to half of a service", lambda seed: scenarios.bad_rollout(seed, 0.5)),
        ("a bad rollout to all of a service", lambda seed: scenarios.bad_rollout(seed, 1)),
        (
            "a bad rollout under churn",
            lambda seed: scenarios.bad_rollout(seed, 1 - seed % 2 / 2, scenarios.CHURN),
        ),
        ("a hot node under churn", scenarios.hot_node),
    ],
)
def test_pods(name, make, record):
    first = count_first(map(make, SEEDS))
    record(f"find: {name}", first=first, of=20)
    assert first >= 19


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a clean rollout", scenarios.clean_rollout),
        ("churn", scenarios.churn),
        *((f"healthy with {count} metrics", partial(scenarios.busy, count)) for count in (1, 30, 300)),
    ],
)
def test_nothing_wrong(name, make, record):
    alarms = sum(bool(find(make(seed))) for seed in range(1000, 1040))
    record(f"find: {name}", with_findings=alarms, of=40)
    assert alarms <= 2


def count_first(cases):
    return sum(case.is_first(find(case.fleet)) for case in cases)


def test_healthy_fleets_have_no_findings(record):
    cases = itertools.product([4, 16, 200, 2000], [288, 1440], NOISES, range(2))
    alarms = [
        bool(find(healthy_fleet(n_hosts, n_steps, noise=noise, seed=seed)))
        for seed, (n_hosts, n_steps, noise, _) in enumerate(cases, 1000)
    ]
    record("find: healthy fleets", with_findings=sum(alarms), of=len(alarms))
    assert np.mean(alarms) <= 0.05


def test_a_fresh_shift_is_the_top_finding(record):
    first = []
    for seed, noise in enumerate(NOISES * 2, 1000):
        rows = np.random.default_rng(seed).choice(10_000, 20, replace=False)
        fleet = plant_incident(healthy_fleet(10_000, noise=noise, seed=seed), rows, "rise", 1430, size=5)
        first.append(comes_first(find(fleet), rows))
    record("find: 20 of 10,000 hosts shift by 5 for the last 10 minutes", first=sum(first), of=len(first))
    assert all(first)


@pytest.mark.parametrize("name", ["synthetic", "google2011_cpu", "google2011_mem", "bitbrains_vm_days_cpu"])
def test_an_incident_in_one_rack_is_the_top_finding(name, request, record):
    first = [
        comes_first(*found) for found in rack_incidents(name, request, ["rise", "drop", "flat", "silence"])
    ]
    record(f"find: one rack in {name}", first=sum(first), of=len(first))
    assert np.mean(first) >= 0.85


@pytest.mark.parametrize("name", ["synthetic", "google2011_cpu", "google2011_mem", "bitbrains_vm_days_cpu"])
def test_an_incident_with_no_shared_jump_is_listed(name, request, record):
    listed = [
        any(comes_first([finding], rows) for finding in findings)
        for findings, rows in rack_incidents(name, request, ["noise", "ramp", "rollout"])
    ]
    record(f"find: noise, a leak or a rollout in {name}", listed=sum(listed), of=len(listed))
    assert np.mean(listed) >= 0.75


def rack_incidents(name, request, kinds):
    """The findings and the planted rows, four times for each kind of incident."""
    if name != "synthetic":
        series = read(request.getfixturevalue("reference_data") / "fleets" / f"{name}.parquet").values()
    for seed, kind in enumerate(kinds * 4, 1000):
        rng = np.random.default_rng(seed)
        if name == "synthetic":
            fleet = healthy_fleet(1600, 288, noise=NOISES[seed // 4 % 4], seed=seed)
        else:
            fleet = Fleet(
                {"cpu": rng.choice(series, 1600, replace=False)}, attributes=make_inventory(1600, rng)
            )
        rows = np.flatnonzero(fleet.attributes["rack"] == "r9")[:35]
        yield find(plant_incident(fleet, rows, kind, rng.integers(100, 280), size=15)), rows
