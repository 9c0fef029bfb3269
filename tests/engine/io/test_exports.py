"""What other programs write: monitoring systems, pandas, R, Spark and spreadsheets."""

import pandas as pd
import pytest

import fleetlens as fl

TIMES = pd.date_range("2026-03-14 09:00", periods=2, freq="min", name="time")
ROWS = pd.DataFrame({"time": TIMES.repeat(2), "host": list("abab"), "cpu": [1, 3, 2, 4], "mem": [5, 7, 6, 8]})
CPU, MEM = [[1, 2], [3, 4]], [[5, 6], [7, 8]]
PIVOT = ROWS.pivot(index="time", columns="host")
INFLUX = "#group,false,false,false,true,true,true|,table,_time,_value,_field,_measurement,host"


def check(fleet, values, hosts=("a", "b")):
    assert list(fleet.ids) == list(hosts)
    assert {metric: fleet.values(metric).tolist() for metric in fleet.metrics} == values
    assert list(fleet.times) == list(TIMES.tz_localize("UTC"))


ONE_METRIC = {
    "CloudWatch": "Id,m1,m2|StatusCode,Complete,Complete|Messages,,|Label,a,b|T0,1,3|T1,2,4",
    "Splunk": "_time,a,b,NULL,OTHER,_span|T0,1,3,,9,60|T1,2,4,,8,60",
    "Graphite": "a,T0,1|a,T1,2|b,T0,3|b,T1,4",
    "sadf": "# hostname;interval;timestamp;core;cpu|a;60;T0;-1;1|a;61;T1;-1;2|b;59;T0;-1;3|b;60;T1;-1;4",
    "R row names": "time,a,b|1,T0,1,3|2,T1,2,4",
    "an index last": "time,host,cpu,|T0,a,1,0|T1,a,2,1|T0,b,3,2|T1,b,4,3",
    "joined frames": ",time,host,cpu|0,T0,a,1|1,T1,a,2|0,T0,b,3|1,T1,b,4",
    "a total for each time": "time,a,b,Total|T0,1,3,4|T1,2,4,6",
    "statistics below times": "time,a,b|T0,1,3|T1,2,4|Min,1,3|Max,2,4|95th percentile,2,4",
    "statistics below hosts": "host,T0,T1|a,1,2|b,3,4|Average,2,3|Max,3,4",
    "hosts that head their rows": "host,time,cpu|a,T0,1|,T1,2|b,T0,3|,T1,4",
    "times that head their rows": "time,host,cpu|T0,a,1|,b,3|T1,a,2|,b,4",
    "a time in parts": "year,month,day,hour,minute,a,b|2026,3,14,9,0,1,3|2026,3,14,9,1,2,4",
    "a date and parts": "date,hour,minute,a,b|2026-03-14,9.0,0.0,1,3|2026-03-14,9.0,1.0,2,4",
    "a time beside its parts": "date,hour,ts,a,b|2026-03-14,9,1773478800,1,3|2026-03-14,9,1773478860,2,4",
    "two clocks": "time,end_time,a,b|T0,1773478860,1,3|T1,1773478920,2,4",
    "a compact date and a time": "date,time,a,b|20260314,09:00,1,3|20260314,09:01,2,4",
    "dashes in the time": "time,a,b|2026-03-14 09-00-00,1,3|2026-03-14_09-01-00,2,4",
    "Finnish times": "Aika;a;b|14.3.2026 9.00;1;3|14.3.2026 9.01;2;4",
    "Danish times": "Tid;a;b|14-03-2026 09.00.00;1;3|14-03-2026 09.01.00;2;4",
    "a boot time first": "host,booted,seen,cpu|a,T5,T0,1|a,T5,T1,2|b,T7,T0,3|b,T7,T1,4",
    "the same times twice": "Time,a,Time,b|T0,1,T0,3|T1,2,T1,4",
    "Japanese dates": "日時,a,b|2026年3月14日 9:00,1,3|2026年3月14日 9:01,2,4",
    "Java's zones": "time,a,b|2026-03-14T18:00+09:00[Asia/Tokyo],1,3|2026-03-14T18:01+09:00[Asia/Tokyo],2,4",
    "named zones": "time,a,b|2026-03-14 10:00 CET,1,3|Sat Mar 14 02:01:00 PDT 2026,2,4",
}


