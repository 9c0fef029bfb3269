"""The interface, and the properties that every fit must have."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fleetlens import Ticc, progress
from fleetlens.compute import limit_threads
from fleetlens.ticc import alternation
from fleetlens_datasets.regimes import make_regimes
from support.regimes import macro_f1, segment_lengths

TRUTH = make_regimes(uneven=True)
EXEMPT = {
    "check_clustering": "its rows are shuffled, so they hold no segments",
    "check_fit1d": "a 1-D array is one channel",
    "check_fit2d_predict1d": "a 1-D array is one channel",
    "check_methods_subset_invariance": "a row's label depends on its neighbours",
}


@pytest.fixture(scope="module")
def model():
    return Ticc().fit(TRUTH.values)


@parametrize_with_checks([Ticc(window=2)], expected_failed_checks=lambda _: EXEMPT)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_what_a_fit_holds(model):
    assert (model.n_regimes_, model.channels_, model.set_aside_) == (3, [0, 1, 2, 3, 4], {})
    assert model.converged_
    assert pd.unique(model.labels_).tolist() == [0, 1, 2]
    assert model.means_.shape == (3, 5)
    assert model.precisions_.shape == (3, 25, 25)
    assert np.array_equal(model.precisions_[:, :-5, :-5], model.precisions_[:, 5:, 5:])
    assert (model.precisions_ == 0).mean() > 0.4


def test_predict_repeats_the_fit_and_labels_new_rows():
    truth = make_regimes([0, 1, 2, 2, 0, 1], segment_length=400)
    model = Ticc(n_regimes=3).fit(truth.values[:1_200])
    assert np.array_equal(model.predict(truth.values[:1_200]), model.labels_)
    assert np.mean(model.predict(truth.values[1_200:]) == truth.labels[1_200:]) > 0.97


@pytest.mark.parametrize("heavy_tails", [False, True])
def test_the_automatic_values_give_the_same_fit_when_passed_back(heavy_tails):
    values = TRUTH.values**3 if heavy_tails else TRUTH.values
    first = Ticc().fit(values)
    again = Ticc(n_regimes=first.n_regimes_, sparsity=first.sparsity_, switch_penalty=first.switch_penalty_)
    assert np.array_equal(again.fit(values).labels_, first.labels_)
    assert np.array_equal(again.precisions_, first.precisions_)
    assert all(again.graph(k).equals(first.graph(k)) for k in range(first.n_regimes_))


def test_resegmenting_trades_switches_for_fit_and_changes_nothing(model):
    before = model.labels_.copy()
    counts = [len(segment_lengths(model.resegment(switch_penalty=beta))) for beta in (0, 3, 40, 1e6)]
    assert counts[0] > counts[1] > counts[2] > counts[3] == 1
    assert np.array_equal(model.labels_, before)
    assert np.array_equal(model.resegment(model.switch_penalty_), before)


def test_a_preview_is_a_new_estimator_close_to_a_fresh_fit(model):
    before = model.precisions_.copy()
    preview = model.preview(sparsity=0.15)
    fresh = Ticc(n_regimes=3, sparsity=0.15, switch_penalty=model.switch_penalty_).fit(TRUTH.values)
    assert (preview.sparsity_, preview.switch_penalty_) == (0.15, model.switch_penalty_)
    assert np.mean(preview.labels_ == fresh.labels_) > 0.98
    np.testing.assert_allclose(preview.precisions_, fresh.precisions_, atol=0.08)
    assert len(preview.graph(0)) < len(model.graph(0))
    assert np.array_equal(model.precisions_, before)
    assert model.sparsity == "auto"


def test_a_preview_keeps_the_numbers_of_emptied_regimes(model):
    preview = model.preview(switch_penalty=1e6)
    assert (len(set(preview.labels_)), preview.n_regimes_) == (1, 3)


def test_hosts_share_regimes_but_no_window_or_switch_penalty():
    truth = make_regimes([0, 1, 0, 1], segment_length=300)
    model = Ticc(n_regimes=2, switch_penalty=1e9).fit(truth.values, lengths=[300] * 4)
    assert np.array_equal(model.labels_, truth.labels)
    assert np.array_equal(model.predict(truth.values, lengths=[300] * 4), truth.labels)
    swapped = np.vstack([truth.values[600:], truth.values[:600]])
    other = Ticc(n_regimes=2, switch_penalty=1e9).fit(swapped, lengths=[300] * 4)
    np.testing.assert_allclose(other.precisions_, model.precisions_, atol=5e-4)  # the solver's accuracy


@pytest.mark.parametrize("seed", range(5))
def test_units_change_nothing(seed):
    random = np.random.default_rng(seed)
    values = make_regimes(uneven=True, seed=seed).values ** (3 if seed % 2 else 1)
    rescaled = (values + random.normal(0, 1e4, 5)) * 10.0 ** random.integers(-150, 150, 5)
    plain, other = Ticc().fit(values), Ticc().fit(rescaled)
    assert np.array_equal(other.labels_, plain.labels_)
    np.testing.assert_allclose(other.precisions_, plain.precisions_, atol=1e-3)


def test_the_thread_count_changes_nothing():
    values = make_regimes(segment_length=8_000, uneven=True).values
    with limit_threads(1):
        one = Ticc().fit(values)
    with limit_threads(4):
        four = Ticc().fit(values)
    assert np.array_equal(one.labels_, four.labels_)
    assert np.array_equal(one.precisions_, four.precisions_)


@pytest.mark.parametrize("seed", range(1, 4))
def test_another_seed_gives_nearly_the_same_regimes(model, seed):
    assert macro_f1(model.labels_, Ticc(random_state=seed).fit(TRUTH.values).labels_) > 0.99


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, np.float32, lambda values: np.repeat(values, 2, axis=0)[::2]]
)
def test_any_layout_of_read_only_input_will_do(model, convert):
    values = convert(TRUTH.values)
    values.flags.writeable = False
    assert np.array_equal(Ticc().fit(values).labels_, model.labels_)


def test_the_stacked_windows_are_never_held_at_once():
    values = np.tile(TRUTH.values.astype(np.float32), (400, 1))
    Ticc(n_regimes=2).fit(TRUTH.values)
    tracemalloc.start()
    with limit_threads(2):
        Ticc(n_regimes=2, window=16).fit(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * values.nbytes * 0.6


def test_running_out_of_iterations_is_reported(monkeypatch):
    monkeypatch.setattr(alternation, "_MOST_ITERATIONS", 1)
    assert not Ticc(n_regimes=3, switch_penalty=0).fit(TRUTH.values).converged_


def test_a_fit_can_be_cancelled():
    def cancel_late(stage, _):
        if stage == "Fitting the regimes":
            raise progress.Cancelled

    with progress.watch(cancel_late), pytest.raises(progress.Cancelled):
        Ticc().fit(TRUTH.values)


@pytest.mark.parametrize(
    ("options", "values", "lengths", "message"),
    [
        ({}, TRUTH.values[:4], None, "too short for a window of 5"),
        ({}, TRUTH.values, [1_497, 3], "too short for a window of 5"),
        ({}, TRUTH.values, [700, 700], "add up to the 1,500 rows"),
        ({}, np.where(np.arange(1_500)[:, None] % 10, np.nan, TRUTH.values), None, "too many gaps"),
        ({}, pd.DataFrame({"cpu": range(20), "rack": "r1"}), None, "'rack' holds str values"),
        ({"window": 0}, TRUTH.values, None, "window must be a whole number"),
        ({"window": 300}, TRUTH.values, None, "over the limit of 1,000"),
        ({"n_regimes": "many"}, TRUTH.values, None, "number of regimes must be a whole number"),
        ({"n_regimes": 65}, TRUTH.values, None, "64 at most"),
        ({"sparsity": -1}, TRUTH.values, None, "sparsity must be a number of 0 or more"),
        ({"switch_penalty": np.nan}, TRUTH.values, None, "switch penalty must be a number of 0 or more"),
    ],
)
def test_bad_input_names_its_cause(options, values, lengths, message):
    with pytest.raises(ValueError, match=message):
        Ticc(**options).fit(values, lengths=lengths)


def test_an_unknown_regime_has_no_graph(model):
    with pytest.raises(ValueError, match="no regime 3"):
        model.graph(3)


def test_no_sparsity_is_safe_on_channels_that_depend_on_one_another():
    model = Ticc(n_regimes=3, sparsity=0).fit(np.c_[TRUTH.values, TRUTH.values.sum(axis=1)])
    assert model.sparsity_ == 1e-5
    assert macro_f1(TRUTH.labels, model.labels_) > 0.95
