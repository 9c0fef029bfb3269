import numpy as np
import pytest

from fleetlens.triage.onset import departure
from fleetlens_datasets.incidents import healthy_fleet, plant_incident

ROWS = np.arange(3, 1000, 50)


@pytest.fixture(scope="module")
def fleet():
    return healthy_fleet(1000, 720, seed=3)


@pytest.mark.parametrize("rows", [ROWS, ROWS[:1]], ids=["many", "one"])
@pytest.mark.parametrize(("start", "stop"), [(100, None), (400, None), (714, None), (300, 340)])
@pytest.mark.parametrize("kind", ["rise", "drop"])
def test_a_step_is_placed_exactly(fleet, rows, kind, start, stop):
    assert departure(plant_incident(fleet, rows, kind, start, size=20, stop=stop).values(), rows) == start


def test_a_ramp_is_placed_near_its_foot(fleet):
    assert 400 <= departure(plant_incident(fleet, ROWS, "ramp", 400, size=40).values(), ROWS) <= 440


def test_silence_is_a_departure(fleet):
    assert departure(plant_incident(fleet, ROWS, "silence", 500).values(), ROWS) == 500


def test_hosts_that_never_departed(fleet):
    values, rng = fleet.values(), np.random.default_rng(0)
    assert not any(departure(values, rng.choice(1000, size, replace=False)) for size in [5, 20, 300] * 5)
    assert departure(plant_incident(fleet, ROWS, "rise", 0, size=100).values(), ROWS) is None
    assert departure(values, np.flatnonzero(fleet.attributes["role"] == "batch")) is None


def test_the_peers_decide(fleet):
    values = plant_incident(fleet, np.arange(400), "rise", 400, size=20).values()
    assert departure(values, np.arange(0, 400, 20), np.arange(1, 400, 2)) is None
    assert departure(values, np.arange(0, 400, 20), np.arange(400, 1000)) == 400


def test_nothing_to_compare(fleet):
    assert departure(fleet.values(), []) is None
    assert departure(fleet.values(), np.arange(1000)) is None
    assert departure(fleet.values()[:, :3], ROWS) is None
    assert departure(np.full((9, 50), np.nan), [1]) is None
