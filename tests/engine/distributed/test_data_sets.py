"""A folder of Parquet files reads the same on the workers as on one machine."""

import numpy as np
import pandas as pd
import pytest

import fleetlens as fl
from fleetlens.distributed.parquet import read_partitioned
from support.cluster import as_table, write_data_set

VALUES = np.random.default_rng(0).random((60, 14), np.float32)
TABLE = as_table(VALUES, rack=[f"r{row // 5}" for row in range(60)], cores=np.arange(60) % 4)

both_readers = pytest.mark.parametrize("read", [fl.read, read_partitioned])


def read_both_ways(folder, **options):
    plain, spread = fl.read(folder, **options), read_partitioned(folder, **options)
    assert (spread.metrics, spread.units) == (plain.metrics, plain.units)
    pd.testing.assert_index_equal(spread.times, plain.times)
    pd.testing.assert_frame_equal(spread.attributes, plain.attributes)
    for metric in plain.metrics:
        assert spread.values(metric).dtype == plain.values(metric).dtype
        np.testing.assert_array_equal(spread.values(metric).compute(), plain.values(metric), strict=True)
    return plain


def test_parts_join_in_the_order_of_their_numbers(tmp_path):
    folder = write_data_set(tmp_path / "cpu", TABLE, 12)
    TABLE[:0].to_parquet(folder / "empty.parquet", index=False)
    TABLE.to_parquet(folder / "_unfinished.parquet")
    (folder / "README.txt").write_text("no data")
    fleet = read_both_ways(folder)
    assert (fleet.metrics, fleet.ids.tolist()) == (["cpu"], TABLE["id"].tolist())
    assert list(fleet.attributes) == ["rack", "cores"]
    np.testing.assert_array_equal(fleet.values(), VALUES, strict=True)


def test_folder_names_are_attributes_or_metrics(tmp_path):
    write_data_set(tmp_path / "metric=cpu" / "zone=eu%2Fwest", TABLE[:40], 2)
    write_data_set(tmp_path / "metric=cpu" / "zone=us", TABLE[40:], 1)
    write_data_set(tmp_path / "metric=mem" / "zone=eu%2Fwest", TABLE[30:5:-1], 2)
    fleet = read_both_ways(tmp_path)
    assert fleet.attributes["zone"].value_counts().to_dict() == {"eu/west": 40, "us": 20}
    np.testing.assert_array_equal(fleet.values("mem")[6:31], VALUES[6:31])
    assert np.isnan(fleet.values("mem")[31:]).all()


def test_parts_may_lack_values_or_differ_in_precision(tmp_path):
    blank = as_table(np.full((3, 14), np.nan, np.float32), first=100, rack=None, cores=1)
    blank.to_parquet(tmp_path / "a.parquet")
    TABLE[:30].to_parquet(tmp_path / "b.parquet", index=False)
    TABLE[30:].astype({"t3": float}).to_parquet(tmp_path / "c.parquet", index=False)
    np.testing.assert_array_equal(read_both_ways(tmp_path).values()[3:], VALUES)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(VALUES).add_prefix("t"),
        TABLE.assign(id=TABLE["id"].where(TABLE.index % 7 > 0)),
        TABLE[["id", "rack", "t0", "t1", "t2"]].set_axis(["id", "rack", "timeout", " oom", "reset"], axis=1),
        TABLE.assign(metric=["cpu", "mem"] * 30, id=np.repeat(TABLE["id"][:30].to_numpy(), 2))[::-1].drop(
            columns=["rack", "cores"]
        ),
    ],
    ids=["no ids", "rows with no id", "categories", "metrics interleaved"],
)
def test_other_tables_with_a_row_for_each_series(tmp_path, table):
    assert len(read_both_ways(write_data_set(tmp_path, table, 4))) >= 30


def test_times_counters_roles_and_an_inventory(tmp_path):
    table = as_table(VALUES.cumsum(axis=1), rack="r1")
    table.columns = ["id", "rack", *pd.date_range("2026-03-14", periods=14, freq="min").astype(str)]
    inventory = pd.DataFrame({"host": TABLE["id"], "owner": TABLE["rack"]})
    folder = write_data_set(tmp_path / "requests_total", table, 3)
    fleet = read_both_ways(folder, zone="Asia/Tokyo", inventory=inventory, roles={"rack": "ignore"})
    assert (fleet.receipt.counters, list(fleet.attributes)) == (("requests_total",), ["owner"])
    assert len(read_both_ways(folder, step="2min", counters=[]).times) < 14


@both_readers
@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ([], "no Parquet files"),
        ([TABLE[:0]], "no rows"),
        ([TABLE, TABLE], "'h0' has several rows"),
        ([TABLE[:30], TABLE[30:].drop(columns="t13")], "only one of 0.parquet and 1.parquet has .* 't13'"),
        ([TABLE[:30], TABLE[30:].assign(rack=1)], "disagree on the type"),
        ([as_table(VALUES * np.nan)], "every value.* is missing"),
        ([pd.DataFrame({"time": pd.date_range("2026", periods=9), "a": 1.5})], "a row for each series"),
    ],
)
def test_folders_that_are_no_data_set_are_refused(tmp_path, read, tables, cause):
    for number, table in enumerate(tables):
        table.to_parquet(tmp_path / f"{number}.parquet", index=False)
    with pytest.raises(ValueError, match=f"^Cannot read {tmp_path.name}: .*{cause}"):
        read(tmp_path)


@both_readers
def test_a_damaged_part_is_named(tmp_path, read):
    part = write_data_set(tmp_path, TABLE, 3) / "part.1.parquet"
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"part\.1\.parquet is damaged or cut short\.$"):
        read(tmp_path)
