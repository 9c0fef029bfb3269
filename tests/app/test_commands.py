import errno
import json
import os
import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import fleetlens as fl
from fleetlens_app.cli import main
from fleetlens_datasets.demos import error_profiles


@pytest.fixture
def run(capsys):
    def run_command(*arguments):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == 0, err
        return json.loads(out) if "--json" in arguments else out

    return run_command


@pytest.fixture
def machine(tmp_path):
    """One machine whose metrics rise at 05:00."""
    values = np.random.default_rng(0).normal(size=(600, 3))
    values[300:] += 6
    times = pd.date_range("2026-03-14", periods=600, freq="min", name="time")
    pd.DataFrame(values, times, ["a", "b", "c"]).to_csv(tmp_path / "machine.csv")
    return tmp_path / "machine.csv"


def test_a_tab_can_be_typed_and_step_numbers_have_no_zone(run, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["cpu", "memory"])
    table.rename_axis("step").to_csv(tmp_path / "machine.txt", sep="\t")
    heading = run("segment", tmp_path / "machine.txt", "--separator", r"\t", "--regimes", 1).splitlines()[0]
    assert "in 60 steps" in heading
    assert "UTC" not in heading


def test_cluster_gives_the_engines_labels(run):
    fleet = error_profiles().fleet
    hosts = run("cluster", "--demo", "errors", "--json")["hosts"]
    assert hosts["id"] == fleet.ids.tolist()
    assert hosts["label"] == fl.Yading(ordered=False).fit(fleet.values()).labels_.tolist()


def test_cluster_names_the_cause(run):
    groups = run("cluster", "--demo", "errors").partition("Highest median")[2]
    assert re.search(r"E\d+: \d+ +cluster = c07", groups)


def test_segment_takes_a_tables_columns_as_channels(run, machine):
    result = run("segment", machine, "--json")
    assert result["channels"] == ["a", "b", "c"]
    first, second = result["segments"]
    assert first["start"] == "2026-03-14T00:00:00+00:00"
    assert abs(pd.Timestamp(second["start"]) - pd.Timestamp("2026-03-14 05:00Z")) <= pd.Timedelta("4min")
    assert "2 regimes in 600 steps" in run("segment", machine)


def test_segment_all_hosts_lists_the_latest_switches_first(run, tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 300))
    values[0, 100:] += 9
    values[1, 200:] += 9
    values[2] = np.nan
    times = pd.date_range("2026-03-14", periods=300, freq="min", name="time")
    pd.DataFrame(values.T, times, ["web-1", "web-2", "web-3"]).to_csv(tmp_path / "cpu.csv")
    command = ["segment", tmp_path / "cpu.csv", "--all-hosts", "--regimes", 2, "--window", 1]
    heading, skipped, _, _, first, second = run(*command).splitlines()[:6]
    assert heading.startswith("2 hosts segmented: 2 switched regime")
    assert skipped.startswith("Skipped 1 host")
    assert (first.split(), second.split()) == (["web-2", "2", "1", "03:20"], ["web-1", "2", "1", "01:40"])
    assert run(*command, "--json")["segments"][0] == {
        "host": "web-1",
        "start": "2026-03-14T00:00:00+00:00",
        "end": "2026-03-14T01:39:00+00:00",
        "regime": 0,
    }


def test_inspect_prints_the_receipt(run, machine):
    assert run("inspect", machine, "--zone", "Asia/Tokyo", "--json")["start"].startswith("2026-03-13T15:00")
    assert "600 steps" in run("inspect", machine)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cluster", "absent.csv"], "absent.csv"),
        (["cluster", "--demo", "errors", "--metric", "error"], "did you mean 'errors'"),
        (["cluster", __file__, "--demo", "errors"], "takes no files"),
        (["segment", "--demo", "errors"], "no order"),
        (["segment", "--demo", "errors", "--all-hosts"], "no order"),
        (["segment", str(Path(__file__).parents[1] / "inputs" / "tidy_long.csv")], "name a host with --host"),
        (["segment", "--demo", "errors", "--scheduler", "127.0.0.1:1"], "needs --all-hosts"),
        (["cluster", "--demo", "errors", "--scheduler", "127.0.0.1:1"], "folder of Parquet files"),
        (["cluster", "--demo", "errors", "--labels", __file__], "exists already"),
        (["cluster", "--demo", "errors", "--labels", "absent/groups.xlsx"], ".csv or .parquet"),
        (["cluster", "--demo", "errors", "--labels", "absent/groups.csv"], "Cannot write absent/groups.csv"),
        (["cluster", "--demo", "errors", "--between", "1", "5"], "no order"),
    ],
)
def test_an_error_is_one_sentence_on_standard_error(capsys, arguments, cause):
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


@pytest.mark.parametrize("arguments", [["serve", "--port", "99999"], ["cluster", "--radii", "wide"]])
def test_a_wrong_flag_says_what_to_give(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert f"{arguments[1]}: give " in capsys.readouterr().err


def test_cluster_gives_one_machine_no_all_clear(run, machine):
    text = run("cluster", machine, "--columns", "metrics")
    assert "Nothing unusual" not in text
    assert "fleetlens segment" in text


def test_control_characters_never_reach_the_terminal(run, tmp_path):
    pd.DataFrame({"host": ["a", "b"], "\x1b[2Jrack": ["x", "y"], "t0": [1, 2], "t1": [3, 4]}).to_parquet(
        tmp_path / "f.parquet"
    )
    assert "\\x1b[2Jrack" in run("inspect", tmp_path / "f.parquet")


@pytest.mark.parametrize(
    ("command", "name", "earlier"),
    [
        (["cluster", "--labels"], "labels.csv", {}),
        (["report", "-o"], "report.html", {"report.html": "earlier"}),
    ],
)
def test_a_write_that_runs_out_of_room_leaves_the_folder_as_it_was(
    tmp_path, monkeypatch, capsys, command, name, earlier
):
    for file, text in earlier.items():
        (tmp_path / file).write_text(text)
    arguments = [*command, str(tmp_path / name), "--demo", "errors"]
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        assert main(arguments) == 1
    assert f"{name}: No space left on device." in capsys.readouterr().err
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == earlier
    assert main(arguments) == 0
