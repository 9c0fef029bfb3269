"""A real Prometheus on loopback, filled with given samples."""

import shutil
import subprocess
import time
from contextlib import contextmanager

import requests

from support.requirements import unavailable
from support.serving import free_port, listening

START = 1_773_478_800  # 2026-03-14 09:00 UTC


@contextmanager
def prometheus(folder, series, step=60, flags=(), prefix=""):
    """Serve `series`, a mapping such as {'cpu{instance="a"}': values}; the first value is at START."""
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        unavailable("prometheus and promtool are not on PATH")
    with (folder / "samples.om").open("w") as file:
        for name, values in series.items():
            file.writelines(f"{name} {value} {START + step * row}\n" for row, value in enumerate(values))
        file.write("# EOF\n")
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
    subprocess.run([*backfill, folder / "samples.om", folder / "data"], check=True, capture_output=True)
    (folder / "config.yml").write_text("scrape_configs: []\n")
    port = free_port()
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
        for _ in range(600):
            if requests.get(f"{server.url}/-/ready", timeout=30).status_code != 503:
                break
            time.sleep(0.05)
        yield server.url
