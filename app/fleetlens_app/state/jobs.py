"""Work that runs off the event loop, reports progress and can be cancelled."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import param

from fleetlens import progress

Post = Callable[[Callable[[], None]], None]

_SECONDS_BETWEEN_REPORTS = 0.15
_log = logging.getLogger(__name__)


class Status(NamedTuple):
    text: str
    fraction: float | None = None


@dataclass
class _Job:
    work: Callable[[], Any]
    done: Callable[[Any], object]
    abandoned: Callable[[], None]
    failed: Callable[[str], None] | None
    status: Status | None
    cancelled: bool = False
    reported_at: float = 0.0


class Jobs(param.Parameterized):
    """One tab's background work. Each lane runs one job at a time, and only the newest one waits.

    ``post`` runs a callback on the tab's event loop, and may be called from any thread. Everything here but
    a job's ``work`` happens on that loop.
    """

    busy = param.Boolean(default=False)
    status = param.Parameter(default=None, doc="The Status of a job that the user waits for, if any.")
    error = param.String(default="")

    def __init__(self, post: Post) -> None:
        super().__init__()
        self.post = post
        self._running: dict[str, _Job] = {}
        self._waiting: dict[str, _Job] = {}
        self._delivering = False

    def submit[Result](
        self,
        lane: str,
        work: Callable[[], Result],
        done: Callable[[Result], object],
        *,
        title: str | None = None,
        abandoned: Callable[[], None] = lambda: None,
        failed: Callable[[str], None] | None = None,
        interrupt: bool = True,
    ) -> None:
        """Call ``done(work())``, or ``abandoned()`` if the work fails or the user cancels it.

        A failure's message goes to ``failed``, or else to `error`. A job with a ``title`` shows its progress.
        Without ``interrupt`` the lane's running job still delivers, so a dragged slider keeps drawing.
        """
        self._waiting[lane] = _Job(work, done, abandoned, failed, Status(title) if title else None)
        if title:
            self.forget_error()
        if lane not in self._running:
            self._start(lane)
        elif interrupt:
            self._running[lane].cancelled = True
        self._publish()

    def drop(self, *lanes: str) -> None:
        """Forget the work of some lanes, whose results are of no more use."""
        for lane in lanes:
            self._waiting.pop(lane, None)
            if lane in self._running:
                self._running[lane].cancelled = True
        self._publish()

    def complain(self, message: str) -> None:
        self.error = message

    def forget_error(self) -> None:
        """Only the user's own next step clears an error."""
        if not self._delivering:
            self.error = ""

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something on the loop, and tell the user if it fails."""
        try:
            action()
        except Exception as cause:
            self.complain(_describe(cause))

    def has(self, lane: str) -> bool:
        return lane in self._wanted()

    def cancel(self) -> None:
        """Stop what the user waits for, and leave the view as it was."""
        for lane, job in self._wanted().items():
            if job.status:
                self.drop(lane)
                job.abandoned()

    def close(self) -> None:
        """Stop everything: the tab is gone."""
        self.post = lambda callback: None
        self._waiting.clear()
        for job in self._running.values():
            job.cancelled = True

    def _wanted(self) -> dict[str, _Job]:
        return {lane: job for lane, job in (self._running | self._waiting).items() if not job.cancelled}

    def _publish(self) -> None:
        if self._delivering:  # a result often starts more work, and the tab is not idle in between
            return
        jobs = self._wanted().values()
        status = next((job.status for job in jobs if job.status), None)
        if (status, bool(jobs)) != (self.status, self.busy):
            self.param.update(status=status, busy=bool(jobs))

    def _start(self, lane: str) -> None:
        job = self._running[lane] = self._waiting.pop(lane)
        threading.Thread(target=self._run, args=(lane, job), name=lane, daemon=True).start()

    def _run(self, lane: str, job: _Job) -> None:
        result, error = None, ""
        try:
            with progress.watch(lambda stage, fraction: self._on_progress(job, stage, fraction)):
                result = job.work()
        except progress.Cancelled:
            pass
        except Exception as cause:
            error = _describe(cause)
        self.post(lambda: self._finish(lane, job, result, error))

    def _on_progress(self, job: _Job, stage: str | None, fraction: float) -> None:
        if job.cancelled:
            raise progress.Cancelled
        if stage and job.status and time.monotonic() - job.reported_at > _SECONDS_BETWEEN_REPORTS:
            job.status, job.reported_at = Status(stage, fraction), time.monotonic()
            self.post(self._publish)

    def _finish(self, lane: str, job: _Job, result: Any, error: str) -> None:
        del self._running[lane]
        self._delivering = True
        if not job.cancelled:
            self.attempt(lambda: self._fail(job, error) if error else job.done(result))
        self._delivering = False
        if lane in self._waiting and lane not in self._running:
            self._start(lane)
        self._publish()

    def _fail(self, job: _Job, error: str) -> None:
        (job.failed or self.complain)(error)
        job.abandoned()


def _describe(cause: Exception) -> str:
    if isinstance(cause, ValueError | OSError):
        return str(cause) or type(cause).__name__
    if isinstance(cause, MemoryError):
        return "The server ran out of memory; try fewer hosts or a shorter time."
    _log.error("A job failed", exc_info=cause)
    return f"That failed unexpectedly ({type(cause).__name__}); the server's log has the details."
