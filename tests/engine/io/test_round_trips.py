"""A random fleet, written in any layout, format and spelling, reads back the same."""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fleetlens as fl
from fleetlens.compute import limit_threads

SEEDS = range(6)
TIME_SPELLINGS = [
    lambda times: times.strftime("%Y-%m-%dT%H:%M:%SZ"),
    lambda times: times.tz_convert("Asia/Kolkata").strftime("%Y-%m-%d %H:%M:%S%z"),
    lambda times: times.strftime("%d.%m.%Y %H:%M:%S"),
    lambda times: times.strftime("%d/%m/%y %H:%M:%S"),
    lambda times: times.strftime("%m/%d/%Y %I:%M:%S %p"),
    lambda times: times.strftime("%d %b %Y %H:%M:%S"),
    lambda times: times.strftime("%Y/%m/%d %H:%M:%S"),
    lambda times: times.as_unit("s").asi8,
    lambda times: times.as_unit("ms").asi8,
]


@dataclass
class Truth:
    values: pd.DataFrame  # hosts × times
    racks: pd.Series

    def check(self, fleet, metric=None, *, racks=True):
        assert sorted(fleet.ids) == sorted(self.values.index)
        assert list(fleet.times) == list(self.values.columns)
        assert_allclose(fleet.values(metric), self.values.loc[fleet.ids], rtol=1e-6)
        if racks:
            assert list(fleet.attributes["rack"]) == list(self.racks[fleet.ids])


def random_fleet(rng):
    hosts = [f"kühl-{number:02d}" for number in rng.permutation(99)[: rng.integers(2, 12)]]
    start = pd.Timestamp("2026-01-13", tz="UTC") + pd.DateOffset(
        months=rng.integers(12), days=rng.integers(10)
    )
    times = pd.date_range(start, periods=rng.integers(8, 40), freq=rng.choice(["15s", "1min", "5min", "1h"]))
    values = (rng.normal(size=(len(hosts), len(times))) * 10.0 ** rng.integers(5)).round(2)
    values[:, 1:-1][rng.random((len(hosts), len(times) - 2)) < 0.15] = np.nan
    return Truth(
        pd.DataFrame(values, hosts, times), pd.Series(rng.choice(["007", "1.10", "NA"], len(hosts)), hosts)
    )


def long_table(truth, spell, rng):
    rows = (
        truth.values.rename_axis(index="host", columns="time").stack().dropna().rename("value").reset_index()
    )
    rows["rack"] = truth.racks[rows["host"]].to_numpy()
    rows["time"] = spell(pd.DatetimeIndex(rows["time"]))
    return rows.sample(frac=1, random_state=rng)[rng.permutation(list(rows))]


def wide_table(truth, spell, rng):
    table = truth.values.T.rename(
        columns=lambda host: f'cpu{{instance="{host}", rack="{truth.racks[host]}"}}'
    )
    table.insert(0, "Time", spell(table.index))
    return table.sample(frac=1, random_state=rng)


def series_table(truth, spell, rng):
    table = truth.values.set_axis(map(str, spell(truth.values.columns)), axis=1)
    table.insert(0, "rack", truth.racks)
    return table.rename_axis("host").reset_index()


LAYOUTS = [long_table, wide_table, series_table]


def save_as_people_do(table, path, rng):
    separator = rng.choice(list(",;\t|"))
    marks = [("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")][rng.integers(5)]
    text = table.to_csv(
        index=False,
        sep=separator,
        na_rep=rng.choice(["", "NaN", "null", "#N/A"]),
        float_format=lambda value: f"{value:,.2f}".translate(dict(zip(map(ord, ",."), marks, strict=True))),
    )
    lines = text.splitlines()
    lines.insert(rng.integers(1, len(lines)), rng.choice(["", separator * (table.shape[1] - 1)]))
    lines = [[], ["Weekly report", ""], ["# exported by ops"]][rng.integers(3)] + lines
    data = (
        rng.choice(["\n", "\r\n"]).join(lines).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    path.write_bytes(gzip.compress(data) if rng.random() < 0.3 else data)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_text_as_people_save_it(tmp_path, layout, seed):
    rng = np.random.default_rng(seed)
    for spell in TIME_SPELLINGS:
        truth = random_fleet(rng)
        save_as_people_do(layout(truth, spell, rng), tmp_path / "cpu.csv", rng)
        truth.check(fl.read(tmp_path / "cpu.csv"), "cpu")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_typed_formats(tmp_path, layout, seed):
    rng = np.random.default_rng(seed)
    truth = random_fleet(rng)
    table = layout(truth, lambda times: times.tz_localize(None), rng)
    before = table.copy()
    table.to_parquet(tmp_path / "cpu.parquet")
    table.to_excel(tmp_path / "cpu.xlsx", index=False)
    for source in table, tmp_path / "cpu.parquet", tmp_path / "cpu.xlsx":
        truth.check(fl.read(source))
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("seed", SEEDS)
def test_prometheus_reply(tmp_path, seed):
    truth = random_fleet(np.random.default_rng(seed))
    result = [
        {
            "metric": {"__name__": "cpu", "instance": host, "rack": truth.racks[host]},
            "values": [[time.timestamp(), str(value)] for time, value in row.dropna().items()],
        }
        for host, row in truth.values.iterrows()
    ]
    reply = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (tmp_path / "reply.json").write_text(json.dumps(reply, indent=seed % 2 or None))
    truth.check(fl.read(tmp_path / "reply.json"), "cpu")


@pytest.mark.parametrize("seed", SEEDS)
def test_jittered_and_staggered_samples_return_to_their_steps(seed):
    rng = np.random.default_rng(seed)
    truth = random_fleet(rng)
    rows = long_table(truth, lambda times: times, rng)
    step = truth.values.columns[1] - truth.values.columns[0]
    stagger = pd.Series(rng.uniform(-0.3, 0.3, len(truth.racks)), truth.racks.index)
    rows["time"] += step * (stagger[rows["host"]].to_numpy() + rng.uniform(-0.15, 0.15, len(rows)))
    truth.check(fl.read(rows))


@pytest.mark.parametrize("seed", SEEDS)
def test_files_in_different_layouts_make_one_fleet(tmp_path, seed):
    rng = np.random.default_rng(seed)
    cpu = random_fleet(rng)
    mem = Truth(cpu.values.iloc[::-1] * 2, cpu.racks)
    wide_table(cpu, TIME_SPELLINGS[0], rng).to_csv(tmp_path / "panel.csv", index=False)
    long_table(mem, TIME_SPELLINGS[-1], rng).to_parquet(tmp_path / "mem.parquet")
    fleet = fl.read([tmp_path / "panel.csv", tmp_path / "mem.parquet"])
    cpu.check(fleet, "cpu")
    mem.check(fleet, "mem")


@pytest.mark.parametrize("threads", [1, 3])
def test_a_file_of_many_chunks(tmp_path, threads):
    values = np.random.default_rng(0).integers(1000, size=(600, 1000))
    host, step = np.indices(values.shape).reshape(2, -1)
    rows = pd.DataFrame({"host": host, "step": step, "value": values.ravel().astype(str)})
    rows.loc[len(rows) - 1, "value"] = "broken"
    rows.to_csv(tmp_path / "cpu.csv", index=False)
    with limit_threads(threads):
        fleet = fl.read(tmp_path / "cpu.csv")
    assert np.array_equal(fleet.values().ravel(), [*values.ravel()[:-1], np.nan], equal_nan=True)
    assert "Left out 1 cell with no number, such as 'broken' in column 'value'." in fleet.receipt.notes
