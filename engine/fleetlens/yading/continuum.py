"""Cutting islands that are too wide to be one answer. Real fleets are mostly such a continuum."""

from functools import cache

import numpy as np

from fleetlens.yading.groups import Group
from fleetlens.yading.seams import shared_neighbour_graph, weakest_seam

_LEVEL_SHARE = 0.25  # With this much of its variance in the hosts' levels, a fleet has no natural seams.
_ENOUGH = 0.85  # No split is worth making once this share of the variance is explained,
_ENOUGH_BY_SEAMS = 0.6  # and no seam once this is.
_LEAST_GAIN_BY_LEVEL = 0.01
_LEAST_GAIN_BY_SHAPE = 0.08
_WEAK_SEAM = 0.3
_SMALLEST_SIDE = 0.02
_LARGEST_SHARE = 0.6


class Continuum:
    """Splits ``groups`` while that tells the reader something, into no more than ``room``.

    ``offset`` is what was taken from the frames, or None if they have no order. Sides whose centres are
    within ``alike`` of each other stay together.
    """

    def __init__(self, groups: list[Group], room: int, offset: np.ndarray | None, alike: float) -> None:
        self.groups, self._room, self._alike = list(groups), room, alike
        self._survey = groups[0].survey
        self._whole = Group(self._survey, np.concatenate([group.rows for group in groups]))
        self._is_divisible = cache(
            lambda group: not group.is_noise and (offset is None or not group.drifts_in_phase(offset))
        )
        self._refused: set[Group] = set()

    def divide(self) -> list[Group]:
        levels = self._whole.deviations.mean(axis=1)
        level_scatter = self._whole.weights @ levels**2 * len(self._whole.centre)
        if level_scatter > _LEVEL_SHARE * self._whole.scatter:
            self._split_by_variance(_LEAST_GAIN_BY_LEVEL)
        else:
            self._split_at_seams()
            self._split_by_variance(_LEAST_GAIN_BY_SHAPE)
        self._split_majority()
        return self.groups

    def _candidates(self, enough: float) -> list[Group]:
        unexplained = sum(group.scatter for group in self.groups)
        if len(self.groups) >= self._room or unexplained <= (1 - enough) * self._whole.scatter:
            return []
        return [group for group in self.groups if group not in self._refused and self._is_divisible(group)]

    def _split_at_seams(self) -> None:
        if not self._candidates(_ENOUGH_BY_SEAMS):
            return
        graph = shared_neighbour_graph(self._survey.neighbours)
        fewest = max(self._survey.k + 1, int(_SMALLEST_SIDE * len(self._survey.points)))
        seam = cache(lambda group: weakest_seam(graph, group.rows, fewest))
        while candidates := self._candidates(_ENOUGH_BY_SEAMS):
            group = min(candidates, key=lambda group: seam(group)[0])
            strength, side = seam(group)
            if strength > _WEAK_SEAM:
                return
            self._split(group, side)

    def _split_by_variance(self, least_gain: float) -> None:
        while candidates := self._candidates(_ENOUGH):
            group = max(candidates, key=lambda group: group.best_split.gain)
            if group.best_split.gain < least_gain * self._whole.scatter:
                return
            self._split(group, group.best_split.side)

    def _split_majority(self) -> None:
        """The quiet hosts of a real fleet hold little of its variance, but are too many for one group."""
        most = _LARGEST_SHARE * self._survey.counts.sum()
        group = max(self.groups, key=lambda group: group.hosts)
        if group.hosts > most and group.is_long and self._is_divisible(group):
            gain, side = group.split_below(0.95 * most)
            if gain:
                self._split(group, side)

    def _split(self, group: Group, side: np.ndarray) -> None:
        one, other = group.halves(side)
        if np.abs(one.centre - other.centre).sum() <= self._alike:
            self._refused.add(group)
        else:
            self.groups.remove(group)
            self.groups += [one, other]
