"""The costs on a Dask cluster, and what follows from them for 100 million series (see docs/scaling.md)."""

import os
import shutil
import threading
import time
from contextlib import contextmanager, redirect_stdout
from io import StringIO

import numpy as np
import psutil
import pytest
from distributed import Client

import fleetlens as fl
from fleetlens.compute import limit_threads
from fleetlens.distributed.parquet import read_partitioned, spread
from fleetlens_app.cli import main
from fleetlens_datasets.fleets import paper_fleet
from fleetlens_datasets.regimes import make_regimes
from support.cluster import as_table, local_cluster
from support.timing import seconds

N_STEPS, PART_ROWS, N_WORKERS = 1_000, 25_000, 2
SMALL, LARGE, GOAL = 100_000, 500_000, 100_000_000


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(N_WORKERS, memory_limit="2GiB") as running:
        yield running


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    """The values, and a data set of the first `SMALL` and of all `LARGE` hosts."""
    values, truth = paper_fleet(LARGE, N_STEPS)
    folders = {n_hosts: tmp_path_factory.mktemp("cpu") for n_hosts in (SMALL, LARGE)}
    for first in range(0, LARGE, PART_ROWS):
        rows, name = np.arange(first, first + PART_ROWS), f"part.{first}.parquet"
        table = as_table(values[rows], first, role=truth[rows].astype(str), rack=(rows % 997).astype(str))
        table.to_parquet(folders[LARGE] / name, index=False, use_dictionary=False)
        if first < SMALL:
            os.link(folders[LARGE] / name, folders[SMALL] / name)
    yield values, folders
    for folder in folders.values():
        shutil.rmtree(folder)


@contextmanager
def costs(processes):
    """Gives each process's CPU seconds and peak resident bytes within the block, and its wall time."""
    processes = [psutil.Process(pid) for pid in processes]
    found, stop = {"memory": np.zeros(len(processes))}, threading.Event()

    def sample():
        while not stop.wait(0.05):
            found["memory"] = np.maximum(found["memory"], [each.memory_info().rss for each in processes])

    def cpu():
        return np.array([sum(each.cpu_times()[:2]) for each in processes])

    (sampler := threading.Thread(target=sample)).start()
    before, start = cpu(), time.perf_counter()
    try:
        yield found
    finally:
        stop.set()
        sampler.join()
    found |= {"cpu": cpu() - before, "wall": time.perf_counter() - start}


def test_the_command_and_100_million_series(record, cluster, fleets):
    values, folders = fleets
    with Client(cluster) as client:
        workers = list(client.run(os.getpid).values())
        ours = fl.Yading().fit(read_partitioned(folders[LARGE]).values())
    np.testing.assert_array_equal(ours.labels_, fl.Yading().fit(values).labels_)

    def command(n_hosts):
        with redirect_stdout(StringIO()):
            assert main(["cluster", str(folders[n_hosts]), "--scheduler", cluster.scheduler_address]) == 0

    command(SMALL)
    measured = {}
    for n_hosts in folders:
        with costs([os.getpid(), *workers]) as cost:
            command(n_hosts)
        measured[n_hosts] = np.array([cost["cpu"][1:].sum(), cost["cpu"][0]])
        record(
            f"cluster --scheduler, {n_hosts:,} × {N_STEPS:,}",
            wall=cost["wall"],
            worker_cpu=measured[n_hosts][0],
            client_and_scheduler_cpu=measured[n_hosts][1],
            worker_peak_mb=cost["memory"][1:].max() / 1e6,
            load=os.getloadavg()[0],
        )
    on_workers, on_client = (measured[LARGE] - measured[SMALL]) / (LARGE - SMALL)
    on_disk = sum(part.stat().st_size for part in folders[LARGE].iterdir()) / LARGE
    frame_bytes = ours.frames_.nbytes / LARGE
    record(
        "  each further series",
        worker_us=on_workers * 1e6,
        client_us=on_client * 1e6,
        disk_bytes=on_disk,
        frame_bytes=frame_bytes,
    )
    record(
        f"  so {GOAL:,} series",
        worker_core_minutes=on_workers * GOAL / 60,
        client_minutes=on_client * GOAL / 60,
        disk_gb=on_disk * GOAL / 1e9,
        frames_gb=frame_bytes * GOAL / 1e9,
    )
    assert measured[LARGE][0] / measured[SMALL][0] <= 1.25 * LARGE / SMALL


def test_segmenting_every_host(record, cluster):
    hosts = np.array([make_regimes(seed=seed).values for seed in range(48)])
    fleet = fl.Fleet({f"m{channel}": hosts[..., channel].copy() for channel in range(hosts.shape[2])})
    with limit_threads(1):
        alone = seconds(lambda: fl.segment_hosts(fleet), repeats=1)
    threads = seconds(lambda: fl.segment_hosts(fleet), repeats=1, warm=False)
    with Client(cluster):
        workers = seconds(lambda: fl.segment_hosts(spread(fleet)), repeats=1)
    record(
        "segment_hosts, {} hosts × {:,} steps × {} metrics".format(*hosts.shape),
        one_thread=alone,
        threads=threads,
        workers=workers,
        core_seconds_a_host=alone / len(fleet),
        load=os.getloadavg()[0],
    )
    assert workers < alone
