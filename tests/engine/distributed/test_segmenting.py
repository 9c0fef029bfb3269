"""Every host's regimes: on threads, processes and workers, and one host at a time, all alike."""

import numpy as np
import pandas as pd
import pytest

import fleetlens as fl
from fleetlens import progress
from fleetlens.anomaly.review import review
from fleetlens.compute import limit_threads
from fleetlens.distributed.parquet import spread

REGIMES = fl.Ticc(n_regimes=2, window=2)


@pytest.fixture(scope="module")
def fleet():
    """Host n changes at step 100 + 20 n, host 2 has a spike, and host 7 has no data."""
    values = np.random.default_rng(0).normal(size=(3, 8, 400))
    for host in range(8):
        values[:, host, 100 + 20 * host :] += 6
    values[0, 2, 300] += 40
    values[:, 7] = np.nan
    return fl.Fleet(dict(zip("abc", values, strict=True)))


@pytest.fixture(scope="module")
def found(fleet):
    return fl.segment_hosts(fleet, REGIMES)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.segments, other.segments)
    pd.testing.assert_frame_equal(one.events, other.events)
    assert one.skipped == other.skipped


def test_each_host_is_segmented_as_it_is_alone(fleet, found):
    assert list(found.skipped) == ["7"]
    assert found.segments["host"].unique().tolist() == list("0123456")
    for host, segments in found.segments.groupby("host"):
        labels = np.repeat(segments["regime"], segments["stop"] - segments["start"])
        alone = fl.Ticc(**REGIMES.get_params()).fit(fleet.host(host))
        np.testing.assert_array_equal(labels, alone.labels_)
        assert abs(segments["start"].iloc[1] - 100 - 20 * int(host)) <= 2
        events = found.events[found.events["host"] == host]
        assert set(zip(events["start"], events["sentence"], strict=True)) == {
            (event.start, event.sentence) for event in review(fleet.host(host), alone).events
        }
    assert len(found.events.query("host == '2' and start <= 300 < stop")) == 1
    assert found.events["score"].is_monotonic_decreasing


def test_one_thread_gives_the_same(fleet, found):
    with limit_threads(1):
        assert_same(fl.segment_hosts(fleet, REGIMES), found)


def test_processes_give_the_same(fleet, found, monkeypatch):
    monkeypatch.setattr("fleetlens.analysis.segmenting._MANY_HOSTS", 8)
    monkeypatch.setattr(fl.Ticc, "fit", None)  # Each process has its own.
    with limit_threads(2):
        assert_same(fl.segment_hosts(fleet, REGIMES), found)


def test_the_workers_give_the_same(client, fleet, found, monkeypatch):
    monkeypatch.setattr(fl.Ticc, "fit", None)  # The workers have their own, and nothing is fitted here.
    assert_same(fl.segment_hosts(spread(fleet), REGIMES), found)


def test_an_option_that_suits_no_host_is_an_error(fleet):
    with pytest.raises(ValueError, match="too short for a window of 300"):
        fl.segment_hosts(fl.Fleet({"a": fleet.values("a")[:, :50]}), fl.Ticc(window=300))


def test_progress_is_the_fleets_and_can_cancel(fleet):
    stages = set()

    def cancel_halfway(stage, fraction):
        stages.add(stage)
        if fraction >= 0.5:
            raise progress.Cancelled

    with progress.watch(cancel_halfway), pytest.raises(progress.Cancelled):
        fl.segment_hosts(fleet, REGIMES)
    assert stages - {None} == {"Segmenting every host"}
