"""The dashboard in Chromium, driven as a person would."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.requirements import unavailable

_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
_PATIENCE = 90_000  # the first start compiles the engine
expect.set_options(timeout=_PATIENCE)


@contextmanager
def chromium():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        unavailable("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_FLAGS)


# `window.timing` resolves once the server has finished, and the browser has drawn a frame after that.
_START_TIMING = """([selector, value]) => {
    const element = document.querySelector(selector)
    const finished = new Promise((resolve) => new MutationObserver((_, observer) => {
        if (document.body.dataset.busy === "no") { observer.disconnect(); resolve() }
    }).observe(document.body, {attributeFilter: ["data-busy"]}))
    window.timing = window.secondsUntilDrawn(finished)
    if (value === null) element.click()
    else {
        element.value = value
        element.dispatchEvent(new Event(element.type === "range" ? "input" : "change", {bubbles: true}))
    }
}"""
_TIME_ZOOM = """([plot, source]) => {
    const named = (name) => Bokeh.documents[0].get_model_by_name(name)
    const timing = window.secondsUntilDrawn(new Promise((resolve) => named(source).change.connect(resolve)))
    const range = named(plot).x_range
    range.end = range.start + 0.8 * (range.end - range.start)
    return timing
}"""
_SECONDS_UNTIL_DRAWN = """window.secondsUntilDrawn = async (finished) => {
    const start = performance.now()
    await Promise.race([finished, new Promise((_, reject) => setTimeout(reject, 30000, "no answer"))])
    // Bokeh paints within two frames of a change.
    for (const _ of [1, 2]) await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))
    return (performance.now() - start) / 1000
}"""

# Bokeh's server acknowledges each message, so a slow server is not mistaken for an idle one.
_COUNT_UNANSWERED = """{
    window.unanswered = 0
    const send = WebSocket.prototype.send
    const answered = ({data}) => { window.unanswered -= /^[^}]*"msgtype": ?"(OK|ERROR)"/.test(data) }
    WebSocket.prototype.send = function (data) {
        this.addEventListener("message", answered)
        window.unanswered += /^[^}]*"msgtype": ?"PATCH-DOC"/.test(data)
        send.call(this, data)
    }
}"""


class Console:
    """One tab. It notes every script error, and every request that leaves the server."""

    def __init__(self, browser, url, **options):
        options = {"viewport": {"width": 1366, "height": 768}, "timezone_id": "America/Denver"} | options
        self.page = page = browser.new_context(**options).new_page()
        page.set_default_timeout(_PATIENCE)
        self.faults = []
        local = ("/".join(url.split("/")[:3]), "data:", "blob:")
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(local) or self.faults.append(request.url))
        page.add_init_script(_SECONDS_UNTIL_DRAWN)
        page.add_init_script(_COUNT_UNANSWERED)
        page.goto(url)

    def start_timing(self, selector, value=None):
        """Click a control, or give it a value."""
        self.page.evaluate(_START_TIMING, [selector, value])

    def time_to_pixels(self, selector, value=None):
        self.settle().start_timing(selector, value)
        return self.page.evaluate("window.timing")

    def time_zoom(self, plot, source):
        """From narrowing a plot's range to the frame that shows its source's new data."""
        return self.settle().page.evaluate(_TIME_ZOOM, [plot, source])

    def __call__(self, selector):
        return self.page.locator(f".console {selector}")

    def settle(self):
        """Wait until the server has no work left for this tab."""
        self.page.wait_for_function(
            """() => {
                if (document.body?.dataset.busy !== "no" || window.unanswered) window.idleSince = null
                else window.idleSince ??= performance.now()
                const settled = window.idleSince && performance.now() - window.idleSince > 350
                if (settled) window.idleSince = null
                return settled
            }"""
        )
        return self

    def data(self, source, column):
        """A column of a named Bokeh source, as the browser holds it."""
        script = "([name, column]) => [...Bokeh.documents[0].get_model_by_name(name).data[column]]"
        return self.page.evaluate(script, [source, column])

    def pixel(self, plot, x, y):
        """Where on the page a named plot draws the point (x, y)."""
        return self.page.evaluate(
            """([name, x, y]) => {
                const view = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name(name))
                const {left, top} = view.canvas_view.el.getBoundingClientRect()
                return [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)]
            }""",
            [plot, x, y],
        )

    def extent(self, plot):
        """A named plot's x start and end, then its y start and end."""
        return self.page.evaluate(
            """(name) => {
                const {x_range, y_range} = Bokeh.documents[0].get_model_by_name(name)
                return [x_range.start, x_range.end, y_range.start, y_range.end]
            }""",
            plot,
        )

    def drag(self, *points, release=True):
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point, steps=5)
        if release:
            self.page.mouse.up()

    def slide(self, label, *positions, release=True):
        """Drag a slider's handle through positions from 0 (left) to 1 (right)."""
        slider = self.page.get_by_role("slider", name=label)
        box = slider.bounding_box()
        now = slider.evaluate("input => (input.value - input.min) / (input.max - input.min)")
        path = [
            (box["x"] + 8 + (box["width"] - 16) * at, box["y"] + box["height"] / 2)
            for at in (now, *positions)
        ]
        self.drag(*path, release=release)

    def show_map(self):
        self.page.get_by_role("button", name="Map and radii").click()
        return self.settle()

    def log_in(self, user, password):
        self.page.get_by_label("User name").fill(user)
        self.page.get_by_label("Password").fill(password)
        self.page.keyboard.press("Enter")
        return self

    def upload(self, *paths):
        self.page.get_by_role("button", name="Open data").click()
        self.page.locator("input[type=file]").set_input_files(paths)

    def open_host(self, name):
        self.page.get_by_label("Open a host by name").fill(name)
        self.page.keyboard.press("Enter")
        expect(self(".regime").first).to_be_visible()
        return self.settle()
