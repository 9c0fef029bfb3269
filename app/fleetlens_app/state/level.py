"""One step of a drill-down: some hosts, grouped."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fleetlens as fl
from fleetlens import progress
from fleetlens.compute import map_threads
from fleetlens.summaries.identity import carry_over
from fleetlens.summaries.profiles import Profile, profile
from fleetlens.summaries.projection import principal_plane
from fleetlens.triage.findings import Examination
from fleetlens.wording import group_name, number
from fleetlens_app.palette import colour
from fleetlens_app.state.dataset import Dataset


@dataclass(frozen=True)
class Settings:
    """How to group, and what to ask of the findings."""

    metric: str
    compare: str = "level"
    window: tuple[int, int] | None = None  # the steps compared, as start and stop
    detail: int = 0
    radii: str | tuple[float, ...] = "auto"
    at: int | None = None  # the step of an alert
    sensitivity: float = 1.0

    @property
    def distances(self) -> tuple[object, ...]:
        """The settings that the distances between hosts depend on."""
        return self.metric, self.compare, self.window

    @property
    def question(self) -> tuple[int | None, tuple[int, int] | None, float]:
        """The settings that the findings depend on."""
        return self.at, self.window, self.sensitivity

    def uncut(self) -> Settings:
        """These settings without the ones that only re-cut, which belong to one set of distances."""
        return replace(self, detail=0, radii="auto")


class Scope(NamedTuple):
    """The hosts of a level, and the level that they were picked from."""

    dataset: Dataset
    rows: np.ndarray
    title: str = "All hosts"
    key: str = ""  # for a name that the user gave
    parent: Level | None = None
    pick: Any = None


class Group(NamedTuple):
    label: int
    number: int  # gives the name and colour, and survives a re-cut
    size: int
    key: str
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
    points: np.ndarray  # (2, hosts), on the map
    map_shares: np.ndarray

    @property
    def fleet(self) -> fl.Fleet:
        return self.scope.dataset.fleet

    @cached_property
    def examination(self) -> Examination:
        return self.scope.dataset.examine(*self.settings.question)

    @property
    def values(self) -> np.ndarray:
        """The metric for the whole fleet."""
        return self.fleet.values(self.settings.metric)

    @property
    def unit(self) -> str:
        return self.fleet.units.get(self.settings.metric, "")

    def typical(self, group: Group) -> str:
        """A group's median or, since most categories are empty on any host, that of its highest one."""
        if self.fleet.ordered:
            return number(group.profile.typical, self.unit)
        medians = np.nan_to_num(group.profile.median)
        first, peak = self.settings.window[0] if self.settings.window else 0, int(medians.argmax())
        if medians[peak] <= 0:
            return "none is common"
        return f"{self.fleet.times[first + peak]}: {number(medians[peak])}"

    @property
    def numbers(self) -> list[int]:
        return [group.number for group in self.groups.values() if group.label >= 0]

    @property
    def keys(self) -> dict[int, str]:
        return {group.number: group.key for group in self.groups.values()}

    @property
    def path(self) -> list[Level]:
        """The levels from the whole fleet down to this one."""
        return [*(self.scope.parent.path if self.scope.parent else []), self]


def whole_fleet(dataset: Dataset) -> Scope:
    return Scope(dataset, np.arange(len(dataset.fleet)))


def group(
    scope: Scope, settings: Settings, earlier: Level | None = None, numbers: list[int] | None = None
) -> Level:
    """Group a scope. An ``earlier`` level of that scope lends its numbers and any work that still holds."""
    fleet = scope.dataset.fleet
    values = fleet.values(settings.metric)[:, slice(*settings.window or [None])]
    lends = earlier and earlier.settings.distances == settings.distances
    model = earlier.model if earlier and lends else _fit(scope, settings.uncut(), values)
    if (model.detail, model.radii) != (settings.detail, settings.radii):
        model = model.recut(detail=settings.detail, radii=settings.radii)
    progress.report("Describing the groups")
    points, shares = (
        (earlier.points, earlier.map_shares) if earlier and lends else principal_plane(model.frames_)
    )
    labels = model.labels_
    if earlier and earlier.settings.metric == settings.metric:
        numbers = carry_over(labels, earlier.model.labels_, earlier.numbers)
    elif not numbers or len(numbers) != model.n_groups_:
        numbers = list(range(model.n_groups_))

    def describe(label: int) -> Group:
        rows = scope.rows[labels == label]
        return Group(
            label, int([*numbers, -1][label]), len(rows), scope.dataset.key_of(rows), profile(values, rows)
        )

    present = [*range(model.n_groups_), *([-1] if labels.min() < 0 else [])]
    return Level(
        scope,
        settings,
        model,
        dict(zip(present, map_threads(describe, present), strict=True)),
        points,
        shares,
    )


def _fit(scope: Scope, settings: Settings, values: np.ndarray) -> fl.Yading:
    everyone = len(scope.rows) == len(values)
    if everyone and settings.distances == Settings(settings.metric).distances and scope.dataset.groupings:
        return scope.dataset.groupings[settings.metric]
    model = fl.Yading(compare=settings.compare, ordered=scope.dataset.fleet.ordered)
    return model.fit(values, rows=None if everyone else scope.rows)


def label_table(level: Level, given_names: dict[str, str]) -> pd.DataFrame:
    """Each host of a level with its group, its outlier score and its attributes."""
    names = {label: given_names.get(group.key, group.name) for label, group in level.groups.items()}
    labels, attributes = level.model.labels_, level.fleet.attributes.iloc[level.scope.rows]
    own = {"host": attributes.index, "label": labels, "group": pd.Series(labels).map(names).to_numpy()}
    table = pd.DataFrame(own | {"outlier_score": level.model.outlier_scores_})
    attributes = attributes.rename(columns=lambda name: f"{name} (attribute)" if name in table else str(name))
    return table.join(attributes.reset_index(drop=True))
