"""Running Dask tasks as engine calls run: with progress, cancellation, and errors of one sentence."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed
from dask.utils import funcname
from distributed import Client, KilledWorker, default_client, futures_of, wait

from fleetlens import progress
from fleetlens.compute import limit_threads, serial_blas
from fleetlens.text.lists import listing

_ADDRESS = re.compile(r"((tcp|tls)://)?[^/\s]+:\d{1,5}")
_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Run the block's Dask work on the scheduler at ``address``."""
    if not _ADDRESS.fullmatch(address):
        raise ValueError(f"Give the scheduler's address as tcp://HOST:PORT, not {address!r}.")
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS)
    except OSError:
        raise ValueError(f"No Dask scheduler answers at {address}.") from None
    except RuntimeError as error:  # as for tls:// without certificates
        raise ValueError(f"Cannot connect to {address}: {error}") from None
    with client, warnings.catch_warnings():
        # Data in the graph is meant: unlike scattered data, it outlives the worker that it was sent to.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise ValueError(f"The scheduler at {address} has no workers.") from None
        _check_installed(client)
        try:
            yield
        except KilledWorker:
            raise ValueError(
                "One task killed worker after worker; give them more memory, or split the data more finely."
            ) from None
        except CancelledError:
            raise ValueError(f"The scheduler at {address} went away or cancelled the work.") from None


def _check_installed(client: Client) -> None:
    """A worker that cannot import a task's code stops without a word to the client, which waits forever."""
    ours = version("fleetlens")
    found = client.run(version, "fleetlens", on_error="return")
    try:
        found["the scheduler"] = client.run_on_scheduler(version, "fleetlens")
    except ImportError as error:
        found["the scheduler"] = error
    if lacking := [name for name, theirs in found.items() if theirs != ours]:
        raise ValueError(f"Install FleetLens {ours} on {listing(lacking)}.")


def as_task(function: Callable[..., Any]) -> Callable[..., Delayed]:
    """``function``, delayed. Whatever it holds is sent once, however many tasks call it."""
    shared = dask.delayed([function], traverse=False)[0]
    # The scheduler tells by their common name which tasks load data, and starts only a few at a time.
    name, numbers = f"{funcname(function).strip('_')}-{uuid4().hex}", count()
    return lambda *arguments: dask.delayed(run_alone)(shared, *arguments, dask_key_name=(name, next(numbers)))


def run_alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call an engine function as one task among many: on one thread, and without reports of its own."""
    with limit_threads(1), serial_blas(), progress.watch(lambda *_: None):
        return function(*arguments)


def compute(tasks: Sequence[Delayed], stage: str) -> list[Any]:
    """The tasks' results, from the cluster if a client is open, or else from Dask's own threads."""
    progress.report(stage)
    if (client := _client()) is None:
        return list(dask.compute(*tasks, callbacks=_reporting(stage)))
    futures = client.compute(list(tasks))
    try:
        while pending := [future for future in futures if not future.done()]:
            if failed := [future for future in futures if future.status in ("error", "cancelled")]:
                failed[0].result()
            progress.report(stage, 1 - len(pending) / len(futures))
            with suppress(TimeoutError):
                wait(pending, timeout=_POLL_SECONDS)
        return client.gather(futures)
    finally:
        for future in futures:  # A traceback would otherwise keep unwanted work alive.
            future.release()


@contextmanager
def keep(tasks: Sequence[Delayed], stage: str) -> Iterator[list[Any]]:
    """The same tasks, whose results the workers hold within the block. A lost share is made again."""
    if (client := _client()) is None:
        yield list(dask.persist(*tasks, callbacks=_reporting(stage)))
        return
    kept = client.persist(list(tasks))
    try:
        yield kept
    finally:
        for future in futures_of(kept):
            future.release()


def _client() -> Client | None:
    with suppress(ValueError):
        return default_client()
    return None


def _reporting(stage: str) -> list[tuple[Any, ...]]:
    """Callbacks for Dask's local schedulers: start, start_state, pretask, posttask and finish."""
    finished = count(1)

    def posttask(key: Any, result: Any, graph: Any, *_: Any) -> None:
        progress.report(stage, next(finished) / len(graph))

    return [(None, None, None, posttask, None)]
