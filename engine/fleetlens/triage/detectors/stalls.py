"""Series that stopped arriving, or stopped moving.

Ordinary stalls have exponential lengths, so √(2 × length / usual length) has the tail of a normal score.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from fleetlens.series.contrasts import FAINTEST, LEAST_PAST, SHORTEST
from fleetlens.series.stalls import longest_stalls
from fleetlens.triage.detectors.base import Changes, Detector, Episode
from fleetlens.triage.population import Signal
from fleetlens.triage.tracks import Tracks


class _Stall(Detector):
    missing: ClassVar[bool]
    independent = True

    def tracks(self, signal: Signal) -> list[Tracks]:
        return [signal.hosts]

    @abstractmethod
    def _counts(self, signal: Signal, stalls: Changes) -> np.ndarray:
        """Whether each stall could be news."""

    @abstractmethod
    def _usual(self, signal: Signal, stalls: Changes) -> np.ndarray:
        """The usual length of a stall, for each of these."""

    def scan(self, signal: Signal, tracks: Tracks, rows: np.ndarray | None = None) -> Changes:
        rows = np.flatnonzero(signal.irregular[int(not self.missing)]) if rows is None else rows
        stalls = Changes.joined(
            tracks.map(lambda *chunk: self._stalls(signal, *chunk), signal.clock.n_steps, rows)
        )
        if not len(stalls.rows):
            return stalls
        scores = np.sqrt(2 * stalls.sizes / self._usual(signal, stalls))
        return stalls._replace(scores=scores).where(scores > (FAINTEST / 2 if self.missing else FAINTEST))

    def weigh(self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode) -> np.ndarray:
        stalls, evidence = self._stalls(signal, series, rows), np.ones((3, len(rows)))
        shared = np.minimum(stalls.ends, episode.end) - np.maximum(stalls.onsets, episode.onset)
        at_once = np.abs(stalls.onsets - episode.onset) <= max(2, episode.size / 10)
        evidence[0], evidence[1] = 0, 0.1
        evidence[0, np.searchsorted(rows, stalls.rows)] = shared * (
            at_once & (stalls.sizes > 1.5 * stalls.scores)
        )
        return evidence

    def _stalls(self, signal: Signal, series: np.ndarray, rows: np.ndarray) -> Changes:
        """Each series' longest stall, with the length of its second longest in place of a score."""
        turnover = signal.population.turnover
        stops = np.where(turnover.retired[rows], turnover.stops[rows], signal.clock.n_steps)
        onsets, ends, seconds = longest_stalls(series, stops, self.missing)
        kept = np.flatnonzero(ends - onsets >= SHORTEST)
        lengths = (ends - onsets)[kept].astype(float)
        stalls = Changes.plain(rows[kept], onsets[kept], ends[kept], lengths, seconds[kept].astype(float))
        return stalls.where(self._counts(signal, stalls))


class Silence(_Stall):
    """Values stopped coming from a host that nothing replaced."""

    kinds = ("silent", "silent")
    missing = True

    def _counts(self, signal: Signal, stalls: Changes) -> np.ndarray:
        n_steps = signal.clock.n_steps
        return (stalls.onsets >= SHORTEST) & ((stalls.ends == n_steps) | (stalls.sizes >= n_steps / 100))

    def _usual(self, signal: Signal, stalls: Changes) -> np.ndarray:
        over = stalls.ends < signal.clock.n_steps
        moments = np.unique(stalls.onsets[over] // SHORTEST, return_index=True)[1]
        usual = np.median(stalls.sizes[over][moments]) if len(moments) >= 3 else 0.2
        return np.maximum(np.maximum(usual, stalls.scores / 3), over * max(signal.clock.n_steps / 200, 1))


class Flat(_Stall):
    """A series that used to move holds one value."""

    kinds = ("flat", "flat")
    missing = False

    def _counts(self, signal: Signal, stalls: Changes) -> np.ndarray:
        past = stalls.onsets - signal.population.turnover.settled[stalls.rows]
        return past >= np.maximum(4 * stalls.scores, 2 * LEAST_PAST)

    def _usual(self, signal: Signal, stalls: Changes) -> np.ndarray:
        return np.maximum(stalls.scores, 1) - 2 / 3  # A series that never repeats a value has runs of 1.
