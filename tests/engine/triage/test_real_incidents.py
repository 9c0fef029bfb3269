import numpy as np
import pytest

from fleetlens import find, read
from support.real_incidents import (
    AFTER,
    SYSTEMS,
    healthy_hours,
    is_found,
    median_shift_scores,
    real_faults,
    three_sigma_scores,
)
from support.triage import untruths


@pytest.fixture(scope="module")
def faults(reference_data):
    return list(real_faults(reference_data))


def test_real_faults_come_first_more_often_than_by_plain_methods(faults):
    first = sum(is_found(find(fleet), fleet, service) for fleet, service in faults)
    plain = [
        sum(fleet.ids[scores(fleet).argmax()] == service for fleet, service in faults)
        for scores in (three_sigma_scores, median_shift_scores)
    ]
    assert len(faults) == 13
    assert first >= 11
    assert first > max(plain)


def test_real_faults_come_first_with_the_alerts_time(faults):
    assert (
        sum(is_found(find(fleet, at=fleet.times[-AFTER]), fleet, service) for fleet, service in faults) >= 12
    )


def test_healthy_hours_are_quiet(reference_data):
    assert np.mean([bool(find(fleet)) for fleet in healthy_hours(reference_data, "boutique")]) <= 0.1


def test_every_sentence_about_the_real_services_is_true(reference_data, faults):
    hours = [fleet for name in SYSTEMS for fleet in healthy_hours(reference_data, name)]
    for fleet in [*hours, *(fleet for fleet, _ in faults)]:
        assert untruths(fleet, find(fleet, sensitivity=1.4)) == []


@pytest.mark.parametrize(
    "name", ["bitbrains_week", "bitbrains_vm_days_cpu", "google2011_cpu", "google2011_mem"]
)
def test_every_sentence_about_the_real_fleets_is_true(reference_data, name):
    fleet = read(reference_data / "fleets" / f"{name}.parquet")
    findings = find(fleet, sensitivity=1.4)
    assert findings
    assert untruths(fleet, findings) == []
