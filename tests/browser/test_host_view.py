import numpy as np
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
    assert abs(switches - bad_rack().onset).min() <= pd.Timedelta("1min")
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


def test_an_event_shows_its_contributions_and_lights_the_broken_edge(console, tmp_path):
    rng = np.random.default_rng(0)
    requests, other, noise = rng.normal(size=(3, 3000))
    latency = requests + 0.1 * noise
    requests[2000], latency[2000] = 1.5, -1.5
    table = pd.DataFrame({"requests": requests + 9, "latency": latency + 9, "memory": other + 9})
    table.to_parquet(tmp_path / "db.parquet")
    console.upload(tmp_path / "db.parquet")
    expect(console(".events li")).to_have_count(1)
    expect(console(".events li")).to_contain_text("stopped following")
    expect(console(".shares")).to_contain_text("latency")
    expect(console(".regime .broken")).to_have_count(1)
    assert 1995 <= console.settle().data("events", "left")[0] <= 2005


def test_a_healthy_host_says_so(console):
    expect(console.open_host("web-0001")(".events")).to_contain_text("Nothing unusual")


def test_a_stretch_can_be_marked_as_normal(host):
    before = host.data("score", "y")
    x0, x1, _, _ = host.extent("timeline")
    host.drag(*(host.pixel("timeline", x0 + at * (x1 - x0), -1) for at in (0.25, 0.5)))
    expect(host("[data-action=clear-reference]")).to_contain_text("Normal: 06:0")
    assert host.settle().data("score", "y") != before
    host("[data-action=clear-reference]").click()
    assert host.settle().data("score", "y") == before


def test_many_metrics_turn_pages_and_an_events_own_come_first(console, tmp_path):
    values = np.random.default_rng(0).normal(size=(2000, 20))
    values[:, 19] = values[:, 18] + 0.1 * values[:, 19]
    values[1500, 18:] = 2, -2
    pd.DataFrame(values).add_prefix("m").add_suffix("_ms").to_parquet(tmp_path / "wide.parquet")
    console.upload(tmp_path / "wide.parquet")
    expect(console(".events li")).to_have_count(1)
    seen = console.settle().data("lane-names", "text")[1:]
    assert {name[:3] for name in seen[:2]} == {"m18", "m19"}
    while (onward := console.page.get_by_label("Next metrics")).is_enabled():
        onward.click()
        seen += console.settle().data("lane-names", "text")[1:]
    assert len(set(seen)) == len(seen) == 20
    expect(console(".graphs .foot")).to_contain_text("14 most connected of 20")
    expect(console(".regime .broken")).to_have_count(1)


def test_a_click_on_the_scores_chooses_the_number_of_regimes(host):
    expect(host(".counts [aria-pressed=true]")).to_have_text(str(host(".regime").count()))
    expect(host(".comparison")).to_contain_text("iowait")
    host.page.get_by_label("Use 1 regime", exact=True).click()
    expect(host(".regime")).to_have_count(1)
    expect(host(".comparison")).to_contain_text("only one regime")


def test_the_three_diagnostic_plots(host):
    host.page.get_by_role("button", name="Diagnostics").click()
    expect(host(".in-diagnostics .bk-Figure")).to_have_count(3)


def test_an_event_comes_into_view_when_it_is_clicked(host):
    x0, x1, _, _ = host.extent("timeline")
    host.page.mouse.move(*host.pixel("timeline", x0 + 0.4 * (x1 - x0), -1))
    for _ in range(6):
        host.page.mouse.wheel(0, -400)
    left = host.settle().data("events", "left")[1]
    assert host.extent("timeline")[0] > left
    host(".events li button").nth(1).click()
    low, high, _, _ = host.settle().extent("timeline")
    assert low <= left < high


def test_the_peers_band_lies_behind_each_lane(host):
    expect(host(".timeline .head")).to_contain_text("peers")
    assert {int(-y) for y in host.data("peer-band", "y") if y is not None and y == y} == set(range(5))
