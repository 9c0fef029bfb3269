import numpy as np

from fleetlens_datasets.fleets import SHARES, paper_fleet, plant_pattern


def test_groups_and_strays_have_their_shares():
    values, labels = paper_fleet(20_000, 40)
    assert values.shape == (20_000, 40)
    assert np.mean(labels == -1) == 0.01
    np.testing.assert_allclose(np.bincount(labels[labels >= 0]), np.array(SHARES) * 19_800, atol=1)


def test_the_seed_decides_everything():
    np.testing.assert_array_equal(paper_fleet(500, 50, seed=1).values, paper_fleet(500, 50, seed=1).values)
    assert not np.array_equal(paper_fleet(500, 50, seed=1).values, paper_fleet(500, 50, seed=2).values)


def test_members_differ_by_their_noise():
    values, labels = paper_fleet(2000, 100, noise=(0.3, 0.3))
    np.testing.assert_allclose(values[labels == 0].std(axis=0), 0.3, rtol=0.15)


def test_phase_drift_lags_one_pattern():
    values, labels = paper_fleet(300, 100, noise=(0, 0), phase_drift=0.05)
    versions = np.unique(values[labels == 0], axis=0)
    assert len(versions) == 6
    assert sum(np.array_equal(a[1:], b[:-1]) for a in versions for b in versions) == 5


def test_planting_changes_only_the_chosen_hosts_of_a_copy():
    fleet = paper_fleet(1000, 60).values
    values, labels = plant_pattern(fleet, 25, noise=0)
    np.testing.assert_array_equal((values != fleet).any(axis=1), labels == 0)
    assert (labels == 0).sum() == 25
    assert len(np.unique(values[labels == 0], axis=0)) == 1