@pytest.mark.parametrize("text", ONE_METRIC.values(), ids=ONE_METRIC)
def test_one_metric(read, text):
    check(read(text), {"cpu": CPU})


@pytest.mark.parametrize(
    "legend", ["{metric}: {host}", "{host} - {metric}", "{host}.{metric}", r"\\{host}\{metric}"]
)
def test_legends_that_cross_hosts_and_metrics(read, legend):
    header = ",".join(legend.format(host=host, metric=metric) for metric in ("cpu", "mem") for host in "ab")
    text = f"time,{header}|T0,1,3,5,7|T1,2,4,6,8"
    check(read(text), {"cpu": CPU, "mem": MEM})
    assert read(text, columns="metrics").metrics == header.split(",")


@pytest.mark.parametrize(
    ("header", "names"),
    [("a.eu,a.us,b.eu,b.us", "ids"), ("node:1,node:2", "ids"), ("used,free,total", "metrics")],
)
def test_headers_that_only_look_like_more(read, header, names):
    fleet = read(f"time,{header}|T0{',1' * (header.count(',') + 1)}")
    assert list(getattr(fleet, names)) == header.split(",")


def test_a_last_host_may_be_named_like_a_statistic(read):
    assert list(read("host,T0,T1|a,1,2|b,3,4|max,5,6|p01,7,8").ids) == ["a", "b", "max", "p01"]


@pytest.mark.parametrize("mark", [":", "="], ids=["Datadog", "InfluxQL"])
def test_tags_become_hosts_and_attributes(read, mark):
    rows = (f'"az{mark}z{row.host},host{mark}{row.host}",{row.time},{row.cpu}' for row in ROWS.itertuples())
    fleet = read("|".join(["tags,time,value", *rows]))
    check(fleet, {"cpu": CPU})
    assert fleet.attributes.to_dict("list") == {"az": ["za", "zb"]}


def test_influx_tables_one_below_another(read):
    first, second = ",0,T0,1,user,cpu,a|,0,T1,2,user,cpu,a", ",1,T0,3,idle,cpu,a|,1,T1,4,idle,cpu,a"
    fleet = read(f"{INFLUX}|{first}||{INFLUX}|{second}")
    check(fleet, {"cpu_user": [[1, 2]], "cpu_idle": [[3, 4]]}, hosts="a")


def test_a_second_table_with_other_columns_is_refused(read):
    with pytest.raises(ValueError, match="a second table in it has 'mem' in place of 'cpu'"):
        read("time,host,cpu|T0,a,1|T1,a,2|time,host,mem|T0,a,5|T1,a,6")


def test_columns_aligned_by_spaces_need_the_separator(read):
    text = " r  b  swpd  free| 1  0    10   812| 2  0    11   790"
    with pytest.raises(ValueError, match="set separator to ' '"):
        read(text)
    assert read(text, separator=" ").host()["free"].tolist() == [812, 790]


@pytest.mark.parametrize("name", ["itemid", "ServerId", "index"])
def test_numbered_hosts_that_are_sampled_at_their_own_times(read, name):
    rows = "7,1773478800,1,52|7,1773478860,2,9|8,1773478803,3,11|8,1773478863,4,40"
    check(read(f"{name},clock,cpu,mem|{rows}"), {"cpu": CPU, "mem": [[52, 9], [11, 40]]}, hosts="78")


def test_memory_that_is_resized_stays_an_attribute():
    rows = pd.DataFrame({"t": range(20), "metric": "cpu", "value": range(20), "ram_gb": [32] * 15 + [64] * 5})
    fleet = fl.read(pd.concat([rows.assign(host="a"), rows.assign(host="b", ram_gb=16)]))
    assert (fleet.metrics, list(fleet.attributes["ram_gb"])) == (["cpu"], [64, 16])


