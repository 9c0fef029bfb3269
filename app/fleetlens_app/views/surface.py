"""The page's HTML, behind one Panel component: views fill its slots and hear its controls."""

from collections.abc import Callable
from typing import Any

from panel.custom import JSComponent
from panel.models.esm import ESMEvent

from fleetlens_app.rendering import STATIC, render
from fleetlens_app.views.mailbox import Mailbox


class Channel(JSComponent):
    _esm = (STATIC / "surface.js").read_text(encoding="utf-8")

    def __init__(self, receive: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._receive = receive

    def send(self, message: dict[str, Any]) -> None:
        # Not `_send_msg`: Panel's own queue can strand a message while the socket is busy. Bokeh's cannot.
        for model, _ in self._models.values():
            model.document.callbacks.send_event(ESMEvent(model=model, data=message))

    def _handle_msg(self, message: dict[str, Any]) -> None:
        self._receive(message)


class Surface:
    """A slot is an element of page.html with ``data-slot``; a control is any element with ``data-action``.

    Native controls patched in place cost the browser a few milliseconds, where a tree of widgets is laid
    out anew for every change.
    """

    def __init__(self, mailbox: Mailbox, on_error: Callable[[str], object]) -> None:
        self.channel = Channel(self._receive)
        self._mailbox, self._on_error = mailbox, on_error
        self._actions: dict[str, Callable[[Any], object]] = {"ready": self._send_all}
        self._slots: dict[str, str] = {}
        self._flags: dict[str, str] = {}
        self._ready = False

    def on(self, action: str, handler: Callable[[Any], object]) -> None:
        """Call ``handler`` with the value of a control whose ``data-action`` is ``action``."""
        self._actions[action] = handler

    def show(self, slot: str, **context: Any) -> None:
        """Fill a slot from the template of the same name."""
        self.fill(slot, render(f"{slot}.html", **context))

    def fill(self, slot: str, html: str) -> None:
        """Fill a slot with HTML from `render`."""
        self._slots[slot] = html
        self.send(slots={slot: html})

    def flag(self, **flags: str) -> None:
        """Set ``data-`` attributes of the body, by which the style sheet shows and hides things."""
        if not flags.items() <= self._flags.items():
            self._flags |= flags
            self.send(flags=flags)

    def send(self, **message: Any) -> None:
        if self._ready:
            self.channel.send(message)

    def _send_all(self, link: str) -> None:
        self._ready = True
        self.send(slots=self._slots, flags=self._flags)
        if link:
            self._act({"action": "link", "value": link})

    def _receive(self, message: dict[str, Any]) -> None:
        deliver = self._mailbox.open if message["action"] == "ready" else self._mailbox.post
        deliver(lambda: self._act(message))

    def _act(self, message: dict[str, Any]) -> None:
        try:
            self._actions[message["action"]](message.get("value"))
        except (ValueError, OSError) as error:
            self._on_error(str(error))
