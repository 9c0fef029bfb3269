"""Cutting clusters that are too wide to be one answer. Real fleets are mostly such a continuum."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from fleetlens.compute import map_threads
from fleetlens.yading.graph_cuts import shared_neighbour_graph, weakest_cut
from fleetlens.yading.groups import ExemplarSet

# Shares of the variance among the hosts that are being divided:
_ENOUGH = 0.85  # Once this is explained, no split is made,
_ENOUGH_FOR_WEAK_CUTS = 0.6  # and from here on, none for weak links alone.
_LEAST_GAIN_BY_LEVEL = 0.005
_LEAST_GAIN_BY_SHAPE = 0.08

_WEAK_CUT = 0.3  # Of the links that chance would put across it.
_SMALLEST_SIDE = 0.02  # Of the exemplars.
_LARGEST_GROUP = 0.6  # Of the hosts.


class Continuum:
    """Splits ``groups`` while that tells the reader something, into no more than ``room``.

    Sides whose centres are within ``alike`` of each other stay together.
    """

    def __init__(self, groups: list[ExemplarSet], room: int, alike: float) -> None:
        self._groups, self._room, self._alike = list(groups), room, alike
        self._survey = groups[0].survey
        centres, hosts = np.array([g.centre for g in groups]), np.array([g.hosts for g in groups])
        between = hosts @ ((centres - hosts @ centres / hosts.sum()) ** 2).sum(axis=1)
        self._scatter = between + sum(group.scatter for group in groups)
        self._refused: set[ExemplarSet] = set()

    def divide(self) -> list[ExemplarSet]:
        self._split_at_weak_cuts()
        self._split_by_variance()
        self._split_majority()
        return self._groups

    def _split_at_weak_cuts(self) -> None:
        """Shapes come in kinds that touch, and part where the hosts share the fewest neighbours."""
        graph = cache(lambda: shared_neighbour_graph(self._survey.neighbours))
        fewest = max(self._survey.k + 1, int(_SMALLEST_SIDE * len(self._survey.points)))
        cut = cache(lambda group: weakest_cut(graph(), group.rows, fewest))
        while groups := [
            group for group in self._candidates(_ENOUGH_FOR_WEAK_CUTS) if not group.varies_in_level
        ]:
            cuts = zip(map_threads(cut, groups), groups, strict=True)
            (strength, side), group = min(cuts, key=lambda pair: pair[0][0])
            if strength > _WEAK_CUT:
                return
            self._split(group, side)

    def _split_by_variance(self) -> None:
        """Levels have no weak links, and a cut by variance falls in the same place whatever the sample."""
        while groups := [group for group in self._candidates(_ENOUGH) if self._is_worth_splitting(group)]:
            group = max(groups, key=lambda group: group.best_split.gain)
            self._split(group, group.best_split.side)

    def _split_majority(self) -> None:
        """The quiet hosts of a real fleet hold little of its variance, but are too many for one group.

        The cut leaves a fixed share on its larger side: a freely chosen one moves from sample to sample.
        """
        most = _LARGEST_GROUP * self._survey.counts.sum()
        group = max(self._groups, key=lambda group: group.hosts)
        if group.hosts > most and group.is_long:
            gain, side = group.split(larger_side=0.95 * most)
            if gain:
                self._split(group, side)

    def _candidates(self, enough: float) -> Iterable[ExemplarSet]:
        unexplained = sum(group.scatter for group in self._groups)
        if len(self._groups) >= self._room or unexplained <= (1 - enough) * self._scatter:
            return []
        return (group for group in self._groups if group not in self._refused)

    def _is_worth_splitting(self, group: ExemplarSet) -> bool:
        least = self._scatter * (_LEAST_GAIN_BY_LEVEL if group.varies_in_level else _LEAST_GAIN_BY_SHAPE)
        return group.scatter > least and group.best_split.gain > least

    def _split(self, group: ExemplarSet, side: np.ndarray) -> None:
        one, other = group.halves(side)
        if not group.is_divisible or np.abs(one.centre - other.centre).sum() <= self._alike:
            self._refused.add(group)
        else:
            self._groups.remove(group)
            self._groups += [one, other]
