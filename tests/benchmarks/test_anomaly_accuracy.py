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
from support.servers import against_the_week_before, event_scores, server, server_names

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


@pytest.mark.parametrize("has_training_data", [True, False], ids=["trained", "against itself"])
def test_real_servers(record, reference_data, has_training_data):
    rows, leads = {}, []
    for name in server_names(reference_data):
        each = server(reference_data, name)
        if has_training_data:
            detector = ContextualDetector().fit(each.train)
            ours, events = detector.anomaly_scores(each.test), detector.events(each.test)
        else:
            ours, events, *_ = review(each.test, Ticc().fit(each.test))
        plain = (
            SubspaceDetector().fit(each.train if has_training_data else each.test).anomaly_scores(each.test)
        )
        scores = {"ours": ours, "one_subspace": plain, "week_before": against_the_week_before(each)}
        found, right, is_lead_right = event_scores(each, events)
        leads += is_lead_right
        precisions = {
            method: average_precision_score(each.truth, each_score) for method, each_score in scores.items()
        }
        rows[name] = precisions | {"chance": each.truth.mean(), "found": found, "right": right}
    table, mode = pd.DataFrame(rows).T, "trained" if has_training_data else "against themselves"
    by_set = table.groupby(lambda name: name[:3].upper()).mean()
    for name, figures in by_set.iloc[:, :4].iterrows():
        record(f"{name} servers, {mode}, average precision", **figures)
    found, right = table["found"].mean(), table["right"].mean()
    record(f"Real servers, {mode}, events", incidents_found=found, right=right, leading_metric=np.mean(leads))
    assert (by_set["ours"] > by_set["one_subspace"]).all()
    if has_training_data:
        assert (by_set["ours"] >= [0.5, 0.58]).all()
        assert (np.array([found, right, np.mean(leads)]) >= [0.6, 0.4, 0.75]).all()


def test_tennessee_eastman(record, reference_data):
    def run(name):
        return pd.read_parquet(reference_data / f"anomalies/tep/{name}.parquet").drop(columns="label")

    detector = ContextualDetector().fit(run("d00_train"))
    clean, *faulty = (detector.is_anomalous(run(f"d{fault:02}_te")) for fault in range(22))
    record("Tennessee Eastman, rows flagged", clean=clean.mean(), faulty=np.mean(faulty, axis=0)[160:].mean())
    assert clean.mean() < 0.1 < 0.8 < np.mean(faulty, axis=0)[160:].mean()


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
