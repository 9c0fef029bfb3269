"""From an input event to the frame that shows its result, timed inside the browser."""

from statistics import median

import pandas as pd
import pytest

from fleetlens_datasets.regimes import make_regimes
from support.console import Console, chromium
from support.serving import fleetlens_serve

# Resolves once the server has finished and the browser has drawn a frame after its last change.
TIME_TO_PIXELS = """async ([selector, value]) => {
    const element = document.querySelector(selector)
    const finished = new Promise((resolve) => new MutationObserver((_, observer) => {
        if (document.body.dataset.busy === "no") { observer.disconnect(); resolve() }
    }).observe(document.body, {attributeFilter: ["data-busy"]}))
    const start = performance.now()
    if (value === null) element.click()
    else {
        element.value = value
        element.dispatchEvent(new Event(element.type === "range" ? "input" : "change", {bubbles: true}))
    }
    await finished
    await Promise.all([...Bokeh.index.all_views()].map((view) => view.ready))
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))
    return (performance.now() - start) / 1000
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def time_to_pixels(console, selector, value=None):
    return console.settle().page.evaluate(TIME_TO_PIXELS, [selector, value])


def test_slider_to_pixels(browser, tmp_path, record):
    values = make_regimes([0, 1, 2, 3, 4] * 2, n_channels=10, segment_length=1000, seed=11).values
    pd.DataFrame(values).add_prefix("metric_").to_parquet(tmp_path / "host.parquet")
    with fleetlens_serve(tmp_path / "host.parquet", "--columns", "metrics") as server:
        console = Console(browser, server.url)
        for symbol, label, target in [("β", "Switch penalty", 0.15), ("λ", "Sparsity", 0.3)]:
            slider = f"input[aria-label^='{label}']"
            seconds = median(time_to_pixels(console, slider, notch) for notch in range(-20, 21, 5))
            record(f"{symbol} slider to pixels, {len(values):,} × 10", ours=seconds)
            assert seconds <= target
