"""`Yading` on Dask arrays gives what it gives on one machine."""

import os
import pickle
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import dask.array as da
import numpy as np
import psutil
import pytest

from fleetlens import Yading, progress
from fleetlens_datasets.fleets import paper_fleet, plant_pattern
from support.cluster import LOOPBACK, generated, make_block
from support.grouping import best_f1

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")

SPILLED = ("disk-write", "count")


@pytest.fixture(scope="module")
def planted():
    """A fleet with gaps, hosts that have no data, and a group too rare for the first sample."""
    values, labels = plant_pattern(paper_fleet(20_000, 100).values, 20)
    rng = np.random.default_rng(0)
    values[rng.random(values.shape) < 0.01] = np.nan
    values[rng.choice(np.flatnonzero(labels < 0), 30)] = np.nan
    return values, labels == 0


def assert_same(ours, plain):
    for name in ("labels_", "outlier_scores_", "kdis_", "radii_", "smallest_group_", "n_features_in_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(plain, name), err_msg=name)


@pytest.mark.parametrize(
    ("chunks", "dtype", "options"),
    [
        (((1, 0, 7_001, 12_998), -1), np.float32, {}),
        ((3_000, 64), np.float64, {"compare": "shape"}),
        ((9_000, -1), np.float32, {"compare": "change"}),
        (-1, np.float32, {"ordered": False, "radii": "kdis", "random_state": 3}),
    ],
)
def test_results_equal_one_machines(client, planted, chunks, dtype, options):
    values = planted[0].astype(dtype)
    assert_same(Yading(**options).fit(da.from_array(values, chunks)), Yading(**options).fit(values))


def test_the_rare_group_is_found_and_the_model_works_on(client, planted):
    values, members = planted
    array = da.from_array(values, (2_500, -1))
    ours, plain = Yading().fit(array), Yading().fit(values)
    assert best_f1(ours.labels_, members) > 0.95
    assert_same(ours.recut(detail=1), plain.recut(detail=1))
    np.testing.assert_array_equal(ours.frames_[-3_000:].compute(), plain.frames_[-3_000:])
    np.testing.assert_array_equal(plain.predict(array[::-2]), plain.labels_[::-2])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(values), plain.labels_)


@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_on_dasks_own_threads(seed):
    rng = np.random.default_rng(seed)
    values = paper_fleet([3, 300, 2_500, 6_000][seed], 40, seed=seed).values
    values[rng.random(len(values)) < 0.8 * (seed % 2)] = np.nan  # The first pilot then has too few series.
    cuts = np.sort(rng.integers(len(values), size=6))
    array = da.from_array(values, (tuple(np.diff([0, *cuts, len(values)]).tolist()), 17))
    assert_same(Yading().fit(array), Yading().fit(values))


def test_integers_and_chunks_of_unknown_size():
    values = (10 * paper_fleet(500, 40).values).astype(int)
    array = da.from_array(values, 100)
    filtered = array[array[:, 0] > 0]
    assert_same(Yading().fit(filtered), Yading().fit(values[values[:, 0] > 0]))
    assert np.isnan(filtered.shape[0])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (da.full((50, 9), np.nan, chunks=20), "every value is missing"),
        (da.ones(50), "2D array"),
        (da.ones((0, 9)), "0 sample"),
        (da.ones((5, 9), dtype=complex), "Complex"),
    ],
)
def test_bad_arrays_are_refused(array, cause):
    with pytest.raises(ValueError, match=cause):
        Yading().fit(array)


def test_predict_checks_the_number_of_steps():
    with pytest.raises(ValueError, match="expecting 9 features"):
        Yading().fit(np.eye(9)).predict(da.ones((5, 8)))


def test_more_data_than_the_workers_can_hold_never_gathers(client):
    array = generated(60, 1_000, 8_000)
    workers = client.scheduler_info()["workers"].values()
    assert array.nbytes > sum(worker["memory_limit"] for worker in workers)
    pids = client.run(os.getpid)
    Yading().fit(np.eye(9))  # Loading the kernels is no part of the fit's memory.
    tracemalloc.start()
    try:
        ours = Yading().fit(array)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < array.nbytes / 60  # less than one block, the scheduler's share included
    assert client.run(os.getpid) == pids
    assert not any(client.run(lambda dask_worker: dask_worker.data.cumulative_metrics.get(SPILLED)).values())
    values = np.empty(array.shape, np.float32)
    for number in range(60):
        values[1_000 * number :][:1_000] = make_block(number, 1_000, 8_000)
    assert_same(ours, Yading().fit(values))
    assert ours.n_groups_ == 4


def test_a_worker_killed_midway_changes_nothing(client):
    array = generated(12, 1_000, 1_000)
    pids, killed = client.run(os.getpid), []

    def kill_a_worker_that_holds_frames(stage, fraction):
        if stage == "Placing every host" and not killed:
            holder = max(held := client.has_what(), key=lambda worker: len(held[worker]))
            killed.append(held[holder])
            psutil.Process(pids[holder]).kill()

    with progress.watch(kill_a_worker_that_holds_frames):
        ours = Yading().fit(array)
    assert len(killed[0]) >= 6
    assert_same(ours, Yading().fit(array.compute(scheduler="sync")))


def test_a_fit_can_be_cancelled_and_leaves_nothing_on_the_workers(client):
    def cancel(at, stage, fraction):
        if stage == at:
            raise progress.Cancelled

    with progress.watch(partial(cancel, "Placing every host")), pytest.raises(progress.Cancelled):
        Yading().fit(generated(4, 1_000, 500))
    fitted = Yading().fit(generated(4, 1_000, 500))
    for _ in range(300):  # Workers hear of a release in their own time.
        if not (held := client.who_has()):
            break
        time.sleep(0.1)
    assert (dict(held), len(fitted.labels_)) == ({}, 4_000)


def test_everything_listens_on_loopback_and_shows_no_dashboard(client, cluster):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    for process in processes:
        listening = [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
        assert len(listening) >= 2  # Dask's own protocol, and HTTP
        assert {address.ip for address in listening} == {LOOPBACK}

    def dashboards(dask_worker):
        return dask_worker.http_application.applications

    assert not cluster.scheduler.http_application.applications
    assert not any(client.run(dashboards).values())


def test_nothing_imports_dask_unasked():
    script = (
        "import sys, numpy, fleetlens as fl; from fleetlens_app.cli.commands import cluster, segment;"
        "fl.Yading().fit(numpy.eye(9)); fl.segment_hosts; print({'dask', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
