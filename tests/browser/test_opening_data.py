import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from support.serving import fleetlens_serve

MARKUP = "<img src=x onerror=document.title='run'>$$x$$"


def two_levels(n_hosts=60, n_steps=200):
    """A table with a row for each host; the last ten run high."""
    values = np.random.default_rng(0).normal(10, 1, (n_hosts, n_steps))
    values[-10:] += 30
    table = pd.DataFrame(values).add_prefix("t")
    table.insert(0, "host", [f"h{number}" for number in range(n_hosts)])
    table.insert(1, "rack", ["r1"] * (n_hosts - 10) + ["r2"] * 10)
    return table


def test_an_upload_of_several_chunks_is_grouped(console, tmp_path):
    two_levels(6000).to_csv(tmp_path / "load.csv", index=False)
    assert (tmp_path / "load.csv").stat().st_size > 20e6
    console.upload(tmp_path / "load.csv")
    expect(console(".source")).to_contain_text("6,000 hosts")
    expect(console(".attribute").first).to_contain_text("r2")
    assert console.settle().extent("lines")[:2] == [-0.5, 199.5], "the axis still belongs to the earlier data"


def test_the_server_sends_nothing_twice(console):
    frames = []
    console.page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame))
    )
    console.page.reload()
    console.settle()(".card > button").first.click()
    expect(console.settle()(".lines h2")).to_have_text("Group 1")
    cards = [frame for frame in frames if isinstance(frame, str) and '["cards",' in frame]
    assert 0 < len(cards) == len(set(cards))


def test_categories_are_named_where_the_selection_stands_out_and_go_with_their_data(console, tmp_path):
    def labels():
        return console.settle().page.evaluate(
            """() => {
                const axis = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name("lines").below[0])
                return axis.compute_labels(axis.tick_coords.major[0]).items.map((label) => label.text)
            }"""
        )

    console.page.get_by_role("button", name="Open data").click()
    console.page.get_by_role("button", name="Error profiles").click()
    expect(console(".source")).to_contain_text("categories")
    assert re.search(r"E\d+", console(".findings li").first.inner_text())[0] in labels()
    two_levels().to_csv(tmp_path / "load.csv", index=False)
    console.upload(tmp_path / "load.csv")
    expect(console(".source")).to_contain_text("60 hosts")
    assert all(label.isdigit() for label in labels())


def test_a_bad_file_names_its_fault_and_the_view_stays(console, tmp_path):
    (tmp_path / "nothing.csv").touch()
    console.upload(tmp_path / "nothing.csv")
    expect(console("[data-slot=error]")).to_contain_text("nothing.csv")
    expect(console(".source")).to_contain_text("12,000 hosts")
    console(".card > button").first.click()
    expect(console(".lines h2")).to_have_text("Group 1")


def test_cancelling_leaves_the_view_as_it_was(console, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**9)
    console.upload(tmp_path / "huge.csv")
    expect(console(".status")).to_contain_text("Uploading")
    console(".status").get_by_role("button", name="Cancel").click()
    expect(console.settle()(".status")).to_be_empty()
    expect(console("[data-slot=error]")).to_be_empty()
    expect(console(".source")).to_contain_text("12,000 hosts")


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(console, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    console.upload(tmp_path / "huge.csv")
    expect(console("[data-slot=error]")).to_contain_text("2 GB")


def test_one_click_switches_between_hosts_and_metrics(console, tmp_path):
    times = pd.date_range("2026-03-14", periods=300, freq="min", name="time")
    values = np.random.default_rng(0).normal(size=(300, 3))
    pd.DataFrame(values, times, ["web-01", "web-02", "web-03"]).to_csv(tmp_path / "panel.csv")
    console.upload(tmp_path / "panel.csv")
    expect(console(".source")).to_contain_text("3 hosts")
    console(".source").get_by_role("button", name="Read columns as").click()
    expect(console(".source")).to_contain_text("3 metrics")
    expect(console(".regime").first).to_contain_text("web-02")


def test_the_zone_and_a_columns_role_can_be_corrected(console, tmp_path):
    times = pd.date_range("2026-03-14 09:00", periods=30, freq="min").repeat(2)
    table = pd.DataFrame({"time": times, "host": ["a", "b"] * 30, "cpu": range(60), "load": range(60, 0, -1)})
    table.to_csv(tmp_path / "long.csv", index=False)
    console.upload(tmp_path / "long.csv")
    expect(console(".source")).to_contain_text("2 metrics")
    console(".source .quiet").click()
    dialog = console.page.locator("#data")
    dialog.get_by_label("Time zone").fill("Asia/Tokyo")
    console.page.keyboard.press("Enter")
    expect(dialog.locator("dl")).to_contain_text("Asia/Tokyo")
    dialog.get_by_role("combobox", name="load").select_option("ignore")
    expect(console(".source")).to_contain_text("1 metric ")


def test_markup_in_names_stays_text(console, tmp_path):
    table = two_levels().melt(["host", "rack"], var_name="step", value_name="value")
    table = table.assign(
        host=MARKUP + table["host"],
        rack=MARKUP + table["rack"],
        metric=MARKUP,
        time=1773478800 + 60 * table.pop("step").str[1:].astype(int),
    ).rename(columns={"rack": MARKUP + "rack"})
    table.to_csv(tmp_path / f"{MARKUP}.csv", index=False)
    console.upload(tmp_path / f"{MARKUP}.csv")
    for place in (".source", ".controls.in-fleet", ".attribute h3", ".attribute button", ".members td"):
        expect(console(place).first).to_contain_text(MARKUP)
    console.page.mouse.move(
        *console.settle().pixel("map", *(console.data("map-dots", side)[0] for side in "xy"))
    )
    expect(console.page.locator(".bk-tooltip-row-value").first).to_contain_text(MARKUP)
    console(".attribute button").first.click()
    expect(console("nav")).to_contain_text(MARKUP)
    console.settle().open_host(MARKUP + "h55")
    console(".timeline .plot").hover()
    expect(console.page.locator(".bk-tooltip-row-label").nth(1)).to_contain_text(MARKUP)
    assert console.page.locator("img[src=x]").count() == 0
    assert console.page.title() == "FleetLens"


@pytest.mark.parametrize(
    ("files", "hosts"),
    [
        (["bitbrains_vm_days_cpu"], "41,955 hosts"),
        (["bitbrains_week", "bitbrains_week_inventory"], "499 hosts"),
    ],
)
def test_real_fleets_from_the_command_line_to_a_host(visit, reference_data, files, hosts):
    with fleetlens_serve(*(reference_data / "fleets" / f"{name}.parquet" for name in files)) as server:
        console = visit(server)
        expect(console(".source")).to_contain_text(hosts)
        assert console(".card").count() > 2
        console(".attribute button").first.click()
        expect(console("nav li")).to_have_count(2)
        console.settle()(".members td button").first.click()
        expect(console(".regime").first).to_be_visible()
        console.settle().slide("Switch penalty", 0.2)
        assert console.settle().data("ribbon", "left")
        expect(console("[data-slot=error]")).to_be_empty()
