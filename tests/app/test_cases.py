import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fleetlens_app.cases.exports import export_saved
from fleetlens_app.cases.store import Cases
from fleetlens_app.rendering import render
from support.sessions import Tab, write_fleet

FORMAT_1 = Path(__file__).parent / "fixtures" / "cases-format-1.sqlite"


def save(cases, title, **details):
    return cases.save({"title": title, "notes": "n"}, {}, [], data_digest="", **details)


@pytest.fixture
def cases(tmp_path):
    return Cases(tmp_path / "data" / "cases.sqlite")


def test_the_first_released_format_opens_whole(tmp_path):
    cases = Cases(Path(shutil.copy(FORMAT_1, tmp_path)))
    (entry,) = cases.entries()
    assert (entry.title, entry.notes) == ("Rack r3 ran hot", "Fans replaced.\nWatch it – 温度.")
    page = render("case.html", case=cases.open(entry.id), caveat="")
    assert all(text in page for text in ("Fans replaced.", "rack = r3", "hot rack", "h030"))

    tab = Tab(write_fleet(tmp_path / "load.parquet"), cases=cases)
    assert [found.id for found, _ in tab.case_state.similar] == [entry.id]
    tab.do(tab.case_state.open, entry.id)
    assert (tab.session.jobs.error, tab.case_state.opened.caveat) == ("", "")
    assert tab.session.fleet.level.scope.title == "zone = a"
    assert tab.session.annotations.notes.text == entry.notes


def test_saves_at_the_same_moment_all_survive(cases):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: save(Cases(cases.path), f"case {number}"), range(24)))
    assert {entry.title for entry in cases.entries()} == {f"case {number}" for number in range(24)}


def test_two_revisions_of_one_case_are_both_listed(cases):
    first = save(cases, "first")
    save(cases, "mine", revises=first)
    save(cases, "theirs", revises=first)
    assert [entry.title for entry in cases.entries()] == ["theirs", "mine"]
    assert cases.open(first).entry.title == "first"


def test_a_removed_case_is_neither_listed_nor_recalled_until_it_is_brought_back(cases, tmp_path):
    tab = Tab(write_fleet(tmp_path / "load.parquet"), cases=cases)
    tab.do(tab.case_state.save)
    (entry,) = tab.case_state.entries
    tab.do(tab.case_state.remove, entry.id)
    assert (tab.case_state.entries, tab.case_state.similar, tab.case_state.removed) == ([], [], entry)
    tab.do(tab.case_state.bring_back, entry.id)
    assert tab.case_state.entries == [found for found, _ in tab.case_state.similar] == [entry]


def test_removing_a_case_spares_a_revision_saved_meanwhile(cases):
    first = save(cases, "first")
    save(cases, "theirs", revises=first)
    for change in (cases.remove, cases.bring_back):
        change(first)
        assert [entry.title for entry in cases.entries()] == ["theirs"]


