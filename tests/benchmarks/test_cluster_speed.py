"""1,000 nodes and 5,000 pods over three hours, from the command to the findings."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import requests

import fleetlens as fl
from fleetlens.io.prometheus.connection import MOST_IN_FLIGHT, Connection
from fleetlens_datasets.clusters import make_cluster
from support.clusters import alert, is_right
from support.prometheus import serving


def servers_time(url, forms):
    """The same requests, as many at once, with the replies thrown away."""

    def ask(form):
        headers = {"Accept-Encoding": "identity"}
        with requests.post(
            f"{url}/api/v1/query_range", form, headers=headers, stream=True, timeout=300
        ) as reply:
            return sum(map(len, reply.iter_content(1 << 20)))

    start = time.perf_counter()
    with ThreadPoolExecutor(MOST_IN_FLIGHT) as pool:
        list(pool.map(ask, forms))
    return time.perf_counter() - start


def test_a_large_cluster(tmp_path, record, monkeypatch):
    cluster = make_cluster("half deploy", hours=3.2, n_nodes=1000, n_services=250, replicas=20, seed=1000)
    forms, ask, at = [], Connection.range_query, alert(cluster)
    monkeypatch.setattr(Connection, "range_query", lambda self, form: forms.append(form) or ask(self, form))
    with serving(tmp_path, cluster) as url:
        earlier = fl.read_prometheus(url, last="3h", end="2026-03-14T14:29Z")
        assert is_right(cluster, fl.find(earlier, at))
        server = servers_time(url, forms)

        forms.clear()
        start = time.perf_counter()
        fl.find(fl.read_prometheus(url, last="3h", end="2026-03-14T14:30Z", earlier=earlier), at)
        refresh = time.perf_counter() - start
        servers_refresh = servers_time(url, forms)

        command = [sys.executable, "-c", "from fleetlens_app.cli import main; main()", "triage", "--json"]
        command += ["--prometheus", url, "--last", "3h", "--end", "2026-03-14T14:30Z", "--at", at.isoformat()]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert "1.9.0" in json.load(process.stdout)["findings"][0]["sentence"]
            gigabytes = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6
        ours = time.perf_counter() - start

    record("triage, 1,000 nodes and 5,000 pods", seconds=ours, server=server, gigabytes=gigabytes)
    record("the same, refreshed", seconds=refresh, server=servers_refresh)
    assert ours <= 1.5 * server + 2
    assert gigabytes < 2
    assert refresh <= ours / 5
