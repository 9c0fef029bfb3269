"""Counters as rates. A counter only ever rises, except that a restart sets it back to zero."""

import re

import numpy as np

from fleetlens.compute import map_chunks

_CHUNK_CELLS = 2**18
_COUNTER_NAME = re.compile(r"(?i)[_. ](total|count|sum|bucket|counter)(?: \S+=.*)?$")
_CAPACITY_NAME = re.compile(
    r"(?i)(mem|memory|swap|disk|space|size|capacity|cores|cpus)(_[kmg]i?b|_bytes)?[_. ]total$"
)
_JUDGED_CELLS = 2**21


def is_counter(metric: str, values: np.ndarray) -> bool:
    """Whether a metric is named as counters are, and behaves as one."""
    ending = _COUNTER_NAME.search(metric)
    if not ending or values.shape[1] < 2:
        return False
    values = values[:: values.size // _JUDGED_CELLS + 1]
    before = np.take_along_axis(values, _previous(values), axis=1)
    after = values[:, 1:]
    rises, falls = np.count_nonzero(after > before), np.count_nonzero(after < before)
    # A restart falls most of the way to zero; a gauge also dips a little.
    dips = np.count_nonzero((after < before) & (after > before / 2))
    if (values < 0).any() or 2 * falls > rises or 50 * dips > rises or (rises > 20 and 5 * falls > rises):
        return False
    if ending[1].lower() == "total" and not _CAPACITY_NAME.search(metric):
        return bool(np.isfinite(after - before).any())
    # Names such as thread_count and mem_total are as often gauges, which mostly stand still.
    return bool(rises >= 10 and rises > np.count_nonzero(after == before))


def to_rates(values: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, int]:
    """The rise per second since each host's previous sample, and the number of resets.

    ``seconds`` is the time of each cell and broadcasts against ``values``.
    """
    rates = np.full(values.shape, np.nan)
    seconds = np.broadcast_to(seconds, values.shape)

    def convert(rows: slice) -> int:
        counts, times = values[rows].astype(np.float64), seconds[rows]
        previous = _previous(counts)
        rise = counts[:, 1:] - np.take_along_axis(counts, previous, axis=1)
        reset = rise < 0
        with np.errstate(invalid="ignore", divide="ignore"):
            elapsed = times[:, 1:] - np.take_along_axis(times, previous, axis=1)
            rates[rows, 1:] = np.where(reset, counts[:, 1:], rise) / elapsed
        return int(np.count_nonzero(reset))

    return rates, sum(map_chunks(convert, len(values), _CHUNK_CELLS // values.shape[1] + 1))


def _previous(values: np.ndarray) -> np.ndarray:
    """For every step but the first, the last step before it that has a value."""
    steps = np.where(np.isfinite(values[:, :-1]), np.arange(values.shape[1] - 1), 0)
    return np.maximum.accumulate(steps, axis=1)