@pytest.mark.parametrize(
    "frame", [PIVOT, PIVOT.swaplevel(axis=1).sort_index(axis=1)], ids=["by metric", "by host"]
)
def test_a_header_of_two_levels(tmp_path, frame):
    frame.to_csv(tmp_path / "a.csv")
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    for source in frame, *tmp_path.iterdir():
        check(fl.read(source), {"cpu": CPU, "mem": MEM})


def test_frames_of_aggregates_and_with_epochs_for_an_index():
    check(fl.read(ROWS.groupby(["time", "host"]).agg({"cpu": ["max"]})), {"cpu max": CPU})
    fleet = fl.read(pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, [1773478800, 1773478860, 1773478920]))
    assert (list(fleet.ids), fleet.times[0]) == (["a", "b"], TIMES[0].tz_localize("UTC"))


@pytest.mark.parametrize(
    "sheets",
    [{m: PIVOT[m] for m in ("cpu", "mem")}, {h: PIVOT.xs(h, axis=1, level="host") for h in "ab"}],
    ids=["for each metric", "for each host"],
)
def test_a_workbook_with_a_sheet(tmp_path, sheets):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name)
        pd.DataFrame({"host": ["a", "b"], "rack": ["r1", "r2"]}).to_excel(
            book, sheet_name="cmdb", index=False
        )
        PIVOT["cpu"].agg(["mean"]).to_excel(book, sheet_name="summary")
    fleet = fl.read(tmp_path / "book.xlsx")
    check(fleet, {"cpu": CPU, "mem": MEM})
    assert fleet.attributes.to_dict("list") == {"rack": ["r1", "r2"]}
    assert any("'summary'" in note for note in fleet.receipt.notes)


@pytest.mark.parametrize("partitions", [["host"], ["date", "hour"]])
def test_a_partitioned_table_of_samples(tmp_path, partitions):
    ROWS.assign(date="2026-03-14", hour=9).to_parquet(tmp_path, partition_cols=partitions)
    check(fl.read(tmp_path), {"cpu": CPU, "mem": MEM})


def test_a_folder_with_a_file_for_each_metric_is_refused(tmp_path):
    for metric in "cpu", "mem":
        ROWS[["time", "host"]].assign(value=ROWS[metric]).to_parquet(tmp_path / f"{metric}.parquet")
    with pytest.raises(ValueError, match="repeat the same hosts and times"):
        fl.read(tmp_path)


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path, save):
    for host in "ab":
        (tmp_path / host).mkdir()
    paths = [save("epoch,shortterm,longterm|1773478800,1,2", f"{host}/load") for host in "ab"]
    assert list(fl.read(paths).ids) == ["load (a)", "load (b)"]


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1251", "Время;сервер-01;сервер-02"),
        ("koi8-r", "Время;сервер-01;сервер-02"),
        ("cp932", "日時;東京;大阪"),
        ("cp949", "시간;서울;부산"),
        ("cp1252", "heure;mémoire;débit"),
        ("cp1252", "time;café;b"),
        ("utf-16-le", "time;café;b"),
        ("utf-16-be", "time;a;b"),
    ],
)
def test_names_in_legacy_encodings(save, encoding, header):
    text = f"{header}\n2026-03-14 09:00;1;3\n2026-03-14 09:01;2;4\n"
    assert list(fl.read(save(text.encode(encoding))).ids) == header.split(";")[1:]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(save, encoding):
    text = (
        "t,host,value\n" + "".join(f"{step},web-01,1.5\n" for step in range(20_000)) + "0,köln,2\n1,köln,3\n"
    )
    assert list(fl.read(save(text.encode(encoding))).ids) == ["web-01", "köln"]


def test_an_inventory_with_empty_cells_is_not_filled_from_above(read, save):
    inventory = save("date,host|2020-01-01,a|,b|,c", "cmdb.csv")
    assert read("time,a,b,c|T0,1,2,3", inventory=inventory).attributes["date"].isna().sum() == 2


def test_an_inventory_with_no_header_does_not_lose_its_first_host(read, save):
    with pytest.raises(ValueError, match="its first line is the host 'A'; add a header"):
        read("time,a,b,c|T0,1,2,3", inventory=save("A,r1|B,r1|C,r2", "cmdb.csv"))


