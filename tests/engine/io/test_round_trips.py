"""A random fleet, written in any layout, format and spelling, reads back the same."""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fleetlens as fl
from fleetlens.compute import limit_threads

GENERATORS = st.integers(0, 999).map(np.random.default_rng)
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


@st.composite
def fleets(draw):
    numbers = draw(st.lists(st.integers(0, 99), min_size=2, max_size=11, unique=True))
    hosts = [f"kühl-{number:02d}" for number in numbers]
    start = pd.Timestamp(2026, draw(st.integers(1, 12)), draw(st.integers(13, 22)), tz="UTC")
    step = draw(st.sampled_from(["15s", "1min", "5min", "1h"]))
    times = pd.date_range(start, periods=draw(st.integers(8, 39)), freq=step)
    rng = draw(GENERATORS)
    values = (rng.normal(size=(len(hosts), len(times))) * 10.0 ** draw(st.integers(0, 4))).round(2)
    values[:, 1:-1][rng.random((len(hosts), len(times) - 2)) < 0.15] = np.nan
    racks = [draw(st.sampled_from(["007", "1.10", "NA"])) for _ in hosts]
    return Truth(pd.DataFrame(values, hosts, times), pd.Series(racks, hosts))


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


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    truth=fleets(),
    rng=GENERATORS,
    spell=st.sampled_from(TIME_SPELLINGS),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]),
    missing=st.sampled_from(["", "NaN", "null", "#N/A"]),
    title=st.sampled_from([[], ["Weekly report", ""], ["# exported by ops"]]),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_text_as_people_save_it(
    tmp_path, layout, truth, rng, spell, separator, marks, missing, title, newline, encoding, pack
):
    table = layout(truth, spell, rng)
    lines = table.to_csv(
        index=False,
        sep=separator,
        na_rep=missing,
        float_format=lambda value: f"{value:,.2f}".translate(dict(zip(map(ord, ",."), marks, strict=True))),
    ).splitlines()
    lines.insert(rng.integers(1, len(lines)), rng.choice(["", separator * (table.shape[1] - 1)]))
    (tmp_path / "cpu.csv").write_bytes(pack(newline.join(title + lines).encode(encoding)))

    truth.check(fl.read(tmp_path / "cpu.csv"), "cpu")


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=10)
@given(truth=fleets(), rng=GENERATORS)
def test_typed_formats(tmp_path, layout, truth, rng):
    table = layout(truth, lambda times: times.tz_localize(None), rng)
    before = table.copy()
    table.to_parquet(tmp_path / "cpu.parquet")
    table.to_excel(tmp_path / "cpu.xlsx", index=False)
    for source in table, tmp_path / "cpu.parquet", tmp_path / "cpu.xlsx":
        truth.check(fl.read(source))
    pd.testing.assert_frame_equal(table, before)


@given(truth=fleets(), indent=st.sampled_from([None, 1]))
def test_prometheus_reply(tmp_path, truth, indent):
    result = [
        {
            "metric": {"__name__": "cpu", "instance": host, "rack": truth.racks[host]},
            "values": [[time.timestamp(), str(value)] for time, value in row.dropna().items()],
        }
        for host, row in truth.values.iterrows()
    ]
    reply = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (tmp_path / "reply.json").write_text(json.dumps(reply, indent=indent))
    truth.check(fl.read(tmp_path / "reply.json"), "cpu")


@settings(max_examples=10)
@given(truth=fleets(), rng=GENERATORS)
def test_jittered_and_staggered_samples_return_to_their_steps(truth, rng):
    rows = long_table(truth, lambda times: times, rng)
    step = truth.values.columns[1] - truth.values.columns[0]
    stagger = pd.Series(rng.uniform(-0.3, 0.3, len(truth.racks)), truth.racks.index)
    rows["time"] += step * (stagger[rows["host"]].to_numpy() + rng.uniform(-0.15, 0.15, len(rows)))
    truth.check(fl.read(rows))


@settings(max_examples=10)
@given(truth=fleets(), rng=GENERATORS)
def test_files_in_different_layouts_make_one_fleet(tmp_path, truth, rng):
    cpu = truth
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
