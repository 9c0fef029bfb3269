"""Right answers at default settings."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    normalized_mutual_info_score,
    roc_auc_score,
)

from fleetlens import Yading, read
from fleetlens_datasets.fleets import paper_fleet, plant_pattern
from support.grouping import best_f1, explained_variance, load_series

TIME = np.linspace(0, 1, 120)


def noisy(patterns, sizes, noise=0.1):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = np.array(patterns, float)[labels]
    return values + np.random.default_rng(0).normal(0, noise, values.shape), labels


def three_groups(sizes=(120, 60, 20)):
    return noisy([np.sin(6 * TIME), 2 * TIME, 1 + np.cos(15 * TIME)], sizes)


@pytest.mark.parametrize("phase_drift", [0, 0.05])
def test_the_papers_fleet(phase_drift):
    values, truth = paper_fleet(30_000, 200, phase_drift=phase_drift, seed=11)
    groups = Yading().fit(values)
    assert normalized_mutual_info_score(truth, groups.labels_) >= 0.98
    assert np.mean(groups.labels_[truth == -1] == -1) >= 0.8
    assert roc_auc_score(truth == -1, groups.outlier_scores_) >= 0.99
    if not phase_drift:
        assert groups.n_groups_ == 15
        assert min(best_f1(groups.labels_, truth == group) for group in range(15)) >= 0.9


def test_a_group_as_small_as_promised_is_found():
    fleet = paper_fleet(40_000, 64).values
    values, truth = plant_pattern(fleet, Yading().fit(fleet).smallest_group_)
    assert best_f1(Yading().fit_predict(values), truth == 0) >= 0.9


def test_a_full_circle_of_phase_stays_one_group():
    rng = np.random.default_rng(0)
    cycles = rng.choice([2, 3.5, 5], (3000, 1))
    values = np.sin(2 * np.pi * (cycles * TIME + rng.random((3000, 1)))) + rng.normal(0, 0.1, (3000, 120))
    assert adjusted_rand_score(cycles.ravel() * 2, Yading().fit_predict(values)) > 0.97


@pytest.mark.parametrize("name", ["bitbrains_vm_days_cpu", "google2011_cpu"])
def test_real_fleets_get_a_readable_answer(reference_data, name):
    values, _ = load_series(reference_data / "fleets" / f"{name}.parquet")
    groups = Yading().fit(values)
    assert explained_variance(values, groups.labels_) >= 0.65
    assert groups.n_groups_ <= 40
    assert np.mean(groups.labels_ == 0) <= 0.6
    assert np.mean(groups.labels_ == -1) <= 0.05


@pytest.mark.parametrize("shape", [(3, 50), (30, 100), (400, 3), (5000, 100)], ids=str)
@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential", "poisson"])
def test_pure_noise_is_one_group(kind, shape):
    groups = Yading().fit(getattr(np.random.default_rng(1), kind)(size=shape))
    assert groups.n_groups_ == 1
    assert np.mean(groups.labels_ == -1) <= 0.05


@pytest.mark.parametrize("n_hosts", [1, 2, 3, 50, 5000])
@pytest.mark.parametrize("series", [np.zeros(120), np.sin(9 * TIME) + 1e12], ids=["zero", "wave"])
@pytest.mark.parametrize("compare", ["level", "shape"])
def test_identical_series_are_one_group(n_hosts, series, compare):
    assert not Yading(compare=compare).fit_predict(np.tile(series, (n_hosts, 1))).any()


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_sparse_counting_noise_is_one_group(ordered, seed):
    assert Yading(ordered=ordered).fit(np.random.default_rng(seed).poisson(0.02, (3000, 100))).n_groups_ == 1


def test_shape_ignores_level_and_spread():
    values, truth = three_groups()
    rng = np.random.default_rng(1)
    values = values * rng.uniform(1, 50, (200, 1)) + rng.uniform(0, 1000, (200, 1))
    assert adjusted_rand_score(truth, Yading(compare="shape").fit_predict(values)) > 0.95
    assert adjusted_rand_score(truth, Yading(compare="level").fit_predict(values)) < 0.2


def test_gaps_and_silent_hosts():
    values, truth = three_groups()
    values[np.random.default_rng(1).random(values.shape) < 0.2] = np.nan
    values[5, 30:40], values[6, 7] = np.nan, np.inf
    values[:3], truth[:3] = np.nan, -1
    groups = Yading().fit(values)
    assert adjusted_rand_score(truth, groups.labels_) > 0.95
    assert list(groups.labels_[:3]) == [-1] * 3
    assert np.isfinite(groups.frames_).all()
    assert np.isfinite(groups.outlier_scores_).all()


def test_a_fleet_that_is_nearly_all_silent():
    values = np.full((5000, 120), np.nan)
    values[-200:], truth = three_groups()
    labels = Yading().fit_predict(values)
    assert (labels[:-200] == -1).all()
    assert adjusted_rand_score(truth, labels[-200:]) > 0.95


@pytest.mark.parametrize("sizes", [(60, 30, 10), (6000, 3000, 30)])
def test_duplicates_and_constants(sizes):
    values, truth = noisy([0 * TIME, 0 * TIME + 5, np.sin(9 * TIME)], sizes, noise=0)
    np.testing.assert_array_equal(Yading().fit_predict(values), truth)


def test_sparse_counts_in_columns_with_no_order():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [9700, 260, 40])
    rates = np.full((3, 100), 0.002)
    rates[1, [3, 70]], rates[2, [41, 42, 90]] = 15, 25
    counts = rng.poisson(rates[truth])
    labels = Yading(ordered=False).fit_predict(counts)
    assert min(best_f1(labels, truth == group) for group in range(3)) >= 0.9
    shuffled = Yading(ordered=False).fit_predict(counts[:, rng.permutation(100)])
    assert adjusted_rand_score(labels, shuffled) > 0.99


def test_three_time_steps():
    values, truth = noisy([[0, 0, 0], [5, 0, 5], [0, 9, 0]], (300, 200, 100))
    assert adjusted_rand_score(truth, Yading().fit_predict(values)) > 0.95


@pytest.mark.parametrize("kind", ["normal", "exponential"])
def test_one_time_step_has_real_groups_only(kind):
    values = getattr(np.random.default_rng(0), kind)(size=(5000, 1))
    assert Yading().fit(values).n_groups_ == 1
    values[:1000] += 20
    assert adjusted_rand_score(np.arange(5000) < 1000, Yading().fit_predict(values)) > 0.95


def test_a_small_group_keeps_its_farthest_member():
    counts = read(Path(__file__).parents[2] / "inputs" / "error_profile_matrix.csv").values()
    assert Yading(ordered=False).fit_predict(counts).tolist() == [0] * 8 + [1] * 5


@pytest.mark.parametrize("size", [8, 40])
def test_a_small_group_that_varies_in_level_stays_whole_and_takes_in_no_stray(size):
    values, truth = noisy(
        [np.sin(6 * TIME), 20 + np.cos(9 * TIME), 20 + 9 * np.sin(30 * TIME)], (900, size, 1)
    )
    values[truth == 1] += np.random.default_rng(0).normal(0, 0.5, (size, 1))
    np.testing.assert_array_equal(Yading().fit_predict(values), np.where(truth == 2, -1, truth))


@pytest.mark.parametrize("n_hosts", [3, 4, 8, 30])
def test_one_odd_host_among_few(n_hosts):
    values, _ = noisy([TIME, TIME + 10], (n_hosts - 1, 1))
    groups = Yading().fit(values)
    assert list(groups.labels_) == [0] * (n_hosts - 1) + [-1]
    assert groups.outlier_scores_.argmax() == n_hosts - 1


def test_one_absurd_value_is_an_outlier_and_changes_nothing_else():
    values, truth = three_groups()
    values[0, 7], truth[0] = 1e300, -1
    assert adjusted_rand_score(truth, Yading().fit_predict(values)) > 0.95


@pytest.mark.parametrize("n_odd", [1, 40])
def test_one_error_type_on_an_otherwise_spotless_fleet(n_odd):
    counts = np.zeros((5000, 50), int)
    counts[:n_odd, 7] = 50
    labels = Yading(ordered=False).fit_predict(counts)
    assert (labels[:n_odd] == (1 if n_odd > 1 else -1)).all()
    assert not labels[n_odd:].any()


def test_an_idle_majority_does_not_hide_the_busy_hosts():
    rng = np.random.default_rng(0)
    load = np.exp(rng.normal(0, 2, (1500, 1))).clip(max=100)
    values = load * rng.uniform(0.8, 1.2, (1500, 100))
    labels = Yading().fit_predict(values)
    assert explained_variance(values, labels) >= 0.65
    assert np.mean(labels == 0) <= 0.6


def test_labelled_series_are_grouped_better_than_by_k_means_that_is_told_how_many(reference_data):
    ours, plain = [], []
    for values, truth in map(load_series, sorted((reference_data / "ucr").glob("*.parquet"))):
        ours.append(adjusted_mutual_info_score(truth, Yading().fit_predict(values)))
        labels = KMeans(truth.max() + 1, random_state=0).fit_predict(values)
        plain.append(adjusted_mutual_info_score(truth, labels))
    assert np.mean(ours) >= max(0.56, np.mean(plain) + 0.1)
