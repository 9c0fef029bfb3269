"""Each feature through Python and the command line, on small and large inputs, with peak memory."""

import subprocess
import time

import numpy as np
import pytest

import fleetlens as fl
from support.inputs import write_machine, write_paper_fleet
from support.prometheus import START, prometheus
from support.serving import SCRIPTS
from support.timing import gigabytes, peak_memory, seconds


def command(*arguments, repeats=3):
    """The time and peak memory of a run that is not the first."""

    def run():
        with (
            subprocess.Popen([SCRIPTS / "fleetlens", *arguments], stdout=subprocess.DEVNULL) as process,
            peak_memory(process.pid) as peak,
        ):
            assert process.wait() == 0
        peaks.append(peak.gigabytes)

    peaks = []
    return {"seconds": seconds(run, repeats), "gigabytes": peaks[-1]}


def call(function):
    function()
    before = gigabytes()
    with peak_memory() as peak:
        taken = seconds(function, 3, warm=False)
    return {"seconds": taken, "extra_gigabytes": peak.gigabytes - before}


def test_help(record):
    figures = command("--help", repeats=5)
    record("fleetlens --help", **figures)
    assert figures["seconds"] <= 0.3


@pytest.fixture(params=["10,000 × 1,000", "100,000 × 1,000", "bitbrains_vm_days_cpu", "bitbrains_week"])
def fleet_file(request, generated):
    if request.param[0].isdigit():
        return request.param, generated(
            write_paper_fleet, *(int(size.replace(",", "")) for size in request.param.split(" × "))
        )
    return request.param, request.getfixturevalue("reference_data") / f"fleets/{request.param}.parquet"


@pytest.fixture(params=["10,000 × 10", "1,000,000 × 10", "alibaba2018_30s"])
def machine_file(request, generated):
    if request.param[0].isdigit():
        return request.param, generated(write_machine, int(request.param.split()[0].replace(",", "")))
    return request.param, request.getfixturevalue("reference_data") / f"states/{request.param}.parquet"


def test_a_fleet(fleet_file, record, tmp_path):
    name, path = fleet_file
    fleet = fl.read(path)
    values = fleet.values(fleet.metrics[0])
    for job, function in [
        ("read", lambda: fl.read(path)),
        ("Yading", lambda: fl.Yading().fit(values)),
        ("find", lambda: fl.find(fleet)),
    ]:
        record(f"Python: {job}, {name}", **call(function))
    runs = {"inspect": [], "cluster": [], "report": ["-o", tmp_path / "report.html"]}
    figures = {
        job: command(job, path, *more, repeats=1 + 2 * (job == "cluster")) for job, more in runs.items()
    }
    for job in runs:
        record(f"fleetlens {job}, {name}", **figures[job])
    assert figures["cluster"]["seconds"] <= (2.5 if len(fleet) <= 10_000 and len(fleet.metrics) == 1 else 10)


def test_a_machine(machine_file, record):
    name, path = machine_file
    frame = fl.read(path, columns="metrics").host()
    for job, function in [
        ("Ticc", lambda: fl.Ticc().fit(frame)),
        ("ContextualDetector", lambda: fl.ContextualDetector().fit(frame).events(frame)),
    ]:
        record(f"Python: {job}, {name}", **call(function))
    figures = command("segment", path, repeats=1)
    record(f"fleetlens segment, {name}", **figures)
    assert figures["seconds"] <= 5 + len(frame) / 20_000


def test_a_live_query_fits_in_memory(tmp_path, record):
    values = np.random.default_rng(0).uniform(0, 100, (10_000, 1008)).round(3)
    series = {
        f'cpu{{instance="web-{row}:9100",rack="r{row // 40}"}}': values[row].tolist()
        for row in range(len(values))
    }
    end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(START + 1007 * 60))
    with prometheus(tmp_path, series) as url:
        figures = command(
            "inspect", "--prometheus", url, "--query", "cpu", "--last", "1007m", "--end", end, repeats=1
        )
    record("fleetlens inspect, live Prometheus, 10,000 × 1,008", **figures)
    assert figures["gigabytes"] < 1
