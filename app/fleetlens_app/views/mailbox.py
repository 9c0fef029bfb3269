"""The way onto a tab's event loop."""

import asyncio
from collections import deque
from collections.abc import Callable

from bokeh.document import Document
from bokeh.document.events import DocumentPatchedEvent


class Mailbox:
    """Runs callbacks from any thread in order, under the document's lock, once the browser is there."""

    def __init__(self, document: Document) -> None:
        self._document, self._loop = document, asyncio.get_running_loop()
        self._letters: deque[Callable[[], None]] = deque()
        self._open = False

    def post(self, callback: Callable[[], None]) -> None:
        self._letters.append(callback)
        self._ring()

    def open(self, first: Callable[[], None]) -> None:
        """Start delivering, with ``first`` ahead of what has been waiting."""
        self._letters.appendleft(first)
        self._open = True
        self._ring()

    def _ring(self) -> None:
        if self._open:
            # Bokeh can lose a callback that another thread adds while the document is on hold.
            self._loop.call_soon_threadsafe(self._document.add_next_tick_callback, self._deliver)

    async def _deliver(self) -> None:
        self._document.hold("combine")
        try:
            while self._letters:
                self._letters.popleft()()
        finally:
            await self._send_as_one()

    async def _send_as_one(self) -> None:
        """Bokeh would send a message for each change, and the browser would draw between them."""
        held = self._document.callbacks._held_events
        changes = [event for event in held if isinstance(event, DocumentPatchedEvent)]
        held[:] = [event for event in held if not isinstance(event, DocumentPatchedEvent)]
        self._document.unhold()
        if changes:
            for connection in list(self._document.session_context.session._subscribed_connections):
                await connection._socket.send_message(connection.protocol.create("PATCH-DOC", changes))
