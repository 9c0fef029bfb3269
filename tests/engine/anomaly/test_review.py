import numpy as np
import pandas as pd
import pytest

from fleetlens import Ticc
from fleetlens.anomaly.comparison import compare_regimes
from fleetlens.anomaly.review import MOST_EVENTS, review
from fleetlens_datasets.anomalies import make_anomalies
from fleetlens_datasets.demos import bad_rack
from fleetlens_datasets.regimes import make_regimes
from support.servers import server

ONSET = 411


@pytest.fixture(scope="module")
def demo():
    return bad_rack(2_000)


@pytest.fixture(scope="module")
def degraded(demo):
    frame = demo.fleet.host(demo.fleet.ids[demo.affected][0])
    return frame, Ticc().fit(frame)


@pytest.mark.parametrize("reference", [None, slice(150, 400)])
def test_the_degraded_disk_is_the_top_event(degraded, reference):
    frame, regimes = degraded
    result = review(frame, regimes, reference)
    top = result.events[0]
    assert abs(top.start - ONSET) <= 3
    assert (top.stop, top.regime, top.kind) == (len(frame), regimes.labels_[-1], "new regime")
    assert top.sentence.endswith("latency now follows iowait, not requests")
    assert top.broken[0] == ("latency", "requests")
    assert result.scores[ONSET + 3 :].min() > 1 > result.scores[150:400].max()
    assert set(result.spectra) == set(regimes.labels_)


def test_a_reference_makes_its_regimes_normal(degraded):
    assert [event.stop for event in review(*degraded, slice(0, 400)).events] == [720]
    assert not review(*degraded, slice(None)).events


@pytest.mark.parametrize("n_regimes", ["auto", 2, 5])
@pytest.mark.parametrize("role", ["web", "api", "cache", "batch"])
def test_healthy_hosts_have_no_events(demo, role, n_regimes):
    for host in demo.fleet.ids[demo.fleet.attributes["role"] == role][:3]:
        frame = demo.fleet.host(host)
        assert not review(frame, Ticc(n_regimes=n_regimes).fit(frame)).events


def web_host(demo, number):
    return demo.fleet.host(demo.fleet.ids[demo.fleet.attributes["role"] == "web"][number]).copy()


def events_of(frame, reference=None):
    return review(frame, Ticc().fit(frame), reference).events


@pytest.mark.parametrize("number", range(3))
def test_a_metric_that_freezes_is_an_event(demo, number):
    frame = web_host(demo, number)
    frame.loc[frame.index[400:430], "cpu"] = frame["cpu"].iloc[400]
    (event,) = events_of(frame)
    assert (event.start, event.stop, event.sentence) == (401, 430, "cpu froze at one value")


@pytest.mark.parametrize("number", range(3))
def test_a_metric_that_runs_against_its_load_is_an_event(demo, number):
    frame = web_host(demo, number)
    rows = frame.index[400:415]
    frame.loc[rows, "cpu"] = 2 * frame.loc[rows, "cpu"].mean() - frame.loc[rows, "cpu"]
    (event,) = events_of(frame)
    assert 398 <= event.start < event.stop <= 417
    assert "cpu" in event.sentence


@pytest.mark.parametrize("stop", [550, 720])
def test_a_host_that_sends_nothing_is_an_event(demo, stop):
    frame = web_host(demo, 0)
    frame.iloc[400:stop] = np.nan
    (event,) = events_of(frame)
    assert (event.start, event.stop, event.kind) == (400, stop, "silent")


@pytest.mark.parametrize("reference", [slice(0, 400), None])
def test_a_host_that_changes_twice_has_two_true_events(reference):
    load, other, *noise = np.random.default_rng(0).normal(size=(6, 1_400))
    frame = pd.DataFrame(
        {"requests": load, "iowait": other, "cpu": load + 0.3 * noise[0], "memory": noise[1]}
    )
    frame["latency"] = np.where((frame.index >= 800) & (frame.index < 1_100), other, load) + 0.2 * noise[2]
    frame.loc[1_100:, "memory"] += 10
    first, second = sorted(events_of(frame, reference))
    assert [first.start, first.stop, second.start] == pytest.approx([800, 1_100, 1_100], abs=3)
    assert first.sentence.endswith(": latency now follows iowait, not requests")
    assert second.sentence == "a new regime began: memory rose"


