"""The courses that many hosts share, such as daily cycles and batch shifts, and what is left without them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from fleetlens.triage.jumps import Events, lasting_jumps

_MOST_PATTERNS = 12
_N_SEEDS = 96
_LEAST_SHARE = 0.03
_PLAIN_STEP = 8.0
_FOLLOWS = 0.6  # the share of a host's variance that its pattern explains


class Patterns(NamedTuple):
    """Unit vectors, (patterns, d), of which the first is all zeros, and the frames near their sharp edges."""

    shapes: np.ndarray
    scheduled: np.ndarray


class Residuals(NamedTuple):
    """Frames without their patterns, and the pattern that each host follows closely, or 0."""

    frames: np.ndarray
    followed: np.ndarray

    def hold_at_edges(self, patterns: Patterns) -> None:
        """A host that starts a shift a little early or late leaves a blip. Carry the last value across."""
        for pattern in np.flatnonzero(patterns.scheduled.any(axis=1)):
            free = np.flatnonzero(~patterns.scheduled[pattern])
            if len(free):
                sources = free[
                    np.maximum(np.searchsorted(free, np.arange(self.frames.shape[1]), "right") - 1, 0)
                ]
                rows = np.flatnonzero(self.followed == pattern)
                self.frames[rows] = self.frames[rows].take(sources, axis=1)

    def unscheduled(self, events: Events, patterns: Patterns) -> Events:
        """Nor is it news that a host works harder than others. Later shifts have the first to go by."""
        if not patterns.scheduled.any():
            return events
        near = maximum_filter1d(patterns.scheduled, 5, axis=1)
        near &= np.cumsum(np.diff(near, prepend=False, axis=1), axis=1) <= 4
        return events.where(~near[self.followed[events.rows], events.frames])


def common_patterns(pilot: np.ndarray, history: np.ndarray) -> Patterns:
    """The shapes that many hosts of ``pilot``, (hosts, d), have. ``history`` frames their whole range.

    A shape that is a commoner one plus a step never seen before is left out: it may be a large incident.
    """
    units = unit_vectors(pilot)
    shapes = np.zeros((1, pilot.shape[1]), np.float32)
    scheduled = np.zeros(shapes.shape, bool)
    fewest = max(2, _LEAST_SHARE * len(pilot))
    cells = _cells(units, fewest)
    sizes = np.bincount(cells)
    for cell in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= 3)]:
        members = np.flatnonzero(cells == cell)[:128]
        shape = unit_vectors(_midmean(units[members]))
        recurs = _recurs(pilot[members], history[members])
        if recurs or not _is_one_step(without_patterns(shape, shapes).frames):
            followed = np.count_nonzero(units @ shape[0] > np.sqrt(_FOLLOWS)) >= fewest
            shapes = np.vstack([shapes, shape])
            scheduled = np.vstack([scheduled, sharp_edges(shape) & recurs & followed])
    return Patterns(shapes, maximum_filter1d(scheduled, 3, axis=1))


def without_patterns(frames: np.ndarray, shapes: np.ndarray) -> Residuals:
    """Each host's frames less its own mean and its own multiple of the shape that fits it best."""
    residuals = frames - frames.mean(axis=1, keepdims=True)
    fits = residuals @ shapes.T
    best = fits.argmax(axis=1)
    gains = fits[np.arange(len(fits)), best]
    follows = gains**2 > _FOLLOWS * np.einsum("ij,ij->i", residuals, residuals)
    explained = shapes.take(best, axis=0)
    explained *= gains[:, None]
    residuals -= explained
    return Residuals(residuals, best * follows)


def sharp_edges(frames: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Where each series moves far faster than it usually does, and by more than ``least``."""
    moves = np.pad(np.abs(frames[:, 2:] - frames[:, :-2]), ((0, 0), (1, 1)))
    return moves > np.maximum(5 * np.median(moves, axis=1, keepdims=True), least)


def unit_vectors(frames: np.ndarray) -> np.ndarray:
    """Each row less its mean, at length 1; a constant one is all zeros."""
    centred = frames - frames.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-20))


def _midmean(frames: np.ndarray) -> np.ndarray:
    cut = max(len(frames) // 3, 1)
    return np.sort(frames, axis=0)[cut:-cut].mean(axis=0, keepdims=True)


def _cells(units: np.ndarray, fewest: float) -> np.ndarray:
    """Spherical k-means, after which the smallest cell is dissolved until each has ``fewest`` hosts.

    A host counts by the share of its variance that the cell explains, unless that is small.
    """
    fits = units @ units[_seeds(units)].T
    for _ in range(2):
        cells = fits.argmax(axis=1)
        fits = units @ unit_vectors((cells == np.unique(cells)[:, None]).astype(np.float32) @ units).T
    while True:
        cells = fits.argmax(axis=1)
        shares = fits.max(axis=1) ** 2
        sizes = np.bincount(cells, shares * (shares > _FOLLOWS / 2), fits.shape[1])
        if len(sizes) == 1 or sizes.min() >= fewest:
            return cells
        fits = np.delete(fits, sizes.argmin(), axis=1)


def _seeds(units: np.ndarray) -> np.ndarray:
    """Hosts chosen one by one, each to explain the most variance that the earlier ones leave."""
    candidates = np.random.default_rng(0).permutation(len(units))[:_N_SEEDS]
    fits = np.maximum(units[candidates] @ units.T, 0) ** 2
    explained = np.zeros(len(units), np.float32)
    seeds = []
    for _ in range(min(_MOST_PATTERNS, 1 + len(units) // 6)):
        seeds.append(np.maximum(fits, explained).sum(axis=1).argmax())
        explained = np.maximum(explained, fits[seeds[-1]])
    return candidates[seeds]


def _is_one_step(residual: np.ndarray) -> bool:
    strengths = np.sort(np.abs(np.append(lasting_jumps(residual, 1e-4).strengths, [0, 0])))
    return bool(strengths[-1] >= max(_PLAIN_STEP, 2 * strengths[-2]))


def _recurs(pilot: np.ndarray, history: np.ndarray) -> bool:
    """Whether hosts move as sharply as they do in ``pilot`` at two or more moments of their history."""
    now, ever = (_midmean(part - part.mean(axis=1, keepdims=True)) for part in (pilot, history))
    edges = maximum_filter1d(sharp_edges(ever, np.abs(now[0, 2:] - now[0, :-2]).max() / 2)[0], 3)
    return bool(np.count_nonzero(edges[1:] > edges[:-1]) > 1)
