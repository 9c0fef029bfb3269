import gc
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fleetlens_app.offer import Offer
from fleetlens_app.source import Query, Source
from fleetlens_app.state.link import decode, encode
from fleetlens_app.state.selection import ByExplanation, ByFinding, ByGroup, ByLasso, ByValue
from fleetlens_app.uploads import Folder
from support.sessions import Tab, write_fleet
from support.wanderer import Wanderer

RACK_3 = [f"h0{host}" for host in range(30, 40)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("fleet") / "load.parquet")


@pytest.mark.parametrize(
    "pick",
    [
        ByGroup(0),
        ByValue("zone", "a"),
        ByFinding(0),
        ByExplanation(ByFinding(0), 0),
        ByLasso((-1e6, 0, 0), (0, 1e6, -1e6)),
    ],
)
def test_a_link_restores_path_settings_selection_host_and_names(path, pick):
    tab, other = Tab(path), Tab(path)
    state = tab.session.fleet
    tab.do(state.drill, pick)
    tab.do(state.regroup, compare="shape", window=(60, 110))
    tab.do(state.regroup, detail=2)
    tab.do(state.select, ByGroup(0))
    tab.do(tab.session.host.open, state.level.fleet, "h031")
    tab.do(tab.session.host.refit, n_regimes=2, switch_penalty=30.0)
    tab.do(tab.session.host.judge_against, slice(0, 70))
    tab.session.notebook.rename(state.selection.key, "mine")

    link = json.dumps(tab.session.view())
    other.do(other.session.restore, json.loads(link))
    assert json.dumps(other.session.view()) == link
    np.testing.assert_array_equal(other.session.fleet.selection.rows, state.selection.rows)
    np.testing.assert_array_equal(
        other.session.host.judgement.review.scores, tab.session.host.judgement.review.scores
    )
    assert str(path.parent) not in link


def test_a_link_keeps_the_regimes_letters_and_the_chosen_event(tmp_path):
    values = np.random.default_rng(0).normal(50, 1, (600, 2))
    values[400:] += 20
    values[100, 0] += 40
    pd.DataFrame(values, columns=["cpu", "latency"]).to_parquet(path := tmp_path / "db.parquet")
    tab, other = Tab(path), Tab(path)
    host, restored = tab.session.host, other.session.host
    host.choose_event(host.judgement.review.events[1])
    view = json.loads(json.dumps(tab.session.view()))
    view["host"]["numbers"] = numbers = [number + 1 for number in host.fitted.numbers]
    other.do(other.session.restore, view)
    assert restored.fitted.numbers == numbers
    assert restored.event is restored.judgement.review.events[1]


def test_a_link_that_fails_or_is_cancelled_leaves_the_address_and_receipt_of_the_view(path):
    user = Wanderer(path)
    own, receipt = user.link, user.slots["receipt"]
    user.link = None
    user.session.restore({"source": {"demo": "errors"}})
    user.act("cancel", None)
    assert (user.link, user.slots["receipt"]) == (own, receipt)
    user.link = None
    assert "no zone" in user.act("link", encode({"source": {"files": [path.name], "options": {"zone": "?"}}}))
    assert user.link == own
    assert "What was read" in user.slots["receipt"]


def test_a_name_follows_its_group_through_a_recut(path):
    tab = Tab(path)
    state, notebook = tab.session.fleet, tab.session.notebook
    notebook.rename(state.level.groups[0].key, "web")
    tab.do(state.regroup, window=(0, 60))
    assert state.level.groups[0].size >= 245
    assert notebook.notes.names[state.level.groups[0].key] == "web"


def test_tabs_share_one_copy_of_a_fleet_but_not_their_selections(path):
    first, second = Tab(path), Tab(path)
    first.do(first.session.fleet.select, ByGroup(0))
    assert first.session.dataset is second.session.dataset
    assert second.session.fleet.selection.pick == ByFinding(0)


@pytest.mark.parametrize(
    "damage",
    [
        {"source": 5},
        {"path": [{}]},
        {"path": [{"settings": {"metric": "load"}, "pick": {"by": "finding", "rank": 99}}]},
        {"notes": {"x": 1}},
        {"host": {}} | {"path": 7},
    ],
)
def test_a_damaged_link_gets_a_message_and_the_view_stays(path, damage):
    tab = Tab(path)
    selection = tab.session.fleet.selection
    tab.do(tab.session.restore, tab.session.view() | damage)
    assert "link is damaged" in tab.session.jobs.error
    assert tab.session.fleet.selection is selection


