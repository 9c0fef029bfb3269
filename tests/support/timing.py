"""Timing and reporting for the benchmarks."""

import time
from statistics import median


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
