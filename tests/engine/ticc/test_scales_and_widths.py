"""Quiet regimes beside loud ones, brief faults, and hosts with many metrics."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from fleetlens import Ticc
from fleetlens_datasets.demos import bad_rack


@pytest.mark.parametrize("n_regimes", [3, "auto"])
@pytest.mark.parametrize(("loudness", "level"), [(10, 0), (30, 20), (1, 50)])
@pytest.mark.parametrize(("n_channels", "length"), [(4, 400), (8, 200)])
def test_two_quiet_regimes_stay_apart_beside_a_loud_one(n_regimes, loudness, level, n_channels, length):
    labels = np.repeat([0, 1, 2, 0, 1], length)
    values = np.random.default_rng(7).normal(size=(len(labels), n_channels))
    values[:, 1] = np.where(labels == 1, -0.8, 0.8) * values[:, 0] + 0.6 * values[:, 1]
    values[labels == 2] = loudness * values[labels == 2] + level
    model = Ticc(n_regimes=n_regimes).fit(values)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    standardised = (values - values.mean(axis=0)) / values.std(axis=0)
    np.testing.assert_allclose(model.means_[0], standardised[labels == 0].mean(axis=0), atol=0.03)


@pytest.mark.parametrize("rise", [0, 40])
@pytest.mark.parametrize("number", range(3))
def test_a_brief_fault_is_its_own_regime_or_none(number, rise):
    fleet = bad_rack(2_000).fleet
    frame = fleet.host(fleet.ids[fleet.attributes["role"] == "web"][number]).copy()
    rows = frame.index[400:415]
    frame.loc[rows, "cpu"] = rise + 2 * frame.loc[rows, "cpu"].mean() - frame.loc[rows, "cpu"]
    assert set(np.flatnonzero(Ticc().fit(frame).labels_)) <= set(range(397, 418))


@pytest.mark.parametrize(("steps", "n_channels", "window"), [(500, 30, 1), (288, 6, 5), (3_000, 20, 2)])
def test_the_window_suits_the_rows_and_channels(steps, n_channels, window):
    labels = np.arange(steps) >= steps // 2
    model = Ticc().fit(np.random.default_rng(0).normal(size=(steps, n_channels)) + 10 * labels[:, None])
    assert (model.window_, len(model.channels_)) == (window, n_channels)
    assert np.array_equal(model.labels_, labels)


@pytest.mark.parametrize("n_stepping", [30, 3])
def test_a_step_in_a_short_wide_series_is_two_regimes(n_stepping):
    values = np.random.default_rng(0).normal(size=(288, 30))
    values[144:, :n_stepping] += 10
    assert np.array_equal(Ticc().fit(values).labels_, np.arange(288) >= 144)


def wide_host(n_metrics):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, n_metrics))).add_prefix("m")
    frame.iloc[:, n_metrics // 2 :] = 3.0
    frame.iloc[:, :40] += 20 * np.sin(np.arange(400) / 15)[:, None]
    frame.loc[250:, ["m70", "m71", "m72"]] += 5
    return frame


@pytest.mark.parametrize("n_metrics", [500, 5_000])
def test_a_wide_host_is_modelled_by_the_metrics_that_tell_most(n_metrics):
    frame = wide_host(n_metrics)
    model = Ticc().fit(frame)
    assert {"m70", "m71", "m72"} <= set(model.channels_)
    (leader,) = set(model.channels_) & set(frame.columns[:40])
    reasons = pd.Series(model.set_aside_).value_counts().to_dict()
    assert reasons == {
        "constant": n_metrics // 2,
        f"moves with {leader}": 39,
        "tells less": n_metrics // 2 - 50,
    }
    assert np.array_equal(model.labels_, frame.index >= 250)
    assert np.array_equal(model.predict(frame), model.labels_)


def test_pinned_metrics_are_modelled():
    frame = wide_host(500)
    assert {"m3", "m4", "m200", "m70"} <= set(
        Ticc(n_regimes=2, pinned=["m3", "m4", "m200"]).fit(frame).channels_
    )
    with pytest.raises(ValueError, match="no column 'cpu' to pin"):
        Ticc(pinned=["cpu"]).fit(frame)
