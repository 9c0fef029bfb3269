import queue


class Loop:
    """Stands in for a tab's event loop."""

    def __init__(self):
        self._callbacks = queue.SimpleQueue()
        self.post = self._callbacks.put

    def finish(self, jobs):
        while jobs.busy:
            self._callbacks.get(timeout=120)()
