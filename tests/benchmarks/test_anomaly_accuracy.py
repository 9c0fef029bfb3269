"""The detectors' accuracy at default settings. No figure uses point adjustment."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from fleetlens import Ticc
from fleetlens.anomaly import ContextualDetector, SubspaceDetector
from fleetlens.anomaly.review import review
from fleetlens_datasets.anomalies import make_anomalies

HOSTS = {
    "correlations differ": {},
    "levels differ too": {"level_gap": 2},
    "autocorrelated": {"memory": 0.9},
    "heavy tails": {"tail": 4},
    "20 metrics": {"n_channels": 20},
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
    reviews = [review(host, Ticc().fit(host)) for host in hosts]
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
