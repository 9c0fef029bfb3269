"""The costs on a Dask cluster, and what follows from them for 100 million series (see docs/scaling.md)."""

import os
import shutil
import time
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client

import fleetlens as fl
from fleetlens.compute import limit_threads
from fleetlens.distributed.parquet import read_partitioned, spread
from fleetlens_datasets.fleets import paper_fleet
from fleetlens_datasets.regimes import make_regimes
from support.cluster import as_table, local_cluster
from support.serving import SCRIPTS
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


def command_costs(folder, address, workers):
    """CPU seconds and peak resident memory of `fleetlens cluster`. The scheduler runs in this process."""

    def cpu():
        own = psutil.Process().cpu_times()
        on_workers = sum(sum(worker.cpu_times()[:2]) for worker in workers)
        return pd.Series({"workers_s": on_workers, "scheduler_s": sum(own[:2]), "client_s": sum(own[2:4])})

    before, start, peaks = cpu(), time.perf_counter(), 0
    command = psutil.Popen([SCRIPTS / "fleetlens", "cluster", folder, "--scheduler", address], stdout=DEVNULL)
    while command.poll() is None:
        peaks = np.maximum(peaks, [process.memory_info().rss / 1e6 for process in (command, *workers)])
        time.sleep(0.05)
    assert command.returncode == 0
    figures = {"wall_s": time.perf_counter() - start, "client_mb": peaks[0], "worker_mb": peaks[1:].max()}
    return pd.concat([cpu() - before, pd.Series(figures)])


def test_the_command_and_100_million_series(record, cluster, fleets):
    values, folders = fleets
    with Client(cluster) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        ours = fl.Yading().fit(read_partitioned(folders[LARGE]).values())
    np.testing.assert_array_equal(ours.labels_, fl.Yading().fit(values).labels_)

    costs = {}
    for n_hosts, folder in folders.items():
        costs[n_hosts] = command_costs(folder, cluster.scheduler_address, workers)
        record(f"cluster --scheduler, {n_hosts:,} × {N_STEPS:,}", **costs[n_hosts], load=os.getloadavg()[0])
    each = (costs[LARGE] - costs[SMALL]).drop(["wall_s", "worker_mb"]) / (LARGE - SMALL)
    each["disk_mb"] = sum(part.stat().st_size for part in folders[LARGE].iterdir()) / LARGE / 1e6
    each["frames_mb"] = ours.frames_.nbytes / LARGE / 1e6
    record("  each further million series", **each * 1e6)
    record(f"  so {GOAL:,} series", **(each * GOAL).round().astype(int))
    assert costs[LARGE]["workers_s"] / costs[SMALL]["workers_s"] <= 1.25 * LARGE / SMALL
    assert costs[LARGE]["worker_mb"] <= 1.25 * costs[SMALL]["worker_mb"]


def test_segmenting_every_host(record, cluster):
    hosts = np.array([make_regimes(seed=seed).values for seed in range(24)])
    fleet = fl.Fleet({f"m{channel}": hosts[..., channel].copy() for channel in range(hosts.shape[2])})
    with limit_threads(1):
        alone = seconds(lambda: fl.segment_hosts(fleet), repeats=1)
    processes = seconds(lambda: fl.segment_hosts(fleet), repeats=1, warm=False)
    with Client(cluster):
        workers = seconds(lambda: fl.segment_hosts(spread(fleet)), repeats=1)
    record(
        "segment_hosts, {} hosts × {:,} steps × {} metrics".format(*hosts.shape),
        one_thread=alone,
        processes=processes,
        workers=workers,
        core_seconds_a_host=alone / len(fleet),
        load=os.getloadavg()[0],
    )
    assert max(processes, workers) < alone
