import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from support.serving import fleetlens_serve

TIMES = pd.date_range("2026-03-14", periods=288, freq="5min", name="time")


@pytest.fixture
def console(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLENS_CASES", str(tmp_path / "cases.sqlite"))
    table = pd.DataFrame(np.random.default_rng(0).normal(40, 1, (288, 60)), TIMES).add_prefix("h")
    table.iloc[60:72, :10] += 20
    table.iloc[168:, 33] += 30
    table.melt(var_name="host", value_name="cpu", ignore_index=False).to_csv(tmp_path / "day.csv")
    with fleetlens_serve(tmp_path / "day.csv") as server:
        yield visit(server)


def test_one_host_is_a_line_and_an_alert_or_a_mark_reorders(console):
    page, first = console.page, console(".findings li").first
    expect(first).to_contain_text("on h33 at 14:00")
    pixels = np.array(page.evaluate("[...Bokeh.documents[0].get_model_by_name('lines-image').data.image[0]]"))
    assert 0 < np.mean(pixels >> 24 > 0) < 0.1

    page.get_by_label("Alert at").fill("05:10")
    page.keyboard.press("Enter")
    expect(first).to_contain_text("on 10 hosts from 05:00")
    console.settle().page.mouse.click(*console.pixel("lines", TIMES[170].timestamp() * 1000, 50))
    expect(first).to_contain_text("on h33")
    assert page.get_by_label("Alert at").input_value() in ("14:05", "14:10", "14:15")

    first.get_by_role("button", name="Mark expected").click()
    expect(console(".findings li")).to_have_count(1)
    expect(console(".lines .head")).to_contain_text("10 hosts")
    page.get_by_text("1 expected").click()
    page.get_by_role("button", name="Undo").click()
    expect(first).to_contain_text("on h33")

    page.get_by_label("Sensitivity").select_option("Low")
    console.settle().page.get_by_label("Alert at").fill("noon")
    page.keyboard.press("Enter")
    expect(console("[data-slot=error]").first).to_contain_text("Give a time such as")


def test_the_focus_follows_its_finding_when_the_list_reorders(console):
    console.page.get_by_role("button", name="on 10 hosts").focus()
    console.page.get_by_label("Alert at").evaluate(
        "field => { field.value = '05:10'; field.dispatchEvent(new Event('change', {bubbles: true})) }"
    )
    expect(console(".findings li").first).to_contain_text("on 10 hosts")
    expect(console(".findings li .finding").first).to_be_focused()