@pytest.fixture
def offer(tmp_path):
    (tmp_path / "data/sub").mkdir(parents=True)
    for name in ("secret.csv", "start.csv", "data/sub/cpu.csv", "data/.env"):
        (tmp_path / name).touch()
    (tmp_path / "data/link.csv").symlink_to(tmp_path / "secret.csv")
    return Offer(Source((tmp_path / "start.csv",)), "http://127.0.0.1:1", tmp_path / "data")


def test_offered_files_resolve(offer, tmp_path):
    assert offer.listing() == ["sub/cpu.csv"]
    source = Source((tmp_path / "data/sub/cpu.csv",), {"inventory": tmp_path / "start.csv", "zone": "UTC"})
    assert offer.resolve(json.loads(json.dumps(offer.describe(source))), "") == source


@pytest.mark.parametrize(
    "name", ["../secret.csv", "sub/../../secret.csv", "link.csv", ".env", "sub", "{tmp}/secret.csv"]
)
def test_no_other_file_resolves(offer, tmp_path, name):
    name = name.format(tmp=tmp_path)
    for link in ({"files": [name]}, {"files": ["start.csv"], "options": {"inventory": name}}):
        with pytest.raises(ValueError, match="does not offer"):
            offer.resolve(link, "")


def test_a_link_cannot_name_a_server(offer):
    link = offer.describe(Source(query=Query(offer.prometheus, ("up",))))
    assert offer.prometheus not in json.dumps(link)
    assert offer.resolve(link | {"url": "http://127.0.0.1:2"}, "").query.url == offer.prometheus
    with pytest.raises(ValueError, match="without --prometheus"):
        Offer(Source()).resolve(link, "")


def test_an_upload_stays_with_its_owner_and_goes_with_its_last_reference(offer):
    folder = Folder([("..\\..\\cpu.csv", 1)], owner="first")
    link, place = offer.describe(Source(folder.paths, upload=folder)), folder.paths[0].parents[1]
    assert offer.resolve(link, "first").paths == (place / "0" / "cpu.csv",)
    with pytest.raises(ValueError, match="someone else"):
        offer.resolve(link, "second")
    del folder
    assert not place.exists()


def named_hosts(tab):
    selection = tab.session.fleet.selection
    return tab.session.notebook.notes.names.get(selection.key), selection.level.fleet.ids[
        selection.rows
    ].tolist()


def test_a_link_of_format_1_opens_with_its_names_wherever_they_show(path):
    tab = Tab(path)
    tab.do(
        tab.session.restore,
        decode((Path(__file__).parent / "fixtures/link-format-1.txt").read_text().strip()),
    )
    assert (tab.session.jobs.error, tab.session.notebook.notes.text) == ("", "Replaced.")
    assert named_hosts(tab) == ("hot rack", RACK_3)
    later = Tab(path)
    later.do(later.session.restore, tab.session.view())
    later.do(later.session.fleet.drill, ByValue("zone", "b"))
    assert later.session.notebook.notes.names[later.session.fleet.level.groups[0].key] == "quiet b"


@pytest.mark.parametrize(("shift", "rack", "name"), [(10, 2, None), (10, 3, "bad rack")])
def test_a_link_to_an_overwritten_file_says_so_and_its_names_stay_with_their_hosts(
    tmp_path, shift, rack, name
):
    tab = Tab(path := write_fleet(tmp_path / "load.parquet"))
    tab.session.notebook.rename(tab.session.fleet.selection.key, "bad rack")
    table = pd.read_parquet(write_fleet(path, seed=1, rack=rack))
    table.iloc[np.roll(table.index, shift)].to_parquet(path, index=False)
    later = Tab(path)
    later.do(later.session.restore, tab.session.view())
    assert "data has changed" in later.session.jobs.error
    assert named_hosts(later) == (name, [f"h0{rack}{host}" for host in range(10)])


def test_the_keys_and_digests_that_links_store_never_change(path):
    dataset = Tab(path).session.dataset
    assert (dataset.key_of(np.arange(30, 40)), dataset.digest) == ("dda2cb670bd50381", "77f29eb1")


def test_a_link_to_an_upload_lasts_while_its_tab_looks_at_other_data():
    tab, folder = Tab(), Folder([("load.parquet", 1)], owner="")
    folder.paths[0].parent.mkdir()
    tab.do(tab.session.open, Source((write_fleet(folder.paths[0]),), upload=folder))
    link = tab.session.view()
    del folder
    tab.do(tab.session.open, Source(demo="errors"))
    gc.collect()
    other = Tab()
    other.do(other.session.restore, link)
    assert (other.session.jobs.error, len(other.session.dataset.fleet)) == ("", 400)
