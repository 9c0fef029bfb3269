import numpy as np
import pandas as pd
import pytest

from fleetlens_datasets.incidents import INCIDENTS, NOISES, healthy_fleet, plant_incident, planted_cause


@pytest.mark.parametrize("noise", NOISES)
def test_a_healthy_fleet_depends_on_its_seed_alone(noise):
    first, again, other = (healthy_fleet(50, 100, noise=noise, seed=seed).values() for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)
    assert 0 < np.isnan(first).mean() < 0.02


@pytest.mark.parametrize("kind", INCIDENTS)
def test_an_incident_changes_only_its_hosts_and_steps(kind):
    fleet = healthy_fleet(30, 100)
    changed = plant_incident(fleet, np.array([2, 5]), kind, 60, size=9, stop=80).values()
    rows, steps = np.nonzero(~np.isclose(changed, fleet.values(), equal_nan=True))
    assert set(rows) == {2, 5}
    assert steps.min() in (60, 61)
    assert steps.max() == 79


@pytest.mark.parametrize("n_terms", [1, 2, 3])
def test_a_planted_cause_is_blurred_as_stated(n_terms):
    attributes, selected, cause, matching = planted_cause(5000, n_terms, seed=n_terms)
    assert (attributes.shape, len(cause)) == ((5000, 20), n_terms)
    for name, wanted in cause.items():
        values = attributes[name][matching]
        assert all(
            value in wanted if isinstance(wanted, pd.Interval) else value == wanted for value in values
        )
    assert 0.7 < selected[matching].mean() < 0.97
    assert selected[~matching].sum() == selected[matching].sum() // 5
