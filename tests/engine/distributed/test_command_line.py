"""`--scheduler` prints what the plain commands print."""

import json
import os
import socket
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from fleetlens.distributed import tasks
from fleetlens_app.cli import main
from fleetlens_datasets.fleets import paper_fleet
from support.cluster import LOOPBACK, as_table, local_cluster, write_data_set


@pytest.fixture
def run(capsys):
    def run_command(*arguments, code=0):
        returned = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert returned == code, err
        return err if code else json.loads(out) if "--json" in arguments else out

    return run_command


@pytest.fixture(scope="module")
def data_set(tmp_path_factory):
    values, truth = paper_fleet(5_000, 60)
    table = as_table(values, role=[f"role{label}" for label in truth])
    return write_data_set(tmp_path_factory.mktemp("fleet") / "cpu", table, 4)


def test_cluster_prints_the_same_groups(run, cluster, data_set, tmp_path):
    plain = run("cluster", data_set, "--labels", tmp_path / "plain.csv")
    spread = run(
        "cluster", data_set, "--labels", tmp_path / "ours.csv", "--scheduler", cluster.scheduler_address
    )
    assert spread.startswith("5,000 hosts in")
    assert "role = role0" in spread
    assert plain.endswith(spread)
    assert (tmp_path / "ours.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


def test_cluster_takes_the_same_options(run, cluster, data_set):
    command = ["cluster", data_set, "--json", "--compare", "shape", "--detail", -1, "--between", 10, 49]
    assert run(*command, "--scheduler", cluster.scheduler_address) == run(*command) | {"findings": None}


def test_segment_prints_the_same_from_a_data_set_or_a_file(run, cluster, tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 4, 120))
    values[..., 70:] += 6
    table = pd.concat([as_table(values[0], metric="cpu"), as_table(values[1], metric="mem")])
    table.to_csv(tmp_path / "fleet.csv", index=False)
    for source in (write_data_set(tmp_path / "fleet", table, 3), tmp_path / "fleet.csv"):
        command = ["segment", source, "--all-hosts", "--regimes", 2, "--window", 2, "--json"]
        plain = run(*command)
        assert len(plain["segments"]) == 8
        assert run(*command, "--scheduler", cluster.scheduler_address) == plain


def test_a_workers_error_is_one_sentence(run, cluster, tmp_path):
    (tmp_path / "part.0.parquet").write_bytes(b"PAR1")
    error = run("cluster", tmp_path, "--scheduler", cluster.scheduler_address, code=1)
    assert error == f"fleetlens: Cannot read {tmp_path.name}: part.0.parquet is damaged or cut short.\n"


def test_no_scheduler_and_no_workers_are_errors(run, data_set, monkeypatch):
    monkeypatch.setattr(tasks, "_PATIENCE_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{deaf.getsockname()[1]}"
        assert "No Dask scheduler answers" in run("cluster", data_set, "--scheduler", address, code=1)
    monkeypatch.setattr(tasks, "_PATIENCE_SECONDS", 2)
    with local_cluster(n_workers=0) as idle:
        assert "has no workers" in run("cluster", data_set, "--scheduler", idle.scheduler_address, code=1)


def test_workers_must_have_the_same_release(run, cluster, data_set, monkeypatch):
    here = os.getpid()  # The scheduler runs in this process too.
    monkeypatch.setattr(tasks, "version", lambda name: "9" if os.getpid() == here else version(name + "-not"))
    error = run("cluster", data_set, "--scheduler", cluster.scheduler_address, code=1)
    assert error.startswith("fleetlens: Install FleetLens 9 on tcp://127.0.0.1:")


def test_an_address_needs_a_port(run, data_set):
    assert "as tcp://HOST:PORT" in run("cluster", data_set, "--scheduler", LOOPBACK, code=1)


def test_without_dask_only_the_scheduler_is_refused(run, cluster, data_set, monkeypatch):
    for name in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "5,000 hosts in" in run("cluster", data_set)
    error = run("cluster", data_set, "--scheduler", cluster.scheduler_address, code=1)
    assert error == "fleetlens: --scheduler needs Dask; install it with pip install 'fleetlens[dask]'.\n"
