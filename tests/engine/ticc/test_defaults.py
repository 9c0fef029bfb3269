"""Right answers with nothing tuned, on clean, awkward and real data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from fleetlens import Ticc
from fleetlens_datasets.regimes import PAPER_SEQUENCES, make_regimes
from support.regimes import macro_f1, segment_lengths

TRUTH = make_regimes(uneven=True, seed=1)


def replaced(where, value):
    values = TRUTH.values.copy()
    values[where] = value
    return values


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sequence", PAPER_SEQUENCES)
def test_the_papers_benchmark(sequence, seed):
    truth = make_regimes(sequence, uneven=True, seed=seed)
    assert macro_f1(truth.labels, Ticc(n_regimes=max(sequence) + 1).fit(truth.values).labels_) > 0.95


@pytest.mark.parametrize("sequence", [(0, 0, 0), *PAPER_SEQUENCES])
def test_the_number_of_regimes_is_found(sequence):
    assert Ticc().fit(make_regimes(sequence, segment_length=400).values).n_regimes_ == max(sequence) + 1


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(replaced((300, 2), 1e12), id="one huge spike"),
        pytest.param(replaced(0, -1e300), id="a spike in the first row"),
        pytest.param(replaced(np.s_[::97, 1], np.inf), id="infinities"),
        pytest.param(replaced(np.random.default_rng(0).random((1_500, 5)) < 0.05, np.nan), id="short gaps"),
        pytest.param(replaced(np.s_[50:150], np.nan), id="an outage"),
        pytest.param(replaced(np.s_[850:1_250, 0], np.nan), id="a change while one metric is missing"),
        pytest.param(
            TRUTH.values / np.random.default_rng(0).chisquare(3, (1_500, 1)) ** 0.5, id="heavy tails"
        ),
        pytest.param(np.c_[TRUTH.values, TRUTH.values.sum(axis=1)], id="a sum of other metrics"),
    ],
)
def test_awkward_data_keeps_its_regimes(values):
    model = Ticc(n_regimes=3).fit(values)
    assert model.converged_
    assert not model.set_aside_
    assert macro_f1(TRUTH.labels, model.labels_) > 0.95


def test_channels_that_say_nothing_are_set_aside_with_a_reason():
    useful = pd.DataFrame(TRUTH.values, columns=["cpu", "mem", "disk", "rx", "tx"])
    metrics = useful.assign(
        cores=8.0,
        idle=100 - 3 * useful.cpu,
        gpu=np.nan,
        errors=(useful.index == 700) * 50.0,
        swap=useful.mem.where(useful.index > 1_000) ** 2,
    )
    model = Ticc().fit(metrics)
    assert model.channels_ == list(useful)
    assert model.set_aside_ == {
        "cores": "constant",
        "idle": "duplicates cpu",
        "gpu": "no values",
        "errors": "constant apart from spikes",
        "swap": "too many gaps",
    }
    assert np.array_equal(model.labels_, Ticc().fit(useful).labels_)
    assert np.array_equal(model.predict(metrics), model.labels_)


def test_an_idle_host_has_one_regime_and_no_channels():
    idle = np.full((100, 3), 7.0)
    model = Ticc(n_regimes=3).fit(idle)
    assert (model.n_regimes_, model.channels_, model.precisions_.shape) == (1, [], (1, 0, 0))
    assert model.graph(0).empty
    assert model.betweenness(0).empty
    for labels in model.labels_, model.predict(idle), model.resegment(1), model.preview(sparsity=1).labels_:
        assert labels.tolist() == [0] * 100


@pytest.mark.parametrize("window", [2, 5, 8])
def test_a_switch_to_or_from_a_wild_regime_is_on_its_true_row(window):
    labels = np.repeat([0, 1, 0, 1], [203, 151, 240, 106])
    values = np.random.default_rng(0).normal(0, 1 + 9 * labels[:, None], (700, 4))
    model = Ticc(n_regimes=2, window=window).fit(values)
    for found in model.labels_, model.predict(values), model.resegment(50), model.preview().labels_:
        assert np.array_equal(found, labels)


def test_one_channel():
    labels = np.repeat([0, 1, 0], 300)
    values = np.random.default_rng(0).normal(0, 1 + 2 * labels)
    assert macro_f1(labels, Ticc().fit(values).labels_) > 0.97


def test_more_regimes_than_the_data_supports():
    steps = Ticc(n_regimes=8).fit(np.repeat([[0.0, 1], [5, 1], [0, 2]], 100, axis=0))
    assert steps.n_regimes_ == len(set(steps.labels_)) == len(steps.precisions_) < 8
    assert Ticc(n_regimes=8).fit(TRUTH.values[:10]).n_regimes_ == 1
    # Spare regimes may split true ones, but must not mix them.
    labels = Ticc(n_regimes=8).fit(TRUTH.values).labels_
    assert pd.crosstab(labels, TRUTH.labels).max(axis=1).sum() > 0.95 * len(labels)


def test_a_short_incident_is_its_own_regime():
    values = make_regimes([0], segment_length=10_000).values
    values[7_000:7_030, :2] += 6
    labels = Ticc().fit(values).labels_
    assert segment_lengths(labels).tolist() == pytest.approx([7_000, 30, 2_970], abs=5)


@pytest.mark.parametrize("trial", ["01", "09", "14"])
def test_motion_capture(reference_data, trial):
    table = pd.read_parquet(reference_data / f"states/mocap/amc_86_{trial}.parquet")
    truth = table.pop("label")
    assert adjusted_rand_score(truth, Ticc(n_regimes=truth.nunique()).fit(table).labels_) > 0.75


@pytest.mark.parametrize(("n_regimes", "stride"), [("quick", 25), ("auto", 75)])
def test_real_servers_get_a_few_steady_regimes(reference_data, n_regimes, stride):
    week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet").drop(columns=["t", "filled"])
    for host in week.id.unique()[::stride]:
        model = Ticc(n_regimes=n_regimes).fit(week[week.id == host].drop(columns="id"))
        assert model.converged_
        assert model.n_regimes_ <= 6
        assert np.median(segment_lengths(model.labels_)) >= 2 * model.window_
        assert np.mean(segment_lengths(model.labels_)) >= 30


def test_many_hosts_are_cut_in_time_when_their_segments_are_short_beside_the_whole():
    rng = np.random.default_rng(0)
    on_shift = np.arange(720) // 120 % 2
    gains = 1 + 0.03 * rng.normal(size=(150, 1, 4))
    values = gains * (20 + 50 * on_shift[:, None]) + rng.normal(size=(150, 720, 4))
    labels = Ticc(n_regimes=2).fit(values.reshape(-1, 4), lengths=[720] * 150).labels_
    assert (labels.reshape(150, 720) == on_shift).mean() > 0.97
