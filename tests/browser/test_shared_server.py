import json

import pytest
from playwright.sync_api import expect

from support.console import Console
from support.serving import fleetlens_serve, panel_serve
from support.sessions import write_fleet


def test_a_login_guards_the_page_signs_cases_and_keeps_uploads_with_their_owner(browser, tmp_path):
    (tmp_path / "users.json").write_text(json.dumps({"first": "one", "second": "two"}))

    with fleetlens_serve("--demo", "errors", "--basic-auth", tmp_path / "users.json") as server:
        first = Console(browser, server.url).log_in("first", "one")
        first(".explanation button").first.click()
        second = Console(browser, first.settle().page.url)
        expect(second.log_in("second", "one").page.get_by_role("alert")).to_contain_text("Invalid")
        expect(second.log_in("second", "two")("nav")).to_contain_text("cluster = c07")  # the link held
        first.upload(write_fleet(tmp_path / "mine.parquet"))
        expect(first(".source")).to_contain_text("mine.parquet")
        first.page.get_by_role("button", name="Hand over").click()
        for text in ("Everyone who can log in", "from your upload"):
            expect(first.page.locator("#handover")).to_contain_text(text)
        second.page.goto(first.settle().page.url)
        expect(second("[data-slot=error]")).to_contain_text("someone else")
        expect(second(".source")).to_contain_text("Error profiles")
        second.page.get_by_role("button", name="Hand over").click()
        second.page.get_by_role("button", name="Save case").click()
        expect(second.page.locator(".cases li").first).to_contain_text("second")
        second.page.get_by_role("button", name="Remove").first.click()
        expect(second.page.locator(".cases")).not_to_contain_text("second")
        second.page.get_by_role("button", name="Undo").click()
        expect(second.page.locator(".cases")).to_contain_text("second")
        assert first.faults == second.faults == []
        for console in (first, second):
            console.page.context.close()


def test_a_restart_is_announced_and_a_reload_brings_the_view_back(visit, tmp_path):
    path = write_fleet(tmp_path / "load.parquet")
    with fleetlens_serve(path) as server:
        console = visit(server)
        console(".explanation button").first.click()
        expect(console("nav")).to_contain_text("rack = r3")
        console.settle()
    expect(console(".offline")).to_be_visible()
    with fleetlens_serve(path, port=server.port):
        console(".offline button").click()
        expect(console(".offline")).to_be_hidden()
        expect(console("nav")).to_contain_text("rack = r3")


def test_what_is_written_while_the_server_is_down_is_not_called_saved_and_survives_a_reload(visit, tmp_path):
    path = write_fleet(tmp_path / "load.parquet")
    with fleetlens_serve(path) as server:
        console = visit(server)
        page, status = console.page, console.page.locator("#handover [data-saved]")
        page.get_by_role("button", name="Hand over").click()
        page.get_by_label("Title").fill("Hot rack")
        page.get_by_role("button", name="Save case").click()
        expect(status).to_have_text("Saved.")
    page.get_by_label("Notes").fill("Fans replaced.")
    page.get_by_role("button", name="Save case").click()
    expect(status).to_contain_text("Not saved: there is no connection")
    with fleetlens_serve(path, port=server.port):
        page.reload()
        console.settle().page.get_by_role("button", name="Hand over").click()
        expect(page.get_by_label("Notes")).to_have_value("Fans replaced.")
        page.get_by_role("button", name="Update “Hot rack”").click()
        expect(status).to_have_text("Saved.")
        revisions = page.locator(".cases details").first  # of the newest case
        revisions.get_by_text("1 earlier revision").click()
        revisions.get_by_role("button").click()
        expect(page.locator("#case")).to_contain_text("Hot rack")
        expect(page.locator("#case")).not_to_contain_text("Fans replaced.")


@pytest.mark.parametrize("serve", [panel_serve, fleetlens_serve])
def test_both_ways_of_serving_draw_the_page(visit, serve, tmp_path):
    series = [
        {
            "metric": {"instance": f"h{host}"},
            "values": [[60 * step + 1773478800, f"{host}"] for step in range(30)],
        }
        for host in range(12)
    ]
    reply = {"isPartial": True, "data": {"resultType": "matrix", "result": series}}
    (tmp_path / "cpu.json").write_text(json.dumps(reply))
    with serve(tmp_path / "cpu.json") as server:
        console = visit(server)
        expect(console(".card").first).to_be_visible()
        expect(console("[data-slot=partial]")).to_contain_text("Data is missing")
        assert len(console.data("lines-image", "x")) == 1


def test_a_triage_by_keyboard_alone(console):
    def press_on(selector, key="Enter"):
        for _ in range(300):
            if console.page.evaluate("selector => document.activeElement.matches(selector)", selector):
                console.page.keyboard.press(key)
                return console.settle()
            console.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {selector}")

    expect(press_on(".explanation button")("nav")).to_contain_text("rack = r17")
    press_on("[data-action=list-steps]")
    console.page.keyboard.type("12:00")
    expect(press_on("#stretch .in-fleet")("[data-action=clear-window]")).to_contain_text("12:00 to 23:58")
    press_on("[data-action=lower-tab][aria-pressed=false][data-value*=map], .radii .link")
    console.page.keyboard.press("Escape")
    press_on(".radii .link")
    console.page.keyboard.press("Control+A")
    console.page.keyboard.type("1000\n")
    expect(console(".radii option:checked")).to_have_text("By hand")
    expect(console(".card")).to_have_count(1)
    expect(press_on(".members td button")(".regime").first).to_be_visible()
    expect(press_on("[aria-label^=Switch][type=range]", "ArrowRight")("output").first).not_to_contain_text(
        "auto"
    )
    expect(press_on("nav button")("nav li")).to_have_count(1)
