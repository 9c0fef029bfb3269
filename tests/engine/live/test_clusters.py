"""From raw series on a real server to findings, with no query."""

import json
import time

import numpy as np
import pandas as pd
import pytest

import fleetlens as fl
from fleetlens.triage.findings import examine
from fleetlens_app.cli import main
from fleetlens_datasets.clusters import INCIDENTS, make_cluster
from fleetlens_datasets.exporters import raw_series
from support.clusters import alert, is_right, triaged
from support.prometheus import serving
from support.remote_write import write


@pytest.mark.parametrize(("seed", "incident"), list(enumerate(INCIDENTS)))
def test_the_planted_incident_is_the_answer(tmp_path, seed, incident):
    cluster, findings = triaged(tmp_path, incident, seed)
    assert is_right(cluster, findings), [finding.sentence for finding in findings]


def test_the_command_needs_only_the_address_and_the_time_of_day(tmp_path, capsys):
    end = pd.Timestamp(time.time() // 30 * 30, unit="s", tz="UTC")
    cluster = make_cluster("neighbour", end=end.isoformat(), seed=20)
    with serving(tmp_path, cluster) as url:
        status = main(
            ["triage", "--prometheus", url, "--at", f"{alert(cluster):%H:%M}", "--json", "--exit-code"]
        )
    first = json.loads(capsys.readouterr().out)["findings"][0]
    ((hosts, names),) = cluster.answers
    assert (status, first["member"], sorted(first["hosts"])) == (3, "pod", sorted(hosts))
    assert all(name in first["sentence"] for name in names)


@pytest.mark.parametrize(
    ("days", "earlier", "is_news"),
    [(1, "bad node", False), (7, "bad node", False), (1, "healthy", True), (2, "bad node", True)],
)
def test_what_the_same_hours_had_a_day_or_a_week_earlier_is_context(tmp_path, days, earlier, is_news):
    today = make_cluster("bad node", hours=3, seed=21)
    then = make_cluster(earlier, hours=3, end=f"2026-03-{14 - days:02}T14:20Z", seed=21)
    then.pods.index = then.pods.index.str[:-5] + [f"z{row:04}" for row in range(len(then.pods))]
    with serving(tmp_path, then) as url:
        write(url, today.seconds, raw_series(today))
        findings, _, context = examine(fl.read_prometheus(url, at=alert(today)), alert(today))
    assert any("latency" in finding.sentence for finding in findings) == is_news
    assert any("earlier, latency" in line for line in context) != is_news


def test_a_leak_that_grew_as_much_yesterday_is_still_news(tmp_path):
    seconds = 1_773_446_400 + 60 * np.arange(30 * 60)
    levels = np.full((8, len(seconds)), 2e8) + np.random.default_rng(0).normal(0, 2e6, (8, len(seconds)))
    levels[0] += (
        np.where(seconds % 86_400 < 6 * 3600, seconds % 86_400, 6 * 3600) * 6e4
        + (seconds >= seconds[1440]) * 6 * 3600 * 6e4
    )
    series = [
        ({"__name__": "container_memory_working_set_bytes", "pod": f"api-{row}", "container": "api"}, values)
        for row, values in enumerate(levels)
    ]
    with serving(tmp_path) as url:
        write(url, seconds, series)
        fleet = fl.read_prometheus(url, end=str(seconds[-1]))
        assert [finding.hosts for finding in fl.find(fleet)] == [["api-0"]]
