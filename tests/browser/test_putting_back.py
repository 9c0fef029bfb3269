"""A control that is moved and put back restores the view."""

import random

import pytest
from playwright.sync_api import expect


def picture(console):
    slots = [
        "breadcrumbs",
        "grouping",
        "findings",
        "chronology",
        "cards",
        "selection",
        "explanations",
        "members",
    ]
    console.settle()
    html = {slot: console(f"[data-slot={slot}]").text_content() for slot in slots}
    return html, console.data("medians", "own"), console.data("radius-handles", "y"), console.extent("lines")


def choose(label, other):
    def there_and_back(console):
        control = console.page.get_by_label(label, exact=False).locator("visible=true").first
        first = control.input_value()
        control.select_option(other)
        yield
        control.select_option(first)

    return there_and_back


def detail(console):
    console.slide("Coarser or finer", 0)
    yield
    console.slide("Coarser or finer", 1, 0.5)


def second_metric(console):
    for _ in range(2):
        console.page.get_by_label("Several metrics at once").click()
        console.page.get_by_role("checkbox", name="memory").click()
        console.page.keyboard.press("Escape")
        yield


def radius(console):
    x, y = (console.data("radius-handles", side)[-1] for side in "xy")
    left, top = console.pixel("radii", x, y)
    console.drag((left, top), (left, top + 25))
    yield
    moved = min(
        zip(*(console.data("radius-handles", side) for side in "xy"), strict=True),
        key=lambda dot: abs(console.pixel("radii", *dot)[1] - top - 25),
    )
    console.drag(console.pixel("radii", *moved), (left, console.pixel("radii", x, y)[1] + 1))


def stretch(console):
    x0, x1, y0, y1 = console.extent("lines")
    console.drag(*(console.pixel("lines", x0 + at * (x1 - x0), (y0 + y1) / 2) for at in (0.4, 0.9)))
    yield
    console("[data-action=clear-window]").click()


def search(console):
    console.page.get_by_label("Search members").fill("7")
    yield
    console.page.get_by_label("Search members").fill("")


def drill(console):
    console("[data-action=drill]").click()
    yield
    console("[data-action=climb]").click()


def host(console):
    console(".members td button").first.click()
    yield
    console.page.go_back()


def alert(console):
    console.page.get_by_label("Alert at").fill("15:00")
    console.page.keyboard.press("Enter")
    yield
    console("[data-action=clear-alert]").click()


MOVES = [
    choose("Group by", "requests"),
    choose("Compare", "shape"),
    choose("Sensitivity", "1.4"),
    choose("How the radii are chosen", "kdis"),
    *(detail, second_metric, radius, stretch, search, drill, host, alert),
]


@pytest.mark.parametrize(("seed", "start"), [(0, ".finding"), (1, ".card [data-action=select]")])
def test_each_control_is_put_back(console, seed, start):
    console(start).first.click()
    console.settle().show_map()
    before = picture(console)
    for move in random.Random(seed).sample(MOVES, len(MOVES)):
        for _ in move(console):
            console.settle()
        assert picture(console) == before, move


def test_back_leads_one_level_up_and_keeps_what_was_written(console):
    console("[data-action=drill]").click()
    console.settle()(".members td button").first.click()
    console.settle()(".regime .rename").first.fill("calm")
    console.page.keyboard.press("Enter")
    for depth in 2, 1:
        console.settle().page.go_back()
        expect(console("nav li")).to_have_count(depth)
    for depth in 2, 3:
        console.settle().page.go_forward()
        expect(console("nav li")).to_have_count(depth)
    expect(console(".regime .rename").first).to_have_value("calm")
