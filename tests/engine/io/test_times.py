"""Dates, zones and the grid."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import fleetlens as fl


def timed(*times):
    return "|".join(["time,a", *(f'"{time}",{row}' for row, time in enumerate(times))])


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-04 23:00", "2026-03-05"),
        ("2026-03-04T23:00:00.000Z", "2026-03-05T01:00:00+01:00"),
        ("04.03.2026 23:00", "05.03.2026 00:00"),
        ("3/4/26 11:00 PM", "3/5/26 12:00 AM", "3/5/26 1:00 AM"),
        ("4/3/2026 23:00", "5/3/2026 0:00", "5/3/2026 1:00"),
        ("Mar 4, 2026 @ 23:00:00.000", "Mar 5, 2026 @ 00:00:00.000"),
        ("Thu Mar 05 2026 00:00:00 GMT+0100 (CET)", "Thu Mar 05 2026 01:00:00 GMT+0100 (CET)"),
        ("202603042300", "202603050000"),
        ("46085.958333", "46086"),
        ("1772665200", "1772668800000"),
        ("1,772,665,200", "1,772,668,800"),
        ("1772665200000000000", "1772668800000000000"),
    ],
)
def test_spellings(read, times):
    assert list(read(timed(*times)).times[:2]) == [
        pd.Timestamp("2026-03-04 23:00Z"),
        pd.Timestamp("2026-03-05 00:00Z"),
    ]


def test_one_sure_date_settles_the_whole_file(read):
    assert read(timed("03/04/2026", "03/13/2026")).times[0].month == 3
    assert read(timed("03/04/2026", "13/04/2026")).times[0].month == 4


def test_a_doubtful_date_order_is_asked_for(read):
    text = timed("03/04/2026 09:00", "03/04/2026 09:01")
    with pytest.raises(ValueError, match=r"'03/04/2026 09:00' may have .* set date_order"):
        read(text)
    assert [read(text, date_order=order).times[0].month for order in ("dmy", "mdy")] == [4, 3]


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d", "%d/%m/%y", "%m/%d/%y"])
@pytest.mark.parametrize("start", ["2026-03-13", "2025-12-30"])
@pytest.mark.parametrize("step", ["6h", "24h"])
def test_a_two_digit_year_is_where_the_grid_needs_it(read, spelling, start, step):
    times = pd.date_range(start, periods=20, freq=step, tz="UTC")
    assert read(timed(*times.strftime(f"{spelling} %H:%M"))).times.tolist() == times.tolist()


@pytest.mark.parametrize("day", ["26-03-14", "26/03/14", "26.03.14"])
def test_one_day_with_the_year_first_is_asked_about(read, day):
    text = timed(f"{day} 09:00", f"{day} 09:05")
    with pytest.raises(ValueError, match="may have the year first or last; set date_order"):
        read(text)
    assert read(text, date_order="ymd").times[0] == pd.Timestamp("2026-03-14 09:00Z")


@pytest.mark.parametrize("day", ["14/03/26", "3/14/26", "14.03.26", "14-03-2026"])
def test_one_day_with_the_year_plainly_last_is_read(read, day):
    assert read(timed(f"{day} 09:00", f"{day} 09:05")).times[0] == pd.Timestamp("2026-03-14 09:00Z")


@pytest.mark.parametrize(("name", "zone"), [("IST", "Asia/Kolkata"), ("CST", "Asia/Shanghai")])
def test_a_name_of_several_zones_is_asked_about(read, name, zone):
    text = timed(f"2026-03-14 09:00 {name}", f"2026-03-14 09:05 {name}")
    with pytest.raises(ValueError, match=f"marked {name}, .* set zone"):
        read(text)
    assert read(text, zone=zone).times[0] == pd.Timestamp("2026-03-14 09:00", tz=zone)


@pytest.mark.parametrize("dash", ["-", " - ", "–"])
def test_a_span_counts_as_its_start(read, dash):
    times = pd.date_range("2026-03-13 23:30", periods=12, freq="5min", tz="UTC")
    ends = (times + pd.Timedelta("5min")).strftime("%H:%M")
    assert read(timed(*(times.strftime("%Y-%m-%d %H:%M") + dash + ends))).times.tolist() == times.tolist()


def test_an_offset_is_no_end_of_a_span_even_at_a_clock_change(read):
    times = pd.date_range("2026-03-08 05:00", periods=4, freq="h", tz="UTC")
    written = [time.isoformat(" ", "minutes") for time in times.tz_convert("America/New_York")]
    for rows in (slice(None), slice(1, 3)):
        assert read(timed(*written[rows])).times.tolist() == times[rows].tolist()


@pytest.mark.parametrize("date", ["%Y%m%d", "%Y-%m-%d"])
@pytest.mark.parametrize("clock", ["%H%M", "%H%M%S"])
def test_a_time_of_day_with_no_colons(read, date, clock):
    times = pd.date_range("2026-03-14 22:00", periods=40, freq="5min", tz="UTC")
    fleet = read("|".join(["date,time,cpu", *times.strftime(f"{date},{clock},1.5")]))
    assert fleet.times.tolist() == times.tolist()


def test_a_date_and_an_hour(read):
    fleet = read("date,hour,host,cpu|2026-03-14,23,a,1|2026-03-15,0,a,2")
    assert (fleet.values().tolist(), fleet.receipt.step_seconds) == ([[1, 2]], 3600)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
@pytest.mark.parametrize("order", ["by time", "by host", "newest first"])
def test_a_year_of_local_times_loses_no_row(zone, order):
    times = pd.date_range("2026-01-01", "2027-01-01", freq="30min", tz="UTC")
    values = np.arange(2.0 * len(times))
    wall = times.tz_convert(zone).tz_localize(None)
    rows = pd.DataFrame({"time": wall.repeat(2), "host": ["a", "b"] * len(times), "value": values})
    rows = {"by time": rows, "by host": rows.sort_values("host", kind="stable"), "newest first": rows[::-1]}[
        order
    ]
    fleet = fl.read(rows, zone=zone)
    assert fleet.times.equals(times)
    assert_array_equal(fleet.values()[fleet.row("a")], values[::2])


def test_utc_times_on_the_night_of_a_clock_change_stay_as_they_are(read):
    times = pd.date_range("2026-10-25", periods=10, freq="30min")
    fleet = read(timed(*times, *times))
    assert (len(fleet.times), fleet.receipt.duplicates) == (10, 10)


@pytest.mark.parametrize("stray", ["1970-01-01 00:00", "2062-03-14 09:00"])
def test_a_stray_time_builds_no_vast_grid(read, stray):
    fleet = read(timed(stray, "T0", "T1", "T2"))
    assert fleet.values().tolist() == [[1, 2, 3]]
    assert any(note.startswith("Dropped 1 sample") and stray[:10] in note for note in fleet.receipt.notes)


def test_two_windows_far_apart_are_both_kept(read):
    window = pd.date_range("2026-03-01", periods=5, freq="min")
    assert np.isfinite(read(timed(*window, *(window + pd.Timedelta(days=7)))).values()).sum() == 10


def test_hosts_scraped_between_two_steps_do_not_flit():
    seconds = 1773478830 + 60 * np.arange(200) + np.random.default_rng(0).uniform(-2, 2, (3, 200))
    rows = pd.DataFrame(
        {"time": seconds.ravel(), "host": np.repeat(list("abc"), 200), "value": np.arange(600)}
    )
    for row in fl.read(rows).values():
        known = np.flatnonzero(~np.isnan(row))
        assert len(known) == known[-1] - known[0] + 1 == 200


def test_sparse_series_keep_their_step():
    rng = np.random.default_rng(0)
    host, minute = np.nonzero(rng.random((300, 500)) < 0.02)
    fleet = fl.read(pd.DataFrame({"time": 1773478800 + 60 * minute, "host": host, "value": 1.5}))
    assert (fleet.receipt.step_seconds, np.isfinite(fleet.values()).sum()) == (60, len(host))


def test_the_finest_metric_sets_the_step_unless_the_user_does(read):
    text = "time,host,metric,value|T0,a,cpu,1|T1,a,cpu,2|T2,a,cpu,3|T3,a,cpu,4|T0,a,disk,5|T3,a,disk,6"
    assert_array_equal(read(text).values("disk"), [[5, nan, nan, 6]])
    assert read(text, step="3min").values("cpu").tolist() == [[1.5, 3.5]]


def test_step_numbers_keep_their_spacing_and_gaps(read):
    fleet = read("step,a|10,1|20,2|40,3|50,4")
    assert list(fleet.times) == [10, 20, 30, 40, 50]
    assert_array_equal(fleet.values(), [[1, 2, nan, 3, 4]])


def test_months_are_one_step_each(read):
    assert read(timed(*pd.date_range("2020-01-01", periods=60, freq="MS"))).values().tolist() == [
        list(range(60))
    ]


def test_an_index_of_elapsed_times_is_the_time():
    fleet = fl.read(pd.DataFrame({"a": [1, 2], "b": [3, 4]}, pd.to_timedelta([0, 60], "s")))
    assert (list(fleet.ids), list(fleet.times)) == (["a", "b"], [0, 60])


def test_times_that_lost_their_seconds_are_noted(read):
    def noted(*times):
        return any("cut the seconds" in note for note in read(timed(*times)).receipt.notes)

    assert noted("T0", "T0", "T1", "T1")
    assert not noted("T0", "T0", "T1", "T2")
