import tracemalloc

import numpy as np
import pytest

from fleetlens import Fleet
from fleetlens.triage.explanations import Explainer, explain
from fleetlens.triage.findings import find
from fleetlens.triage.onset import departure
from fleetlens_datasets.demos import bad_rack
from fleetlens_datasets.incidents import planted_cause
from fleetlens_datasets.inventory import make_inventory
from fleetlens_datasets.services import busy_fleet
from support.timing import seconds


def test_explaining_text_columns(record):
    attributes, selected, *_ = planted_cause(100_000, 3)
    text = attributes.astype("str")
    ours = seconds(lambda: explain(text, selected))
    record("explain: 100,000 hosts × 20 text attributes", ours=ours)
    assert ours < 0.12


@pytest.mark.parametrize(("n_hosts", "target"), [(100_000, 0.05), (1_000_000, 0.6)])
def test_explaining_a_click(n_hosts, target, record):
    attributes, selected, *_ = planted_cause(n_hosts, 3)
    explainer, rows = Explainer(attributes), np.flatnonzero(selected)
    ours = seconds(lambda: explainer.explain(rows))
    record(f"Explainer.explain: {n_hosts:,} hosts × 20 attributes", ours=ours)
    assert ours < target


def test_the_demo(record):
    fleet, _, affected, _ = bad_rack()
    finding = seconds(lambda: find(fleet))
    onset = seconds(lambda: departure(fleet.values("cpu"), np.flatnonzero(affected)))
    record("find and departure: 12,000 × 720 × 5", find=finding, departure=onset)
    assert finding < 0.6
    assert onset < 0.015


def test_many_metrics(record):
    fleet = busy_fleet(100, 420, 500, minutes=1)
    median = seconds(lambda: [np.median(fleet.values(metric), axis=1) for metric in fleet.metrics])
    ours = seconds(lambda: find(fleet))
    record("find: 100 × 420 × 500", ours=ours, median=median)
    assert ours < 10 * median


def test_a_million_hosts(record):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1_000_000, 1000), np.float32)
    values += (40 + 10 * np.sin(np.linspace(0, 2 * np.pi, 1000))).astype(np.float32)
    attributes = make_inventory(len(values), rng)
    values[(attributes["rack"] == "r17").to_numpy(), -7:] += 5
    fleet, found = Fleet({"cpu": values}, attributes=attributes), []
    explainer = Explainer(attributes)
    ours = seconds(lambda: found.append(find(fleet, explainer=explainer)), repeats=1)
    tracemalloc.start()
    find(fleet, explainer=explainer)
    extra = tracemalloc.get_traced_memory()[1] / values.nbytes
    tracemalloc.stop()
    record("find: 1,000,000 × 1,000", ours=ours, one_sum=seconds(values.sum), extra_memory_share=extra)
    assert extra < 0.25
    assert [finding.explanations["text"][0] for finding in found[0]] == ["rack = r17"]
    assert ours < 5
