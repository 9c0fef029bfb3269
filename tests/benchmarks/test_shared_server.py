"""Many people on one server."""

import time
from statistics import median

from support.console import Console
from support.inputs import write_machine
from support.serving import fleetlens_serve
from support.timing import gigabytes

SLIDER = "input[aria-label^='Switch penalty']"


def test_ten_browsers_at_once(browser, record):
    with fleetlens_serve() as server:
        consoles = [Console(browser, server.url).settle()]
        one = gigabytes(server.process.pid)
        consoles += [Console(browser, server.url).settle() for _ in range(9)]
        ten, times = gigabytes(server.process.pid), []
        for selector in [".card > button", ".card .drill", "nav button", ".members td button"]:
            for console in consoles:
                console.start_timing(selector)
            times.append(max(console.page.evaluate("window.timing") for console in consoles))
            for console in consoles:
                console.settle()
        record(
            "ten browsers act at once: the slowest",
            **dict(zip(["select", "drill", "back", "host"], times, strict=True)),
        )
        record("ten browsers: the server's gigabytes", one=one, ten=ten)
        assert not any(console.faults or console("[data-slot=error]").inner_text() for console in consoles)
        assert "Traceback" not in server.log.read_text()
        assert ten < 1.5 * one
        for console in consoles:
            console.page.context.close()


def test_a_long_job_does_not_freeze_anothers_slider(browser, generated, record):
    path = generated(write_machine, 1_000_000)
    with fleetlens_serve() as server:
        dragging, loading = (Console(browser, server.url).settle() for _ in range(2))
        dragging.open_host("db-0001")
        alone = median(dragging.time_to_pixels(SLIDER, notch) for notch in range(-10, 10, 2))
        loading.upload(path)
        loading(".source").get_by_role("button", name="Read columns as").click()
        beside = []
        loading(".status progress").wait_for()
        while loading(".status progress").count() or not loading(".regime").count():
            beside.append(dragging.time_to_pixels(SLIDER, len(beside) % 20))
        record("slider beside a 1M-row load and fit", alone=alone, beside=median(beside), worst=max(beside))
        assert max(beside) < 1


def test_memory_returns_after_200_tabs(browser, record):
    def open_and_close(count):
        for _ in range(count):
            console = Console(browser, server.url)
            console(".members td").first.wait_for()
            assert not console.faults
            console.page.context.close()
        time.sleep(45)  # Bokeh ends a session within 32 s of its tab
        return gigabytes(server.process.pid)

    with fleetlens_serve() as server:
        before, after = open_and_close(20), open_and_close(200)
        record("200 tabs opened and closed: the server's gigabytes", before=before, after=after)
        assert "Traceback" not in server.log.read_text()
        assert after < 1.1 * before
