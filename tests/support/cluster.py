"""A real Dask cluster of worker processes on loopback, and data sets for it."""

from contextlib import contextmanager

import dask.array as da
import numpy as np
import pandas as pd
from distributed import LocalCluster

LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(n_workers=2, memory_limit=None):
    """Even with no dashboard, the scheduler and each worker serve HTTP, so each is given an address."""
    quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with LocalCluster(
        host=LOOPBACK,
        protocol="tcp",
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        dashboard_address=None,
        scheduler_kwargs=quiet,
    ) as cluster:
        yield cluster


def make_block(number, n_hosts, n_steps):
    """Four patterns, each value held for 50 steps so that a large block is cheap to make."""
    rng = np.random.default_rng([1, number])
    patterns = np.random.default_rng(0).normal(size=(4, n_steps // 50))
    coarse = patterns[rng.integers(4, size=n_hosts)] + rng.normal(0, 0.2, (n_hosts, n_steps // 50))
    return np.repeat(coarse.astype(np.float32), 50, axis=1)


def generated(n_blocks, n_hosts, n_steps):
    """An array whose blocks come into being on the workers."""
    numbers = da.arange(n_blocks, chunks=1)[:, None]
    return numbers.map_blocks(
        lambda number: make_block(number.item(), n_hosts, n_steps),
        chunks=(n_hosts, n_steps),
        meta=np.empty((0, 0), np.float32),
    )


def as_table(values, first=0, **attributes):
    """A row for each series: id, attributes, t0, t1, …"""
    labels = pd.DataFrame({"id": [f"h{first + row}" for row in range(len(values))], **attributes})
    return labels.join(pd.DataFrame(values).add_prefix("t"))


def write_data_set(folder, table, n_parts):
    folder.mkdir(parents=True, exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), n_parts)):
        table.iloc[rows].to_parquet(folder / f"part.{number}.parquet", index=False)
    return folder
