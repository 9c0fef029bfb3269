"""The fleet view's controls keep their word, with no browser."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from fleetlens.analysis.projection import principal_plane
from fleetlens.analysis.selection import ByLasso, ByName
from fleetlens.io.reader import is_inventory_of
from fleetlens.series.pixels import readable_range
from fleetlens_app.advice import with_controls
from fleetlens_app.cases.exports import export
from fleetlens_app.cli import main
from fleetlens_app.uploads import Folder
from support.sessions import write_fleet
from support.wanderer import Wanderer

VIEW = ("cards", "selection", "makeup", "explanations", "breadcrumbs", "radii_mode", "grouping")


def view(user):
    return {slot: user.html[slot] for slot in VIEW}


def selected(user):
    selection = user.session.fleet.selection
    return selection.level.fleet.ids[selection.rows].tolist()


def text(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


@pytest.fixture
def rack():
    return Wanderer(demo="rack")


@pytest.fixture(scope="module")
def week_file(reference_data, tmp_path_factory):
    week = pd.read_parquet(reference_data / "fleets/bitbrains_week.parquet")
    path = tmp_path_factory.mktemp("week") / "week.parquet"
    week[["id", "t", "cpu_pct", "mem_pct"]].to_parquet(path)
    return path


def test_a_finding_shows_every_metric_that_moved(rack):
    finding = rack.session.fleet.selection.finding
    assert rack.html["evidence"].count("<svg") == len(finding.metrics) + 1 == 4
    assert rack.html["evidence"].count("not in the finding") == 1
    for metric in finding.metrics:
        before, after, peers = re.search(
            rf"{metric} ([\d.]+) → ([\d.]+)\D*peers ([\d.]+)", text(rack.html["evidence"])
        ).groups()
        values = finding.fleet.values(metric)
        truth = (
            values[finding.rows, : finding.onset],
            values[finding.rows, finding.onset :],
            values[finding.peers, finding.onset :],
        )
        assert list(map(float, (before, after, peers))) == pytest.approx(list(map(np.median, truth)), rel=0.1)


def test_one_timeline_holds_the_findings_and_the_alert(rack):
    rack.act("alert", "15:00")
    places = dict(
        re.findall(r'class="(rank chosen|alerted)" style="left: ([\d.]+)%', rack.html["chronology"])
    )
    assert {kind: round(float(left)) for kind, left in places.items()} == {"rank chosen": 57, "alerted": 63}


def test_an_explanation_sets_the_healthy_apart_and_leads_back_to_the_finding():
    user = Wanderer(demo="errors")
    start, hosts = view(user), selected(user)
    user.act("drill-explanation", 0)
    assert len(selected(user)) == 7
    assert not set(selected(user)) & set(hosts)
    colleague = Wanderer(demo="errors")
    colleague.act("link", user.link)
    for each in user, colleague:
        each.act("climb", 0)
        assert (view(each), selected(each)) == (start, hosts)


def test_only_hosts_in_no_finding_are_fine(tmp_path):
    user = Wanderer(write_fleet(tmp_path / "load.parquet"))
    user.session.fleet.select(ByName(tuple(f"h{row:03}" for row in [*range(30, 36), *range(50, 57)])))
    user.finish()
    counts = user.session.fleet.selection.explanations.set_index("text")[["troubled", "fine"]].to_dict(
        "split"
    )
    assert dict(zip(counts["index"], counts["data"], strict=True)) == {
        "rack = r3": [4, 0],
        "rack = r5": [0, 3],
    }
    assert "4 other hosts match and are in finding 1." in text(user.html["explanations"])
    assert "3 other hosts match but are fine." in text(user.html["explanations"])


def test_a_departure_is_marked_only_in_a_metric_that_departed(rack):
    rack.act("metric", "memory")
    assert "departed" not in rack.html["selection"]
    rack.act("metric", "cpu")
    assert "departed at 13:42" in rack.html["selection"]


def test_any_or_all_metrics_group_the_hosts(rack, capsys):
    rack.act("metric", "cpu")
    start = view(rack)
    rack.act("also-metric", "iowait")
    assert "high iowait" in rack.html["cards"]
    rack.act("also-metric", "iowait")
    assert view(rack) == start
    rack.act("metric", "")
    assert len(rack.session.fleet.level.settings.metrics) == 5
    assert main(["cluster", "--demo", "rack", "--metric", "requests", "--metric", "iowait"]) == 0
    assert re.search(r"by requests and iowait.*high iowait", capsys.readouterr().out, re.DOTALL)


def test_controls_that_are_put_back_restore_real_groups(week_file):
    user = Wanderer(week_file)
    user.act("metric", "cpu_pct")
    user.act("select", 2)
    user.act("rename", [user.session.fleet.selection.key, "mine"])
    start, radii = view(user), [f"{each:.3g}" for each in user.session.fleet.level.model.radii_]
    user.act("type-radii", {"radii": [" ".join(radii)]})
    assert view(user) == start
    for by_hand in False, True:
        if by_hand:
            user.act("type-radii", {"radii": [" ".join([*radii[:-1], str(2 * float(radii[-1]))])]})
            start = view(user)
        for action, *values in [
            ("detail", -1, -3, 2, 0),
            ("compare", "change", "shape", "level"),
            ("metric", "mem_pct", "cpu_pct"),
        ]:
            for value in values:
                user.act(action, value)
                level, names = user.session.fleet.level, user.session.annotations.notes.names
                for label in (label for label, group in level.groups.items() if group.trace.key in names):
                    assert np.mean(user.session.fleet.selection.mask[level.model.labels_ == label]) > 0.5
            assert view(user) == start


def test_a_raised_stretch_is_compared_with_the_steps_before_it(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(20, 1, (400, 300)) + 40 * random.integers(0, 3, (400, 1))
    values[:20, 150:200] += 8
    pd.DataFrame(values).add_prefix("t").assign(host=[f"h{row}" for row in range(400)]).to_parquet(
        tmp_path / "cpu.parquet"
    )
    user = Wanderer(tmp_path / "cpu.parquet")
    user.act("stretch", {"step": [150, 199]})
    user.act("compare", "change")
    assert user.session.fleet.level.model.labels_.tolist() == [1] * 20 + [0] * 380
    user.act("list-steps", None)
    assert re.findall(r'value="(\d+)" selected', user.html["stretch"]) == ["150", "199"]
    assert "stretch is empty" in user.act("stretch", {"step": [7, 7]})


def test_a_lasso_keeps_its_hosts_through_other_metrics_and_a_link(rack):
    x, y = rack.session.fleet.level.map().points[:, :900].astype(float)
    (left, right), (low, high) = np.quantile([x, y], [0, 0.5], axis=1).T.tolist()
    rack.session.fleet.select(ByLasso((left, right, right, left), (low, low, high, high)))
    rack.finish()
    hosts, metric = selected(rack), rack.session.fleet.level.metric
    for other in "memory", "requests", metric:
        rack.act("metric", other)
        colleague = Wanderer(demo="rack")
        colleague.act("link", rack.link)
        assert selected(colleague) == selected(rack) == hosts


def timed_file(path):
    values = np.random.default_rng(0).normal(20, 1, (120, 100)) + 30 * (np.arange(120) % 2)[:, None]
    values[:6, 70:] += 15
    times = pd.date_range("2026-03-14", periods=100, freq="min", name="time")
    pd.DataFrame(values.T, times, [f"web-{row}" for row in range(120)]).to_csv(path)
    return path


@pytest.mark.parametrize("group", [None, 1])
def test_the_selection_stays_when_the_zone_is_corrected(tmp_path, group):
    user = Wanderer(timed_file(tmp_path / "cpu.csv"))
    if group:
        user.act("select", group)
    start = selected(user), user.session.fleet.selection.title
    assert not user.act("read-option", ["zone", "Asia/Tokyo"])
    assert (selected(user), user.session.fleet.selection.title) == start


def test_an_inventory_that_is_uploaded_later_joins(tmp_path):
    user = Wanderer(timed_file(tmp_path / "cpu.csv"))
    hosts, folder = selected(user), Folder([("hosts.csv", 1)], "")
    folder.paths[0].parent.mkdir()
    inventory = pd.DataFrame(
        {"host": [f"web-{row}" for row in range(120)], "rack": [f"r{row // 6}" for row in range(120)]}
    )
    for table in inventory.assign(cores=np.arange(120) % 4 * 8, mem_gb=np.arange(120) * 1.5), inventory:
        table.to_csv(folder.paths[0], index=False)
        assert is_inventory_of(user.session.dataset.fleet, folder.paths[0])
    assert not is_inventory_of(user.session.dataset.fleet, tmp_path / "cpu.csv")
    assert not is_inventory_of(user.session.dataset.fleet, inventory.assign(host="db-" + inventory["rack"]))
    user.session.take_upload(folder, is_inventory=True)
    assert not user.finish()
    assert selected(user) == hosts
    assert "rack = r0" in user.html["explanations"]
    assert not user.act("link", user.link)
    assert "rack = r0" in user.html["explanations"]


def test_members_are_searched_by_their_values_and_sorted_as_people_count(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 30))).add_prefix("t")
    table.assign(host=[f"vm-{row}" for row in range(90)], mem_gb=np.arange(90) * 100 + 11).to_parquet(
        tmp_path / "cpu.parquet"
    )
    user = Wanderer(tmp_path / "cpu.parquet")
    user.act("select-all", None)
    user.act("members-sort", 0)
    assert re.findall(r'id="member-vm-(\d+)"', user.html["members"]) == list(map(str, range(25)))
    user.act("members-search", "8411")
    assert re.findall(r'id="member-(.*?)"', user.html["members"]) == ["vm-84"]
    user.act("drill", None)
    assert len(user.session.fleet.level.path) == 1


def test_one_extreme_host_flattens_no_others():
    values = np.random.default_rng(0).uniform(0, 100, (200, 32)).astype(np.float32)
    values[:2] = 2_000 * values[:2] + 1e4
    assert readable_range(values) == pytest.approx((0, 100), abs=0.1)
    assert readable_range(values[2:] * np.r_[3, np.ones(197)][:, None])[1] > 250
    points = principal_plane(values).points
    assert (np.ptp(points[:, 2:], axis=1) > 0.8 * np.ptp(points, axis=1)).all()


def test_real_cards_stay_readable_beside_an_extreme_host(week_file):
    user = Wanderer(week_file)
    user.act("metric", "mem_pct")
    lines = re.findall(r'<path d="(.*?)"', user.html["cards"])
    heights = {np.median([int(y) for y in re.findall(r",(-?\d+)", line)]) for line in lines}
    assert len(heights) > len(lines) / 2


def test_exports_mark_the_selection_and_lead_with_it(tmp_path):
    user = Wanderer(write_fleet(tmp_path / "load.parquet"))
    session = user.session
    session.fleet.select(ByName(names := tuple(f"h10{row}" for row in range(5)), "Mine"))
    user.finish()
    labels, summary, report = (
        export(name, session.dataset, session.fleet.selection, session.annotations.notes)
        for name in ("labels.csv", "summary.md", "report.html")
    )
    assert tuple(pd.read_csv(io.BytesIO(labels)).query("selected")["host"]) == names
    assert summary.index(b"## Selection") < summary.index(b"## Findings")
    assert report.index(b"<h2>Selection") < report.index(b"<h2>Findings")


def test_an_error_goes_with_the_next_selection(rack):
    rack.session.fleet.select(ByLasso((1e9, 2e9, 2e9), (1e9, 1e9, 2e9)))
    rack.finish()
    assert "no hosts in that selection" in rack.html["error"]
    rack.session.fleet.select(ByName(("db-0001",)))
    rack.finish()
    assert not rack.html["error"].strip()


def test_advice_names_the_screens_controls():
    assert (
        with_controls("x; set date_order to 'ymd' or 'dmy'.")
        == "x; set “Date order” to “Year first” or “Day first”."
    )
    assert with_controls("Set zone to a place") == "Set “Time zone” to a place"
