import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fleetlens.anomaly import ContextualDetector, SubspaceDetector
from fleetlens.compute import limit_threads
from fleetlens_datasets.anomalies import make_anomalies
from fleetlens_datasets.regimes import make_regimes
from support.regimes import with_borrowed_rows
from support.servers import against_the_week_before, event_scores, server


def service(rows, seed):
    random = np.random.default_rng(seed)
    load, noise = random.normal(size=rows), random.normal(size=(4, rows))
    metrics = {"requests": 900 + 100 * load, "latency": 40 + 5 * load + 0.5 * noise[0]}
    return pd.DataFrame(
        metrics | {"cpu": 30 + 4 * load + 2 * noise[1], "memory": 60 + noise[2], "errors": 0.0}
    )


def daily(days, seed, phase=0):
    random = np.random.default_rng(seed)
    load = np.sin((np.arange(days * 96) + phase) * np.pi / 48)
    return load[:, None] + 0.05 * random.normal(size=(len(load), 3))


def spans(events):
    return [(event.start, event.stop) for event in events]


@pytest.fixture(scope="module")
def detector():
    return ContextualDetector().fit(make_anomalies().train)


@pytest.fixture(scope="module")
def watcher():
    return ContextualDetector().fit(service(2_000, 0))


@parametrize_with_checks([ContextualDetector(n_regimes=1, window=2)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("count", "length"), [(100, 1), (20, 8), (5, 40)])
def test_finds_borrowed_rows_that_one_subspace_misses(detector, count, length):
    data = make_anomalies(n_borrowed=count, borrowed_length=length)
    assert roc_auc_score(data.anomalous, detector.anomaly_scores(data.test)) >= 0.95
    assert roc_auc_score(data.anomalous, SubspaceDetector().fit(data.train).anomaly_scores(data.test)) < 0.65
    assert all(data.anomalous[start:stop].any() for start, stop in spans(detector.events(data.test)))


@pytest.mark.parametrize("options", [{}, {"memory": 0.95}, {"tail": 4}, {"level_gap": 3}], ids=str)
def test_a_healthy_host_has_one_false_event_in_10_000_rows_at_most(options):
    data = make_anomalies(n_rows=20_000, **options)
    assert len(ContextualDetector(n_regimes=3).fit(data.train[:5_000]).events(data.test)) <= 2


@pytest.mark.parametrize(("count", "length", "least"), [(60, 1, 0.85), (10, 20, 0.95)])
def test_finds_borrowed_rows_where_regimes_differ_only_in_their_lags(count, length, least):
    values, labels, _ = make_regimes([0, 1, 2] * 6, segment_length=500)
    test, borrowed = with_borrowed_rows(values[4_500:], labels[4_500:], count, length)
    scores = ContextualDetector(n_regimes=3).fit(values[:4_500]).anomaly_scores(test)
    assert roc_auc_score(borrowed, scores) >= least


@pytest.mark.parametrize(
    "options", [{"segment_length": 60, "irregular": True}, {"transition_length": 40, "level_gap": 2}], ids=str
)
def test_short_visits_and_slow_transitions_are_normal_on_a_host_that_has_them(options):
    data = make_anomalies(**options)
    assert not ContextualDetector(n_regimes=3).fit(data.train).events(data.test)


def test_a_spike_at_a_switch_is_no_transition(detector):
    data = make_anomalies()
    switch = np.flatnonzero(np.diff(data.regimes))[2]
    data.test.iloc[switch, 0] += 30
    assert spans(detector.events(data.test)) == [(switch, switch + 1)]


def test_settling_after_a_switch_is_normal():
    data = make_anomalies(level_gap=3)
    train, test = (lfilter([0.2], [1, -0.8], x, axis=0)[50:] for x in (data.train, data.test))
    assert not ContextualDetector(n_regimes=3).fit(train).events(test)


def test_a_long_incident_is_one_event(detector):
    (event,) = detector.events(make_anomalies(incident_length=600).test)
    assert event.kind == "new regime"
    np.testing.assert_allclose((event.start, event.stop), (3_000, 3_600), atol=10)


def test_a_long_incident_is_not_learned_as_normal():
    data = make_anomalies(incident_length=500)
    detector = ContextualDetector(n_regimes=4).fit(data.test)
    assert len(detector.rare_regimes_) == 1
    assert np.mean(detector.is_anomalous(data.test) == data.anomalous) > 0.995
    assert not detector.events(data.train)


def test_a_broken_dependency_is_named(watcher):
    test = service(500, 1)
    test.loc[200:219, "latency"] = 80 - test.loc[200:219, "latency"]
    (event,) = watcher.events(test)
    assert event.sentence == "latency stopped following requests"
    assert event.broken[0] == ("latency", "requests")
    assert event.contributions.index[0] == "latency"
    assert event.contributions.sum() == pytest.approx(1)
    np.testing.assert_allclose((event.start, event.stop), (200, 220), atol=3)


def test_events_are_ranked_and_say_which_way_a_metric_went(watcher):
    test = service(500, 1)
    test.loc[100, "memory"], test.loc[300:309, "errors"] = 45, 3
    events = watcher.events(test)
    assert spans(events) == [(300, 310), (100, 101)]
    assert [event.sentence for event in events] == [
        "errors rose far above its usual range",
        "memory fell far below its usual range",
    ]


def test_a_small_lasting_change_adds_up(watcher):
    test = service(1_000, 1)
    test.loc[400:599, "memory"] += 2.5
    (event,) = watcher.events(test)
    # Evidence grows by about 0.6 a row here, so reaching 10 takes some 17 rows at either end.
    np.testing.assert_allclose((event.start, event.stop), (417, 583), atol=17)


def test_a_jump_within_the_usual_range_is_found():
    x = lfilter([1], [1, -0.98], np.random.default_rng(0).normal(size=(6_000, 3)), axis=0)
    row = 5_000 + abs(x[5_000:5_900, 1]).argmin()
    x[row, 1] += 11
    (event,) = ContextualDetector(n_regimes=1).fit(x[:4_000]).events(x[4_000:])
    assert (event.start, event.kind, event.contributions.index[0]) == (row - 4_000, "jump", 1)


@pytest.mark.parametrize("phase", [0, 37])
def test_night_time_load_by_day_is_found(phase):
    detector, test = ContextualDetector(n_regimes=1).fit(daily(10, 0)), daily(6, 1, phase)
    assert not detector.events(test)
    night = 168 - phase
    test[night : night + 96] = -1 + 0.05 * np.random.default_rng(2).normal(size=(96, 3))
    (event,) = detector.events(test)
    assert event.kind == "cycle"
    assert event.sentence.endswith("ran low for this point in the cycle")
    assert night <= event.start < night + 48 < event.stop <= night + 96


def test_regimes_that_take_turns_are_no_cycle():
    random = np.random.default_rng(0)
    train, test = (
        np.repeat(turns, 200)[:, None] + 0.2 * random.normal(size=(200 * len(turns), 3))
        for turns in ([0, 1] * 6, [0, 1, 0, 1, 1, 1, 0, 1, 0, 1])
    )
    assert not ContextualDetector(n_regimes=2).fit(train).events(test)


def test_gaps_are_not_anomalies_and_hide_few():
    data, random = make_anomalies(n_borrowed=100), np.random.default_rng(0)
    train, test = (x.mask(random.random(x.shape) < 0.1) for x in (data.train, data.test))
    test.iloc[1_000:1_200] = np.nan
    test.iloc[2_000:2_500, 3] = np.inf
    scores = ContextualDetector(n_regimes=3).fit(train).anomaly_scores(test)
    seen = test.notna().any(axis=1)
    assert roc_auc_score(data.anomalous[seen], scores[seen]) >= 0.95
    assert scores[~data.anomalous].max() <= 1


@pytest.mark.parametrize("rows", [1, 2, 5, 6, 9, 30])
def test_scores_a_few_rows(watcher, rows):
    test = service(rows, 1)
    assert not watcher.events(test)
    test.loc[0, "cpu"] = 1e30
    assert spans(watcher.events(test)) == [(0, 1)]
    assert np.isfinite(watcher.anomaly_scores(test)).all()


def test_same_scores_for_any_units_layout_and_threads():
    data = make_anomalies(n_rows=20_000, n_borrowed=50, memory=0.8)
    train, test = data.train[:3_000].to_numpy(), data.test.to_numpy()
    with limit_threads(1):
        scores = ContextualDetector(n_regimes=3).fit(train).anomaly_scores(test)
    with limit_threads(3):
        detector = ContextualDetector(n_regimes=3).fit(train)
        np.testing.assert_array_equal(detector.anomaly_scores(np.ascontiguousarray(test)), scores)
    units = 10.0 ** np.arange(-9, 15, 3)
    rescaled = ContextualDetector(n_regimes=3).fit((train + 50) * units).anomaly_scores((test + 50) * units)
    np.testing.assert_allclose(rescaled, scores, rtol=0.01, atol=1e-3)


def test_the_times_tell_night_from_day_in_a_few_hours_of_data():
    times = pd.date_range("2026-03-02", periods=11 * 96, freq="15min", tz="Europe/Oslo")
    frame = pd.DataFrame(daily(11, 0), times)
    detector, noon = ContextualDetector().fit(frame[:960]), frame[972:996].copy()
    assert not detector.events(noon)
    noon[:] = frame[1_020:1_044].to_numpy()
    (event,) = detector.events(noon)
    assert event.sentence.endswith("ran low for the time of day")


@pytest.mark.parametrize("noisier", [1, 3])
def test_a_change_that_lasts_is_one_event_and_later_incidents_stand_out(watcher, noisier):
    test = service(6_000, 1)
    test.loc[500:, "memory"] = 80 + noisier * (test.loc[500:, "memory"] - 60)
    test.loc[900:909, "memory"] += 12 * noisier
    test.loc[4_000:4_009, ["requests", "latency", "cpu"]] += [1_000, 50, 40]
    events = sorted(watcher.events(test))
    assert [event.start for event in events] == [500, 900, 4_000]
    assert events[0].sentence.startswith("a new regime began: memory rose")
    assert events[1].sentence == "memory rose far above its usual range"
    scores = watcher.anomaly_scores(test)
    assert scores[900:910].min() > scores[600:850].max()
    assert scores[4_000:4_010].min() > 1 > scores[2_000:3_900].max()


def test_two_lasting_changes_in_new_data_are_two_events(watcher):
    test = service(1_000, 1)
    test.loc[300:, "memory"] += 15
    test.loc[700:, "latency"] = 80 - test.loc[700:, "latency"]
    assert sorted(spans(watcher.events(test))) == pytest.approx(np.array([(300, 700), (700, 1_000)]), abs=3)


def test_silence_is_an_event_though_its_rows_have_no_score(watcher):
    test = service(500, 1)
    test[:50] = test[200:260] = np.nan
    (event,) = watcher.events(test)
    assert (event.start, event.stop, event.sentence) == (200, 260, "the host sent nothing")
    assert not watcher.anomaly_scores(test)[200:260].any()


@pytest.mark.parametrize(("memory", "shared"), [(0, 0.99), (0.9, 0.99), (0.95, 0)])
def test_gaussian_metrics_raise_no_event_however_they_move_together(memory, shared):
    shocks = np.random.default_rng(0).normal(size=(12_000, 5))
    x = lfilter([1], [1, -memory], shared**0.5 * shocks[:, :1] + (1 - shared) ** 0.5 * shocks[:, 1:], axis=0)
    assert len(ContextualDetector(n_regimes=1).fit(x[:4_000]).events(x[4_000:])) <= 1


@pytest.mark.parametrize("name", ["asd/omi-1", "asd/omi-4", "smd/machine-2-7"])
def test_a_real_server_is_scored_better_than_by_either_baseline(reference_data, name):
    each = server(reference_data, name)
    detector = ContextualDetector().fit(each.train)
    plain = SubspaceDetector().fit(each.train).anomaly_scores(each.test)
    ours, *baselines = (
        average_precision_score(each.truth, scores)
        for scores in (detector.anomaly_scores(each.test), plain, against_the_week_before(each))
    )
    assert ours > max(baselines)
    found, right, leads = event_scores(each, detector.events(each.test))
    assert min(found, right, np.mean(leads)) >= 0.3
