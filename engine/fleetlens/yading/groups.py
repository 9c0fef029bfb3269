"""A set of exemplars, and what splitting it would gain."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetlens.yading.survey import Survey

_PHASE = 0.1
_THIN = 0.6


class Split(NamedTuple):
    gain: float  # The sum of squares that it explains; 0 if the group cannot be split.
    side: np.ndarray  # A mask of the group's rows.


class Group:
    """The exemplars ``rows`` of a survey, each weighted by the hosts that it stands for."""

    def __init__(self, survey: Survey, rows: np.ndarray) -> None:
        self.survey, self.rows = survey, rows
        self.weights = survey.counts[rows] + 1e-9  # A duplicate stands for none.
        self.hosts = float(self.weights.sum())
        points = survey.points[rows].astype(np.float64)
        self.centre = self.weights @ points / self.hosts
        self.deviations = points - self.centre
        self.scatter = float(self.weights @ np.einsum("ij,ij->i", self.deviations, self.deviations))

    def halves(self, side: np.ndarray) -> tuple["Group", "Group"]:
        return Group(self.survey, self.rows[side]), Group(self.survey, self.rows[~side])

    @cached_property
    def is_noise(self) -> bool:
        """Whether the frames vary independently: no component is far beyond the Marchenko–Pastur edge."""
        varying = self.deviations[:, np.ptp(self.deviations, axis=0) > 0]
        n, d = varying.shape
        if not d:
            return True
        scores = (varying - varying.mean(axis=0)) / varying.std(axis=0)
        gram = scores.T @ scores if d < n else scores @ scores.T
        return bool(np.linalg.eigvalsh(gram / n)[-1] <= d**0.2 * (1 + np.sqrt(d / n)) ** 2)

    @cached_property
    def is_long(self) -> bool:
        """Whether the members lie much nearer to their neighbours than to their centre."""
        spread = np.abs(self.deviations).sum() / len(self.rows)
        return bool(np.median(self.survey.kdis[self.rows]) < _THIN * spread)

    def drifts_in_phase(self, offset: np.ndarray) -> bool:
        """Whether this is one pattern at many lags: the series differ, but their amplitude spectra do not."""
        spectra = np.fft.fft(self.deviations + self.centre + offset, norm="ortho")
        amplitudes = np.abs(spectra)
        amplitudes[:, 0] = spectra[:, 0].real
        self.ph = amplitudes.var(axis=0).sum() / self.deviations.var(axis=0).sum()
        return self.is_long and self.ph < _PHASE

    @cached_property
    def best_split(self) -> Split:
        return self.split_below(np.inf)

    def split_below(self, most_hosts: float) -> Split:
        """The cut that explains the most variance, with neither side over ``most_hosts`` if that can be.

        It starts across the first principal component, and turns to face the two sides' centres.
        """
        side = np.zeros(len(self.rows), np.bool_)
        if self.is_noise:
            return Split(0.0, side)
        weighted = self.deviations * self.weights[:, None]
        direction = np.linalg.eigh(weighted.T @ self.deviations)[1][:, -1]
        for _ in range(3):
            along = self.deviations @ direction
            order = np.argsort(along)
            below, pull = np.cumsum(self.weights[order])[:-1], np.cumsum(weighted[order], axis=0)[:-1]
            smaller = np.minimum(below, self.hosts - below)
            possible = (np.diff(along[order]) > 1e-9 * np.ptp(along)) & (smaller > self.survey.k + 0.5)
            if (balanced := possible & (self.hosts - smaller <= most_hosts)).any():
                possible = balanced
            gains = (
                possible
                * np.einsum("ij,ij->i", pull, pull)
                / np.maximum(below * (1 - below / self.hosts), 0.5)
            )
            last = gains.argmax()
            direction = pull[last]
        side[order[: last + 1]] = True
        return Split(float(gains[last]), side)
