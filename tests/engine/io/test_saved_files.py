"""The right reading of each file in tests/inputs, and of the reference data."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import fleetlens as fl

MINUTES = pd.date_range("2026-03-14 09:00", periods=4, freq="min", tz="UTC")


@pytest.mark.parametrize("name", ["joined_raw_epoch_ms", "excel_sep", "excel_utf16"])
def test_grafana_label_sets_become_hosts_and_attributes(inputs, name):
    fleet = fl.read(inputs / f"grafana_{name}.csv")
    assert list(fleet.ids) == ["web-01:9100", "web-02:9100", "web-03:9100"]
    assert list(fleet.times) == list(MINUTES)
    expected = [[12.31, 12.84, 13.02, 12.66], [44.07, nan, 71.55, 88.4], [11.9, 12.2, nan, 12.05]]
    assert_array_equal(fleet.values("cpu"), np.float32(expected))
    assert fleet.attributes.fillna("").to_dict("list") == {
        "rack": ["r1", "r1", "r2"],
        "version": ["2.1", "2.2", ""],
    }
    assert fleet.receipt.gaps == 2
    assert any("no zone" in note for note in fleet.receipt.notes) == ("excel" in name)


def test_units_change_from_cell_to_cell(inputs):
    fleet = fl.read(inputs / "grafana_joined_formatted_bom.csv")
    assert_allclose(fleet.values()[0] / 2**20, [998, 1021, 1.01 * 1024, 1.04 * 1024], rtol=1e-6)
    assert_array_equal(fleet.values()[2] / 1024, [512, 0, 640, 1536])
    assert list(fleet.units.values()) == ["B"]


def test_columns_in_different_units_are_one_hosts_metrics(inputs):
    fleet = fl.read(inputs / "grafana_mixed_units.csv")
    assert list(fleet.ids) == ["grafana_mixed_units"]
    assert_allclose(fleet.host()["p99"], [0.00085, 0.0124, 1.35, 72], rtol=1e-6)
    assert_allclose(fleet.host()["requests"], [940, 1200, 2_100_000, nan])
    assert fleet.units == {"cpu": "%", "p99": "s", "rx": "bit/s", "cpu b": "%"}
    assert fleet.receipt.columns == "metrics"
    assert len(fl.read(inputs / "grafana_mixed_units.csv", columns="hosts")) == 5


def test_semicolons_do_not_imply_decimal_commas(inputs):
    fleet = fl.read(inputs / "grafana_legacy_rows.csv")
    assert_array_equal(fleet.values(), [[1_204_330.5, nan], [987.25, 1003.75]])
    assert list(fleet.times) == list(MINUTES[:2])


def test_a_single_series_says_how_to_export_the_rest(inputs):
    fleet = fl.read(inputs / "grafana_single_series.csv")
    assert list(fleet.ids) == ["web-01"]
    assert any("Series joined by time" in note for note in fleet.receipt.notes)


@pytest.mark.parametrize(("zone", "start"), [("Europe/Berlin", "00:00"), (None, "02:00")])
def test_a_clock_change_and_a_repeated_legend_lose_nothing(inputs, zone, start):
    fleet = fl.read(inputs / "grafana_duplicate_legends_dst.csv", zone=zone)
    assert list(fleet.times) == list(pd.date_range(f"2026-10-25 {start}", periods=5, freq="30min", tz="UTC"))
    assert_array_equal(fleet.values(), np.float32([[5.1, 5.3, 5.2, 5.0, 5.4], [7.2, 7.1, 9.8, 9.9, 9.7]]))
    assert fleet.receipt.zone == (zone or "UTC")


def test_tidy_long_table(inputs):
    fleet = fl.read(inputs / "tidy_long.csv")
    assert fleet.attributes.to_dict("list") == {"rack": ["007", "NA"], "version": ["1.10", "1.10"]}
    assert_array_equal(fleet.values("cpu"), [[12, 13], [14.5, 66]])
    assert_array_equal(fleet.values("requests_total"), [[nan, 600 / 60], [nan, nan]])
    assert (fleet.receipt.duplicates, fleet.receipt.conflicts) == (1, 1)
    assert "'version' changes on 1 host; the latest value was kept." in fleet.receipt.notes


def test_inventory_joins_despite_case_domain_and_port(inputs):
    metrics, inventory = inputs / "grafana_joined_raw_epoch_ms.csv", inputs / "inventory.csv"
    for fleet in fl.read(metrics, inventory=inventory), fl.read([inventory, metrics]):
        assert list(fleet.attributes["owner"].fillna("")) == ["search", "search", ""]
        assert list(fleet.attributes["rack"]) == ["r1", "r1", "r2"]
        assert fleet.receipt.inventory == (
            "inventory.csv: 2 of 3 hosts matched; no row for web-03:9100; "
            "conflicts for web-02:9100; 1 row matched no host"
        )


def test_error_profiles_have_no_order(inputs):
    fleet = fl.read(inputs / "error_profile_matrix.csv")
    assert not fleet.ordered
    assert list(fleet.times) == ["E1001", "E1002", "E2040", "E7000"]
    assert_array_equal(fleet.values()[8], [0, 212, 70, 0])
    assert list(fleet.attributes["version"]) == ["4.0"] * 8 + ["4.1"] * 5


def test_european_spreadsheet(inputs):
    fleet = fl.read(inputs / "excel_european.csv")
    assert fleet.metrics == ["Kühler 1", "Durchsatz", "Auslastung"]
    assert fleet.units == {"Kühler 1": "°C", "Auslastung": "%"}
    assert list(fleet.host()["Durchsatz"]) == [1204.5, 987, 1310, 1250]
    assert fleet.times[0] == pd.Timestamp("2026-04-03 09:00Z")
    assert fleet.receipt.gaps == 2


def test_ucr_class_is_no_value(inputs):
    fleet = fl.read(inputs / "ucr_Demo_TRAIN.tsv")
    assert fleet.values().shape == (4, 5)
    assert_array_equal(fleet.values()[3], np.float32([1.1, 0.7, 0.01, -0.7, -1.1]))
    assert list(fleet.attributes.iloc[:, 0]) == ["1", "1", "-1", "-1"]


def test_counter_across_a_reset(inputs):
    fleet = fl.read(inputs / "prometheus_backfill.om")
    assert_array_equal(fleet.values("demo_requests_total"), [[nan, 2, 1, 2]])
    assert (fleet.receipt.counters, fleet.receipt.resets) == (("demo_requests_total",), 1)


def test_the_receipt_states_everything_and_is_json(inputs):
    receipt = fl.read(inputs / "tidy_long.csv", zone="Asia/Tokyo").receipt
    lines = dict(receipt.lines())
    assert lines["Source"] == "tidy_long.csv"
    assert lines["Metrics"] == "cpu, requests_total (/s)"
    assert lines["Range"] == "2026-03-14 18:00:00 to 2026-03-14 18:01:00, 2 steps"
    assert (lines["Hosts"], lines["Step"], lines["Zone"]) == ("2", "1 min", "Asia/Tokyo")
    assert lines["Gaps"] == "3 of 8 values missing (37.5%)"
    assert {"Duplicates", "Counters", "Columns", "Note"} <= set(lines)
    assert json.loads(json.dumps(dataclasses.asdict(receipt)))["roles"]["rack"] == "attribute"


def test_the_receipts_roles_give_the_same_fleet_again(inputs):
    paths = [path for path in inputs.glob("*sv") if path.name != "inventory.csv"]
    assert paths
    for path in paths:
        fleet = fl.read(path)
        again = fl.read(path, roles=fleet.receipt.roles, columns=fleet.receipt.columns)
        assert (list(again.ids), again.metrics, list(again.times)) == (
            list(fleet.ids),
            fleet.metrics,
            list(fleet.times),
        )


def test_real_week_with_its_inventory(reference_data):
    path = reference_data / "fleets/bitbrains_week.parquet"
    fleet = fl.read(path, inventory=path.with_name("bitbrains_week_inventory.parquet"))
    expected = pd.read_parquet(path).pivot(index="id", columns="t", values="net_in_kbs")
    assert_array_equal(fleet.values("net_in_kbs"), expected.loc[fleet.ids])
    assert len(fleet.metrics) == 6
    assert fleet.attributes["cores"].dtype == np.int64
    assert fleet.receipt.roles["filled"] == "ignore"


def test_real_files_of_one_metric_each(reference_data):
    paths = [reference_data / f"fleets/google2011_{metric}.parquet" for metric in ("cpu", "mem")]
    fleet = fl.read(paths)
    assert_array_equal(fleet.values("google2011_mem"), pd.read_parquet(paths[1]).loc[:, "t0":])
    assert fleet.receipt.roles == {"id": "host", "job": "attribute", "day": "attribute"}


def test_real_days_keep_their_date_as_an_attribute(reference_data):
    fleet = fl.read(reference_data / "fleets/bitbrains_vm_days_cpu.parquet")
    assert fleet.values().shape == (41_955, 288)
    assert {"vm", "date"} <= set(fleet.attributes)


def test_real_machines_keep_every_row_and_leave_out_the_label(reference_data):
    paths = [*reference_data.glob("states/**/*.parquet"), *reference_data.glob("anomalies/*/*.parquet")]
    assert paths
    for path in paths:
        expected = pd.read_parquet(path).drop(columns=["time", "label"], errors="ignore")
        fleet = fl.read(path)
        assert (list(fleet.ids), fleet.metrics) == ([path.stem], list(expected))
        assert_allclose(fleet.host(), expected, rtol=1e-6)


@pytest.mark.parametrize(("one", "other"), [(":6379", ":6380"), ("", ":6380"), (":80/a", ":80/b")])
def test_two_ports_that_give_one_metric_are_two_hosts(save, one, other):
    def file(name, port, metric, value):
        rows = [
            f"2026-03-14 09:0{row},http://db{host}{port},{value}" for row in range(3) for host in range(2)
        ]
        return save("|".join([f"time,host,{metric}", *rows]), name)

    first, second = file("a.csv", one, "ops", 1), file("b.csv", other, "ops", 2)
    assert fl.read([first, second]).values()[:, 0].tolist() == [1, 1, 2, 2]
    machines = file("c.csv", ":9100", "cpu", 3)
    assert len(fl.read([machines, second])) == 2  # two exporters of one machine
    assert fl.read([machines, first, second]).values("ops")[:, 0].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
@pytest.mark.parametrize("hidden_rows", [3, 5])
def test_a_hidden_sheet_leaves_the_visible_values_alone(tmp_path, state, hidden_rows):
    with pd.ExcelWriter(tmp_path / "cpu.xlsx") as workbook:
        for name, rows, value in (("now", 3, 1), ("old", hidden_rows, 2)):
            times = pd.date_range("2026-03-14", periods=rows, freq="min")
            pd.DataFrame({"time": times, "host": "a", "cpu": value}).to_excel(
                workbook, sheet_name=name, index=False
            )
        workbook.sheets["old"].sheet_state = state
    fleet = fl.read(tmp_path / "cpu.xlsx")
    assert fleet.values().tolist() == [[1, 1, 1]]
    assert "Left out the hidden sheets: 'old'." in fleet.receipt.notes


def test_openmetrics_names_in_quotes_are_read_and_no_line_is_dropped_unsaid(save):
    spellings = [
        '{"mem.used",instance="a"}',
        '{instance="b", "mem.used"}',
        'cpu{instance="a",note="x,\\"y\\""}',
    ]
    lines = [f"{name} {row} {1773478800 + 60 * row}" for name in spellings for row in range(2)]
    fleet = fl.read(save("|".join(['# TYPE "mem.used" gauge', *lines, 'cpu{instance="b"} 5', "# EOF"])))
    assert (fleet.metrics, fleet.values("mem.used").tolist()) == (["mem.used", "cpu"], [[0, 1], [0, 1]])
    assert "Left out 1 line with no sample and time" in fleet.receipt.notes[0]
