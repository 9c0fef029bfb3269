"""The page's HTML, as one Panel component: views fill its slots and hear its controls."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from panel.custom import JSComponent

from fleetlens_app.rendering import render

STATIC = Path(__file__).parents[1] / "static"


class Surface(JSComponent):
    """A slot is an element of page.html with ``data-slot``; a control is any element with ``data-action``.

    Native controls patched in place cost the browser a few milliseconds, where a tree of widgets is laid
    out anew for every change.
    """

    _esm = (STATIC / "surface.js").read_text(encoding="utf-8")

    def __init__(self, on_ready: Callable[[], None], on_error: Callable[[str], None]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._on_ready, self._on_error = on_ready, on_error
        self._actions: dict[str, Callable[[Any], None]] = {"ready": self._send_all}
        self._slots: dict[str, str] = {}
        self._flags: dict[str, str] = {}
        self._ready = False

    def on(self, action: str, handler: Callable[[Any], None]) -> None:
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
            self._send_msg(message)

    def _send_all(self, _: Any) -> None:
        self._ready = True
        self.send(slots=self._slots, flags=self._flags)
        self._on_ready()

    def _handle_msg(self, message: dict[str, Any]) -> None:
        try:
            self._actions[message["action"]](message.get("value"))
        except (ValueError, OSError) as error:
            self._on_error(str(error))
