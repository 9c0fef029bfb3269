"""Which column is what, and how series become hosts and metrics."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import fleetlens as fl


def contents(fleet):
    return list(fleet.ids), {metric: fleet.values(metric).tolist() for metric in fleet.metrics}


@pytest.mark.parametrize(
    "text",
    [
        "time,host,value|T0,a,1|T0,b,3|T1,a,2|T1,b,4",
        "TIME , Host , VALUE|T0, a ,1|T0,b,3|T1,a, 2|T1,b,4",
        "when,box,cpu|T0,a,1|T0,b,3|T1,a,2|T1,b,4",
        "collected,box,cpu|1773478800,a,1|1773478800,b,3|1773478860,a,2|1773478860,b,4",
        "id,time,host,value|1,T0,a,1|2,T0,b,3|3,T1,a,2|4,T1,b,4",
        "time,host,value|T0,a,1|T0,b,3|time,host,value|T1,a,2|T1,b,4",
        "time,host,metric,value|T0,a,CPU,1|T0,b,cpu,3|T1,A,cpu,2|T1,b,cpu.,4",
        "time,host,value|,,-|T0,a,1|T0,b,3|T1,a,2|T1,b,4|Total,,10",
        "Exported,2026-03-20|time,a,b|T0,1,3|T1,2,4|(2 rows)",
        ",time,a,b|0,T0,1,3|1,T1,2,4",
        ",a,b|T0,1,3|T1,2,4",
        "time,a,b,|T0,1,3,|T1,2,4,",
        'time, "a", "b"|T0, "1", "3"|T1, "2", "4"',
        "Date,Time,a,b|2026-03-14,09:00:00,1,3|2026-03-14,09:01:00,2,4",
        "host,T1,T0|a,2,1|b,4,3",
        "host,1773478800,1773478860|a,1,2|b,3,4",
    ],
)
def test_one_fleet_in_many_shapes(read, text):
    fleet = read(text)
    assert contents(fleet) == (["a", "b"], {"cpu": [[1, 2], [3, 4]]})
    assert list(fleet.times.strftime("%F %R")) == ["2026-03-14 09:00", "2026-03-14 09:01"]
    assert fleet.attributes.empty


@pytest.mark.parametrize(
    ("header", "reading"),
    [
        ("web-01,web-02", "hosts"),
        ("alpha,beta", "hosts"),
        ("101,102", "hosts"),
        ("server,client", "hosts"),
        ("mem-01,cpu-01,cpu-02", "hosts"),
        ("cpu,memory", "metrics"),
        ("inlet (°C),draw (kW)", "metrics"),
    ],
)
def test_columns_are_hosts_unless_they_look_like_metrics(read, header, reading):
    width = header.count(",") + 1
    text = f"time,{header}|T0{',1' * width}|T1{',2' * width}"
    assert read(text).receipt.columns == reading
    assert len(read(text, columns="hosts")) == len(read(text, columns="metrics").metrics) == width


def test_an_idle_host_with_no_unit_is_still_a_host(read):
    assert list(read("time,alpha,beta,gamma|T0,1 ms,0,|T1,2 s,0,").ids) == ["alpha", "beta", "gamma"]


def test_numbers_that_describe_hosts_are_attributes(read):
    fleet = read("time,host,cpu,sockets_max,errors|T0,a,1,4,0|T1,a,2,4,0|T0,b,3,8,0|T1,b,4,8,0")
    assert fleet.metrics == ["cpu", "errors"]
    assert fleet.attributes.to_dict("list") == {"sockets_max": ["4", "8"]}


def test_marks_on_rows_are_ignored_until_given_a_role(read):
    text = "cpu,mem,label,filled|1,2,0,true|3,4,1,false"
    fleet = read(text)
    assert fleet.metrics == ["cpu", "mem"]
    assert any(note.startswith("Ignored 'label', 'filled'") for note in fleet.receipt.notes)
    assert list(read(text, roles={"label": "value", "filled": "value"}).host().iloc[0]) == [1, 2, 0, 1]


@pytest.mark.parametrize(
    ("label", "one", "other", "metrics"),
    [("disk", "sda", "sdb", ["sda", "sdb"]), ("core", 0, 1, ["core=0", "core=1"])],
)
def test_a_hosts_simultaneous_series_become_metrics(read, label, one, other, metrics):
    rows = [
        f"T{t},{host},{which},{t + (which == other) * 5.5}"
        for t in (0, 1)
        for host in "ab"
        for which in (one, other)
    ]
    fleet = read("|".join([f"time,host,{label},value", *rows]))
    assert contents(fleet) == (["a", "b"], dict(zip(metrics, ([[0, 1]] * 2, [[5.5, 6.5]] * 2), strict=True)))
    assert fleet.receipt.duplicates == 0


def test_simultaneous_series_that_hosts_do_not_share_become_hosts(read):
    rows = [f"T{t},{job[0]},{job},1" for t in (0, 1) for job in ("a1", "a2", "b1", "b2")]
    assert list(read("|".join(["time,host,task,value", *rows])).ids)[:2] == ["a task=a1", "a task=a2"]


def test_names_that_differ_by_case_stay_apart_if_they_run_together(read):
    assert list(read("time,host,value|T0,aB,1|T0,Ab,2|T1,aB,3|T1,Ab,4").ids) == ["aB", "Ab"]


def test_a_host_that_is_upgraded_stays_one_host(read):
    fleet = read(
        'Time,"up{instance=""a"",version=""2""}","up{instance=""a"",version=""1""}"|T0,,1|T1,,2|T2,3,'
    )
    assert contents(fleet) == (["a"], {"up": [[1, 2, 3]]})
    assert list(fleet.attributes["version"]) == ["2"]


def test_hosts_above_their_metrics(read):
    fleet = read(",a,,b,|time,cpu,mem,cpu,mem|T0,1,2,3,4|T1,5,6,7,8")
    assert contents(fleet) == (["a", "b"], {"cpu": [[1, 5], [3, 7]], "mem": [[2, 6], [4, 8]]})


@pytest.mark.parametrize(
    "text", ["host,404,503|a,1,2|b,3,4", "host,code,count|a,404,1|a,503,2|b,404,3|b,503,4"]
)
def test_categories(read, text):
    fleet = read(text)
    assert not fleet.ordered
    assert (list(fleet.times), fleet.values().tolist()) == (["404", "503"], [[1, 2], [3, 4]])


def test_short_rows_are_padded_and_a_cut_line_is_dropped(read, save):
    assert_array_equal(read("time,a,b|T0,1|T1,2,3|T2,4").values(), [[1, 2, 4], [nan, 3, nan]])
    fleet = fl.read(save(b"t,a,b\n0,10,20\n1,11,21\n2,1"))
    assert fleet.values().tolist() == [[10, 11], [20, 21]]
    assert "cut short" in fleet.receipt.notes[0]


def test_files_that_follow_one_another_are_one_metric(save):
    fleet = fl.read([save("t,a|0,1|1,2", "load-1.csv"), save("t,a|2,3", "load-2.csv")])
    assert contents(fleet) == (["a"], {"load": [[1, 2, 3]]})


def test_a_file_for_each_machine(save):
    fleet = fl.read([save("t,cpu,mem (MB)|0,1,2", "a.csv"), save("t,CPU,mem (GB)|0,3,4", "b.csv")])
    assert contents(fleet) == (["a", "b"], {"cpu": [[1], [3]], "mem": [[2e6], [4e9]]})


def test_data_frames_with_indexes():
    times = pd.date_range("2026-03-14", periods=2, freq="min", tz="Europe/Berlin")
    rows = pd.DataFrame({"time": times.repeat(2), "host": pd.Categorical(list("abab")), "cpu": [1, 3, 2, 4]})
    by_time = rows.pivot(index="time", columns="host", values=["cpu"])
    for frame in rows.set_index(["host", "time"]), by_time, by_time["cpu"], by_time["cpu"].T:
        fleet = fl.read(frame)
        assert (list(fleet.ids), fleet.values().tolist(), list(fleet.times)) == (
            ["a", "b"],
            [[1, 2], [3, 4]],
            list(times),
        )
    assert fl.read(rows).receipt.zone == "Europe/Berlin"
    assert fl.read(pd.DataFrame(np.ones((3, 20)))).values().shape == (3, 20)


def test_inventory_does_not_match_across_domains_or_addresses(read, save):
    inventory = save("asset,rack|web.eu.test,r1|10.0.0.1,r2|db.eu.test,r3|db.us.test,r4|[::1],r5", "cmdb.csv")
    fleet = read(
        "time,web.us.test,web.eu.test:80,10.0.0.2,10.0.0.1:80,db,[::1]:80|T0,1,2,3,4,5,6", inventory=inventory
    )
    assert list(fleet.attributes["rack"].fillna("")) == ["", "r1", "", "r2", "", "r5"]
    assert "conflicts for db" in fleet.receipt.inventory


@pytest.mark.parametrize(
    "text", ["host,mem_gb,date|a,4,2020-01-01|b,2,2021-05-06", "host,mem_gb,owner|a,4,x|a,4,y|b,2,z"]
)
def test_an_inventory_among_the_sources_may_hold_numbers_and_dates(save, text):
    fleet = fl.read([save(text, "cmdb.csv"), save("t,a,b|0,1,2")])
    assert (fleet.metrics, list(fleet.attributes["mem_gb"])) == (["cpu"], ["4", "2"])
