"""YADING's answers at default settings, beside its peers'."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, roc_auc_score
from sklearn.metrics import normalized_mutual_info_score as nmi

from fleetlens import Yading
from fleetlens_datasets.fleets import SHARES, paper_fleet, plant_pattern
from support.grouping import best_f1, explained_variance, load_series, pca_hdbscan


def real_fleet(reference_data, name):
    return load_series(reference_data / "fleets" / f"{name}.parquet")[0]


@pytest.mark.parametrize(("n_hosts", "phase_drift"), [(10_000, 0), (100_000, 0), (10_000, 0.05)])
def test_the_papers_fleets(record, n_hosts, phase_drift):
    rows = []
    for seed in range(100, 105):
        values, truth = paper_fleet(n_hosts, phase_drift=phase_drift, seed=seed)
        groups = Yading().fit(values)
        rows.append(
            {
                "nmi": nmi(truth, groups.labels_),
                "found": sum(best_f1(groups.labels_, truth == group) >= 0.9 for group in range(len(SHARES))),
                "strays_caught": np.mean(groups.labels_[truth == -1] == -1),
                "auc": roc_auc_score(truth == -1, groups.outlier_scores_),
                "kdis_nmi": nmi(truth, groups.recut(radii="kdis").labels_),
            }
        )
    worst = {name: min(row[name] for row in rows) for name in rows[0]}
    peer = nmi(truth, pca_hdbscan(values))
    record(f"Paper's fleet, {n_hosts:,}, drift {phase_drift}: worst of 5", **worst, hdbscan_nmi_last=peer)
    assert worst["nmi"] >= 0.98
    assert worst["strays_caught"] >= 0.8
    assert worst["auc"] >= 0.99
    assert n_hosts < 100_000 or worst["found"] == len(SHARES)


def test_ucr(record, reference_data):
    rows = []
    for path in sorted((reference_data / "ucr").glob("*.parquet")):
        values, truth = load_series(path)
        labels = {
            "ours": Yading().fit_predict(values),
            "by_shape": Yading(compare="shape").fit_predict(values),
            "hdbscan": pca_hdbscan(values),
            "kmeans": KMeans(truth.max() + 1, random_state=0).fit_predict(values),
        }
        rows.append({name: adjusted_mutual_info_score(truth, found) for name, found in labels.items()})
        record(f"UCR {path.stem}, AMI", **rows[-1])
    means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    record("UCR, mean AMI", **means)
    assert means["ours"] >= 0.56


@pytest.mark.parametrize("name", ["bitbrains_vm_days_cpu", "google2011_cpu", "google2011_mem"])
def test_real_fleets(record, reference_data, name):
    values = real_fleet(reference_data, name)

    def describe(labels):
        return {
            "explained": explained_variance(values, labels),
            "groups": labels.max() + 1,
            "largest": np.bincount(labels[labels >= 0]).max() / len(labels),
            "outliers": np.mean(labels == -1),
        }

    runs = [Yading(random_state=seed).fit_predict(values) for seed in range(8)]
    agreement = [adjusted_rand_score(one, other) for one, other in combinations(runs, 2)]
    record(name, **describe(runs[0]), seed_ari=np.mean(agreement), worst_seed_ari=min(agreement))
    record(f"{name}, PCA + fast_hdbscan", **describe(pca_hdbscan(values)))
    for figures in map(describe, runs):
        assert figures["explained"] >= 0.65
        assert figures["groups"] <= 40
        assert figures["largest"] <= 0.6
        assert figures["outliers"] <= 0.05
    assert np.mean(agreement) >= 0.85


@pytest.mark.parametrize("inside", ["bitbrains", "synthetic"])
def test_a_bad_rack(record, reference_data, inside):
    if inside == "bitbrains":
        fleet, sizes = real_fleet(reference_data, "bitbrains_vm_days_cpu"), [40]
    else:
        fleet = paper_fleet(100_000, seed=100).values
        sizes = [40, Yading().fit(fleet).smallest_group_]
    for n_hosts in sizes:
        found = 0
        for seed in range(100, 120):
            values, truth = plant_pattern(fleet, n_hosts, seed=seed)
            found += best_f1(Yading(random_state=seed).fit_predict(values), truth == 0) >= 0.9
        record(f"{n_hosts} hosts planted in the {inside} fleet", found_of_20=found)
        assert found >= 19
