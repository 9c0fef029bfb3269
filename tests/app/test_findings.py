"""Findings through the state and the command line: an alert's time, a stretch, and marks."""

import json

import numpy as np
import pandas as pd
import pytest

from fleetlens_app.cases.snapshot import take_snapshot
from fleetlens_app.cases.store import Cases
from fleetlens_app.cli import main
from support.sessions import Tab


@pytest.fixture(autouse=True)
def own_cases(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLENS_CASES", str(tmp_path / "cases.sqlite"))


@pytest.fixture
def write_day(tmp_path):
    def write(day=14, backup=("05:00", "06:00"), size=20, first_host=0, incident=True):
        """A backup on ten hosts, and from 14:00 an incident on one."""
        times = pd.date_range(f"2026-03-{day}", periods=288, freq="5min", name="time")
        values = np.random.default_rng(day).normal(40, 1, (288, 60))
        table = pd.DataFrame(values, times, [f"h{host:02}" for host in range(60)])
        table.iloc[times.indexer_between_time(*backup, include_end=False), first_host : first_host + 10] += (
            size
        )
        table.iloc[168:, 33] += 30 * incident
        table.melt(var_name="host", value_name="cpu", ignore_index=False).to_csv(
            path := tmp_path / f"{day}.csv"
        )
        return path

    return write


def triage(capsys, *arguments):
    status = main(["triage", *map(str, arguments), "--json"])
    return status, json.loads(capsys.readouterr().out)


def listed(tab):
    return [finding.onset for finding in tab.session.fleet.selection.listing.news]


def test_the_command_prints_each_field(write_day, capsys):
    status, result = triage(capsys, write_day())
    incident, backup = result["findings"]
    assert (status, incident["kind"], incident["metric"], incident["hosts"]) == (0, "rose", "cpu", ["h33"])
    assert (incident["onset"], incident["end"]) == ("2026-03-14T14:00:00+00:00", None)
    assert (incident["before"], incident["after"]) == pytest.approx((40, 70), abs=1.5)
    assert incident["sentence"].endswith("on h33 at 14:00, and is still up")
    assert (backup["end"], backup["id"] != incident["id"]) == ("2026-03-14T06:00:00+00:00", True)


def test_the_commands_questions_and_status(write_day, capsys):
    path = write_day()
    status, result = triage(capsys, path, "--at", "05:10", "--exit-code")
    assert (status, len(result["findings"][0]["hosts"])) == (3, 10)
    assert triage(capsys, path, "--between", "09:00", "10:00", "--exit-code")[0] == 0
    assert main(["cluster", str(path), "--between", "09:00", "10:00"]) == 0
    assert capsys.readouterr().out.startswith("Nothing unusual. Checked cpu on 60 hosts, 09:00 to 10:00, for")
    assert main(["triage", str(path), "--at", "noon", "--exit-code"]) == 1
    assert "Give a time such as" in capsys.readouterr().err


def test_an_alert_ranks_the_findings_and_is_kept_in_a_link(write_day):
    tab = Tab(path := write_day())
    state = tab.session.fleet
    tab.do(state.ask, at=62)
    assert (listed(tab), len(state.selection.rows)) == ([60, 168], 10)
    tab.do(state.show_finding, state.selection.listing.news[1].id)
    other = Tab(path)
    other.do(other.session.restore, tab.session.view())
    assert (listed(other), other.session.fleet.selection.rows.tolist()) == ([60, 168], [33])
    tab.do(state.ask, at=None)
    assert listed(tab) == [168, 60]


def test_a_stretch_limits_the_findings_and_keeps_the_selected_one(write_day):
    tab = Tab(write_day())
    state = tab.session.fleet
    tab.do(state.show_finding, state.selection.listing.news[1].id)
    pick = state.selection.pick
    tab.do(state.regroup, window=(48, 96))
    assert (listed(tab), state.selection.pick, len(state.selection.rows)) == ([60], pick, 10)
    tab.do(state.regroup, window=(108, 120))
    assert (listed(tab), state.selection.finding) == ([], None)


def test_a_link_selects_its_finding_whatever_its_rank_has_become(write_day):
    tab = Tab(path := write_day())
    tab.do(tab.session.fleet.show_finding, tab.session.fleet.selection.listing.news[1].id)
    later = Tab(write_day(incident=False))
    later.do(later.session.restore, tab.session.view())
    assert later.session.dataset.source.paths == (path,)
    assert (later.session.fleet.selection.title, len(later.session.fleet.selection.rows)) == ("Finding 1", 10)


@pytest.fixture
def marked(write_day):
    tab = Tab(write_day())
    state = tab.session.fleet
    tab.do(state.expect, state.selection.listing.news[1].id, "on-call")
    return tab


def test_a_mark_folds_a_finding_until_it_is_undone(marked):
    session = marked.session
    ((finding, (mark,)),) = session.fleet.selection.listing.expected
    assert (listed(marked), mark.author) == ([168], "on-call")
    assert (
        len(take_snapshot(session.dataset, session.fleet.selection, session.annotations.notes)["findings"])
        == 1
    )
    marked.do(marked.case_state.save)
    assert len(Cases().entries()) == 1
    marked.do(session.fleet.unexpect, finding.id)
    assert listed(marked) == [168, 60]


@pytest.mark.parametrize(
    ("night", "is_news"),
    [
        ({}, False),
        ({"backup": ("05:20", "06:40"), "size": 25}, False),
        ({"backup": ("11:00", "12:00")}, True),
        ({"backup": ("05:00", "09:00")}, True),
        ({"size": 55}, True),
        ({"size": -20}, True),
        ({"first_host": 40}, True),
    ],
)
def test_only_a_like_recurrence_is_folded(marked, write_day, capsys, night, is_news):
    status, result = triage(capsys, write_day(15, incident=False, **night), "--exit-code")
    assert (status, len(result["findings"]), len(result["expected"])) == (3 * is_news, is_news, not is_news)
