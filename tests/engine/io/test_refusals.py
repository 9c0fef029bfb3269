"""Bad input gets one sentence that names the file and the cause."""

import gzip
import io
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fleetlens as fl
from fleetlens import progress
from fleetlens.io import errors


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (" | ", "it is empty"),
        ("time,a", "a header but no rows"),
        (bytes(range(256)) * 9, "it is not CSV"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "damaged"),
        ('[{"a": 1}]', "Prometheus range query"),
        ('{"data": {"resultType": "vector", "result": []}}', "use a range query"),
        ("host,rack|a,r1", "no column holds numbers"),
        ("t,a|0,NaN|1,NaN", "every value is missing"),
        ("t,a,b|0,1,2|1,1,204,2|2,1,2", "more cells than the header"),
        ('t,value,host|0,1,"a|1,2,b|2,3,b', "quote in it is never closed"),
        ("time,a|soon,1|later,2", "'soon' in column 'time' is no time"),
        ("when,a,b|Mar 14 09:00:00,1,2|Mar 14 09:01:00,3,4", "in column 'when' is no time"),
        ("Time,a,Time,b|09:00,1,09:01,2|09:01,3,09:02,4", "different times for one row"),
        ("t,a,t.1,b|1773478800,1,1773478860,2|1773478860,3,1773478920,4", "different times for one row"),
        ("time,a|13/01/2026,1|01/14/2026,2", "write all dates one way"),
        ("time,a|1.77348E+12,1|1.77348E+12,2", "rounded its times"),
        ("time,a|23:59:00,1|00:00:00,2", "pass midnight"),
    ],
)
def test_bad_files(save, content, cause):
    with pytest.raises(ValueError, match=rf"^Cannot read cpu\.csv: [^\n]*{cause}[^\n]*\.$"):
        fl.read(save(content))


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(ValueError, match=r"^Cannot read gone\.csv: there is no such file\.$"):
        fl.read(tmp_path / "gone.csv")
    with pytest.raises(ValueError, match="it is a folder"):
        fl.read(tmp_path)
    with pytest.raises(ValueError, match="Name one or more"):
        fl.read([])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"zone": "Europe/Berlim"}, "did you mean 'Europe/Berlin'"),
        ({"zone": "Europe/Berlin"}, "02:30:00 does not exist in Europe/Berlin"),
        ({"zone": "CEST"}, "Set zone to a place"),
        ({"zone": "UTC+2"}, "Set zone to a place"),
        ({"roles": {"tiem": "time"}}, "did you mean 'time'"),
        ({"roles": {"a": "values"}}, "did you mean 'value'"),
        ({"columns": "rows"}, "Set columns to 'hosts' or 'metrics'"),
        ({"step": "soon"}, "Set step"),
        ({"counters": ["cpus"]}, "did you mean 'cpu'"),
        ({"encoding": "klingon"}, "set encoding"),
        ({"zoen": "UTC"}, "did you mean 'zone'"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("time,a|2026-03-29 02:30,1", **options)


def test_files_with_different_kinds_of_axis(save):
    with pytest.raises(ValueError, match=r"a\.csv has times but b\.csv has step numbers"):
        fl.read([save("time,x|2026-03-14,1", "a.csv"), save("t,x|0,1", "b.csv")])


def test_a_file_past_the_limit_is_not_opened(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(errors.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 8 GiB"):
        fl.read(tmp_path / "huge.csv")


def test_an_archive_that_swells_is_refused(save):
    with pytest.raises(ValueError, match="unpacks to more than 256 MiB"):
        fl.read(save(gzip.compress(b"0" * 2**24) * 20))


def test_a_workbook_with_a_far_cell_is_refused(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(ValueError, match="reaches to cell XFD1000000"):
        fl.read(tmp_path / "far.xlsx")


def test_a_zip_archive_is_no_workbook(save):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("cpu.csv", "a\n1\n")
    with pytest.raises(ValueError, match="not an xlsx workbook"):
        fl.read(save(data.getvalue()))


@pytest.mark.parametrize(("hosts", "cause"), [(60_000, "past the limit"), (10_000, "for only 20,000 values")])
def test_a_vast_grid_is_refused_before_it_is_allocated(hosts, cause):
    rows = pd.DataFrame({"host": np.arange(2 * hosts) // 2, "step": np.arange(2 * hosts), "value": 0.5})
    with pytest.raises(ValueError, match=f"{cause}.*set a longer step"):
        fl.read(rows)


def test_damaged_files_raise_only_value_errors(inputs, save):
    rng = np.random.default_rng(0)
    refusals = []
    for path in sorted(inputs.glob("[a-z]*")):
        for _ in range(10):
            data = bytearray(path.read_bytes())
            for start in rng.integers(len(data), size=3):
                data[start : start + rng.integers(12)] = rng.choice(
                    [b"", b",", b"\n", b'"', b"9", b"\xff", b"-"]
                )
            try:
                fl.read(save(bytes(data)))
            except ValueError as error:
                refusals.append(str(error))
    assert refusals
    assert all(refusal.startswith("Cannot read cpu.csv: ") for refusal in refusals)


def test_reading_reports_progress_and_can_be_cancelled(inputs):
    stages = []

    def watcher(stage, fraction):
        stages.append(stage)
        if stage == "Aligning the series":
            raise progress.Cancelled

    with progress.watch(watcher), pytest.raises(progress.Cancelled):
        fl.read(inputs / "tidy_long.csv")
    assert stages[0] == "Reading tidy_long.csv"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "stdin")
    with pytest.raises(ValueError, match="it is a pipe"):
        fl.read(tmp_path / "stdin")
