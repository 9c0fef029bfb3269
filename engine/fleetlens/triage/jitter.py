"""Hosts that became noisier or steadier: a rise or fall in how far they move from step to step."""

from collections.abc import Sequence

import numpy as np

from fleetlens.compute import map_chunks
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.categories import Category
from fleetlens.triage.changes import find_changes
from fleetlens.triage.jumps import Events, lasting_jumps
from fleetlens.triage.leads import Lead
from fleetlens.triage.scan import (
    CHUNK_HOSTS,
    FEWEST_STEPS,
    PILOT_SIZE,
    Scan,
    concatenated,
    frames_of,
    units_of,
)
from fleetlens.yading.frames import even_edges

_MOST_FRAMES = 56
_FEWEST_MOVES = 4  # in a frame
_FEWEST_FRAMES = 3  # A jump in level unsettles two.
_LEAST_JITTER = 0.1  # of the fleet's usual change in one step
_LEAST_NOISE = 0.05  # of its logarithm
_LEAST_RATIO = 2.0
_MOST_SHIFT = 2.0  # times the jitter. A level that moves further is other work, such as a backup.
_LONE_CLARITY = 0.75  # One host's jitter is ragged, and the least ratio guards against chance.
_CHUNK_VALUES = 250_000


def find_jitter(values: np.ndarray, categories: Sequence[Category], taken: np.ndarray) -> list[Lead]:
    """The leads in the jitter of (hosts, steps) that are not mostly about hosts marked ``taken``."""
    n_hosts, n_steps = values.shape
    count = min((n_steps - 1) // _FEWEST_MOVES, _MOST_FRAMES)
    if count < FEWEST_STEPS:
        return []
    edges = even_edges(n_steps - 1, count)
    units = units_of(values[evenly(np.arange(n_hosts), PILOT_SIZE)])
    jitter = np.empty((n_hosts, count), np.float32)

    def measure(rows: slice) -> None:
        np.log(frames_of(_moves(values[rows]), edges, 0.0, units[1]) + _LEAST_JITTER, out=jitter[rows])

    map_chunks(measure, n_hosts, max(_CHUNK_VALUES // n_steps, 1), "Looking for noisy hosts")
    leads = []
    for lead in find_changes(jitter, [_scan(jitter)], categories, lone_clarity=_LONE_CLARITY):
        first, last = lead.onset or 0, lead.end or count
        if taken[lead.rows].mean() < 0.5 and last - first >= _FEWEST_FRAMES:
            leads += _in_steps(values, lead, edges[[max(first - _FEWEST_FRAMES, 0), first + 1, last]], units)
    return leads


def _scan(jitter: np.ndarray) -> Scan:
    """The lasting jumps of the hosts whose jitter, over a few frames at a time, varies enough to matter."""
    stretches = even_edges(jitter.shape[1], jitter.shape[1] // (_FEWEST_FRAMES + 1))

    def scan_chunk(chunk: slice) -> Events:
        rows = np.flatnonzero(np.ptp(frames_of(jitter[chunk], stretches), axis=1) > np.log(_LEAST_RATIO))
        events = lasting_jumps(jitter[chunk][rows], _LEAST_NOISE)
        return events._replace(rows=rows[events.rows] + chunk.start)

    events = concatenated(map_chunks(scan_chunk, len(jitter), CHUNK_HOSTS))
    return Scan(np.arange(jitter.shape[1] + 1), events)


def _moves(series: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # Infinity marks a missing value.
        moves = np.diff(series)
    return np.abs(moves, out=moves)


def _in_steps(values: np.ndarray, lead: Lead, marks: np.ndarray, units: tuple[float, float]) -> list[Lead]:
    """The lead, placed between the first two ``marks``, if it is large and the hosts kept their level."""
    (earliest, latest, stop), scale = marks, units[1]
    members, sign = values[evenly(lead.rows, 40)], 1 if lead.kind == "rose" else -1
    spans, moves = np.array([0, max(earliest, _FEWEST_MOVES), latest, stop]), _moves(members)
    jitter = frames_of(moves, spans, 0.0, scale)[:, [0, 2]] + _LEAST_JITTER
    if sign * np.median(np.diff(np.log(jitter))) < np.log(_LEAST_RATIO):
        return []
    # Page's estimate: where the moves stop being nearer to the old jitter than to the new.
    near = frames_of(moves, np.arange(earliest, latest + 1), 0.0, scale) + _LEAST_JITTER
    surplus = sign * (near / np.sqrt(jitter.prod(axis=1, keepdims=True)) - 1).mean(axis=0)
    # A move is large if either of its steps is noisy.
    onset = int(earliest + np.append(0, np.cumsum(surplus)).argmin()) + (sign > 0)
    width = (latest - earliest) // 2
    levels = frames_of(members, np.clip(onset + width * np.arange(-1, 2), 0, stop), *units)
    if abs(np.median(np.diff(levels)[:, 0] / jitter.max(axis=1))) > _MOST_SHIFT:
        return []
    end = None if lead.end is None else int(stop)
    return [lead._replace(kind="noisy" if sign > 0 else "steady", onset=onset, end=end, gradual=False)]
