"""From an input event to the frame that shows its result, timed inside the browser."""

import os
import time
from statistics import median

import pytest

from support.console import Console
from support.inputs import write_machine, write_paper_fleet
from support.serving import fleetlens_serve, panel_serve
from support.timing import peak_memory


def first_answer(browser, server):
    start = time.perf_counter()
    console = Console(browser, server.url)
    console(".findings li, .regime").first.wait_for()
    return console, time.perf_counter() - start


@pytest.mark.parametrize(("n_rows", "targets"), [(10_000, {"β": 0.15, "λ": 0.3}), (1_000_000, {"β": 0.25})])
def test_host_view(browser, generated, record, n_rows, targets):
    with (
        fleetlens_serve(generated(write_machine, n_rows), "--columns", "metrics") as server,
        peak_memory(server.process.pid) as peak,
    ):
        console = Console(browser, server.url).settle()
        assert max(console.data("readout", "lane0")) == 500, "the spike is lost"
        times = {}
        for symbol, label in [("β", "Switch penalty"), ("λ", "Sparsity")]:
            slider = f"input[aria-label^='{label}']"
            times[symbol] = median(console.time_to_pixels(slider, notch) for notch in range(-20, 21, 10))
        times["zoom"] = median(console.time_zoom("timeline", "readout") for _ in range(5))
    record(f"browser: host of {n_rows:,} × 10, to pixels", **times, gigabytes=peak.gigabytes)
    assert all(times[name] <= target for name, target in targets.items())


@pytest.mark.parametrize(
    ("fleet", "target"),
    [("bitbrains_vm_days_cpu", 0.5), ((100_000, 1000), 0.5), ((1_000_000, 288), 2)],
    ids=str,
)
def test_clicks(browser, generated, request, record, fleet, target):
    real = isinstance(fleet, str)
    path = (
        request.getfixturevalue("reference_data") / f"fleets/{fleet}.parquet"
        if real
        else generated(write_paper_fleet, *fleet)
    )
    with fleetlens_serve(path) as server, peak_memory(server.process.pid) as peak:
        Console(browser, server.url).settle().page.close()
        console, load = first_answer(browser, server)
        actions = {
            "select": [".card > button"],
            "sort": [".members th button"],
            "drill_group": [".card .drill"],
            "back": ["nav button"],
            "drill_value": [".attribute button"],
            "back_again": ["nav button"],
            "finer": ["[data-live=detail]", 1],
            "by_shape": ["[data-action=compare]", "shape"],
            "by_level": ["[data-action=compare]", "level"],
        }
        rounds = [
            {name: console.time_to_pixels(*action) for name, action in actions.items()} for _ in range(3)
        ]
        times = {name: median(each[name] for each in rounds) for name in actions}
        sizes = []
        console.page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda data: sizes.append(len(data)))
        )
        console.page.reload()
        console.time_to_pixels(".card > button")
        sent = sum(sizes) / 1e6
    record(f"browser: {fleet}, to pixels", **times)
    record(f"browser: {fleet}", page_load=load, megabytes_to_load_and_click=sent, gigabytes=peak.gigabytes)
    assert max(times.values()) <= target
    assert load <= 3
    assert sent < 8


def test_the_very_first_start(browser, record, tmp_path):
    start = time.perf_counter()
    with panel_serve(env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) as server:
        console = Console(browser, server.url)
        console("progress:visible").first.wait_for()
        progress = time.perf_counter() - start
        console(".status progress").wait_for()
        stage = time.perf_counter() - start
        console(".findings li").first.wait_for()
        answer = time.perf_counter() - start
        console.settle().open_host("db-0001")
        host = time.perf_counter() - start
    record(
        "browser: first start, nothing compiled",
        progress=progress,
        its_stage=stage,
        answer=answer,
        then_a_host=host,
    )
    assert progress <= 5
    assert answer <= 30
