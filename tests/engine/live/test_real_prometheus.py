import json

import numpy as np
import pandas as pd
import pytest
import requests

import fleetlens as fl
from fleetlens.export.selector import promql_selector
from fleetlens_app.cli import main
from support.prometheus import START, prometheus, wait_for

BCRYPT_OF_PASSWORD = "$2b$04$x.b.rXqEftcYl3pUnpYqNu2CTvwSLPsC8yPypDuBoYKPCdNxODppK"
CPU = np.random.default_rng(0).normal(50, 5, (40, 241)).round(2)
END = pd.Timestamp(START + 240 * 60, unit="s", tz="UTC")
SERIES = {f'cpu{{instance="web-{row:02}:9100",rack="r{row % 4}"}}': values for row, values in enumerate(CPU)}
SERIES['served_total{instance="web-00:9100"}'] = np.arange(241) % 100 * 120


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    # So low a limit makes the server refuse the whole range in one request.
    flags = ["--query.max-samples=2000"]
    with prometheus(
        tmp_path_factory.mktemp("prometheus"), SERIES, flags=flags, prefix="/metrics/eu"
    ) as address:
        yield address


def read(url, query, **options):
    return fl.read_prometheus(url, query, **{"last": "4h", "end": END, "step": 60} | options)


def test_a_range_too_large_for_one_request_arrives_whole(url):
    fleet = read(url, "cpu")
    np.testing.assert_allclose(fleet.values("cpu"), CPU, rtol=1e-6)
    assert fleet.times[-1] == END
    assert fleet.attributes["rack"].tolist() == [f"r{row % 4}" for row in range(40)]
    assert fleet.receipt.duplicates == 0


def test_more_steps_than_one_request_may_hold(tmp_path):
    with prometheus(tmp_path, {'up{instance="a"}': range(241)}) as url:
        fleet = read(url, "up", step="1s")
    np.testing.assert_array_equal(fleet.values()[0], np.arange(14_401) // 60)


def test_several_queries_make_several_metrics(url):
    fleet = read(url, ["cpu", "cpu * 2", "absent_metric"])
    np.testing.assert_allclose(fleet.values("cpu * 2"), 2 * CPU, rtol=1e-6)
    assert "No series matched absent_metric." in fleet.receipt.notes


def test_a_counter_becomes_a_rate_and_a_rate_stays_one(url):
    assert np.nanmedian(read(url, "served_total").values()) == 2
    assert np.nanmedian(read(url, "rate(served_total[5m])").values()) == pytest.approx(2)


def test_the_ends_of_the_range_are_the_same_in_every_request(url):
    change = read(url, "cpu @ end() - cpu @ start()").values()
    np.testing.assert_allclose(change, np.tile(CPU[:, -1:] - CPU[:, :1], 241), rtol=1e-5)


def test_series_that_ended_long_before_the_end_are_found(url):
    assert len(read(url, "cpu", last="1d", end=END + pd.Timedelta("18h"), step="5m")) == 40


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("nothing", {}, "no series matched"),
        ("cpu{", {}, "parse error"),
        ("sum_over_time(cpu[4h:1s])", {}, "too many samples"),
        ("cpu", {"last": "soon"}, "length of time"),
        ("cpu", {"end": "14/03/2026"}, "Set the end"),
        ("cpu", {"last": "365d", "step": 1}, "over the limit"),
    ],
)
def test_an_error_names_its_cause(url, query, options, message):
    with pytest.raises(ValueError, match=message):
        read(url, query, **options)


def test_a_missing_path_prefix_is_suggested(url):
    with pytest.raises(ValueError, match="path prefix"):
        read(url.removesuffix("/metrics/eu"), "cpu")


def test_an_exported_selector_matches_exactly_its_hosts(tmp_path):
    chosen = ["a.b:9100", 'q"uote', "back\\slash", "(x|y)+[z]{2}$", "üñí", "new\nline"]
    names = [*chosen, "aXb:9100", "x", "a.b:91000"]
    series = {f"up{{pod={json.dumps(name, ensure_ascii=False)}}}": range(241) for name in names}
    with prometheus(tmp_path, series) as url:
        selector = promql_selector(chosen, read(url, "up").receipt.host_label)
        assert sorted(read(url, "up" + selector).ids) == sorted(chosen)


def test_the_command_line_queries(url, capsys):
    arguments = [
        "--prometheus",
        url,
        "--query",
        "cpu",
        "--last",
        "1h",
        "--end",
        END.isoformat(),
        "--step",
        "5m",
    ]
    assert main(["inspect", *arguments, "--json"]) == 0
    receipt = json.loads(capsys.readouterr().out)
    assert (receipt["hosts"], receipt["steps"]) == (40, 13)


def test_basic_authentication_and_declared_types(tmp_path, monkeypatch):
    """The server scrapes itself, so it knows the types of its own metrics, whose past is backfilled."""
    auth = "ops", "pässword"
    (tmp_path / "web.yml").write_text(f"basic_auth_users: {{ops: '{BCRYPT_OF_PASSWORD}'}}")
    config = """
scrape_configs:
- job_name: own
  scrape_interval: 1s
  basic_auth: {{username: ops, password: pässword}}
  static_configs: [{{targets: ["127.0.0.1:{port}"]}}]
"""
    gauge, counter = "prometheus_tsdb_blocks_loaded", "prometheus_tsdb_compaction_chunk_samples_count"
    series = {f'{name}{{instance="a"}}': 60 * np.arange(241) for name in (gauge, counter)}
    flags, login = [f"--web.config.file={tmp_path / 'web.yml'}"], tuple(word.encode() for word in auth)
    with prometheus(tmp_path, series, flags=flags, config=config, auth=login) as url:
        with pytest.raises(ValueError, match="refused the credentials"):
            read(url, gauge)
        for variable, word in zip(("USER", "PASSWORD"), auth, strict=True):
            monkeypatch.setenv(f"FLEETLENS_PROMETHEUS_{variable}", word)
        wait_for(lambda: requests.get(f"{url}/api/v1/metadata", auth=login).json()["data"])
        fleet = read(url, [gauge, counter])
    assert fleet.receipt.counters == (counter,)  # which its name alone does not show
    np.testing.assert_allclose(fleet.values(counter), 1)