def test_errors_may_be_named_like_attributes(read):
    assert list(read("host,InvalidId,WrongRegion|a,1,2|b,3,4").times) == ["InvalidId", "WrongRegion"]


@pytest.mark.parametrize(("key", "repeats"), [("name", 0), ("hostname", 1)])
def test_an_inventory_with_dates_among_the_sources(key, repeats):
    days = pd.date_range("2020-01-01", periods=12)
    cmdb = pd.DataFrame({key: list("abcdefghijkl"), "ram": range(8, 20), "installed": days})
    fleet = fl.read([ROWS, pd.concat([cmdb, cmdb.tail(repeats)])])
    check(fleet, {"cpu": CPU, "mem": MEM})
    assert list(fleet.attributes["ram"]) == [8, 9]


def test_a_source_is_never_dropped_as_stray(save):
    cmdb = save("CI,Kerne,Datum|a,4,01.02.2020|b,8,03.04.2020|c,8,03.05.2021", "cmdb.csv")
    times = pd.date_range("2026-03-14", periods=5, freq="min")
    with pytest.raises(ValueError, match=r"times of cmdb\.csv lie far .* give it as inventory"):
        fl.read([pd.DataFrame({"a": 1.5, "b": 2.5}, times), cmdb])


def test_a_legend_that_is_already_a_rate_is_no_counter(read):
    fleet = read('Time,rate(sent_total{host="a"}[5m]),rate(sent_total{host="b"}[5m])|T0,1,3|T1,2,4')
    check(fleet, {"rate(sent_total[5m])": CPU})


def test_grafanas_series_to_rows(read):
    text = "Time,Metric,Value|T1,web-01,2|T1,web-02,4|T0,web-01,1|T0,web-02,3"
    check(read(text), {"cpu": CPU}, hosts=["web-01", "web-02"])
    assert read(text, columns="metrics").metrics == ["web-01", "web-02"]


def test_openmetrics_with_exemplars_and_exponents(read):
    first = 'load{host="a",path="/{id}"} 1 1.7734788e9 # {trace="x"} 99 1773478799'
    fleet = read(f'# TYPE load gauge|{first}|load{{host="a",path="/{{id}}"}} 2 1773478860|# EOF')
    check(fleet, {"load": [[1, 2]]}, hosts="a")


@pytest.mark.parametrize(
    "frame",
    [
        PIVOT["cpu"].set_axis(pd.RangeIndex(1773478800, 1773478920, 60, name="ts")),
        pd.concat([rows.reset_index(drop=True) for _, rows in ROWS.drop(columns="mem").groupby("host")]),
        ROWS.drop(columns="mem").assign(host=[b"a", b"b"] * 2),
    ],
    ids=["an index of even epochs", "an index that starts anew", "text as bytes"],
)
def test_parquet_gives_the_fleet_of_its_frame(tmp_path, frame):
    frame.to_parquet(tmp_path / "cpu.parquet")
    check(fl.read(tmp_path / "cpu.parquet"), {"cpu": CPU})


def test_cores_in_use_are_a_metric_and_cores_installed_an_attribute(read):
    fleet = read("time,pod,used_cores,cpu_cores|T0,a,0.25,4|T1,a,0.5,4|T2,a,1.5,8")
    assert (fleet.metrics, list(fleet.attributes)) == (["used_cores"], ["cpu_cores"])


def test_vmstats_idle_time_names_no_hosts(read):
    fleet = read("time,us,sy,id|T0,5,5,90|T1,4,5,91|T2,5,5,90|T3,4,5,91", columns="metrics")
    assert (len(fleet), fleet.host()["id"].tolist()) == (1, [90, 91, 90, 91])


def test_a_counter_for_each_interface_keeps_its_name(read):
    rows = (f"T{t},{host},{nic},{60 * t}" for t in range(2) for host in "ab" for nic in ("eth0", "eth1"))
    fleet = read("|".join(["time,host,nic,sent_total", *rows]))
    assert fleet.receipt.counters == ("eth0 sent_total", "eth1 sent_total")
