import itertools

import numpy as np
import pytest

from fleetlens import Fleet, read
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.findings import find
from fleetlens_datasets.incidents import NOISES, healthy_fleet, plant_incident, planted_cause, wide_inventory
from fleetlens_datasets.inventory import make_inventory
from support.triage import cause_comes_first, comes_first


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
        real = read(request.getfixturevalue("reference_data") / "fleets" / f"{name}.parquet").values()
    for seed, kind in enumerate(kinds * 4, 1000):
        rng = np.random.default_rng(seed)
        if name == "synthetic":
            fleet = healthy_fleet(1600, 288, noise=NOISES[seed // 4 % 4], seed=seed)
        else:
            fleet = Fleet(
                {"cpu": rng.choice(real, 1600, replace=False)}, attributes=make_inventory(1600, rng)
            )
        rows = np.flatnonzero(fleet.attributes["rack"] == "r9")[:35]
        yield find(plant_incident(fleet, rows, kind, rng.integers(100, 280), size=15)), rows
