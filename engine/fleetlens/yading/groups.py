"""A set of exemplars, and what splitting it would gain."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fleetlens.series.scale import percentiles
from fleetlens.yading.survey import Survey

_TURNS = 3
_MOST_SPECTRA = 200
_LONG = 0.6  # A ball's kdis is about its spread.
_LEVEL_SHARE = 0.25  # Of a group's variance.
_SPECTRAL_SHARE = 0.05  # Likewise.


class Split(NamedTuple):
    gain: float  # The sum of squares that it explains; 0 if the group cannot be split.
    side: np.ndarray  # A mask of the group's rows.


class ExemplarSet:
    """The exemplars ``rows`` of a survey, each weighted by the hosts that it stands for."""

    def __init__(self, survey: Survey, rows: np.ndarray) -> None:
        self.survey, self.rows = survey, rows
        self.weights = survey.counts[rows] + 1e-9  # A duplicate stands for none.
        self.hosts = float(self.weights.sum())
        points = survey.points[rows].astype(np.float64)
        self.centre = self.weights @ points / self.hosts
        self.deviations = points - self.centre
        self.scatter = float(self.weights @ np.einsum("ij,ij->i", self.deviations, self.deviations))

    def halves(self, side: np.ndarray) -> tuple[ExemplarSet, ExemplarSet]:
        return ExemplarSet(self.survey, self.rows[side]), ExemplarSet(self.survey, self.rows[~side])

    def joined(self, other: ExemplarSet) -> ExemplarSet:
        return ExemplarSet(self.survey, np.concatenate([self.rows, other.rows]))

    @cached_property
    def is_noise(self) -> bool:
        """Whether the frames vary independently: no component is far beyond the Marchenko–Pastur edge."""
        scores = self.deviations[:, (self.deviations != self.deviations[0]).any(axis=0)]
        n, d = scores.shape
        if not d:
            return True
        scores -= scores.mean(axis=0)
        scores *= np.sqrt(n / np.einsum("ij,ij->j", scores, scores))
        gram = scores.T @ scores if d < n else scores @ scores.T
        edge = n * d**0.2 * (1 + np.sqrt(d / n)) ** 2
        # No eigenvalue is past the edge just if this is positive definite, which is far quicker to learn.
        return not lapack.dpotrf(edge * np.eye(len(gram)) - gram)[1]

    @cached_property
    def spread(self) -> float:
        """The members' mean distance from their centre."""
        return float(np.abs(self.deviations).sum() / len(self.rows))

    @cached_property
    def kdis(self) -> float:
        return float(np.median(self.survey.kdis[self.rows]))

    @property
    def is_long(self) -> bool:
        """Whether the members lie much nearer to their neighbours than to their centre."""
        return self.kdis < _LONG * self.spread

    @cached_property
    def varies_in_level(self) -> bool:
        levels = self.deviations.mean(axis=1)
        return bool(self.weights @ levels**2 * len(self.centre) > _LEVEL_SHARE * self.scatter)

    @property
    def _some_deviations(self) -> np.ndarray:
        return self.deviations[:: -(-len(self.rows) // _MOST_SPECTRA)]

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """Some members' level and amplitude spectrum, which a shift in time leaves as they are."""
        spectra = np.fft.fft(self._some_deviations + self.centre + self.survey.offset, norm="ortho")
        return np.column_stack([spectra[:, 0].real, np.abs(spectra[:, 1:])])

    @property
    def drifts_in_phase(self) -> bool:
        """Whether this is one pattern at many lags: the series differ, but their spectra do not."""
        if self.survey.offset is None or not self.is_long:
            return False
        return _bulk_scatter(self.amplitudes) < _SPECTRAL_SHARE * _bulk_scatter(self._some_deviations)

    @cached_property
    def is_divisible(self) -> bool:
        return not self.is_noise and not self.drifts_in_phase

    @cached_property
    def best_split(self) -> Split:
        return self.split()

    def split(self, larger_side: float | None = None) -> Split:
        """The cut that explains the most variance, of all or of those nearest to ``larger_side`` hosts.

        It starts across the first principal component, and turns to face the two sides' centres.
        """
        side = np.zeros(len(self.rows), np.bool_)
        if self.is_noise:
            return Split(0.0, side)
        weighted = self.deviations * self.weights[:, None]
        direction = np.linalg.eigh(weighted.T @ self.deviations)[1][:, -1]
        for _ in range(_TURNS):
            along = self.deviations @ direction
            order = np.argsort(along)
            below, pull = np.cumsum(self.weights[order])[:-1], np.cumsum(weighted[order], axis=0)[:-1]
            smaller = np.minimum(below, self.hosts - below)
            possible = (np.diff(along[order]) > 1e-9 * np.ptp(along)) & (smaller > self.survey.k + 0.5)
            if larger_side is not None and possible.any():
                miss = np.abs(self.hosts - smaller - larger_side)
                possible &= miss <= miss[possible].min() + 0.005 * larger_side
            gains = np.einsum("ij,ij->i", pull, pull) / np.maximum(below * (1 - below / self.hosts), 0.5)
            last = (gains * possible).argmax()
            direction = pull[last]
        side[order[: last + 1]] = True
        return Split(float(gains[last] * possible[last]), side)


def _bulk_scatter(rows: np.ndarray) -> float:
    """A squared distance from the middle, which a few members of another pattern do not swamp."""
    offsets = rows - percentiles(rows, [0.5])
    return float(percentiles(np.einsum("ij,ij->i", offsets, offsets)[:, None], [0.8])[0, 0])
