"""A real Prometheus on loopback, filled with given samples."""

import shutil
import subprocess
import time
from contextlib import contextmanager

import requests

from fleetlens_datasets.exporters import raw_series
from support.remote_write import write
from support.requirements import unavailable
from support.serving import free_port, listening

START = 1_773_478_800  # 2026-03-14 09:00 UTC


def _lines(series, step, times, unit=1):
    for name, values in series.items():
        seconds = (times or {}).get(name, range(START, START + step * len(values), step))
        yield from (
            f"{name} {value} {unit * second}\n" for value, second in zip(values, seconds, strict=True)
        )


@contextmanager
def prometheus(folder, series, step=60, flags=(), prefix="", times=None, config="", auth=None):
    """Serve `series`, a mapping such as {'cpu{instance="a"}': values}; the first value is at START.

    `times` may give the epoch seconds of any series' values. In `config`, {port} is the server's own.
    """
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        unavailable("prometheus and promtool are not on PATH")
    with (folder / "samples.om").open("w") as file:
        file.writelines([*_lines(series, step, times), "# EOF\n"])
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
    if series:
        subprocess.run([*backfill, folder / "samples.om", folder / "data"], check=True, capture_output=True)
    port = free_port()
    (folder / "config.yml").write_text(config.format(port=port))
    command = [
        "prometheus",
        f"--config.file={folder / 'config.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--storage.tsdb.retention.time=100y",
        f"--web.listen-address=127.0.0.1:{port}",
        f"--web.route-prefix={prefix or '/'}",
        *flags,
    ]
    with listening(command, port, prefix) as server:
        wait_for(lambda: requests.get(f"{server.url}/-/ready", timeout=30, auth=auth).status_code != 503)
        yield server.url


@contextmanager
def serving(folder, cluster=None, **spelling):
    """A Prometheus that takes remote writes, and holds a cluster's raw series."""
    flags = [
        "--web.enable-remote-write-receiver",
        "--storage.tsdb.min-block-duration=1000h",
        "--enable-feature=native-histograms",
    ]
    folder.mkdir(exist_ok=True)
    with prometheus(folder, {}, flags=flags) as url:
        if cluster:
            write(url, cluster.seconds, raw_series(cluster, **spelling))
        yield url


@contextmanager
def victoria_metrics(folder, series, step=60, times=None):
    """As `prometheus`."""
    if not shutil.which("victoria-metrics"):
        unavailable("there is no victoria-metrics on PATH")
    port = free_port()
    flags = [f"-storageDataPath={folder}", "-retentionPeriod=100y", f"-httpListenAddr=127.0.0.1:{port}"]
    with listening(["victoria-metrics", *flags], port) as server:
        samples = "".join(_lines(series, step, times, unit=1000))
        requests.post(f"{server.url}/api/v1/import/prometheus", samples, timeout=60).raise_for_status()

        def holds_all():
            requests.get(f"{server.url}/internal/force_flush", timeout=60)
            stored = requests.get(f"{server.url}/api/v1/export/csv?format=__value__&match[]={{__name__!=''}}")
            return stored.text.count("\n") == samples.count("\n")

        wait_for(holds_all)
        yield server.url


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the server never got there"
        time.sleep(0.05)
