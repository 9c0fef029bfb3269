"""Grouping by several metrics, and the groups and radii that must stay as they are."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import normalized_mutual_info_score

from fleetlens import Yading
from fleetlens_datasets.demos import error_profiles


def six_groups(n_hosts=3_000, gap=3, seed=0):
    random = np.random.default_rng(seed)
    labels, noise = random.integers(0, 6, n_hosts), random.normal(size=(5, n_hosts, 200))
    telling = {"cpu": gap * (labels % 2)[:, None] + noise[0], "mem": gap * (labels // 2)[:, None] + noise[1]}
    idle = {
        "cores": np.full((n_hosts, 200), 8.0),
        "noise": 1e6 * noise[2],
        "slow noise": lfilter([1], [1, -0.8], noise[3]),
        "spiky": random.standard_t(3, (n_hosts, 200)),
        "counts": random.poisson(0.05, (n_hosts, 200)),
        "absent": np.full((n_hosts, 200), np.nan),
    }
    return telling, idle, labels


@pytest.mark.parametrize(("n_hosts", "gap"), [(120, 3), (3_000, 1.5), (3_000, 20), (20_000, 3)])
def test_six_groups_that_only_two_metrics_tell_apart(n_hosts, gap):
    telling, idle, labels = six_groups(n_hosts, gap)
    model = Yading().fit(idle | telling)
    assert normalized_mutual_info_score(labels, model.labels_) >= 0.95
    assert max(model.weights_[name] for name in idle) < min(model.weights_[name] for name in telling) / 3
    words = {label: set(model.traits()[model.labels_[labels == label][0]].split(", ")) for label in (0, 3, 5)}
    assert words == {0: {"low cpu", "low mem"}, 3: {"high cpu"}, 5: {"high cpu", "high mem"}}


def test_units_rows_and_dask_change_nothing():
    metrics, _, _ = six_groups()
    model = Yading().fit(metrics)
    rescaled = {"cpu": 1e9 * metrics["cpu"] + 1e12, "mem": 1e-6 * metrics["mem"]}
    lazy = {
        "cpu": da.from_array(metrics["cpu"], (700, 200)),
        "mem": da.from_array(metrics["mem"], (1_100, 50)),
    }
    for labels in (
        Yading().fit(rescaled).labels_,
        (on_dask := Yading().fit(lazy)).labels_,
        model.predict(metrics),
    ):
        assert np.array_equal(labels, model.labels_)
    assert on_dask.traits() == model.traits()
    rows = np.arange(0, 3_000, 3)
    part = Yading().fit({name: values[rows] for name, values in metrics.items()})
    assert np.array_equal(Yading().fit(metrics, rows=rows).labels_, part.labels_)
    assert np.array_equal(Yading().fit({"cpu": metrics["cpu"]}).frames_, Yading().fit(metrics["cpu"]).frames_)


def test_a_rare_group_stands_out_in_a_metric_that_is_otherwise_noise():
    telling, idle, _ = six_groups(20_000)
    idle["noise"][:40] += 3e7
    labels = Yading().fit(telling | {"noise": idle["noise"]}).labels_
    assert not set(labels[:40]) & set(labels[40:]) - {-1}


def test_no_input_is_copied():
    values = np.random.default_rng(0).normal(size=(2, 20_000, 2_000)).astype(np.float32)
    Yading().fit({"a": values[0, :99], "b": values[1, :99]})
    tracemalloc.start()
    Yading().fit({"a": values[0], "b": values[1]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values[0].nbytes / 2


def test_bad_metrics_name_their_cause():
    metrics, _, _ = six_groups(100)
    with pytest.raises(ValueError, match="same hosts"):
        Yading().fit(metrics | {"disk": metrics["cpu"][1:]})
    with pytest.raises(ValueError, match="no metric"):
        Yading().fit({})
    with pytest.raises(ValueError, match="200 steps of 'mem'"):
        Yading().fit(metrics).predict({"cpu": metrics["cpu"]})


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("rate", "spread"), [(0.005, 20), (0.05, 14), (0.3, 20)])
def test_hosts_that_share_a_spike_among_sparse_counts_are_one_group(rate, spread, seed):
    random = np.random.default_rng(seed)
    counts, spiked = (
        random.poisson(rate, (4_000, 100)).astype(np.float32),
        random.choice(4_000, 30, replace=False),
    )
    counts[spiked, 60] += random.normal(200, spread, 30).round()
    labels = Yading(ordered=bool(seed % 2)).fit(counts).labels_
    assert np.array_equal(np.flatnonzero(labels == labels[spiked[0]]), np.sort(spiked))


def test_a_few_healthy_hosts_among_many_failing_ones_are_apart():
    fleet, _, affected, _ = error_profiles()
    rows = np.flatnonzero((fleet.attributes["cluster"] == "c07") & (fleet.attributes["version"] == "4.1"))
    labels = Yading().fit(fleet, rows=rows).labels_
    assert np.array_equal(labels == labels[~affected[rows]][0], ~affected[rows])


@pytest.mark.parametrize("metric", ["cpu_pct", "mem_pct"])
def test_radii_that_are_moved_change_only_what_they_touch(reference_data, metric):
    week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet")
    model = Yading().fit(week.pivot(index="id", columns="t", values=metric))
    typed = [float(f"{radius:.3g}") for radius in model.radii_]
    assert np.array_equal(model.recut(radii=typed).labels_, model.labels_)
    wider = model.recut(radii=[*typed[:-1], 1.05 * typed[-1]]).labels_
    assert normalized_mutual_info_score(wider, model.labels_) > 0.95
