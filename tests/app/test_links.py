import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from fleetlens.analysis.selection import ByCondition, ByGroup, ByLasso, ByName, ByValue
from fleetlens_app.cases.format_1 import checked_view
from fleetlens_app.cases.links import Notes, SourceLink, View, encode, unpack
from support.sessions import Tab, write_fleet
from support.wanderer import Wanderer

FORMAT_1 = Path(__file__).parent / "fixtures/link-format-1.txt"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("fleet") / "load.parquet")


@pytest.mark.parametrize(
    "pick",
    [
        ByGroup(0),
        ByValue("zone", "a"),
        None,
        ByCondition({"rack": "r3"}),
        ByName(tuple(f"h03{host}" for host in range(10))),
        ByLasso((-1e6, 0.0, 0.0), (0.0, 1e6, -1e6)),
    ],
)
def test_a_link_restores_path_settings_selection_host_and_names(path, pick):
    tab, other = Tab(path), Tab(path)
    state = tab.session.fleet
    tab.do(state.drill, pick or state.selection.pick)
    tab.do(state.regroup, compare="shape", window=(60, 110))
    tab.do(state.regroup, detail=2)
    tab.do(state.select, ByGroup(0))
    tab.do(tab.session.host.open, tab.session.dataset, "h031")
    tab.do(tab.session.host.refit, n_regimes=2, switch_penalty=30.0)
    tab.do(tab.session.host.judge_against, slice(0, 70))
    tab.session.annotations.rename(state.selection.key, "mine")

    link = encode(tab.session.view())
    other.do(other.session.restore, checked_view(unpack(link)))
    assert encode(other.session.view()) == link
    np.testing.assert_array_equal(other.session.fleet.selection.rows, state.selection.rows)
    np.testing.assert_array_equal(
        other.session.host.judgement.review.scores, tab.session.host.judgement.review.scores
    )
    assert str(path.parent) not in json.dumps(unpack(link))


def test_a_link_keeps_the_regimes_letters_and_the_chosen_event(tmp_path):
    values = np.random.default_rng(0).normal(50, 1, (600, 2))
    values[400:] += 20
    values[100, 0] += 40
    pd.DataFrame(values, columns=["cpu", "latency"]).to_parquet(path := tmp_path / "db.parquet")
    tab, other = Tab(path), Tab(path)
    host, restored = tab.session.host, other.session.host
    host.choose_event(host.judgement.review.events[1])
    view, numbers = tab.session.view(), [number + 1 for number in host.fitted.numbers]
    renumbered = tuple(replace(each, number=each.number + 1) for each in view.host.regimes)
    other.do(other.session.restore, replace(view, host=replace(view.host, regimes=renumbered)))
    assert restored.fitted.numbers == numbers
    assert restored.event is restored.judgement.review.events[1]


def test_a_link_that_fails_or_is_cancelled_leaves_the_address_and_receipt_of_the_view(path):
    user = Wanderer(path)
    own, receipt = user.link, user.html["receipt"]
    user.link = None
    user.session.restore(View(2, SourceLink("errors")))
    user.act("cancel", None)
    assert (user.link, user.html["receipt"]) == (own, receipt)
    user.link = None
    assert "no zone" in user.act(
        "link", encode(View(2, SourceLink(files=(path.name,), options={"zone": "?"})))
    )
    assert user.link == own
    assert "What was read" in user.html["receipt"]


def test_a_name_follows_its_group_through_a_recut(path):
    tab = Tab(path)
    state, annotations = tab.session.fleet, tab.session.annotations
    annotations.rename(state.level.groups[0].trace.key, "web")
    tab.do(state.regroup, window=(0, 60))
    assert state.level.groups[0].trace.size >= 245
    assert annotations.notes.names[state.level.groups[0].trace.key] == "web"


def test_tabs_share_one_copy_of_a_fleet_but_not_their_selections(path):
    first, second = Tab(path), Tab(path)
    first.do(first.session.fleet.select, ByGroup(0))
    assert first.session.dataset is second.session.dataset
    assert second.session.fleet.selection.title == "Finding 1"


@pytest.mark.parametrize(
    "damage",
    [
        {"source": 5},
        {"path": [{}]},
        {"path": [{"metrics": ["load"], "pick": {"type": "finding", "rank": 99}}]},
        {"format": 3},
        {"notes": {"x": 1}},
        {"host": {}} | {"path": 7},
    ],
)
def test_a_damaged_link_gets_a_message_and_the_view_stays(path, damage):
    user = Wanderer(path)
    selection = user.session.fleet.selection
    assert "link is damaged" in user.act("link", encode(unpack(user.link) | damage))
    assert user.session.fleet.selection is selection


@pytest.fixture(scope="module")
def user(path):
    """One who has drilled in twice, and has a host open."""
    user = Wanderer(path)
    for action, value in [("drill-value", ["zone", "a"]), ("drill", None), ("open-host", "h031")]:
        assert not user.act(action, value)
    return user, user.link


@given(st.text(), st.text(), st.dictionaries(st.text(), st.text()))
def test_any_notes_survive_the_address(title, text, names):
    view = View(2, SourceLink("rack"), notes=Notes(title, text, names))
    assert checked_view(unpack(encode(view))) == view


def places(plain):
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        yield plain, key
        if isinstance(value, dict | list):
            yield from places(value)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.data(), JSON, st.booleans())
def test_a_link_with_any_value_anywhere_opens_or_gets_a_plain_message(user, data, value, of_format_1):
    user, link = user
    plain = unpack(FORMAT_1.read_text().strip() if of_format_1 else link)
    holder, key = data.draw(st.sampled_from(list(places(plain))))
    holder[key] = value
    assert "unexpectedly" not in user.act("link", encode(plain))


def test_the_keys_and_digests_that_links_store_never_change(path):
    dataset = Tab(path).session.dataset
    assert (dataset.key_of(np.arange(30, 40)), dataset.digest) == ("dda2cb670bd50381", "77f29eb1")