def test_a_kill_during_saves_loses_none_that_returned(cases):
    script = f"""
from pathlib import Path
from fleetlens_app.cases.store import Cases
for _ in range(500):
    snapshot = {{"title": "t", "notes": "", "bulk": "x" * 300_000}}
    print(Cases(Path({str(cases.path)!r})).save(snapshot, {{}}, [], data_digest=""), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as saver:
        returned = {int(saver.stdout.readline()) for _ in range(10)}
        saver.kill()
    listed = {entry.id for entry in cases.entries()}
    assert returned <= listed
    assert all(len(cases.open(number).snapshot["bulk"]) == 300_000 for number in listed)
    assert save(cases, "after") == max(listed) + 1


def test_a_full_disk_gives_a_message_and_keeps_the_earlier_cases(cases, monkeypatch):
    save(cases, "earlier")
    connect = sqlite3.connect

    def on_a_full_disk(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 3")
        return database

    monkeypatch.setattr(sqlite3, "connect", on_a_full_disk)
    with pytest.raises(ValueError, match=r"not saved.*disk is full"):
        save(cases, "x" * 100_000)
    assert [entry.title for entry in cases.entries()] == ["earlier"]


def test_a_newer_format_is_left_alone(cases):
    save(cases, "earlier")
    with closing(sqlite3.connect(cases.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="newer FleetLens"):
        save(cases, "later")


@pytest.mark.parametrize(
    ("change", "caveat"),
    [
        (Path.touch, ""),
        (Path.unlink, "source is gone"),
        (lambda path: write_fleet(path, seed=1), "has changed"),
    ],
)
def test_a_case_opens_whatever_became_of_its_source(cases, tmp_path, change, caveat):
    path = write_fleet(tmp_path / "load.parquet")
    tab = Tab(path, cases=cases)
    tab.session.annotations.write(text="Fans replaced.")
    tab.do(tab.case_state.save)
    change(path)
    later = Tab(path, cases=cases)
    later.do(later.case_state.open, cases.entries()[0].id)
    opened = later.case_state.opened
    assert caveat in opened.caveat
    assert bool(opened.caveat) == bool(caveat)
    assert opened.case.snapshot["notes"] == later.session.annotations.notes.text == "Fans replaced."
    assert "r3" in json.dumps(opened.case.snapshot["findings"][0])


def test_the_same_trouble_elsewhere_recalls_the_case_and_other_trouble_does_not(cases, tmp_path):
    def open_day(name, **incident):
        (tmp_path / name).mkdir()
        return Tab(write_fleet(tmp_path / name / "load.parquet", **incident), cases=cases)

    monday = open_day("monday")
    monday.do(monday.case_state.save)
    assert [why for _, why in open_day("tuesday", seed=1, rack=20, onset=40).case_state.similar] == [
        "the same pattern"
    ]
    assert not open_day("wednesday", seed=2, rack=20, rise=-15).case_state.similar


def test_saving_makes_a_new_case_and_updating_keeps_the_revisions_at_hand(cases, tmp_path):
    tab = Tab(path := write_fleet(tmp_path / "load.parquet"), cases=cases)
    for title in ("first", "second", "second"):
        tab.session.annotations.write(title=title)
        tab.do(tab.case_state.save)
    colleague = Tab(path, cases=cases)
    colleague.do(colleague.session.restore, tab.session.view())
    colleague.session.annotations.write(title="theirs")
    colleague.do(colleague.case_state.save)
    assert [entry.title for entry in cases.entries()] == ["theirs", "second", "first"]
    tab.session.annotations.write(title="revised")
    tab.do(tab.case_state.save, update=True)
    titles = [[entry.title for entry in history] for history in tab.case_state.histories]
    assert titles == [["revised", "second"], ["theirs"], ["first"]]


def test_a_case_exports_all_of_its_hosts_without_its_source(cases, tmp_path):
    values = np.random.default_rng(0).normal(20, 1, (9000, 120))
    values[:2500, 80:] += 30
    hosts = pd.Index([f"h{host:04}" for host in range(9000)], name="host")
    pd.DataFrame(values, hosts).add_prefix("t").to_parquet(path := tmp_path / "load.parquet")
    tab = Tab(path, cases=cases)
    tab.do(tab.case_state.save)
    path.unlink()
    snapshot = cases.open(1).snapshot
    assert export_saved("hosts.txt", snapshot).decode().split() == hosts[:2500].tolist()
    for name in ("selector.promql", "summary.md", "report.html"):
        assert b"h2499" in export_saved(name, snapshot)


def test_a_save_fails_and_changes_nothing_whichever_page_is_zeroed(cases):
    for number in range(6):
        cases.save({"title": f"case {number}", "notes": "", "bulk": "x" * 9000}, {}, [], data_digest="")
    intact = cases.path.read_bytes()
    for start in range(0, len(intact), 4096):
        cases.path.write_bytes(damaged := intact[:start] + bytes(4096) + intact[start + 4096 :])
        with pytest.raises(ValueError, match="The case was not saved"):
            save(cases, "later")
        assert cases.path.read_bytes() == damaged


def test_a_file_of_format_1_takes_more_cases_and_exports_its_own(tmp_path):
    cases = Cases(Path(shutil.copy(FORMAT_1, tmp_path)))
    before = cases.open(cases.entries()[0].id)
    save(cases, "later")
    assert cases.open(before.entry.id) == before
    assert b"h030" in export_saved("selector.promql", before.snapshot)
