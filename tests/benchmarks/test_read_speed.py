"""Reading against Arrow's bare readers, and how time and memory grow."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fleetlens as fl
from support.timing import seconds

STEPS = 1000


def write_long_csv(path, n_series, *, labelled=False):
    series, step = np.indices((n_series, STEPS)).reshape(2, -1)
    times = pa.array(pd.date_range("2026-03-01", periods=STEPS, freq="min").strftime("%Y-%m-%dT%H:%M:%SZ"))
    host = series // 2 if labelled else series
    columns = {
        "timestamp": times.take(step),
        "host": pa.array([f"web-{number:05d}" for number in range(n_series)]).take(host),
        "value": np.random.default_rng(0).uniform(0, 100, len(step)).round(2),
    }
    if labelled:
        columns["metric"] = pa.array(["cpu", "mem"]).take(series % 2)
        columns["rack"] = pa.array([f"r{number}" for number in range(40)]).take(host % 40)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def peak_gigabytes(statement):
    """The peak memory of a fresh process that runs the statement."""
    script = (
        f"import fleetlens as fl\n{statement}\nprint(open('/proc/self/status').read().split('VmHWM:')[1])"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return int(output.split()[0]) * 1024 / 1e9


needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")


@pytest.mark.parametrize("labelled", [False, True])
def test_long_csv(tmp_path, record, labelled):
    path = write_long_csv(tmp_path / "cpu.csv", 10_000, labelled=labelled)
    ours, peer = seconds(lambda: fl.read(path), 3), seconds(lambda: pyarrow.csv.read_csv(path), 3)
    record(
        f"read CSV, 10M rows × {5 if labelled else 3} columns", ours=ours, read_csv=peer, allowed=2 * peer + 1
    )
    assert ours <= 2 * peer + 1


@pytest.mark.parametrize("dictionaries", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_wide_parquet(tmp_path, record, dtype, dictionaries):
    path = tmp_path / "cpu.parquet"
    values = np.random.default_rng(0).random((STEPS, 100_000), dtype)
    ids = [f"web-{number:06d}" for number in range(values.shape[1])]
    table = pa.table({"id": ids, **{f"t{step}": row for step, row in enumerate(values)}})
    pq.write_table(table, path, use_dictionary=dictionaries)
    ours, peer = seconds(lambda: fl.read(path)), seconds(lambda: pq.read_table(path))
    job = f"read Parquet, 100,000 × 1,000 {dtype}, {'with' if dictionaries else 'no'} dictionaries"
    record(job, ours=ours, read_table=peer, ratio=ours / peer)
    assert ours <= 2 * peer


@needs_linux
def test_growth_is_linear(tmp_path, record):
    paths = [write_long_csv(tmp_path / f"{n_series}.csv", n_series) for n_series in (2_000, 20_000)]
    small, large = (seconds(lambda path=path: fl.read(path), 3) for path in paths)
    idle = peak_gigabytes("fl.read")
    little, much = (peak_gigabytes(f"fl.read({str(path)!r})") - idle for path in paths)
    record(
        "read CSV, 20M rows against 2M", time_ratio=large / small, memory_ratio=much / little, gigabytes=much
    )
    assert large / small < 13
    assert much / little < 13


@needs_linux
def test_prometheus_reply_fits_in_memory(tmp_path, record):
    path = tmp_path / "reply.json"
    values = np.random.default_rng(0).uniform(0, 100, 1008)
    samples = ",".join(f'[{1773478800 + 600 * step},"{value}"]' for step, value in enumerate(values))
    with path.open("w") as file:
        file.write('{"status":"success","data":{"resultType":"matrix","result":[')
        for number in range(10_000):
            file.write(
                f'{"," if number else ""}{{"metric":{{"instance":"web-{number}"}},"values":[{samples}]}}'
            )
        file.write("]}}")
    peak = peak_gigabytes(f"assert fl.read({str(path)!r}).values().shape == (10_000, 1008)")
    record("read Prometheus reply, 10,000 × 1,008", seconds=seconds(lambda: fl.read(path), 1), gigabytes=peak)
    assert peak < 1
