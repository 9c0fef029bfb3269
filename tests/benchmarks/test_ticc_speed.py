"""TICC at default settings, restarts included, beside fast-ticc on the same series."""

from functools import partial

import numpy as np
import pytest

from fleetlens import Ticc, progress
from fleetlens_datasets.regimes import make_regimes
from support.regimes import fit_fast_ticc, macro_f1
from support.servers import server
from support.timing import seconds


def five_regimes(steps, n_channels, window):
    return make_regimes(
        [0, 1, 2, 3, 4] * 2, n_channels=n_channels, window=window, segment_length=steps // 10, uneven=True
    )


@pytest.mark.parametrize(
    ("steps", "n_channels", "window", "sparsity", "target"),
    [(10_000, 10, 5, "auto", 20), (100_000, 10, 5, "auto", 20), (10_000, 50, 3, 0.01, 50)],
)
def test_fit(record, steps, n_channels, window, sparsity, target):
    truth = five_regimes(steps, n_channels, window)
    model = Ticc(n_regimes=5, window=window, sparsity=sparsity)
    ours = seconds(lambda: model.fit(truth.values))

    options = {} if sparsity == "auto" else {"sparsity_weight": sparsity}
    fit_fast_ticc(truth.values[:500, :2], 2, window=2)  # compiles its kernels
    peer = seconds(lambda: fit_fast_ticc(truth.values, 5, window, **options), repeats=1, warm=False)

    score = macro_f1(truth.labels, model.labels_)
    job = f"TICC, {steps:,} × {n_channels}, w {window}, K 5"
    record(job, ours=ours, fast_ticc=peer, ratio=peer / ours, macro_f1=score)
    assert score > 0.97
    assert peer / ours >= target


def test_a_provisional_number_of_regimes(record):
    values, model = five_regimes(10_000, 10, 5).values, Ticc(n_regimes="quick")
    record("TICC, 10,000 × 10, K provisional", ours=seconds(lambda: model.fit(values)))
    assert model.n_regimes_ == 5


@pytest.mark.parametrize("name", ["machine-1-6", "machine-2-1", "machine-2-7", "machine-3-3"])
def test_choosing_the_number_of_regimes_on_a_real_server(record, reference_data, name):
    frame = server(reference_data, f"smd/{name}").train
    first, chosen = (seconds(partial(Ticc(n_regimes=k).fit, frame)) for k in ("quick", "auto"))
    record(f"TICC, {name}, {len(frame):,} × 38", provisional=first, chosen=chosen)
    assert first <= 1
    assert chosen <= 6


def test_new_switch_penalty(record):
    model = Ticc(n_regimes=5).fit(five_regimes(100_000, 10, 5).values)
    ours = seconds(lambda: model.resegment(switch_penalty=80), repeats=21)
    record("TICC, new β, 100,000 rows", ours=ours)
    assert ours <= 0.005


def test_new_sparsity(record):
    model = Ticc(n_regimes=5).fit(five_regimes(10_000, 10, 5).values)
    ours = seconds(lambda: model.preview(sparsity=2 * model.sparsity_), repeats=21)
    record("TICC, preview of a new λ, 10,000 × 10", ours=ours)
    assert ours <= 0.05


def test_ten_million_rows(record):
    truth = five_regimes(100_000, 50, 3)
    values, model = np.tile(truth.values.astype(np.float32), (100, 1)), Ticc(n_regimes=5, window=3)
    model.fit(values[:10_000])
    stages = []
    with progress.watch(lambda stage, _: stages.append(stage)):
        ours = seconds(lambda: model.fit(values), repeats=1, warm=False)
    iterations = stages.count("Fitting the regimes")
    record("TICC, 10,000,000 × 50, w 3, K 5, the whole fit", ours=ours, iterations=iterations)
    assert macro_f1(np.tile(truth.labels, 100), model.labels_) > 0.97
    assert ours / iterations <= 30
