"""The public interface, and what must not change the answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fleetlens import Yading, progress
from fleetlens.compute import limit_threads
from fleetlens_datasets.fleets import paper_fleet


@pytest.fixture(scope="module")
def fleet():
    return paper_fleet(8000, 100, seed=3)


@pytest.fixture(scope="module")
def continuum():
    rng = np.random.default_rng(0)
    load = rng.lognormal(0, 0.8, (6000, 1)) * (1 + rng.random((6000, 1)) * np.sin(np.linspace(0, 6, 64)))
    return load + rng.normal(0, 0.2, load.shape)


@pytest.fixture(scope="module", params=["clusters", "continuum"])
def values(request, fleet, continuum):
    return fleet.values if request.param == "clusters" else continuum


@pytest.fixture(scope="module")
def fitted(values):
    return Yading().fit(values)


@parametrize_with_checks([Yading()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_attributes(values, fitted):
    sizes = np.bincount(fitted.labels_[fitted.labels_ >= 0])
    assert len(sizes) == fitted.n_groups_
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()
    assert (np.diff(fitted.kdis_) <= 0).all()
    assert (np.diff(fitted.radii_) > 0).all()
    assert (fitted.frames_.shape[0], fitted.frames_.dtype) == (len(values), np.float32)
    np.testing.assert_array_equal(fitted.outlier_scores_ > 1, fitted.labels_ == -1)


def test_kdis_is_the_mean_gap_to_the_fourth_neighbour():
    values = np.random.default_rng(0).normal(500, 40, (100, 20))
    gaps = np.sort(np.abs(values[:, None] - values).mean(axis=2))
    np.testing.assert_allclose(Yading().fit(values).kdis_, np.sort(gaps[:, 4])[::-1], rtol=1e-5)


def test_predict_repeats_the_fit_in_any_batches(values, fitted):
    restored = pickle.loads(pickle.dumps(fitted))
    batches = [restored.predict(batch) for batch in np.split(values, [1, 50, 3000])]
    np.testing.assert_array_equal(np.concatenate(batches), fitted.labels_)
    assert list(fitted.predict([values[0] + 1e4, values[0] * np.nan])) == [-1, -1]


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_nothing(values, fitted, threads):
    with limit_threads(threads):
        again = Yading().fit(values)
    np.testing.assert_array_equal(again.labels_, fitted.labels_)
    np.testing.assert_array_equal(again.outlier_scores_, fitted.outlier_scores_)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1000, 0), (3e11, 1e12), (1, 1e9)])
def test_units_change_nothing(values, fitted, scale, offset):
    again = Yading().fit(values.astype(float) * scale + offset)
    np.testing.assert_array_equal(again.labels_, fitted.labels_)
    np.testing.assert_allclose(again.radii_, fitted.radii_ * scale, rtol=1e-4)


def test_shuffling_changes_no_more_than_another_seed(values, fitted):
    reseeded, shuffled = [], []
    for seed in range(1, 7):
        order = np.random.default_rng(seed).permutation(len(values))
        reseeded.append(adjusted_rand_score(fitted.labels_, Yading(random_state=seed).fit_predict(values)))
        shuffled.append(adjusted_rand_score(fitted.labels_[order], Yading().fit_predict(values[order])))
    assert np.mean(shuffled) >= np.mean(reseeded) - 0.1


def test_any_layout_gives_the_same_groups(fleet, tmp_path):
    whole = np.round(fleet.values * 100)
    np.save(tmp_path / "fleet.npy", whole)
    expected = Yading().fit_predict(whole)
    mapped = np.load(tmp_path / "fleet.npy", mmap_mode="r")
    np.testing.assert_array_equal(whole, mapped)
    strided = np.repeat(whole, 2, axis=1)[:, ::2]
    for layout in (mapped, strided, np.asfortranarray(whole), whole.astype(int), pd.DataFrame(whole)):
        np.testing.assert_array_equal(Yading().fit_predict(layout), expected)


@pytest.mark.parametrize("n_silent", [0, 7900])
def test_fitting_some_rows_equals_fitting_their_copy(fleet, n_silent):
    values, rows = fleet.values[:, 10:].copy(), np.random.default_rng(0).permutation(8000)[:3000]
    values[:n_silent] = np.nan
    in_place, copied = Yading().fit(values, rows=rows), Yading().fit(values[rows])
    for name in ("labels_", "outlier_scores_", "frames_"):
        np.testing.assert_array_equal(getattr(in_place, name), getattr(copied, name))


@pytest.mark.parametrize("rows", [[], [5], [-1], [0.5], [[0]], [True] * 5], ids=str)
def test_bad_rows_are_named(rows):
    with pytest.raises(ValueError, match=r"^rows must be .* from 0 to 4"):
        Yading().fit(np.eye(5), rows=rows)


@pytest.mark.parametrize("options", [{"detail": -2}, {"detail": 3}, {"radii": "kdis"}, {"radii": [0.3, 1]}])
def test_a_recut_equals_a_fresh_fit_and_leaves_its_source(values, fitted, options):
    before = fitted.labels_.copy()
    recut, fresh = fitted.recut(**options), Yading(**options).fit(values)
    assert recut.get_params() == fresh.get_params()
    for name in ("labels_", "outlier_scores_", "radii_"):
        np.testing.assert_array_equal(getattr(recut, name), getattr(fresh, name))
    np.testing.assert_array_equal(fitted.labels_, before)


def test_each_step_of_detail_matters(continuum):
    fitted = Yading().fit(continuum)
    assert (np.diff([fitted.recut(detail=detail).n_groups_ for detail in range(-3, 4)]) > 0).all()


def test_finer_never_cuts_noise(fleet):
    fitted = Yading().fit(fleet.values)
    assert adjusted_rand_score(fitted.labels_, fitted.recut(detail=3).labels_) > 0.99


@pytest.mark.parametrize("factor", [0.93, 1.1])
def test_nudging_the_radii_changes_little(fleet, continuum, factor):
    fitted = Yading().fit(fleet.values)
    assert adjusted_rand_score(fitted.labels_, fitted.recut(radii=fitted.radii_ * factor).labels_) > 0.95
    fitted = Yading().fit(continuum)
    nudged = fitted.recut(radii=fitted.radii_ * factor).labels_
    assert np.mean(nudged == 0) <= 0.6
    assert np.mean(nudged == -1) <= 0.05


def test_extreme_radii_give_extreme_answers(fitted):
    assert not fitted.recut(radii=[1e6]).labels_.any()
    assert fitted.recut(radii=[1e-9], detail=1).n_groups_ == 0


def test_the_papers_radii_find_the_large_groups(fleet):
    assert adjusted_rand_score(fleet.labels, Yading(radii="kdis").fit_predict(fleet.values)) > 0.95


@pytest.mark.parametrize(
    "options",
    [{"compare": "size"}, {"detail": 4}, {"detail": 0.5}]
    + [{"radii": radii} for radii in ("all", [], [0], [np.nan], ["a"], 2.0, [[1], [2, 3]])],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        Yading(**options).fit(np.eye(5))


def test_no_data_is_an_error():
    with pytest.raises(ValueError, match="every value is missing"):
        Yading().fit(np.full((4, 9), np.nan))


def test_a_fit_reports_progress_and_can_be_cancelled(fleet):
    def cancel_midway(stage, fraction):
        if stage == "Placing every host":
            raise progress.Cancelled

    with progress.watch(cancel_midway), pytest.raises(progress.Cancelled):
        Yading().fit(fleet.values)
