"""A view on data that has moved on: other rows, other steps, and hosts that came or went."""

import pandas as pd
import pytest

from fleetlens.analysis.selection import ByGroup, ByLasso
from fleetlens_app.cases.format_1 import checked_view
from fleetlens_app.cases.links import encode, unpack
from support.sessions import Tab, write_fleet

RACK_3 = [f"h0{host}" for host in range(30, 40)]
START = pd.Timestamp("2026-03-14", tz="UTC")


@pytest.fixture
def write(tmp_path):
    def write(later=0, joined=0, gone=(), rack=3):
        """The fleet ``later`` by some minutes, with hosts that ``joined`` ahead of all others."""
        table = pd.read_parquet(
            write_fleet(path := tmp_path / "load.parquet", seed=later, rack=rack, onset=80 - later)
        )
        new = table.tail(joined).assign(host=[f"a{host}" for host in range(joined)], rack="new")
        table = pd.concat([new, table[~table["host"].isin(gone)]])
        times = {f"t{step}": str(START + pd.Timedelta(minutes=later + step)) for step in range(120)}
        table.rename(columns=times).to_parquet(path, index=False)
        return path

    return write


def follow(tab, path):
    later = Tab(path)
    later.do(later.session.restore, checked_view(unpack(encode(tab.session.view()))))
    assert "data has changed" in later.session.jobs.error
    return later.session


def named_hosts(session):
    selection = session.fleet.selection
    return session.annotations.notes.names.get(selection.key), list(selection.level.fleet.ids[selection.rows])


@pytest.mark.parametrize("rack", [3, 2])
@pytest.mark.parametrize("how", ["finding", "group", "lasso"])
def test_a_selection_and_its_name_stay_on_their_hosts(write, how, rack):
    tab = Tab(write())
    state = tab.session.fleet
    x, y = state.level.map().points[:, 30:40].astype(float)
    left, right, low, high = (float(end) for side in (x, y) for end in (side.min() - 0.01, side.max() + 0.01))
    box = ByLasso((left, right, right, left), (low, low, high, high))
    tab.do(state.select, {"finding": state.selection.pick, "group": ByGroup(2), "lasso": box}[how])
    tab.session.annotations.rename(state.selection.key, "BAD RACK")

    assert named_hosts(follow(tab, write(later=5, joined=10, rack=rack))) == ("BAD RACK", RACK_3)


def test_a_drill_path_keeps_its_hosts_and_its_stretch(write):
    tab = Tab(write())
    state = tab.session.fleet
    tab.do(state.drill, ByGroup(1))
    tab.do(state.regroup, window=(60, 100), compare="shape")
    hosts = list(state.level.fleet.ids[state.level.scope.rows])

    level = follow(tab, write(later=5, joined=10, gone=hosts[:2])).fleet.level

    assert list(level.fleet.ids[level.scope.rows]) == hosts[2:]
    assert (level.settings.window, level.settings.compare) == ((55, 95), "shape")


def test_a_group_keeps_its_number_and_name_when_it_becomes_the_largest(write):
    tab = Tab(write())
    tab.session.annotations.rename(tab.session.fleet.level.groups[1].trace.key, "db")

    session = follow(tab, write(later=5, joined=100))

    largest = session.fleet.level.groups[0]
    assert (largest.trace.size, largest.name) == (250, "Group 2")
    assert session.annotations.notes.names[largest.trace.key] == "db"


def test_a_name_does_not_pass_to_the_group_that_its_hosts_melt_into(write):
    tab = Tab(write())
    tab.session.annotations.rename(tab.session.fleet.selection.key, "BAD RACK")

    session = follow(tab, write(later=5, rack=-1))

    assert not any(each.key in session.annotations.notes.names for each in session.fleet.level.traces)


def test_a_selection_whose_hosts_are_all_gone_says_so(write):
    session = follow(Tab(write()), write(later=5, gone=RACK_3))
    assert "not in this data" in session.jobs.error


def test_an_open_host_keeps_its_normal_stretch_and_its_regimes_names(write):
    tab = Tab(write())
    host = tab.session.host
    tab.do(host.open, tab.session.dataset, "h031")
    tab.do(host.refit, n_regimes=2)
    tab.do(host.judge_against, slice(20, 60))
    tab.session.annotations.rename(host.fitted.traces[1].key, "hot")

    session = follow(tab, write(later=5, joined=10))

    fitted = session.host.fitted
    assert session.host.judgement.reference == slice(15, 55)
    assert [session.annotations.notes.names.get(each.key) for each in fitted.traces] == [None, "hot"]
