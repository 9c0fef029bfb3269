"""Three incidents, each from the first screen to its cause in at most three clicks."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from fleetlens_datasets.demos import bad_rack
from support.serving import fleetlens_serve


def test_error_profiles_point_to_one_cluster_on_one_version(console):
    console.page.get_by_role("button", name="Open data").click()
    console.page.get_by_role("button", name="Error profiles").click()
    expect(console(".source")).to_contain_text("100 categories")
    expect(console(".explanation button").first).to_have_text("cluster = c07 and version = 4.1")
    console(".explanation button").first.click()
    expect(console("nav")).to_contain_text("cluster = c07 and version = 4.1")


def test_one_bad_rack_among_46000_hosts_regrouped_by_a_second_metric(visit, tmp_path):
    fleet = bad_rack(46_000, seed=5).fleet
    for metric in ("cpu", "iowait"):
        values = pd.DataFrame(
            fleet.values(metric)[:, ::3], fleet.ids, fleet.times[::3].map(pd.Timestamp.isoformat)
        )
        fleet.attributes.join(values).to_parquet(tmp_path / f"{metric}.parquet")
    with fleetlens_serve(tmp_path / "cpu.parquet", tmp_path / "iowait.parquet") as server:
        console = visit(server)
        expect(console(".findings li").first).to_contain_text("13:42")
        console(".explanation").get_by_role("button", name="rack = r17").click()
        expect(console("nav li").last).to_contain_text("41")
        metric = console.page.get_by_label("Group by")
        metric.select_option("cpu" if metric.input_value() == "iowait" else "iowait")
        expect(console.settle()(".card .size").last).to_contain_text("2 ")  # the rack's two healthy hosts


def test_a_databases_latency_starts_to_follow_io_wait(console):
    console(".members td button").first.click()
    event = console(".events li").first
    expect(event).to_contain_text("follow")
    expect(event).to_contain_text("latency")
    expect(event).to_contain_text("iowait")
    expect(event).to_contain_text("13:42 to")


def test_a_fresh_incident_needs_no_brushing(visit, tmp_path):
    rng = np.random.default_rng(3)
    values = (
        40
        + 10 * np.sin(np.arange(1440) / 230)
        + rng.normal(0, 5, (10_000, 1))
        + rng.normal(0, 2, (10_000, 1440))
    )
    values[500:520, -10:] += 15
    times = pd.date_range("2026-03-14", periods=1440, freq="min").map(pd.Timestamp.isoformat)
    table = pd.DataFrame(
        values.astype(np.float32), pd.Index([f"h{row}" for row in range(10_000)], name="host"), times
    )
    table.to_parquet(tmp_path / "cpu.parquet")
    with fleetlens_serve(tmp_path / "cpu.parquet") as server:
        console = visit(server)
        expect(console(".findings li").first).to_contain_text("20 hosts")
        expect(console(".findings li").first).to_contain_text("23:50")
