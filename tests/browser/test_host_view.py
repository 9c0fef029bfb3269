import pandas as pd
import pytest
from playwright.sync_api import expect

from fleetlens_datasets.demos import bad_rack


@pytest.fixture
def host(console):
    console(".members td button").first.click()
    expect(console(".regime").first).to_be_visible()
    return console.settle()


def picture(console):
    edges = console(".regime").evaluate_all(
        "cards => cards.map(card => card.querySelector('svg').textContent)"
    )
    return console.data("ribbon", "left"), sorted(edges)


def test_the_ribbon_switches_at_the_planted_onset_whatever_the_browsers_zone(host):
    switches = pd.to_datetime(host.data("ribbon", "left"), unit="ms", utc=True)
    assert abs(switches - bad_rack().onset).min() <= pd.Timedelta("10min")
    expect(host(".regime").last).to_contain_text("iowait")


def test_the_ribbon_follows_the_switch_penalty_during_the_drag(host):
    before = len(host.data("ribbon", "left"))
    host.slide("Switch penalty", 1, release=False)
    expect(host(".graphs .tag")).to_have_text("Preview")
    assert len(host.settle().data("ribbon", "left")) < before
    host.page.mouse.up()
    expect(host(".graphs .tag")).to_have_count(0)


def test_the_graphs_follow_the_sparsity_during_the_drag(host):
    before = host(".edge").count()
    host.slide("Sparsity", 0.05, release=False)
    expect(host(".graphs .tag")).to_have_text("Preview")
    assert host.settle()(".edge").count() > before


def test_the_result_depends_on_the_settings_and_not_on_the_path(host):
    automatic = picture(host)
    host.slide("Sparsity", 0.25)
    direct = picture(host.settle())
    assert direct != automatic
    for label, *positions in [
        ("Switch penalty", 0, 1),
        ("Sparsity", 1),
        ("Sparsity", 0, 0.25),
        ("Switch penalty", 0.5),
    ]:
        host.slide(label, *positions)
        host.settle()
    assert picture(host) == direct


def test_a_slider_let_go_where_it_started_ends_its_preview(host):
    automatic = picture(host)
    host.slide("Switch penalty", 1, 0.5)
    assert picture(host.settle()) == automatic
    expect(host(".graphs .tag")).to_have_count(0)


def test_the_number_of_regimes_and_the_window_can_be_set(host):
    host.page.get_by_label("Regimes (K)").select_option("2")
    expect(host(".regime")).to_have_count(2)
    host.page.get_by_label("Window").select_option("1")
    expect(host.settle()(".edge [marker-end]")).to_have_count(0)


def test_an_unknown_host_gets_a_suggestion_and_the_view_stays(console):
    console.page.get_by_label("Open a host by name").fill("db0001")
    console.page.keyboard.press("Enter")
    expect(console("[data-slot=error]")).to_contain_text("did you mean 'db-0001'")
    expect(console(".card").first).to_be_visible()
