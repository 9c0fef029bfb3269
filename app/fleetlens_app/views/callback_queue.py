"""The way onto a tab's event loop."""

from collections import deque
from collections.abc import Callable

from bokeh.document import Document

from fleetlens_app.internals import run_locked


class CallbackQueue:
    """Runs callbacks from any thread in order, under the document's lock, once the browser is there."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._callbacks: deque[Callable[[], None]] = deque()
        self._open = False

    def post(self, callback: Callable[[], None]) -> None:
        self._callbacks.append(callback)
        self._schedule()

    def open(self, first: Callable[[], None]) -> None:
        """Start delivering, with ``first`` ahead of what has been waiting."""
        self._callbacks.appendleft(first)
        self._open = True
        self._schedule()

    def _schedule(self) -> None:
        if self._open:
            run_locked(self._document, self._deliver)

    async def _deliver(self, document: Document) -> None:
        document.hold("combine")  # the changes travel as one message, so the browser draws once
        try:
            while self._callbacks:
                self._callbacks.popleft()()
        finally:
            document.unhold()