@pytest.mark.parametrize("has_times", [False, True])
def test_four_clean_days_keep_a_real_outage_near_the_top(reference_data, has_times):
    each = server(reference_data, "asd/omi-1")
    frame = (
        each.test.set_axis(pd.date_range("2026-01-01", periods=4_320, freq="5min"))
        if has_times
        else each.test
    )
    regimes = Ticc().fit(frame)
    assert abs(np.flatnonzero(np.diff(regimes.labels_)) - 1_072).min() <= 3
    result = review(frame, regimes, slice(1_450, 1_450 + 4 * 288))
    assert any(event.start < 1_200 < event.stop for event in result.events[:3])
    assert np.mean(result.scores[~each.truth] > 1) < 0.1


def test_a_metric_that_is_not_modelled_is_still_scored():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(600, 900))).add_prefix("m")
    frame.iloc[:, 300:] = 7.0
    frame.loc[200, "m17"], frame.loc[400:402, "m800"] = 12, 9
    regimes = Ticc().fit(frame)
    assert {"m17", "m800"} <= set(regimes.set_aside_)
    events = sorted(review(frame, regimes).events)
    assert [(event.start, event.contributions.index[0]) for event in events] == [(200, "m17"), (400, "m800")]


def test_anomalies_do_not_hide_each_other():
    data = make_anomalies(n_borrowed=150)
    result = review(data.test, Ticc(n_regimes=3).fit(data.test))
    assert np.mean(result.scores[data.anomalous] > 1) > 0.6
    assert result.scores[~data.anomalous].max() <= 1
    assert result.n_events > len(result.events) == MOST_EVENTS


def test_habitual_spikes_are_normal_but_a_far_higher_one_is_not():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3_000, 2)), columns=["cpu", "memory"])
    frame["disk"] = np.where(np.arange(3_000) % 100 == 7, 50.0, 0)
    frame.loc[1_550, "disk"] = 900
    (event,) = review(frame, Ticc(n_regimes=1).fit(frame)).events
    assert (event.start, event.sentence) == (1_550, "disk rose far above its usual range")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_never_fails_on_awkward_hosts(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([8, 25, 90, 700])
    noise = random.normal(size=rows)
    kinds = [
        noise,
        2 * noise,
        np.zeros(rows),
        np.full(rows, np.nan),
        np.arange(rows) * 1e12,
        np.arange(rows) % 20.0,
        np.arange(rows) > 0.8 * rows,
        random.standard_cauchy(rows) ** 3,
        random.poisson(0.03, rows),
        np.where(np.arange(rows) < rows / 2, noise, np.inf),
        np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
    ]
    frame = pd.DataFrame(np.array(kinds, float)[random.permutation(len(kinds))[: random.integers(1, 7)]].T)
    regimes = Ticc(n_regimes=3, window=2).fit(frame)
    result = review(frame, regimes)
    for scores in (result.scores, result.spe, result.t2):
        assert scores.shape == (rows,)
        assert np.isfinite(scores).all()
        assert scores.min() >= 0
    for event in result.events:
        assert event.score == result.scores[event.start : event.stop].max() > 1
        assert event.contributions.sum() == pytest.approx(1)
    assert np.isfinite(compare_regimes(frame, regimes, 0, regimes.n_regimes_ - 1).levels["shift"]).all()


def test_bad_input_names_its_cause(degraded):
    frame, regimes = degraded
    with pytest.raises(ValueError, match="mark at least 20"):
        review(frame, regimes, slice(5, 12))
    with pytest.raises(ValueError, match="other data"):
        review(frame[1:], regimes)
    with pytest.raises(ValueError, match="no regime 9"):
        compare_regimes(frame, regimes, 0, 9)


def test_comparison_gives_levels_and_edges(degraded):
    frame, regimes = degraded
    before, after = regimes.labels_[[300, -1]]
    levels, gained, lost = compare_regimes(frame, regimes, before, after)
    assert set(levels.index[:3]) == {"cpu", "iowait", "latency"}
    np.testing.assert_allclose(levels.loc["iowait", "second"], frame["iowait"][ONSET:].median(), rtol=0.02)
    assert {*gained.iloc[0, :2]} == {"latency", "iowait"}
    assert {*lost.iloc[0, :2]} == {"latency", "requests"}
    assert list(gained) == list(regimes.graph(0))
    pd.testing.assert_frame_equal(compare_regimes(frame, regimes, after, before).lost, gained)


def test_regimes_that_differ_only_in_level_have_the_same_edges():
    frame = pd.DataFrame(make_regimes((0,), segment_length=4_000).values)
    frame.loc[2_000:, 0] += 3
    levels, gained, lost = compare_regimes(frame, Ticc(n_regimes=2).fit(frame), 0, 1)
    assert levels.index[0] == 0
    assert gained.empty
    assert lost.empty
