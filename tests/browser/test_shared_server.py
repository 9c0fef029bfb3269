import json

from playwright.sync_api import expect

from support.console import Console
from support.serving import fleetlens_serve
from support.sessions import write_fleet


def test_a_login_guards_the_page_signs_cases_and_keeps_uploads_with_their_owner(browser, tmp_path):
    (tmp_path / "users.json").write_text(json.dumps({"first": "one", "second": "two"}))

    def log_in(console, user, password):
        console.page.get_by_label("User name").fill(user)
        console.page.get_by_label("Password").fill(password)
        console.page.keyboard.press("Enter")
        return console

    with fleetlens_serve("--demo", "errors", "--basic-auth", tmp_path / "users.json") as server:
        first = log_in(Console(browser, server.url), "first", "one")
        first(".explanation button").first.click()
        second = Console(browser, first.settle().page.url)
        expect(log_in(second, "second", "one").page.get_by_role("alert")).to_contain_text("Invalid")
        expect(log_in(second, "second", "two")("nav")).to_contain_text("cluster = c07")  # the link held
        first.upload(write_fleet(tmp_path / "mine.parquet"))
        expect(first(".source")).to_contain_text("mine.parquet")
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
