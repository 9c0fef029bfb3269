"""Steps and pulses, in the level of a series and in its noise."""

import numpy as np

from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import LEAST_PAST, SHORTEST
from fleetlens.series.edges import FINEST, Edges, find_edges
from fleetlens.series.frames import (
    JITTER_LAG,
    N_FRAMES,
    frame_bounds,
    frame_jitter,
    frame_means,
    keep_strongest,
    split_moves,
)
from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.jumps import jumps_at
from fleetlens.series.locating import best_hinge, best_split, median_course, shared_course
from fleetlens.triage.detectors.base import (
    Changes,
    Detector,
    Episode,
    needs_screening,
    others_did_too,
    with_sample,
)
from fleetlens.triage.population import Signal
from fleetlens.triage.tracks import Tracks, float_rows

_KEPT_A_FRAME = 8


class LevelShift(Detector):
    """The level moved, for good or for a while."""

    staggers = True

    def view(self, signal: Signal, series: np.ndarray) -> np.ndarray:
        """The series to search. Its values each stand for `slack` steps, and end with the range."""
        return series

    def floor(self, signal: Signal) -> float:
        return signal.floor

    def scan(self, signal: Signal, tracks: Tracks, rows: np.ndarray | None = None) -> Changes:
        clock, first = self._grid(signal)
        if clock.n_steps < LEAST_PAST + SHORTEST:
            return Changes.none()

        def search(series: np.ndarray, rows: np.ndarray) -> Changes:
            floors = np.full(len(rows), self.floor(signal))
            across_gaps = self._handovers(tracks, series, rows)
            floors = np.fmax(floors, across_gaps) if tracks.pooled else floors
            edges = find_edges(self.view(signal, series), floors, across_gaps, clock)
            onsets, ends = (first + steps * self.slack(signal) for steps in (edges.onsets, edges.ends))
            shares = self._shares(signal, edges)
            return Changes(rows[edges.rows], onsets, ends, edges.sizes, edges.scores, shares, edges.periods)

        if rows is None and needs_screening(signal, tracks):
            rows = self._screen(signal, tracks, clock)
        return Changes.joined(tracks.map(search, signal.clock.n_steps, rows))

    def weigh(self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode) -> np.ndarray:
        clock, (onset, end) = self._grid(signal)[0], self._places(signal, episode)
        evidence = jumps_at(self.view(signal, series), onset, end, 2 * clock.block, episode.periods)
        evidence[1] = np.maximum(
            evidence[1], np.maximum(self.floor(signal), FINEST * np.abs(evidence[2])) / 2
        )
        return evidence

    def locate(
        self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode
    ) -> Episode | None:
        course = self._course(signal, series, episode)
        if (found := self._confirm(signal, course, episode)) is None:
            return None
        # An edge may be the middle of a short ramp, which began at its foot.
        onset, start = found.onset, max(found.onset - 6 * signal.clock.block, 0)
        jump = course[0, onset:][:SHORTEST].mean() - course[0, :onset][-SHORTEST:].mean()
        if 0 < jump / found.size < 0.5:
            found = found._replace(
                onset=start + best_hinge(course[0, start : onset + SHORTEST]), gradual=True
            )
        return None if others_did_too(signal, found, rows) else found

    def _course(self, signal: Signal, series: np.ndarray, episode: Episode) -> np.ndarray:
        return shared_course(self.view(signal, series), self._places(signal, episode), SHORTEST)

    def _places(self, signal: Signal, episode: Episode) -> list[int]:
        """The onset and the end in the view."""
        return [round((step - self._grid(signal)[1]) / self.slack(signal)) for step in episode[:2]]

    def _confirm(self, signal: Signal, view: np.ndarray, episode: Episode) -> Episode | None:
        """The episode as an edge of one course, where it is clearer than in any one series."""
        clock, first = self._grid(signal)
        edges = find_edges(view, np.full(1, self.floor(signal) / 2), np.zeros(1), clock)
        onsets, ends = (first + steps * self.slack(signal) for steps in (edges.onsets, edges.ends))
        near = np.abs(onsets - episode.onset) <= max(signal.clock.block, 2 * self.slack(signal))
        scores = edges.scores * near * (edges.sizes / episode.size > 0.3)
        if not scores.any():
            return None
        best = scores.argmax()
        # A course that only sags does not end what its single series still show.
        (back,), *_ = jumps_at(view, edges.ends[best], clock.n_steps, SHORTEST, np.empty(0))
        if episode.end == signal.clock.n_steps and not back / edges.sizes[best] < -0.4:
            ends[best] = episode.end
        return episode._replace(onset=int(onsets[best]), end=int(ends[best]), size=float(edges.sizes[best]))

    def _shares(self, signal: Signal, edges: Edges) -> np.ndarray:
        return signal.shares(edges.levels, edges.levels + edges.sizes)

    def _grid(self, signal: Signal) -> tuple[Clock, int]:
        """The clock of the view, and the step at which it starts."""
        return signal.clock, 0

    def _handovers(self, tracks: Tracks, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How far each series may move merely because its host was replaced."""
        scatter = tracks.scatter[rows]
        if not scatter.any():
            return scatter
        return scatter * np.nan_to_num(
            np.fmin.reduce(np.abs(frame_means(series, frame_bounds(0, series.shape[1], 4))), axis=1)
        )

    def _screen(self, signal: Signal, tracks: Tracks, clock: Clock) -> np.ndarray:
        """The rows that jump most in each frame of the range and of its end, and a sample of the rest."""
        grids = [frame_bounds(0, clock.n_steps)]
        while grids[-1][1] - grids[-1][0] > 2 * SHORTEST:
            span = max((clock.n_steps - grids[-1][0]) // 16, 3 * N_FRAMES // 2)
            grids.append(frame_bounds(clock.n_steps - span, clock.n_steps, N_FRAMES // 2))

        def strongest(series: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            view, shape = self.view(signal, series), (len(grids), 2, N_FRAMES, _KEPT_A_FRAME)
            scores, places = np.zeros(shape, np.float32), np.zeros(shape, np.intp)
            for index, bounds in enumerate(grids):
                moves, trends, spreads = split_moves(frame_means(view, bounds))
                scales = np.maximum(spreads, np.float32(max(self.floor(signal) / 2, 1e-30)))
                keep_strongest(moves, trends, scales, scores[index], places[index])
            return scores, rows[places]

        scores, rows = (
            np.concatenate(part, axis=-1)
            for part in zip(*tracks.map(strongest, signal.clock.n_steps), strict=True)
        )
        best = np.argsort(-scores, axis=-1, kind="stable")[..., : 2 * _KEPT_A_FRAME]
        return with_sample(np.take_along_axis(rows, best, -1), tracks)


class SpreadShift(LevelShift):
    """The moves from step to step became at least twice as large, or half as large."""

    kinds = ("steady", "noisy")
    staggers = False

    def tracks(self, signal: Signal) -> list[Tracks]:
        return [signal.lineages]

    def slack(self, signal: Signal) -> int:
        return max(signal.clock.block // 2, 5)

    def view(self, signal: Signal, series: np.ndarray) -> np.ndarray:
        least = np.float32(signal.least_jitter)
        return float_rows(
            np.log(frame_jitter(series, self.slack(signal)) + least) - np.log(least), slice(None)
        )

    def floor(self, signal: Signal) -> float:
        return 0.15  # No score then passes before the noise has doubled.

    def locate(
        self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode
    ) -> Episode | None:
        if (found := self._confirm(signal, self._course(signal, series, episode), episode)) is None:
            return None
        span, series = 3 * self.slack(signal), nan_for_missing(series)
        bounds = np.array([found.onset - span, found.onset, min(found.onset + span, found.end)])
        levels = (
            np.abs(median_course(frame_means(float_rows(series, slice(None)), bounds))) + signal.least_jitter
        )
        if np.log(levels[1] / levels[0]) / found.size > 0.4:  # Noise that follows the level is no news.
            return None
        moves = np.log(median_course(np.abs(np.diff(series, prepend=np.nan))) + signal.least_jitter)
        reach, n_steps = 2 * self.slack(signal), signal.clock.n_steps

        def split(step: int) -> int:
            start = max(step - reach, 0)
            return step if step == n_steps else start + best_split(moves[start : step + reach])

        return found._replace(onset=split(found.onset) - (found.size < 0), end=split(found.end))

    def _shares(self, signal: Signal, edges: Edges) -> np.ndarray:
        moves = np.abs(np.expm1(edges.levels + edges.sizes) - np.expm1(edges.levels))
        return moves * 2 * signal.least_jitter / max(signal.level, 1e-30)

    def _grid(self, signal: Signal) -> tuple[Clock, int]:
        width, n_steps = self.slack(signal), signal.clock.n_steps
        clock = Clock(max(n_steps - JITTER_LAG, 0) // width, signal.clock.day / width)
        return clock, n_steps - clock.n_steps * width

    def _handovers(self, tracks: Tracks, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return tracks.scatter[rows]
