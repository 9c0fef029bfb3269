"""Gradual growth and decline: one long ramp, or growth that is reset again and again."""

import re
from collections.abc import Callable

import numpy as np

from fleetlens.series.contrasts import FAINTEST, SHORTEST
from fleetlens.series.edges import FINEST
from fleetlens.series.frames import frame_bounds, frame_means, split_moves
from fleetlens.series.gaps import nan_for_missing
from fleetlens.series.locating import median_course
from fleetlens.series.ramps import (
    N_COARSE,
    NO_ROLES,
    Courses,
    RampModel,
    coarsen,
    fit_ramps,
    ramp_model,
    references,
)
from fleetlens.series.sawtooth import find_sawtooths
from fleetlens.triage.detectors.base import (
    Changes,
    Detector,
    Episode,
    needs_screening,
    others_did_too,
    with_sample,
)
from fleetlens.triage.population import Signal
from fleetlens.triage.tracks import Tracks

# The daily cycle that is to be expected, as a share of the level
_OF_LOAD, _OF_STOCK = 0.2, 0.07
_STOCKS = re.compile(r"mem|heap|rss|swap|disk|filesystem|space|inode|fds?\b|descriptor", re.IGNORECASE)
_FLOWS = re.compile(r"rate|read|writ|io|/s", re.IGNORECASE)


def _is_stock(signal: Signal) -> bool:
    """Whether a metric measures what piles up, and so hardly follows the day's load."""
    return bool(_STOCKS.search(signal.metric)) and not _FLOWS.search(
        re.sub("tion|ratio", "", signal.metric) + signal.unit
    )


def _is_mostly_edge(series: np.ndarray, size: float) -> bool:
    """Whether the series make most of their way within two steps, each at its own time."""
    series = np.sign(size) * nan_for_missing(series)
    jumps = np.fmax.reduce(series[:, 2:] - series[:, :-2], axis=1)
    spans = np.fmax.reduce(series, axis=1) - np.fmin.reduce(series, axis=1)
    return bool(np.mean(jumps > 0.6 * spans) > 0.5)


def _first_foot(series: np.ndarray, heights: np.ndarray) -> int:
    """Where most sawtooths left their first level, by the line through a quarter and half of a tooth."""
    climbed = (series - median_course(series[:, : 2 * SHORTEST].T)[:, None]) / heights[:, None]
    quarter, half = ((climbed > share).argmax(axis=1) for share in (1 / 4, 1 / 2))
    return int(np.quantile(np.minimum(2 * quarter - half, half), 0.25))


