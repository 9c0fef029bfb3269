import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from fleetlens.analysis.selection import ByValue
from fleetlens.export.tables import spreadsheet_csv
from fleetlens_app.cases.exports import DOCUMENTS, export
from fleetlens_app.cases.links import Notes
from fleetlens_app.cli import main
from support.sessions import Tab, write_fleet

HOSTILE = "=<b>[a](b)*c*`d`|www.e.com @f "


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    session = Tab(write_fleet(tmp_path_factory.mktemp("fleet") / "load.parquet", prefix=HOSTILE)).session
    selection = session.fleet.selection
    notes = Notes(HOSTILE, f"# {HOSTILE}\n1. two\n\n    code\n```", {selection.key: HOSTILE})
    return lambda name: export(name, session.dataset, selection, notes)


def test_the_host_list_is_the_selection(exported):
    assert exported("hosts.txt").decode().splitlines() == [f"{HOSTILE}{host:03}" for host in range(30, 40)]


def test_labels_keep_text_as_it_is_in_parquet_and_inert_in_csv(exported):
    exact, inert = (
        pd.read_parquet(io.BytesIO(exported("labels.parquet"))),
        pd.read_csv(io.BytesIO(exported("labels.csv"))),
    )
    assert exact["host"][0] == f"{HOSTILE}000"
    assert inert["host"].tolist() == ("'" + exact["host"]).tolist()
    assert inert["label"].tolist() == exact["label"].tolist()
    assert set(exact.loc[exact["group"] == HOSTILE.strip() + " ", "rack"]) == {"r3"}


def test_no_cell_or_header_can_start_a_formula():
    table = pd.DataFrame({"=h": ["=1", "+1", "-1", "@a", "\tx", " =1", "a;=1", None], "n": -1})
    rows = list(csv.reader(io.StringIO(spreadsheet_csv(table).decode("utf-8-sig"))))
    assert [row[0] for row in rows] == ["'=h", "'=1", "'+1", "'-1", "'@a", "'\tx", "' =1", "a;=1", ""]
    assert rows[1][1] == "-1"


def test_the_summary_renders_users_text_as_text(exported):
    html = MarkdownIt("gfm-like").render(exported("summary.md").decode())
    assert set(re.findall(r"<(\w+)", html)) <= {
        "h1",
        "h2",
        "h3",
        "p",
        "br",
        "ul",
        "li",
        "strong",
        "pre",
        "code",
    }
    assert (html.count("<h1>"), html.count("<code")) == (1, 1)
    assert "=&lt;b&gt;[a](b)*c*`d`|www.e.com @f 030" in html


def test_the_report_is_self_contained_and_escaped(exported):
    html = exported("report.html").decode()
    assert "rack = r3" in html
    assert "=&lt;b&gt;[a]" in html
    assert not re.search(r"=<b>|<script|src=|href=|url\(|@import", html)


def test_a_summary_says_where_its_selection_came_from(tmp_path):
    tab = Tab(write_fleet(tmp_path / "load.parquet"))
    session, state = tab.session, tab.session.fleet
    tab.do(state.drill, ByValue("zone", "a"))
    tab.do(state.regroup, compare="change", window=(60, 110))
    summary, report = (export(name, session.dataset, state.selection, Notes()).decode() for name in DOCUMENTS)
    grouping = "by load (change from baseline, step 60 to 109)"
    assert f"zone = a › {state.selection.title}, {grouping}" in MarkdownIt().render(summary)
    assert "matches 10 of these 10, and no other host." in summary
    assert f"grouped {grouping}" in report


def test_a_host_is_exported_with_its_events_before_they_are_on_screen(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (6, 1500))).add_prefix("t")
    frame.iloc[2, 900:903] += 40
    frame.assign(host=list("abcdef")).to_parquet(tmp_path / "load.parquet")
    tab = Tab(tmp_path / "load.parquet")
    session = tab.session
    session.host.open(session.dataset, "c")
    assert not session.host.fitted
    summary = export("summary.md", session.dataset, None, Notes(), session.host.to_hand_over()).decode()
    assert "<h2>c</h2>\n<ul>\n<li>step 900 to 902, regime A: load rose" in MarkdownIt().render(summary)
    tab.do(session.host.close)
    assert not session.host.to_hand_over()


def test_a_group_is_exported_with_its_rollout(tmp_path):
    tab = Tab(write_fleet(tmp_path / "load.parquet"))
    session = tab.session
    tab.do(session.host.open_group, session.fleet.selection)
    host = session.host.to_hand_over()
    summary, report = (export(name, session.dataset, None, Notes(), host).decode() for name in DOCUMENTS)
    for html in (MarkdownIt().render(summary), report):
        assert "10 of 10 hosts entered regime B: step 80." in html


def test_the_report_command_writes_one_file_and_never_over_its_data(tmp_path, capsys):
    data = str(write_fleet(tmp_path / "load.parquet"))
    assert main(["report", data, "-o", str(tmp_path / "report.html")]) == 0
    assert "rack = r3" in (tmp_path / "report.html").read_text()
    assert main(["report", data, "-o", data]) == 1
    assert "overwrite" in capsys.readouterr().err


def test_the_report_of_one_machine_has_its_events(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (2000, 2)), columns=["cpu", "latency"])
    frame.loc[900:905, "latency"] += 40
    frame.to_parquet(tmp_path / "db.parquet")
    assert main(["report", str(tmp_path / "db.parquet"), "-o", str(tmp_path / "report.html")]) == 0
    html = (tmp_path / "report.html").read_text()
    assert "latency rose" in html
    assert "Nothing unusual" not in html
