"""Hosts that stopped reporting, or whose value froze."""

from collections.abc import Sequence

import numpy as np

from fleetlens.compute import kernel, map_chunks
from fleetlens.triage.bursts import find_bursts
from fleetlens.triage.categories import Category
from fleetlens.triage.jumps import STRONGEST, WEAKEST, Events
from fleetlens.triage.leads import Lead, is_rare, others
from fleetlens.triage.onset import match_twins
from fleetlens.triage.scan import grids
from fleetlens.yading.frames import CHUNK_VALUES, as_kernel_input

_SCRAPE_LAG = 2  # The newest steps may not have arrived yet.
_LONE_FREEZE = 12.0
_FEW = 10
# What `_measure_runs` notes for each host.
_SILENT_FOR, _GAP_START, _GAP_LENGTH, _FLAT_START, _FLAT_LENGTH, _NEXT_FLAT_LENGTH = range(6)


def find_stalls(
    values: np.ndarray, categories: Sequence[Category], ordered: bool
) -> tuple[list[Lead], np.ndarray]:
    """Leads for silence, shared gaps and frozen values in (hosts, steps), and which hosts have no data."""
    n_hosts, n_steps = values.shape
    runs = np.zeros((n_hosts, 6), np.int32)

    def measure(rows: slice) -> np.ndarray:
        gap_lengths = np.zeros(n_steps + 1, np.int64)
        _measure_runs(as_kernel_input(values[rows]), runs[rows], gap_lengths)
        return gap_lengths

    size = max(CHUNK_VALUES // n_steps, 1)
    gap_lengths = np.sum(map_chunks(measure, n_hosts, size, "Looking for silent hosts"), axis=0)
    empty = runs[:, _SILENT_FOR] == n_steps
    if not ordered or n_steps < 4:
        return [], empty
    runs[empty] = 0
    stalls = _Stalls(values, categories, empty)
    gaps = stalls.shared("gap", runs[:, _GAP_START], runs[:, _GAP_LENGTH], runs[:, _GAP_LENGTH] * 1.5)
    return [*stalls.silences(runs[:, _SILENT_FOR], gap_lengths), *gaps, *stalls.freezes(runs)], empty


class _Stalls:
    def __init__(self, values: np.ndarray, categories: Sequence[Category], empty: np.ndarray) -> None:
        self._values, self._categories, self._empty = values, categories, empty
        self._n_hosts, self._n_steps = values.shape

    def silences(self, silent_for: np.ndarray, gap_lengths: np.ndarray) -> list[Lead]:
        """Hosts silent at the end for longer than the fleet's ordinary gaps can account for."""
        lengths = self._beyond_chance(silent_for, gap_lengths)
        starts = self._n_steps - lengths
        leads = self.shared("silent", starts, lengths, (lengths > 0) * STRONGEST)
        for lead in leads:
            lengths[lead.rows] = 0
        rows = np.flatnonzero(self._beyond_chance(lengths, gap_lengths))
        if len(rows):
            together = np.ptp(starts[rows]) <= max(self._n_steps // 100, 1)
            lead = self._lead("silent", rows, int(starts[rows].min()), self._n_steps, STRONGEST)
            leads.append(lead._replace(together=bool(together)))
        return leads

    def _beyond_chance(self, silent_for: np.ndarray, gap_lengths: np.ndarray) -> np.ndarray:
        """The silences, with 0 for those short enough to be ordinary gaps."""
        silent = np.cumsum(np.bincount(silent_for, minlength=self._n_steps + 1)[::-1])[::-1]
        # A gap of g steps covers g - n + 1 moments at which its host has been silent for n steps.
        by_chance = np.cumsum(np.cumsum(gap_lengths[::-1]))[::-1] / self._n_steps
        # Gaps somewhat longer than any seen so far are no surprise either.
        by_chance = by_chance[np.arange(len(silent)) * 2 // 3 + 1]
        clear = silent > 5 * by_chance + 10 * np.sqrt(by_chance)
        clear[0] = False
        clear[: _SCRAPE_LAG + 1] &= silent[: _SCRAPE_LAG + 1] < 0.2 * self._n_hosts
        clear[1] &= silent[1] > 2
        return np.where(clear.any() & (silent_for >= clear.argmax()), silent_for, 0)

    def freezes(self, runs: np.ndarray) -> list[Lead]:
        """Hosts that held one value far longer than they ever did otherwise."""
        starts, lengths = runs[:, _FLAT_START], runs[:, _FLAT_LENGTH]
        strengths = 1.5 * np.minimum(lengths, starts) / np.maximum(runs[:, _NEXT_FLAT_LENGTH], 2)
        leads = self.shared("flat", starts, lengths, strengths)
        leads = [lead for lead in leads if lead.end is None or is_rare(len(lead.rows), self._n_hosts)]
        for lead in leads:
            strengths[lead.rows] = 0
        lone = np.flatnonzero((strengths >= _LONE_FREEZE / 2) & (starts + lengths == self._n_steps))
        if len(lone) <= _FEW:
            leads += [
                self._lead("flat", np.array([row]), int(starts[row]), self._n_steps, strengths[row])
                for row in lone[strengths[lone] >= _LONE_FREEZE]
            ]
        return leads

    def shared(self, kind: str, starts: np.ndarray, lengths: np.ndarray, strengths: np.ndarray) -> list[Lead]:
        """The runs, one a host, that began together."""
        edges = grids(self._n_steps)[0]
        rows = np.flatnonzero(strengths >= WEAKEST)
        events = Events(rows, np.searchsorted(edges, starts[rows], "right") - 1, strengths[rows])
        leads = []
        for burst in find_bursts(events, len(edges) - 1, self._n_hosts, self._categories):
            rows = burst.members()
            # What nearly every host does at once is the collector's doing, unless it lasts.
            if len(rows) > 1 and (kind == "silent" or 2 * len(rows) <= self._n_hosts):
                start, stop = np.median(starts[rows]), np.median((starts + lengths)[rows])
                lead = self._lead(kind, rows, int(start), int(stop), burst.strength(rows))
                leads.append(lead._replace(burst=burst))
        return leads

    def _lead(self, kind: str, rows: np.ndarray, start: int, stop: int, strength: float) -> Lead:
        peers = others(self._n_hosts, np.append(rows, np.flatnonzero(self._empty)))
        if len(peers):
            peers = match_twins(self._values, rows, peers, start).rows
        return Lead(
            kind, rows, peers, min(strength, STRONGEST), start, stop if stop < self._n_steps else None
        )


@kernel
def _measure_runs(series: np.ndarray, runs: np.ndarray, gap_lengths: np.ndarray) -> None:
    """Each host's closing silence, longest gap and two longest flat runs; and a count of gaps by length."""
    for host in range(len(series)):
        values, noted = series[host], runs[host]
        n_missing, n_repeats = 0, 0
        for step in range(len(values)):
            n_missing += not abs(values[step]) < np.inf
        for step in range(len(values) - 1):
            n_repeats += values[step] == values[step + 1]
        if n_missing:
            _note_gaps(values, noted, gap_lengths)
        if n_repeats > 1:
            _note_flat_runs(values, noted)


@kernel
def _note_gaps(values: np.ndarray, noted: np.ndarray, gap_lengths: np.ndarray) -> None:
    length = 0
    for step in range(len(values)):
        if not abs(values[step]) < np.inf:
            length += 1
        elif length:
            if length < step:  # A host that starts late has no gap.
                gap_lengths[length] += 1
                if length > noted[_GAP_LENGTH]:
                    noted[_GAP_START], noted[_GAP_LENGTH] = step - length, length
            length = 0
    noted[_SILENT_FOR] = length


@kernel
def _note_flat_runs(values: np.ndarray, noted: np.ndarray) -> None:
    """A missing value does not end a run."""
    start, held, known = 0, np.nan, 0
    for step in range(len(values) + 1):
        if step < len(values) and (values[step] == held or np.isnan(values[step])):
            known += values[step] == held
            continue
        length = step - start if 2 * known > step - start else known
        if length > noted[_FLAT_LENGTH]:
            noted[_NEXT_FLAT_LENGTH] = noted[_FLAT_LENGTH]
            noted[_FLAT_START], noted[_FLAT_LENGTH] = start, length
        elif length > noted[_NEXT_FLAT_LENGTH]:
            noted[_NEXT_FLAT_LENGTH] = length
        if step < len(values):
            start, held, known = step, values[step], 1
