from playwright.sync_api import expect

from fleetlens_app.cases.links import unpack


def test_a_groups_regimes_draw_after_a_hosts(console):
    console.open_host("db-0164")
    console("nav").get_by_role("button", name="All hosts").click()
    console(".lines").get_by_role("button", name="Regimes").click()
    expect(console(".rollout li")).to_have_count(39)
    assert console.settle().data("ribbon", "left") == []
    assert console.faults == []


def test_a_double_click_drills_once_and_a_title_reaches_the_address_as_it_is_typed(console):
    drill = console(".lines").get_by_role("button", name="Drill in")
    drill.click()
    expect(console("nav li")).to_have_count(2)
    drill.dispatch_event("click", {"detail": 2})
    console.page.get_by_role("button", name="Hand over").click()
    console.page.get_by_label("Title").fill("Hot rack")
    console.page.wait_for_url(
        lambda url: unpack(url.partition("#")[2]).get("notes", {}).get("title") == "Hot rack"
    )
    assert console.settle()("nav li").count() == 2


def test_long_breadcrumbs_and_a_long_dialog_hide_no_control(console):
    page = console.page
    page.get_by_label("Name these hosts").fill("W" * 80)
    console(".lines").get_by_role("button", name="Drill in").click()
    expect(console("nav")).to_contain_text("W" * 80)
    path, controls = console("nav").bounding_box(), console(".controls.in-fleet").bounding_box()
    assert path["y"] + path["height"] <= controls["y"]

    page.set_viewport_size({"width": 1366, "height": 300})
    console(".source button").click()
    page.locator("#receipt dd").last.scroll_into_view_if_needed()
    expect(page.locator("#data").get_by_role("button", name="Close")).to_be_in_viewport()
