"""A second action before the first one's answer. No answer is delivered until `Tab.do`."""

import pytest

from fleetlens.analysis.selection import ByCondition, ByFinding, ByGroup, ByValue
from support.sessions import Tab, write_fleet
from support.wanderer import Wanderer

ZONE = ByValue("zone", "a")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("fleet") / "load.parquet")


@pytest.fixture
def tab(path):
    return Tab(path)


def test_a_setting_applies_to_the_drill_down_that_is_under_way(tab):
    state = tab.session.fleet
    state.drill(ZONE)
    state.regroup(compare="shape")
    tab.do(state.regroup, detail=1)
    assert state.level.scope.title == "zone = a"
    assert (state.level.settings.compare, state.level.settings.detail) == ("shape", 1)
    state.climb(0)
    tab.do(state.regroup, compare="change")
    assert (state.level.scope.title, state.level.settings.compare) == ("All hosts", "change")


def test_a_cancelled_drill_down_takes_the_setting_that_waited_with_it(tab):
    state = tab.session.fleet
    level = state.level
    state.drill(ZONE)
    state.regroup(compare="shape")
    tab.do(tab.session.jobs.cancel)
    tab.do(state.select, ByGroup(0))
    assert (state.level, state.settings) == (level, level.settings)


@pytest.mark.parametrize("order", [1, -1])
def test_a_selection_and_a_setting_both_hold_in_either_order(tab, order):
    state = tab.session.fleet
    first, second = [lambda: state.select(ByGroup(1)), lambda: state.regroup(window=(0, 60))][::order]
    first()
    tab.do(second)
    assert (state.selection.title, state.level.settings.window) == ("Group 2", (0, 60))


def test_the_later_of_a_finding_and_a_card_is_selected(tab):
    state = tab.session.fleet
    finding = state.selection.finding.id
    state.show_finding(finding)
    tab.do(state.select, ByGroup(0))
    assert state.selection.pick == ByGroup(0)
    state.select(ByGroup(1))
    tab.do(state.show_finding, finding)
    assert state.selection.pick == ByFinding(finding)


def test_drill_in_and_regimes_take_the_card_that_was_just_clicked(path):
    user = Wanderer(path)
    user.session.fleet.select(ByGroup(1))
    user.act("drill", None)
    assert user.session.fleet.level.scope.title == "Group 2"
    user.session.fleet.show_finding(user.session.fleet.selection.listing.news[0].id)
    user.act("open-group", None)
    assert user.session.host.host.name == "Finding 1"


def test_a_groups_regimes_stay_those_of_the_selection_that_its_link_names(path):
    user = Wanderer(path)
    user.session.fleet.drill(ByGroup(0))
    user.act("open-group", None)
    assert user.session.host.host.name == user.session.fleet.selection.title == "Finding 1"


def test_a_recut_after_climbing_back_from_a_groups_explanation_works(tab):
    state = tab.session.fleet
    tab.do(state.select, ByGroup(max(state.level.groups)))
    tab.do(state.drill, ByCondition.of(state.selection.explanations["condition"][0]))
    tab.do(state.climb, 0)
    tab.do(state.regroup, radii=(1e9,))
    assert (tab.session.jobs.error, state.level.model.n_groups_) == ("", 1)


def test_a_stretch_marked_while_regimes_are_fitted_is_the_reference(tab):
    host = tab.session.host
    host.open(tab.session.dataset, "h031")
    tab.do(host.judge_against, slice(0, 70))
    assert host.judgement.reference == slice(0, 70)
    tab.do(host.judge_against, slice(0, 1))
    assert "mark at least" in tab.session.jobs.error
    tab.do(host.refit, n_regimes=2)
    assert host.judgement.reference == slice(0, 70)


def test_a_reference_that_cannot_be_used_leaves_the_host_judged_against_itself(tab):
    host = tab.session.host
    host.open(tab.session.dataset, "h031")
    tab.do(host.judge_against, slice(0, 1))
    assert (host.judgement.regimes, host.judgement.reference) == (host.fitted, None)


def test_notes_typed_while_the_data_is_read_again_are_kept(tab):
    tab.session.reread(zone="Asia/Tokyo")
    tab.do(tab.session.annotations.write, text="Fans replaced.")
    assert tab.session.annotations.notes.text == "Fans replaced."
