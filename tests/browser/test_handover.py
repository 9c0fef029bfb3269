from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

from fleetlens_app.cases.links import encode, unpack
from fleetlens_datasets.demos import bad_rack
from support.prometheus import START, prometheus
from support.serving import fleetlens_serve
from support.sessions import write_fleet

MARKUP = "<img src=x onerror=document.title='run'>"


def brush(console, plot, start, stop):
    """Drag across a plot, between two fractions of its width."""
    x0, x1, y0, y1 = console.extent(plot)
    console.drag(*(console.pixel(plot, x0 + at * (x1 - x0), (y0 + y1) / 2) for at in (start, stop)))
    return console.settle()


def test_a_brushed_window_regroups_and_a_reload_loses_nothing(console):
    console(".attribute").get_by_role("button", name="db").click()
    assert console.settle()(".card .size").filter(has_text="39 ").count() == 1
    brush(console, "lines", 0.25, 0.5)
    expect(console("[data-action=clear-window]")).to_contain_text("06:0")
    assert console(".card .size").filter(has_text="39 ").count() == 0
    console.page.get_by_label("Compare", exact=False).first.select_option("change")
    console.settle()(".card > button").first.click()
    console.settle().page.get_by_label("Name these hosts").fill(MARKUP)
    console.page.keyboard.press("Enter")
    expect(console(".card").first).to_contain_text(MARKUP)

    before = console.settle()(".toolbar").inner_text(), console("main.in-fleet").inner_text()
    console.page.reload()
    assert (console.settle()(".toolbar").inner_text(), console("main.in-fleet").inner_text()) == before


def test_back_returns_to_notes_that_other_data_replaced(console):
    page = console.page
    page.get_by_label("Name these hosts").fill("Hot rack")
    page.keyboard.press("Enter")
    console.settle().page.get_by_role("button", name="Open data").click()
    page.get_by_role("button", name="Error profiles").click()
    expect(console(".source")).to_contain_text("Error profiles")
    console.settle().page.go_back()
    expect(page.get_by_label("Name these hosts")).to_have_value("Hot rack")
    console.settle().page.go_forward()
    expect(console(".source")).to_contain_text("Error profiles")


def test_an_upload_survives_a_reload(console, tmp_path):
    console.upload(write_fleet(tmp_path / "mine.parquet"))
    expect(console(".source")).to_contain_text("mine.parquet")
    console.settle().page.reload()
    expect(console.settle()(".source")).to_contain_text("mine.parquet")


def test_a_groups_regimes_stack_a_ribbon_for_each_host(console):
    demo = bad_rack()
    console(".lines").get_by_role("button", name="Regimes").click()
    expect(console(".rollout li")).to_have_count(39)
    assert sorted(console.settle().data("stack", "host")) == sorted(demo.fleet.ids[demo.affected])
    expect(console(".rollout li").first).to_contain_text("13:")
    top = console.data("stack", "host")[-1]
    x0, x1, _, _ = console.extent("timeline")
    middle = (console.data("stack", "top")[-1] + console.data("stack", "bottom")[-1]) / 2
    console.page.mouse.click(*console.pixel("timeline", (x0 + x1) / 2, middle))
    expect(console("nav")).to_contain_text(top)


def test_a_saved_case_is_recalled_exported_and_outlives_its_file(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLENS_CASES", str(tmp_path / "cases.sqlite"))
    path = write_fleet(tmp_path / "load.parquet")
    with fleetlens_serve(path) as server:
        page = visit(server).page
        page.get_by_role("button", name="Hand over").click()
        page.get_by_label("Title").fill("Hot rack")
        page.get_by_label("Notes").fill(MARKUP)
        page.get_by_role("button", name="Save case").click()
        expect(page.locator("#handover")).to_contain_text("Saved.")
        with page.expect_download() as download:
            page.get_by_role("button", name="Host list").click()
        assert Path(download.value.path()).read_text().split() == [f"h0{host}" for host in range(30, 40)]

        second = visit(server)
        expect(second(".seen")).to_contain_text(MARKUP)
        path.unlink()
        second(".seen button").click()
        for text in ("source is gone", MARKUP, "rack = r3"):
            expect(second.page.locator("#case")).to_contain_text(text)
        assert second.page.locator("img[src=x]").count() == 0
        with second.page.expect_download() as download:
            second.page.locator("#case").get_by_role("button", name="Host list").click()
        assert Path(download.value.path()).read_text().split() == [f"h0{host}" for host in range(30, 40)]


def test_files_of_the_data_folder_open_and_a_link_to_any_other_does_not(visit, tmp_path):
    (tmp_path / "data").mkdir()
    write_fleet(tmp_path / "data" / "offered.parquet")
    write_fleet(tmp_path / "private.parquet")
    with fleetlens_serve("--demo", "errors", "--data-folder", tmp_path / "data") as server:
        console = visit(server)
        console.page.get_by_role("button", name="Open data").click()
        console.page.get_by_label("Files on the server").select_option("offered.parquet")
        console.page.get_by_role("button", name="Open", exact=True).click()
        expect(console(".source")).to_contain_text("offered.parquet")
        console.page.goto(server.url + "#" + encode({"source": {"files": ["../private.parquet"]}}))
        expect(console("[data-slot=error]")).to_contain_text("does not offer")


def test_a_link_opens_though_the_page_rewrites_its_address_at_that_moment(console):
    console.page.evaluate(
        """(link) => {
            const own = location.href
            location.hash = link
            history.replaceState(null, "", own)
        }""",
        encode({"source": {"demo": "errors"}}),
    )
    expect(console(".source")).to_contain_text("Error profiles")


def test_prometheus_is_queried_and_refreshed_and_its_secret_stays_out_of_the_page(
    visit, tmp_path, monkeypatch
):
    monkeypatch.setenv("FLEETLENS_PROMETHEUS_TOKEN", "hunter2")
    series = {f'cpu{{instance="h{host}"}}': [host + step % 3 for step in range(61)] for host in range(12)}
    with prometheus(tmp_path, series) as url, fleetlens_serve("--prometheus", url) as server:
        console = visit(server)
        page = console.page
        expect(console("[data-slot=error]")).to_contain_text("no series in that range")
        page.get_by_role("button", name="Open data").click()
        page.get_by_label("PromQL").fill("cpu{")
        page.get_by_label("Range").fill("1h")
        page.get_by_label("Ending").fill(pd.Timestamp(START + 3600, unit="s").isoformat())
        page.get_by_role("button", name="Run query").click()
        expect(page.locator("#data .banner")).to_contain_text("parse error")
        page.get_by_label("PromQL").fill("cpu")
        page.get_by_role("button", name="Run query").click()
        expect(console(".source")).to_contain_text("12 hosts")
        link = unpack(console.settle().page.url.partition("#")[2])
        assert "hunter2" not in str(link) + page.content() + server.log.read_text()
        page.get_by_role("button", name="Refresh").click()
        expect(console("[data-slot=error]")).to_contain_text("no series matched")
        expect(console(".source")).to_contain_text("12 hosts")
