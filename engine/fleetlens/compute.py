"""How kernels are compiled and spread over threads.

Kernels release the GIL and run over chunks in a thread pool. Numba's own ``parallel=True`` aborts the
process when two threads enter it on the ``workqueue`` layer, and it cannot be cancelled.
"""

import inspect
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import numba
from numba.core.dispatcher import Dispatcher
from threadpoolctl import ThreadpoolController

from fleetlens import progress

# All of fastmath but its promise that no value is NaN or infinite.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}

_thread_limit: ContextVar[int] = ContextVar("thread_limit", default=vars(numba.config)["NUMBA_NUM_THREADS"])
_pool = ThreadPoolExecutor(max(_thread_limit.get(), 4), thread_name_prefix="fleetlens")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with Numba, and keep the result on disk."""
    # Numba's cache watches only a kernel's own file, so the imported kernels' files go into its name there.
    for each in function.__globals__.values():
        if isinstance(each, Dispatcher) and each.__module__ != function.__module__:
            source = Path(inspect.getfile(each.py_func)).read_bytes() + each.py_func.__qualname__.encode()
            function.__qualname__ = f"{function.__name__}_{crc32(source + function.__qualname__.encode()):x}"
    compile_ = numba.njit(nogil=True, cache=True, fastmath=_FASTMATH, error_model="numpy")
    return cast(Function, compile_(function))


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Use ``count`` threads within the block. The default is ``NUMBA_NUM_THREADS``, or every core."""
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def thread_limit() -> int:
    return _thread_limit.get()


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], stage: str | None = None
) -> list[Result]:
    """``[function(item) for item in items]`` on several threads, cancellable between items.

    The caller works too, so calls may nest, and a pool that is busy with another user's job never blocks
    this one.
    """
    results: list[Any] = [None] * len(items)
    tickets = itertools.count()
    failed = threading.Event()

    def drain() -> None:
        try:
            while not failed.is_set() and (index := next(tickets)) < len(items):
                progress.report(stage, index / len(items))
                results[index] = function(items[index])
        except BaseException:
            failed.set()
            raise

    n_helpers = min(_thread_limit.get(), len(items)) - 1
    helpers = [_pool.submit(copy_context().run, drain) for _ in range(n_helpers)]
    try:
        drain()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return results


def map_chunks[Result](
    function: Callable[[slice], Result], length: int, size: int, stage: str | None = None
) -> list[Result]:
    """`map_threads` over consecutive slices of ``range(length)``, the same for any number of threads."""
    chunks = [slice(start, min(start + size, length)) for start in range(0, length, size)]
    return map_threads(function, chunks, stage)


class _SerialBlas:
    """Holds BLAS to one thread while any engine call runs: its threads would spin against ours."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limits = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limits.enter_context(_blas_libraries().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limits.close()


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that it is found)

    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()
