"""Counters as rates. A counter only ever rises, except that a restart sets it back to zero."""

from typing import NamedTuple

import numpy as np

from fleetlens.compute import map_chunks

_CHUNK_CELLS = 2**18
_PROBED_CELLS = 2**20
_SCRAPES_COMPARED = 8


class Rates(NamedTuple):
    values: np.ndarray
    resets: int
    dips: int  # falls too small for a restart, as when a query moves to a replica that lags


def to_rates(values: np.ndarray, seconds: np.ndarray, *, repeats: bool = False) -> Rates:
    """The rise per second since each host's previous sample.

    ``seconds`` is the time of each cell's sample, and broadcasts against ``values``. With ``repeats``, as in
    a range query, a cell holds the latest sample before its step. One that repeats a sample repeats its
    rate, and the first sample's cells get the rate of the interval that they lie in.
    """
    rates = np.full(values.shape, np.nan)
    seconds = np.broadcast_to(seconds, values.shape)

    def convert(rows: slice) -> tuple[int, int]:
        counts, times, own = values[rows].astype(np.float64), seconds[rows], rates[rows]
        previous = previous_steps(counts)
        before, after = np.take_along_axis(counts, previous, axis=1), counts[:, 1:]
        elapsed = times[:, 1:] - np.take_along_axis(times, previous, axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            rate, from_zero = (after - before) / elapsed, after / elapsed
        fell, repeated = after < before, elapsed <= 0
        fastest = np.fmax.reduce(np.where(repeated, np.nan, rate), axis=1, keepdims=True, initial=0)
        reset = fell & ((after <= before / 2) | (from_zero <= 2 * fastest))
        dip = fell & ~reset
        own[:, 1:] = np.where(reset, from_zero, rate)
        borrowed = np.zeros(own.shape, bool)
        borrowed[:, 1:] = repeated | dip
        if dip.any():  # the next sample may be the other replica's again
            sampled = np.where(repeated | np.isnan(after), np.nan, dip)
            borrowed[:, 2:] |= np.take_along_axis(sampled, previous_steps(sampled), axis=1) == 1
        if repeats:
            borrowed |= np.isnan(own)
        if borrowed.any():
            own[borrowed] = np.nan
            np.copyto(own, _nearest_known(own), where=borrowed & ~np.isnan(counts))
        return int(np.count_nonzero(reset)), int(np.count_nonzero(dip))

    resets, dips = np.sum(map_chunks(convert, len(values), _CHUNK_CELLS // values.shape[1] + 1), axis=0)
    return Rates(rates, int(resets), int(dips))


def scrape_steps(values: np.ndarray) -> np.ndarray:
    """When each cell was scraped, in steps, for a range query that does not say.

    Steps shorter than the scrape interval show as counters that change on a steady beat.
    """
    steps = np.arange(values.shape[1])
    if not (beat := _beat(_changes(values[:: values.size // _PROBED_CELLS + 1]))):
        return steps
    changed = _changes(values)
    still_for = steps - np.maximum.accumulate(np.where(changed, steps, 0), axis=1)
    idle = (still_for % np.ceil(beat) == 0) & ~np.roll(
        changed, -1, axis=1
    )  # not a scrape that is a step late
    return beat * np.cumsum(changed | idle, axis=1)


def previous_steps(values: np.ndarray) -> np.ndarray:
    """For every step but the first, the last step before it that has a value."""
    steps = np.where(np.isfinite(values[:, :-1]), np.arange(values.shape[1] - 1), 0)
    return np.maximum.accumulate(steps, axis=1)


def _changes(values: np.ndarray) -> np.ndarray:
    moves = values[:, 1:] - np.take_along_axis(values, previous_steps(values), axis=1)
    return np.pad(np.abs(moves) > 0, [(0, 0), (1, 0)])


def _beat(changed: np.ndarray) -> float | None:
    """The steps between changes, if a run of changes always takes the same time but for rounding."""
    rows, steps = np.nonzero(changed)
    count = _SCRAPES_COMPARED
    spans = (steps[count:] - steps[:-count])[rows[count:] == rows[:-count]]
    if not len(spans):
        return None
    shortest = int(np.convolve(np.bincount(spans), [1, 1])[1:].argmax())
    usual = spans[(spans == shortest) | (spans == shortest + 1)]
    beat = usual.mean() / count
    return float(beat) if len(usual) > 0.9 * len(spans) and beat > 1.1 else None


def _nearest_known(rates: np.ndarray) -> np.ndarray:
    """Each row with its gaps filled from the left, and its start from its first value."""
    known = ~np.isnan(rates)
    steps = np.where(known, np.arange(rates.shape[1]), known.argmax(axis=1)[:, None])
    return np.take_along_axis(rates, np.maximum.accumulate(steps, axis=1), axis=1)
