"""The detectors' accuracy at default settings. No figure uses point adjustment."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils.parallel import Parallel, delayed

from fleetlens import Ticc
from fleetlens.anomaly import ContextualDetector, SubspaceDetector
from fleetlens.anomaly.review import review
from fleetlens_datasets.anomalies import make_anomalies
from fleetlens_datasets.regimes import make_regimes
from support.regimes import stack_windows, with_borrowed_rows

HOSTS = {
    "correlations differ": {},
    "levels differ too": {"level_gap": 2},
    "autocorrelated": {"memory": 0.9},
    "heavy tails": {"tail": 4},
    "20 metrics": {"n_channels": 20},
}
CHANGEABLE_HOSTS = {
    "visits of 6 to 18 rows": {"segment_length": 12},
    "visits of any length": {"segment_length": 100, "irregular": True},
    "transitions of 30 rows": {"transition_length": 30, "level_gap": 2},
    "transitions of 100 rows": {"transition_length": 100, "level_gap": 2, "segment_length": 800},
}
SEEDS = range(100, 104)


@pytest.mark.parametrize("host", HOSTS)
def test_borrowed_rows_and_false_events(record, host):
    figures = []
    for seed in SEEDS:
        options = HOSTS[host] | {"n_rows": 10_000, "seed": seed}
        clean = make_anomalies(**options)
        ours, plain = (kind().fit(clean.train[:5_000]) for kind in (ContextualDetector, SubspaceDetector))
        rows = make_anomalies(n_borrowed=100, **options)
        stretches = make_anomalies(n_borrowed=10, borrowed_length=20, **options)
        trials = (ours, rows), (ours, stretches), (plain, rows)
        aucs = [roc_auc_score(data.anomalous, model.anomaly_scores(data.test)) for model, data in trials]
        figures.append([*aucs, len(ours.events(clean.test))])
    rows, stretches, plain, false_events = np.mean(figures, axis=0)
    record(f"Borrowed, {host}, ROC AUC", rows=rows, stretches=stretches, plain_on_rows=plain)
    record(f"Clean, {host}, events in 10,000 rows", ours=false_events)
    assert min(rows, stretches) >= 0.95
    assert false_events <= 1


@pytest.mark.parametrize("host", CHANGEABLE_HOSTS)
def test_changes_of_regime_are_no_events(record, host):
    series = (make_anomalies(n_rows=10_000, seed=seed, **CHANGEABLE_HOSTS[host]) for seed in SEEDS)
    false_events = np.mean([len(ContextualDetector().fit(x.train[:5_000]).events(x.test)) for x in series])
    record(f"Clean, {host}, events in 10,000 rows", ours=false_events)
    assert false_events <= 1


def oracle_scores(clean, labels, test, lags):
    """The likelihood ratio that a row alone is borrowed, given the true labels and the clean rows."""
    n, regimes = clean.shape[1], range(labels.max() + 1)
    normal, seen = (stack_windows(np.pad(x, ((lags,), (0,))), 2 * lags + 1) for x in (clean, test))
    middle = slice(lags * n, (lags + 1) * n)
    foreign = np.array([multivariate_normal.logpdf(test, cov=np.cov(clean[labels == k].T)) for k in regimes])
    scores = np.empty(len(test))
    for k in regimes:
        precision = np.linalg.inv(np.cov(normal[labels == k].T))
        covariance = np.linalg.inv(precision[middle, middle])
        own = multivariate_normal.logpdf(seen @ precision[:, middle] @ covariance, cov=covariance)
        scores[labels == k] = (np.logaddexp.reduce(np.delete(foreign, k, axis=0)) - own)[labels == k]
    return scores


def paper_host(seed):
    values, labels, _ = make_regimes([0, 1, 2] * 10, segment_length=500, seed=seed)
    return values[:5_000], values[5_000:], labels[5_000:]


def small_host(seed):
    train, test, labels, _ = make_anomalies(n_rows=10_000, n_channels=3, seed=seed)
    return train.to_numpy()[:5_000], test.to_numpy(), labels


@pytest.mark.parametrize(("host", "lags"), [(paper_host, 4), (small_host, 0)])
def test_borrowed_rows_where_regimes_overlap(record, host, lags):
    figures = []
    for seed in SEEDS:
        train, clean, labels = host(seed)
        detector = ContextualDetector().fit(train)
        rows, stretches = (with_borrowed_rows(clean, labels, *size, seed) for size in ((100, 1), (10, 20)))
        aucs = [roc_auc_score(truth, detector.anomaly_scores(x)) for x, truth in (rows, stretches)]
        oracle = roc_auc_score(rows[1], oracle_scores(clean, labels, rows[0], lags))
        figures.append([*aucs, oracle, len(detector.events(clean))])
    rows, stretches, oracle, false_events = np.mean(figures, axis=0)
    record(f"Borrowed, {host.__name__}, ROC AUC", rows=rows, oracle_on_rows=oracle, stretches=stretches)
    record(f"Clean, {host.__name__}, events in 10,000 rows", ours=false_events)
    assert stretches >= 0.95
    assert rows >= oracle - 0.04
    assert false_events <= 1


def test_real_server(record, reference_data):
    train, test = (
        pd.read_parquet(reference_data / f"anomalies/asd/omi-1_{p}.parquet") for p in ("train", "test")
    )
    train, truth = train.drop(columns="label"), test.pop("label")
    lengths = truth.groupby(truth.diff().ne(0).cumsum()).transform("sum")
    detector = ContextualDetector().fit(train)
    scores = {
        "ours": detector.anomaly_scores(test),
        "plain": SubspaceDetector().fit(train).anomaly_scores(test),
        "chance": np.zeros(len(test)),
    }

    def measured(measure, rows=slice(None)):
        return {name: measure(truth[rows], values[rows]) for name, values in scores.items()}

    auc, precision = measured(roc_auc_score), measured(average_precision_score)
    record("ASD, ROC AUC", **auc)
    record("ASD, average precision", **precision)
    record("ASD, ROC AUC on the 2 long anomalies", **measured(roc_auc_score, ~lengths.between(1, 100)))
    record("ASD, ROC AUC on the 5 short anomalies", **measured(roc_auc_score, lengths <= 100))
    hits = [truth[event.start : event.stop].any() for event in detector.events(test)]
    record("ASD, events", reported=len(hits), overlapping_an_anomaly=sum(hits))
    assert auc["ours"] >= 0.7
    assert precision["ours"] > max(precision["plain"], 2 * precision["chance"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_real_hosts_get_short_lists(record, reference_data):
    week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet")
    hosts = [host.drop(columns=["id", "t", "filled"]) for _, host in week.groupby("id")]
    fits = Parallel(n_jobs=-1)(delayed(Ticc().fit)(host) for host in hosts)
    reviews = list(map(review, hosts, fits, strict=False))
    counts = np.array([len(result.events) for result in reviews])
    median, most = np.quantile(counts, [0.5, 0.9])
    record(
        f"Bitbrains, {len(hosts)} hosts, events a week",
        median=median,
        ninth_decile=most,
        none=sum(counts == 0),
    )
    assert all(np.isfinite(result.scores).all() for result in reviews)
    assert median <= 7
