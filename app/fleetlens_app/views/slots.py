"""The page's HTML, behind one Panel component: views fill its slots and hear its controls."""

from collections.abc import Callable
from typing import Any

from fleetlens_app.internals import Messenger
from fleetlens_app.rendering import STATIC, render
from fleetlens_app.views.callback_queue import CallbackQueue


class Channel(Messenger):
    _esm = "\n".join((STATIC / name).read_text(encoding="utf-8") for name in ("idiomorph.min.js", "slots.js"))


class PageSlots:
    """A slot is an element of page.html with ``data-slot``; a control is any element with ``data-action``.

    Native controls patched in place cost the browser a few milliseconds, where a tree of widgets is laid
    out anew for every change.
    """

    def __init__(self, queue: CallbackQueue, attempt: Callable[[Callable[[], object]], None]) -> None:
        self.channel = Channel(self._receive)
        self._queue, self._attempt = queue, attempt
        self._actions: dict[str, Callable[[Any], object]] = {"ready": self._start}
        self._page: dict[str, dict[str, str]] = {"slots": {}, "flags": {}}
        self._unsent: dict[str, dict[str, str]] = {}
        self._ready = False
        self._member = "host"
        self.heard = 0  # the serial number of the browser's latest message

    def on(self, action: str, handler: Callable[[Any], object]) -> None:
        """Call ``handler`` with the value of a control whose ``data-action`` is ``action``."""
        self._actions[action] = handler

    def call_hosts(self, member: str | None) -> None:
        """Set the word that the templates use for one."""
        self._member = member or "host"

    def show(self, name: str, **context: Any) -> None:
        """Fill a slot from the template of the same name."""
        self.fill(name, render(f"{name}.html", member=self._member, **context))

    def fill(self, name: str, html: str) -> None:
        """Fill a slot with HTML from `render`."""
        self._set("slots", name, html)

    def flag(self, **flags: str) -> None:
        """Set ``data-`` attributes of the body, by which the style sheet shows and hides things."""
        for name, value in flags.items():
            self._set("flags", name, value)

    def send(self, **message: Any) -> None:
        """Send a message to slots.js, along with what has changed on the page."""
        if self._ready and (message := self._unsent | message):
            self._unsent = {}
            self.channel.send(message)

    def _set(self, kind: str, name: str, value: str) -> None:
        """Changes that come together travel together, so the browser lays out once."""
        if self._page[kind].get(name) != value:
            if not self._unsent:
                self._queue.post(self.send)
            self._page[kind][name] = self._unsent.setdefault(kind, {})[name] = value

    def _start(self, link: str) -> None:
        self._ready = True
        self.send()
        if link:
            self._act({"action": "link", "value": link})

    def _receive(self, message: dict[str, Any]) -> None:
        deliver = self._queue.open if message["action"] == "ready" else self._queue.post
        deliver(lambda: self._act(message))

    def _act(self, message: dict[str, Any]) -> None:
        self.heard = message.get("serial", self.heard)
        self._attempt(lambda: self._actions[message["action"]](message.get("value")))
