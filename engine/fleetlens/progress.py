"""Progress reports and cancellation for long engine calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str | None, float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class Cancelled(Exception):
    """Raised by a watcher to stop the work that reports to it."""


@contextmanager
def watch(watcher: Watcher) -> Iterator[None]:
    """Call ``watcher(stage, fraction)``, from any thread, as the engine calls within the block advance."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(stage: str | None = None, fraction: float = 0.0) -> None:
    """Say how far ``stage`` (plain words) has come. With no stage, only offer a chance to cancel."""
    if watcher := _watcher.get():
        watcher(stage, fraction)
