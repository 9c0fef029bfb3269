"""A range query repeats the latest sample at each step, on both kinds of real server."""

import numpy as np
import pandas as pd
import pytest
import requests
from numpy.testing import assert_allclose

import fleetlens as fl
from support.prometheus import START, prometheus, victoria_metrics

SAMPLES = np.arange(400)
# Off the beat of every step, as "now" is.
END = pd.Timestamp(START + 4 * 3600 + 7, unit="s", tz="UTC")


@pytest.fixture(scope="module", params=[prometheus, victoria_metrics])
def url(request, tmp_path_factory):
    """Counters that rise 100/s. Each host is scraped at its own moment, every 60 or 45 s."""
    series, times = {}, {}
    for host in range(24):
        seconds = (60 if host % 2 else 45) * SAMPLES + 2 * host
        for name, rate in (("served_total", 100), ("failed_total", 3)):
            key = f'{name}{{instance="h{host:02}",job="j{host % 2}"}}'
            series[key], times[key] = 10**6 * host + rate * seconds, START + seconds
    with request.param(tmp_path_factory.mktemp("server"), series, times=times) as address:
        yield address


@pytest.mark.parametrize("step", [None, 20, 60, 100])
@pytest.mark.parametrize("query", ["served_total", 'served_total{job=~"j.*"} offset 7m'])
def test_a_steady_counter_has_its_rate_at_every_step(url, query, step):
    fleet = fl.read_prometheus(url, query, last="1h", end=END, step=step)
    assert (len(fleet), fleet.times[-1], fleet.receipt.gaps) == (24, END, 0)
    assert_allclose(fleet.values(), 100, rtol=1e-5)


def test_one_selector_for_several_counters(url):
    fleet = fl.read_prometheus(url, '{__name__=~".+_total"}', last="1h", end=END)
    assert_allclose(fleet.values("served_total"), 100, rtol=1e-5)
    assert_allclose(fleet.values("failed_total"), 3, rtol=1e-5)


def test_an_expression_over_a_raw_counter(url):
    query = 'sum by (instance) (served_total{job="j1"})'
    assert_allclose(fl.read_prometheus(url, query, last="1h", end=END, counters=[query]).values(), 100)


@pytest.mark.parametrize(("job", "step"), [("j1", 15), ("j0", 30), ("j1", 60)])
def test_a_saved_reply(url, tmp_path, job, step):
    form = {"query": f'served_total{{job="{job}"}}', "start": START + 600, "end": START + 4200, "step": step}
    (tmp_path / "reply.json").write_bytes(requests.post(f"{url}/api/v1/query_range", form).content)
    assert_allclose(fl.read(tmp_path / "reply.json").values(), 100, rtol=0.01)