class Drift(Detector):
    """A ramp that begins within the last ``1 / zoom`` of the range, or for a zoom of 1 before it."""

    timed = False

    def __init__(self, zoom: int) -> None:
        self._zoom = zoom

    def scan(self, signal: Signal, tracks: Tracks, rows: np.ndarray | None = None) -> Changes:
        n_steps, first = signal.clock.n_steps, self._first(signal)
        if n_steps - first < 2 * N_COARSE:
            return Changes.none()
        model = self._model(signal)
        fit = self._fitter(signal, tracks, model)

        def search(series: np.ndarray, rows: np.ndarray) -> Changes:
            sizes, errors, levels, starts = fit(series, rows)
            kept = np.flatnonzero((np.abs(sizes) > FAINTEST * errors) & ((starts > 0) | (not first)))
            if not len(kept):
                return Changes.none()
            sizes, onsets = sizes[kept], first + (starts[kept] * (n_steps - first)).astype(np.intp)
            shares = signal.shares(levels[kept], levels[kept] + np.abs(sizes))
            ends, scores = np.full(len(kept), n_steps), np.abs(sizes) / errors[kept]
            return Changes(rows[kept], onsets, ends, sizes, scores, shares, np.zeros(len(kept)))

        if rows is None and needs_screening(signal, tracks):
            rows = self._screen(signal, tracks, model)
        return Changes.joined(tracks.map(search, n_steps, rows))

    def weigh(self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode) -> np.ndarray:
        first = self._first(signal)
        model = self._model(signal, ((episode.onset - first) / (signal.clock.n_steps - first),))
        return self._fitter(signal, signal.lineages, model)(series, rows)[:3]

    def locate(
        self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode
    ) -> Episode | None:
        courses, first = self._courses(signal, series), self._first(signal)
        whole = np.isfinite(courses.levels)
        if not whole.any():
            return None
        mean = Courses(*(part[whole].mean(axis=0, keepdims=True) for part in courses))
        mean, starts = mean._replace(floors=mean.floors / min(np.sqrt(whole.sum()), 2)), np.arange(28) / 32
        sizes, errors = np.hstack(
            [fit_ramps(mean, NO_ROLES, np.array([-1]), self._model(signal, (start,))) for start in starts]
        )[:2]
        gains = np.log1p(np.maximum(sizes / errors * np.sign(episode.size), 0) ** 2 / N_COARSE) * N_COARSE / 2
        gains[0] += 5 * (not first)  # Far more ramps begin before the range than in any one of its frames.
        onset = first + int(starts[gains.argmax()] * (signal.clock.n_steps - first))
        if first and _is_mostly_edge(series[:, max(onset - SHORTEST, 0) :], episode.size):
            return None
        n_steps, day = signal.clock.n_steps, round(signal.clock.day)
        if n_steps >= day + day // 8:  # Yesterday at this time had every daily cycle and job.
            means = frame_means(series, n_steps - np.array([day + day // 8, day, day // 8, 0]))
            growth = median_course(means[:, 2:] - means[:, :1])[0] / episode.size
            if growth < min(day / (n_steps - onset), 1) / 4:
                return None
        found = episode._replace(onset=onset, gradual=True)
        return None if others_did_too(signal, found, rows) else found

    def _screen(self, signal: Signal, tracks: Tracks, model: RampModel) -> np.ndarray:
        """The rows in which each ramp is largest beyond a daily cycle: for their level, and their misfit."""
        bounds = frame_bounds(self._first(signal), signal.clock.n_steps, N_COARSE)
        weights = 1 / (1 + model.cycles * (_OF_LOAD / (2 * FINEST)) ** 2)
        ramps = model.ramps[: model.n_straight]  # One that levels off stands out by these too.
        filters = ramps * weights / (ramps**2 @ weights)[:, None]
        operator = (
            np.vstack([filters, np.diag(np.sqrt(weights))]) @ model.basis @ np.diff(np.eye(N_COARSE), axis=0)
        ).astype(np.float32)

        def extremes(series: np.ndarray, rows: np.ndarray) -> np.ndarray:
            frames = np.nan_to_num(frame_means(series, bounds))
            sizes, misfits = np.split(operator @ frames.T, [len(filters)])
            floors = np.maximum(FINEST * np.abs(frames[:, 0]), np.float32(max(signal.floor, 1e-30)))
            scores = np.vstack([sizes / floors, sizes / (np.abs(misfits).mean(axis=0) + floors)])
            return rows[np.append(scores.argmax(axis=1), scores.argmin(axis=1))]

        return with_sample(np.concatenate(tracks.map(extremes, signal.clock.n_steps)), tracks)

    def _first(self, signal: Signal) -> int:
        return signal.clock.n_steps - signal.clock.n_steps // self._zoom

    def _model(self, signal: Signal, starts: tuple[float, ...] | None = None) -> RampModel:
        days = (signal.clock.n_steps - self._first(signal)) / signal.clock.day
        return ramp_model(days, starts, self._zoom == 1)  # What levels off within a zoom is an edge.

    def _courses(self, signal: Signal, series: np.ndarray) -> Courses:
        bounds = frame_bounds(self._first(signal), signal.clock.n_steps)
        fine = frame_means(series, bounds)
        moves, trends, spreads = split_moves(fine)
        frames, coordinates, levels = coarsen(fine, moves, trends, spreads, self._model(signal).basis)
        amplitudes = (_OF_STOCK if _is_stock(signal) else _OF_LOAD) * np.maximum(levels, signal.level / 2)
        if bounds[0]:  # The earlier part of the range shows how far the series swings.
            earlier = frame_means(series, frame_bounds(0, bounds[0], 6))
            amplitudes = np.fmax(amplitudes, np.ptp(earlier, axis=1) / 2)
        floors = np.maximum(np.maximum(levels, signal.level) * (FINEST / 3), 0.6 * spreads)
        return Courses(frames, coordinates, levels, amplitudes, floors)

    def _fitter(
        self, signal: Signal, tracks: Tracks, model: RampModel
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """`fit_ramps` for chunks of the tracks."""
        population, roles = signal.population, NO_ROLES
        pool_of_role = population.pool_of_role
        if by_role := self._zoom == 1 and not tracks.pooled and pool_of_role.max() >= 0:
            sampled = self._courses(signal, signal.lineages.take(population.sampled))
            roles = references(sampled, population.places, population.bounds[: pool_of_role.max() + 2])

        def fit(series: np.ndarray, rows: np.ndarray) -> np.ndarray:
            places = pool_of_role[tracks.roles[rows]] if by_role else np.full(len(rows), -1)
            return fit_ramps(self._courses(signal, series), roles, places, model)

        return fit


class Resets(Detector):
    """A sawtooth. Unless the metric is memory, one that is reset by the clock is a scheduled clean-up."""

    shape = "sawtooth"
    timed = False

    def tracks(self, signal: Signal) -> list[Tracks]:
        return [signal.lineages]

    def scan(self, signal: Signal, tracks: Tracks, rows: np.ndarray | None = None) -> Changes:
        periods, n_steps = signal.clock.periods, signal.clock.n_steps
        if stock := _is_stock(signal):
            periods = periods[periods >= signal.clock.day]

        def search(series: np.ndarray, rows: np.ndarray) -> Changes:
            heights, errors, levels, onsets, spacings = self._teeth(signal, series)
            errors = np.maximum(errors, tracks.scatter[rows] * np.abs(levels))
            kept = np.flatnonzero((heights > FAINTEST * errors) & ((spacings > 0) | stock))
            kept = kept[~(np.abs(spacings[kept, None] - periods) <= 1).any(axis=1)]
            ends, scores = np.full(len(kept), n_steps), heights[kept] / errors[kept]
            return Changes.plain(rows[kept], onsets[kept].astype(np.intp), ends, heights[kept], scores)

        if rows is None:
            population = signal.population
            rows = np.flatnonzero(signal.irregular[2, population.turnover.founders] | population.renewed)
        return Changes.joined(tracks.map(search, n_steps, rows))

    def weigh(self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode) -> np.ndarray:
        """A host that has not been reset yet takes part by its growth alone."""
        teeth = self._teeth(signal, series)[:3]
        ramps = Drift(1).weigh(signal, series, rows, episode._replace(onset=0))
        return np.where(ramps[0] > np.maximum(teeth[0], 2 * FAINTEST * ramps[1]), ramps, teeth)

    def locate(self, signal: Signal, series: np.ndarray, rows: np.ndarray, episode: Episode) -> Episode:
        heights = self._teeth(signal, series)[0]
        onset = _first_foot(series[heights > 0], heights[heights > 0]) if heights.any() else episode.onset
        return episode._replace(onset=onset if onset > signal.clock.block else 0, gradual=True)

    def _teeth(self, signal: Signal, series: np.ndarray) -> np.ndarray:
        teeth = find_sawtooths(series)
        teeth[1] = np.maximum(teeth[1], 3 * np.maximum(FINEST * np.abs(teeth[2]), signal.floor))
        return teeth
