"""The automatic number of regimes."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fleetlens import Ticc, progress
from fleetlens.compute import limit_threads
from fleetlens.series.runs import runs
from fleetlens.ticc.excerpts import excerpt, sampler_rows
from fleetlens.ticc.windows import make_series, stacked
from fleetlens_datasets.demos import bad_rack
from fleetlens_datasets.markov import make_markov
from fleetlens_datasets.regimes import make_regimes
from support.regimes import macro_f1

TRUTH = make_regimes(segment_length=400, uneven=True)
NOISE = np.random.default_rng(0).standard_normal((1_800, 3))


def test_the_scores_are_shown_and_do_not_depend_on_threads():
    with limit_threads(1):
        scores, still_falling = Ticc().fit(TRUTH.values).selection_
    assert (scores.index[:3].tolist(), scores.cc_waic.idxmin(), still_falling) == ([1, 2, 3], 3, False)
    assert scores.noise[3] == 0 < scores.noise[1] < (scores.cc_waic[1] - scores.cc_waic[3]) / 10
    # Each regime has 105 coefficients, which the prior shrinks, and 15 covariances.
    assert 80 < scores.p_eff[3] / 3 < 130
    with limit_threads(4):
        pd.testing.assert_frame_equal(Ticc().fit(TRUTH.values).selection_.scores, scores, check_exact=True)


@pytest.mark.parametrize("n_regimes", ["quick", 3])
def test_other_fits_score_nothing(n_regimes):
    model = Ticc(n_regimes=n_regimes).fit(TRUTH.values)
    assert (model.n_regimes_, model.selection_) == (3, None)


def test_an_idle_host_has_one_score():
    assert Ticc().fit(np.ones((50, 2))).selection_.scores.index.tolist() == [1]


@pytest.mark.parametrize("window", [1, 5])
@pytest.mark.parametrize(("means", "stay"), [((0, 3), 0.8), ((0, 3, 6), 0.9), ((0, 5), 0.98)])
def test_brief_regimes_are_found_and_found_again(means, stay, window):
    values, labels = make_markov(means, stay=stay, steps=600)
    model = Ticc(window=window).fit(values)
    assert model.n_regimes_ == len(means)
    # A window of 5 rows blurs segments that last about as long.
    assert macro_f1(labels, model.labels_) > (0.9 if window == 1 else 0.7)
    for beta in "auto", model.switch_penalty_:
        again = Ticc(n_regimes=len(means), window=window, switch_penalty=beta).fit(values)
        assert np.array_equal(again.labels_, model.labels_)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.random.default_rng(0).poisson(0.3, (2_000, 4)), id="sparse counts"),
        pytest.param(NOISE**3, id="heavy tails"),
        pytest.param(np.exp(NOISE), id="skewed"),
        pytest.param(NOISE.cumsum(axis=0), id="a random walk"),
        pytest.param(lfilter([1], [1, -0.5], NOISE[:, 0]), id="autocorrelated"),
        pytest.param(make_markov((0, 6), stay=0.5, steps=1_000).values, id="a mixture in no order"),
    ],
)
def test_one_regime_is_not_split(values):
    assert Ticc().fit(values).n_regimes_ == Ticc(n_regimes="quick").fit(values).n_regimes_ == 1


@pytest.mark.parametrize("memory", [0.5, 0.9, 0.97])
def test_steps_in_a_smooth_metric_are_regimes(memory):
    labels = np.repeat([0, 1] * 3, 300)
    values = lfilter([np.sqrt(1 - memory**2)], [1, -memory], NOISE, axis=0) + 6 * labels[:, None]
    model = Ticc().fit(values)
    assert model.n_regimes_ == 2
    assert macro_f1(labels, model.labels_) > 0.97


@pytest.mark.parametrize("name", ["08-427", "08-125"], ids=["idle but for blips", "one short start-up"])
def test_mostly_idle_servers_do_not_flicker(reference_data, name):
    week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet", filters=[("id", "==", name)])
    starts, stops, _ = runs(Ticc().fit(week.drop(columns=["id", "t", "filled"])).labels_)
    assert np.median(stops - starts) >= 10


@pytest.mark.parametrize("name", ["db-0001", "db-0008"])
def test_a_slow_drift_is_not_taken_for_brief_regimes(name):
    assert np.count_nonzero(np.diff(Ticc().fit(bad_rack().fleet.host(name)).labels_)) <= 6


@pytest.mark.parametrize("n_regimes", ["auto", "quick"])
def test_neither_steep_steps_nor_small_offsets_between_hosts_are_regimes(n_regimes):
    random, on_shift = np.random.default_rng(0), np.arange(720) // 120 % 2
    gains = 1 + 0.01 * random.normal(size=(10, 1, 5))
    values = gains * (20 + 50 * on_shift[:, None]) + random.normal(size=(10, 720, 5))
    labels = Ticc(n_regimes=n_regimes).fit(values.reshape(-1, 5), lengths=[720] * 10).labels_
    assert (labels.reshape(10, 720) == on_shift).all()


def test_a_long_series_keeps_its_rare_regime():
    values = np.random.default_rng(0).standard_normal((200_000, 2))
    values[123_400:123_500] += 5
    labels = Ticc().fit(values).labels_
    assert np.flatnonzero(np.diff(labels)).tolist() == pytest.approx([123_400, 123_500], abs=5)


def test_an_excerpt_holds_only_whole_windows_of_the_series():
    steps = np.arange(20_000, dtype=np.float32)[None]
    series = make_series(steps, steps % 1_000 > 950, np.array([0, 7_100, 20_000]), 4)
    part, groups = excerpt(series, 2_000, (abs(steps[0] - 7_100) < 20).astype(int))
    rows = np.flatnonzero(part.usable)
    windows = np.concatenate([chunk[:, :-1] for _, chunk in stacked(part, rows)])
    assert 1_750 < len(rows) <= 2_500
    assert (np.diff(windows) == 1).all()
    assert series.usable[windows[:, 2].astype(int)].all()
    assert groups[rows].sum() > 15
    assert np.array_equal(sampler_rows(part, 0).starts[1:], np.diff(windows[:, 0]) > 1)


def test_progress_is_one_stage_that_can_be_cancelled():
    reports = []

    def cancel_late(stage, fraction):
        if stage:
            reports.append((stage, fraction))
        if stage == "Choosing the number of regimes" and fraction > 0.9:
            raise progress.Cancelled

    with limit_threads(1), progress.watch(cancel_late), pytest.raises(progress.Cancelled):
        Ticc().fit(TRUTH.values)
    first = reports.index(("Choosing the number of regimes", 0))
    stages, fractions = zip(*reports[first:], strict=True)
    assert len(set(stages)) == 1
    assert list(fractions) == sorted(fractions)
