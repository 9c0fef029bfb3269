"""TICC's accuracy at default settings. The tests named `beside_fast_ticc` take minutes, for the peer."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.parallel import Parallel, delayed

from fleetlens import Ticc
from fleetlens.ticc.lasso import toeplitz_lasso
from fleetlens_datasets.regimes import PAPER_SEQUENCES, make_regimes
from support.regimes import (
    fit_fast_ticc,
    macro_f1,
    match_regimes,
    segment_lengths,
    stack_windows,
    standardised,
)

SPARSITY = 0.11


def paper_sets():
    cases = enumerate(product(PAPER_SEQUENCES, range(15)))
    return [make_regimes(sequence, uneven=True, seed=seed) for seed, (sequence, _) in cases]


def edge_f1(truth, labels, precisions):
    """The mean over regimes of F1 on the distinct off-diagonal entries of the blocks."""
    scores = []
    for true, match in zip(truth.precisions, match_regimes(truth.labels, labels)[0], strict=True):
        # fast-ticc returns no exact zeros, so every method gets the same small threshold.
        real, found = (abs(np.triu(theta[:5], 1)) > 1e-4 for theta in (true, precisions[match]))
        scores.append(2 * np.sum(real & found) / (real.sum() + found.sum()))
    return np.mean(scores)


def given_the_labels(truth):
    windows, labels = stack_windows(standardised(truth.values), 5), truth.labels[2:-2]
    covariances = (np.cov(windows[labels == k].T) for k in range(len(truth.precisions)))
    return [toeplitz_lasso(covariance, SPARSITY, 5, 1e-12).precision for covariance in covariances]


@pytest.fixture(scope="module")
def mocap(reference_data):
    tables = map(pd.read_parquet, sorted((reference_data / "states/mocap").glob("*.parquet")))
    return [(table.drop(columns="label").to_numpy(), table.label.to_numpy()) for table in tables]


def mean_ari(recordings, label):
    return np.mean([adjusted_rand_score(truth, label(x, len(set(truth)))) for x, truth in recordings])


def our_labels(values, n_regimes):
    return Ticc(n_regimes=n_regimes).fit(values).labels_


def test_paper_benchmark_beside_fast_ticc(record):
    scores = []
    for truth in paper_sets():
        k = len(truth.precisions)
        stated = Ticc(n_regimes=k, sparsity=SPARSITY).fit(truth.values)
        # The peer gets a β that suits this benchmark; its default of 400 does far worse.
        peer = fit_fast_ticc(truth.values, k, sparsity_weight=SPARSITY, label_switching_cost=25)
        scores.append(
            [
                macro_f1(truth.labels, our_labels(truth.values, k)),
                macro_f1(truth.labels, peer[0]),
                edge_f1(truth, stated.labels_, stated.precisions_),
                edge_f1(truth, *peer),
                edge_f1(truth, truth.labels, given_the_labels(truth)),
            ]
        )
    ours, peer, our_edges, peer_edges, best_edges = np.mean(scores, axis=0)
    record("TICC, the paper's 60 sets, macro-F1", ours=ours, fast_ticc=peer)
    record("TICC, the same, edge F1 at λ 0.11", ours=our_edges, fast_ticc=peer_edges, true_labels=best_edges)
    assert ours >= 0.97
    assert our_edges >= best_edges - 0.02


def test_motion_capture_beside_fast_ticc(record, mocap):
    ours, peer = mean_ari(mocap, our_labels), mean_ari(mocap, lambda x, k: fit_fast_ticc(x, k)[0])
    record("TICC, 9 MoCap trials, ARI", ours=ours, fast_ticc=peer)
    assert ours >= 0.75


def test_motion_capture_made_harder(record, mocap):
    random = np.random.default_rng(0)
    slower = [(x[::4], truth[::4]) for x, truth in mocap]
    noisy = [(x + random.normal(0, 0.3 * x.std(axis=0), x.shape), truth) for x, truth in mocap]
    scores = {
        "at_30_hz": mean_ari(slower, our_labels),
        "noisy": mean_ari(noisy, our_labels),
        "automatic_k": mean_ari(mocap, lambda x, _: our_labels(x, "auto")),
        "as_recorded": mean_ari(mocap, our_labels),
    }
    record("TICC, 9 MoCap trials made harder, ARI", **scores)
    assert min(scores.values()) >= 0.75


def unlabelled_series(reference_data, name):
    if name == "Bitbrains":
        week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet")
        return [host.drop(columns=["id", "t", "filled"]) for _, host in week.groupby("id")]
    if name == "Occupancy":
        paths = sorted((reference_data / "states/occupancy").glob("*.parquet"))
        return [pd.read_parquet(path).drop(columns=["time", "label"]) for path in paths]
    return [pd.read_parquet(reference_data / "states/alibaba2018_30s.parquet")]


@pytest.mark.parametrize(
    ("name", "n_regimes", "stride"),
    [("Occupancy", "auto", 1), ("Alibaba", "auto", 1), ("Bitbrains", "auto", 5), ("Bitbrains", "quick", 1)],
)
def test_no_failure_and_no_flicker(record, reference_data, name, n_regimes, stride):
    series = unlabelled_series(reference_data, name)[::stride]
    models = Parallel(n_jobs=-1)(delayed(Ticc(n_regimes=n_regimes).fit)(x) for x in series)
    lengths = [segment_lengths(model.labels_) for model in models]
    regimes, segments = [model.n_regimes_ for model in models], list(map(len, lengths))
    shortest_median = min(map(np.median, lengths))
    record(
        f"TICC, {name} ({len(models)} series), K {n_regimes}, median / most",
        regimes=f"{np.median(regimes):g} / {max(regimes)}",
        segments=f"{np.median(segments):g} / {max(segments)}",
        still_falling=sum(model.selection_.still_falling for model in models if model.selection_),
        shortest_median_segment=shortest_median,
    )
    assert all(model.converged_ for model in models)
    assert max(regimes) <= 6
    assert shortest_median >= 2 * 5
    assert min(map(np.mean, lengths)) >= 30
