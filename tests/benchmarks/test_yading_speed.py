"""YADING's time beside its peers', and its growth and memory at a million series."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import normalized_mutual_info_score

from fleetlens import Yading
from fleetlens_datasets.fleets import SHARES, paper_fleet
from support.grouping import pca_hdbscan
from support.timing import seconds


@cache
def fleet(n_hosts):
    return paper_fleet(n_hosts, 1000).values


def our_seconds(values):
    return seconds(lambda: Yading().fit(values), repeats=9)


@pytest.mark.parametrize(("n_hosts", "target"), [(10_000, 5), (100_000, 40)])
def test_against_pca_and_fast_hdbscan(record, n_hosts, target):
    values = fleet(n_hosts)
    pca_hdbscan(values[:2000])
    ours, peer = our_seconds(values), seconds(lambda: pca_hdbscan(values), repeats=3, warm=False)
    record(f"YADING {n_hosts:,} × 1,000, PCA + fast_hdbscan", ours=ours, peer=peer, ratio=peer / ours)
    assert peer / ours >= target


@pytest.mark.parametrize("n_hosts", [10_000, 100_000])
def test_against_minibatch_kmeans(record, n_hosts):
    values = fleet(n_hosts)
    ours, peer = (
        our_seconds(values),
        seconds(lambda: MiniBatchKMeans(len(SHARES), random_state=0).fit(values)),
    )
    record(f"YADING {n_hosts:,} × 1,000, MiniBatchKMeans given K", ours=ours, peer=peer, ratio=peer / ours)
    assert peer / ours >= 2


@pytest.mark.parametrize("n_hosts", [10_000, 100_000])
def test_several_metrics_against_their_single_fits(record, n_hosts):
    noise = np.random.default_rng(0).standard_normal((n_hosts, 1000), np.float32)
    metrics = {"a": fleet(n_hosts), "b": paper_fleet(n_hosts, 1000, seed=1).values, "noise": noise}
    ours, singly = our_seconds(metrics), sum(map(our_seconds, metrics.values()))
    record(f"Group {n_hosts:,} × 1,000 by three metrics", ours=ours, singly=singly)
    assert ours <= singly


def test_small_fleets_and_recuts_are_quicker_than_a_large_fit(record):
    values = fleet(100_000)
    fitted, whole = Yading().fit(values), our_seconds(values)
    times = {f"hosts_{n_hosts}": our_seconds(values[:n_hosts]) for n_hosts in (10, 100, 1000)}
    times["recut"] = seconds(lambda: fitted.recut(detail=1))
    record("YADING on a few hosts, and a recut of 100,000", **times)
    assert max(times.values()) <= whole / 3


def test_a_million_series_from_a_memory_map(record, tmp_path):
    values, truth = paper_fleet(1_000_000, 1000)
    np.save(tmp_path / "fleet.npy", values)
    try:
        values = np.load(tmp_path / "fleet.npy", mmap_mode="r")
        tenth, whole = our_seconds(values[:100_000]), seconds(lambda: Yading().fit(values), repeats=3)
        tracemalloc.start()
        groups = Yading().fit(values)
        memory = tracemalloc.get_traced_memory()[1] / values.nbytes
    finally:
        tracemalloc.stop()
        (tmp_path / "fleet.npy").unlink()
    nmi = normalized_mutual_info_score(truth, groups.labels_)
    record("YADING 1M × 1,000, memory map", ours=whole, growth=whole / tenth, extra_memory=memory, nmi=nmi)
    assert whole / tenth <= 12
    assert memory <= 0.25
    assert nmi >= 0.98
