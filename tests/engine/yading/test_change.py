import numpy as np
import pytest

from fleetlens import Yading


def a_day(n_hosts, n_steps, seed=0):
    rng = np.random.default_rng(seed)
    cycle = 10 * np.sin(np.linspace(0, 2 * np.pi, n_steps))
    return (rng.uniform(10, 80, (n_hosts, 1)) + cycle + rng.normal(size=(n_hosts, n_steps))).astype("f4")


@pytest.mark.parametrize(("n_steps", "shift"), [(1440, 3), (1440, -10), (288, 15)])
def test_a_shift_in_the_last_ten_minutes_is_a_group(n_steps, shift):
    values, rows = a_day(10_000, n_steps), np.arange(7, 10_000, 500)
    values[rows, -n_steps // 144 :] += shift
    labels = Yading(compare="change").fit_predict(values)
    group = np.flatnonzero(labels == labels[rows].max())
    assert np.isin(group, rows).all()
    assert len(group) >= 19
    assert (labels[np.setdiff1d(rows, group)] == -1).all()


@pytest.mark.parametrize("ordered", [True, False])
def test_a_hosts_level_makes_no_difference(ordered):
    values = a_day(300, 200).astype(float)
    raised = values + np.random.default_rng(1).uniform(0, 1e9, (300, 1))
    plain, other = (Yading(compare="change", ordered=ordered).fit(part) for part in (values, raised))
    np.testing.assert_allclose(other.frames_, plain.frames_, atol=1e-3)
    assert other.n_groups_ == 1


def test_the_size_of_a_change_matters_as_it_does_not_by_shape():
    values = np.random.default_rng(0).normal(50, 0.1, (200, 100))
    values[:60, 70:] += 40
    values[60:, 70:] += 10
    groups = Yading(compare="change").fit(values)
    np.testing.assert_array_equal(groups.labels_, np.arange(200) < 60)
    np.testing.assert_array_equal(groups.predict(values[55:65] + 1000), groups.labels_[55:65])


@pytest.mark.parametrize("n_steps", [1, 2, 33, 500])
def test_hosts_that_never_change_are_one_group(n_steps):
    values = np.tile(np.arange(50.0)[:, None] * 0.1, n_steps)
    values[3] = np.nan
    np.testing.assert_array_equal(Yading(compare="change").fit_predict(values), -1 * (np.arange(50) == 3))
