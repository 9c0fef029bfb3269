"""What 0.1.0 stored. Each link was made by that release, which also gave the hosts that it selects."""

import json
from pathlib import Path

import pytest

from fleetlens.analysis.selection import ByValue
from fleetlens_app.cases.format_1 import checked_view
from fleetlens_app.cases.links import encode, unpack
from support.sessions import Tab, write_fleet

FIXTURES = Path(__file__).parent / "fixtures"
LINKS = json.loads((FIXTURES / "links-format-1.json").read_text())


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = write_fleet(tmp_path_factory.mktemp("fleet") / "load.parquet")

    def opened(link):
        """A tab on the link, by way of the address that a first tab made of it."""
        for tab in (Tab(path), Tab(path)):
            tab.do(tab.session.restore, checked_view(unpack(link)))
            assert tab.session.jobs.error == ""
            link = encode(tab.session.view())
        return tab

    return opened


@pytest.mark.parametrize("name", LINKS)
def test_a_link_selects_the_same_hosts_under_their_name(opened, name):
    session = opened(LINKS[name]["link"]).session
    selection = session.fleet.selection
    assert " ".join(session.dataset.fleet.ids[selection.rows]) == LINKS[name]["hosts"]
    assert list(selection.level.settings.window or []) == (LINKS[name]["window"] or [])
    assert (selection.title, session.annotations.notes.names[selection.key]) == (LINKS[name]["title"], name)


def test_an_open_host_keeps_its_reference_and_the_name_of_its_regime(opened):
    session = opened(LINKS["host"]["link"]).session
    assert (session.host.host.name, session.host.judgement.reference) == ("h031", slice(0, 70))
    assert session.annotations.notes.names[session.host.fitted.traces[1].key] == "hot"


def test_a_name_that_was_not_on_screen_shows_when_its_hosts_do(opened):
    tab = opened((FIXTURES / "link-format-1.txt").read_text().strip())
    notes, state = tab.session.annotations.notes, tab.session.fleet
    assert (notes.text, notes.names[state.selection.key]) == ("Replaced.", "hot rack")
    tab.do(state.drill, ByValue("zone", "b"))
    assert tab.session.annotations.notes.names[state.level.groups[0].trace.key] == "quiet b"


def test_a_case_selects_the_hosts_of_a_finding_that_is_no_longer_found(opened):
    tab = opened(LINKS["finding"]["link"])
    case = checked_view(unpack(LINKS["finding"]["link"]), findings=[["h100", "h200"]])
    tab.do(tab.session.restore, case)
    assert tab.session.fleet.selection.rows.tolist() == [100, 200]
