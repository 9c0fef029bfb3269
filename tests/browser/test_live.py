"""A page on a Prometheus that goes on receiving."""

import time
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from fleetlens_datasets.clusters import make_cluster
from fleetlens_datasets.exporters import raw_series
from support.prometheus import serving
from support.remote_write import write
from support.serving import fleetlens_serve


@pytest.fixture
def live(tmp_path):
    """A server that holds all up to the onset, a function that gives it the rest, and the cluster."""
    cluster = make_cluster(
        "neighbour", hours=3, end=pd.Timestamp(time.time() // 30 * 30, unit="s", tz="UTC").isoformat()
    )
    series, cut = list(raw_series(cluster)), cluster.onset - 6

    def send(part):
        write(url, cluster.seconds[part], [(labels, values[part]) for labels, values in series])

    with serving(tmp_path) as url, fleetlens_serve("--prometheus", url) as server:
        send(slice(cut))
        yield server, lambda: send(slice(cut, None)), cluster


def test_the_page_opens_on_an_answer_and_a_refresh_marks_the_news_and_moves_nothing(visit, live):
    server, send_the_rest, cluster = live
    console = visit(server)
    page, x_range = console.page, "Bokeh.documents[0].get_model_by_name('lines').x_range"
    expect(console(".findings")).to_contain_text("Nothing unusual")
    expect(console(".live")).to_contain_text("min old")
    page.get_by_label("Group by").select_option("memory")
    console.settle()(".card .drill").first.click()
    console.settle().page.evaluate(
        f"{x_range}.setv({{start: {x_range}.start + 6e5, end: {x_range}.end - 6e5}})"
    )
    before = (
        [console.settle()(part).inner_text() for part in ("nav li:last-child", ".lines .head")],
        page.evaluate(f"{x_range}.end"),
    )

    send_the_rest()
    page.evaluate("document.querySelector('[data-interval]').dataset.interval = 1")
    expect(console(".findings li").first).to_contain_text("New latency")

    assert console.settle()("nav li").last.inner_text().replace(", as it was", "") == before[0][0]
    assert console(".lines .head span").inner_text() in before[0][1]
    assert (page.get_by_label("Group by").input_value(), page.evaluate(f"{x_range}.end")) == (
        "memory",
        before[1],
    )
    console(".findings .finding").first.click()
    expect(console(".findings .new")).to_have_count(0)

    page.get_by_label("Show").select_option("Nodes")
    expect(console("nav")).to_contain_text("All nodes")
    console.settle().page.reload()
    expect(console("nav")).to_contain_text("All nodes")

    alert = pd.Timestamp(cluster.seconds[cluster.onset + 10], unit="s", tz="UTC")
    page.goto(f"{server.url}?{urlencode({'at': alert.isoformat(), 'match': 'namespace="shop"'})}")
    expect(console(".source")).to_contain_text("60 pods")
    expect(console(".findings li").first).to_contain_text("node-01")
    expect(page.get_by_label("Alert at")).to_have_value(f"{alert:%H:%M}")

    page.get_by_role("button", name="Open data").click()
    page.get_by_label("Search the signals").fill("p99")
    expect(page.locator(".signals label:visible")).to_have_count(1)
