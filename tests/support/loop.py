import queue


class Loop:
    """Stands in for a tab's event loop, and for its queue."""

    def __init__(self):
        self._callbacks = queue.SimpleQueue()
        self.post = self.open = self._callbacks.put

    def finish(self, jobs):
        while jobs.busy or not self._callbacks.empty():
            self._callbacks.get(timeout=120)()
