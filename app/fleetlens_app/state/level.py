"""One step of a drill-down: some hosts, grouped."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

import fleetlens as fl
from fleetlens import progress
from fleetlens.summaries.identity import carry_over
from fleetlens.summaries.profiles import Profile, group_profiles, profile
from fleetlens.summaries.projection import principal_plane
from fleetlens.wording import group_name
from fleetlens_app.palette import colour
from fleetlens_app.state.dataset import Dataset


@dataclass(frozen=True)
class Settings:
    """How to group."""

    metric: str
    compare: Literal["level", "shape"] = "level"
    detail: int = 0
    radii: str | tuple[float, ...] = "auto"

    def uncut(self) -> Settings:
        """These settings without the ones that only re-cut, which belong to one set of distances."""
        return replace(self, detail=0, radii="auto")


class Scope(NamedTuple):
    """The hosts of a level, and the level that they were picked from."""

    dataset: Dataset
    rows: np.ndarray
    title: str = "All hosts"
    parent: Level | None = None


class Group(NamedTuple):
    label: int
    number: int  # gives the name and colour, and survives a re-cut
    size: int
    profile: Profile

    @property
    def name(self) -> str:
        return group_name(self.number)

    @property
    def colour(self) -> str:
        return colour(self.number)


@dataclass(frozen=True, eq=False)
class Level:
    scope: Scope
    settings: Settings
    model: fl.Yading
    groups: dict[int, Group]  # by label
    profile: Profile
    points: np.ndarray  # (2, hosts), on the map
    map_shares: np.ndarray

    @property
    def fleet(self) -> fl.Fleet:
        return self.scope.dataset.fleet

    @property
    def values(self) -> np.ndarray:
        """The metric for the whole fleet."""
        return self.fleet.values(self.settings.metric)

    @property
    def unit(self) -> str:
        return self.fleet.units.get(self.settings.metric, "")

    @property
    def path(self) -> list[Level]:
        """The levels from the whole fleet down to this one."""
        return [*(self.scope.parent.path if self.scope.parent else []), self]


def whole_fleet(dataset: Dataset) -> Scope:
    return Scope(dataset, np.arange(len(dataset.fleet)))


def group(scope: Scope, settings: Settings, earlier: Level | None = None) -> Level:
    """Group a scope. An ``earlier`` level of that scope lends its names and any work that still holds."""
    fleet = scope.dataset.fleet
    values = fleet.values(settings.metric)
    radii = settings.radii if isinstance(settings.radii, str) else list(settings.radii)
    if earlier and earlier.settings.uncut() == settings.uncut():
        model = earlier.model.recut(detail=settings.detail, radii=radii)
        overall, points, shares = earlier.profile, earlier.points, earlier.map_shares
    else:
        model = fl.Yading(
            compare=settings.compare, ordered=fleet.ordered, radii=radii, detail=settings.detail
        )
        model.fit(values if len(scope.rows) == len(fleet) else values[scope.rows])
        overall = profile(values, scope.rows)
        points, shares = principal_plane(model.frames_)
    progress.report("Describing the groups")
    labels = model.labels_
    numbers = list(range(model.n_groups_))
    if earlier and earlier.settings.metric == settings.metric:
        known = [group.number for group in earlier.groups.values() if group.label >= 0]
        numbers = carry_over(labels, earlier.model.labels_, known)
    sizes = np.bincount(labels + 1)
    groups = {
        label: Group(label, [*numbers, -1][label], int(sizes[label + 1]), course)
        for label, course in group_profiles(values, scope.rows, labels).items()
    }
    return Level(scope, settings, model, groups, overall, points, shares)
