"""Timing and memory for the benchmarks."""

import threading
import time
from contextlib import contextmanager, suppress
from statistics import median
from types import SimpleNamespace

import psutil


def seconds(function, repeats=5, warm=True):
    """The median time of a call, after one untimed call if `warm`."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times)


def gigabytes(pid=None):
    """The resident memory of a process, by default this one."""
    return psutil.Process(pid).memory_info().rss / 1e9


@contextmanager
def peak_memory(pid=None):
    """Samples a process within the block; afterwards `.gigabytes` is the most that it held."""
    peak, over = SimpleNamespace(gigabytes=gigabytes(pid)), threading.Event()

    def sample():
        with suppress(psutil.NoSuchProcess):
            while not over.wait(0.005):
                peak.gigabytes = max(peak.gigabytes, gigabytes(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        over.set()
        sampler.join()
