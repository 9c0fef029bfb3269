"""A user with no browser, who works any control that the page offers."""

import json
from html.parser import HTMLParser

from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.page import build_views
from fleetlens_app.source import Source
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots
from support.loop import Loop

_SLOTS = {
    "fleet": [
        "grouping",
        "findings",
        "cards",
        "selection",
        "explanations",
        "makeup",
        "radii_mode",
        "members",
        "chronology",
        "lower_tabs",
        "evidence",
    ],
    "host": ["regime_controls", "reference", "lanes", "regime_count", "comparison", "events", "graphs"],
}
_ALWAYS = ["breadcrumbs", "source", "handover"]


class _Controls(HTMLParser):
    """Collects what slots.js would send for each control, by action."""

    def __init__(self):
        super().__init__()
        self.values = {}

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if "disabled" in attributes:
            return
        if tag == "select":
            self._select = attributes
        elif tag == "option":
            self._add(self._select, attributes["value"])
        elif tag == "button":
            self._add(attributes)
        elif attributes.get("type") == "range":
            for end in ("min", "max"):
                self._add(attributes, attributes[end])
        elif tag in ("input", "textarea"):
            self._add(attributes, "1")

    def _add(self, attributes, *typed):
        fixed = [json.loads(attributes["data-value"])] if "data-value" in attributes else []
        value = fixed + list(typed)
        for action in filter(None, map(attributes.get, ["data-action", "data-live"])):
            self.values.setdefault(action, []).append(value if len(value) == 2 else next(iter(value), None))


class Wanderer:
    def __init__(self, path=None, demo=None):
        self._loop = Loop()
        self.session = session = Session(
            self._loop.post, AllowedSources(Source((path,)) if path else Source(demo=demo))
        )
        self._channel = build_views(PageSlots(self._loop, session.jobs.attempt), session)["slots"]
        self._channel.send = self._hear
        self.html, self.flags, self.link = {}, {}, None
        session.open(session.allowed.start)
        self.act("ready", "")

    def act(self, action, value):
        """Returns the error that the page then shows, if any."""
        self.session.jobs.error = ""
        self._channel._handle_msg({"action": action, "value": value})
        return self.finish()

    def finish(self):
        self._loop.finish(self.session.jobs)
        return self.session.jobs.error

    def choose(self, rng):
        """An action that is on screen, and one of its values."""
        controls = _Controls()
        controls.feed("".join(self.html.get(name, "") for name in _ALWAYS + _SLOTS[self.flags["view"]]))
        if "list-steps" in controls.values:
            steps = range(len(self.session.dataset.fleet.times))
            controls.values["stretch"] = [{"step": rng.choices(steps, k=2)}]
        action = rng.choice(sorted(controls.values))
        return action, rng.choice(controls.values[action])

    def _hear(self, message):
        self.html |= message.get("slots", {})
        self.flags |= message.get("flags", {})
        self.link = message.get("link", self.link)
