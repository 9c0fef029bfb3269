"""One step of a drill-down: some hosts, grouped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from fleetlens.analysis.fleet import FleetAnalysis, Question
from fleetlens.analysis.identity import (
    KeyChanges,
    Trace,
    carry_over,
    mostly_the_same,
    recognise,
    trace,
)
from fleetlens.analysis.projection import Plane, principal_plane
from fleetlens.arrays import Floats, Integers, Mask, is_dask
from fleetlens.distributed.dispatch import as_row_array
from fleetlens.fleet import Fleet
from fleetlens.series.profiles import PROFILED_HOSTS, Profile, profile_of
from fleetlens.series.sampling import evenly
from fleetlens.text.numbers import number
from fleetlens.yading.estimator import Compare, Yading

if TYPE_CHECKING:
    from fleetlens.analysis.selection import Pick, Picked

type Radii = Literal["auto", "kdis"] | tuple[float, ...]

_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Settings:
    """How to group, and what to ask of the findings."""

    metrics: tuple[str, ...]  # the first is the one that is drawn
    compare: Compare = "level"
    window: tuple[int, int] | None = None  # the steps compared, as start and stop
    detail: int = 0
    radii: Radii = "auto"
    at: int | None = None
    sensitivity: float = 1.0

    @property
    def distances(self) -> tuple[object, ...]:
        """The settings that the distances between hosts depend on."""
        return self.metrics, self.compare, self.window

    @property
    def question(self) -> Question:
        return Question(self.at, self.window, self.sensitivity)

    def uncut(self) -> Settings:
        """These settings without the ones that only re-cut, which belong to one set of distances."""
        return replace(self, detail=0, radii="auto")

    def grouping(self) -> Settings:
        """These settings without those of the findings."""
        return replace(self, at=None, sensitivity=1.0)


@dataclass(eq=False)
class Scope:
    """The hosts of a level, and the level that they were picked from."""

    analysis: FleetAnalysis
    rows: Integers
    title: str
    key: str = ""  # for a name that the user gave
    parent: Level | None = None
    pick: Pick | None = None
    left: Pick | None = None  # what was selected up there, to come back to
    kept: dict[Pick, Picked] = field(default_factory=dict)  # what was picked under other settings


class Group(NamedTuple):
    label: int
    number: int  # gives the name and colour, and survives a re-cut; −1 for the outliers
    trace: Trace
    profile: Profile

    @property
    def name(self) -> str:
        return group_name(self.number)


@dataclass(frozen=True, eq=False)
class Level:
    scope: Scope
    settings: Settings
    model: Yading
    groups: dict[int, Group]  # by label
    map: Callable[[], Plane]  # made on the first call, and shared by every cut of these distances
    anchor: Level | None = None  # the cut of these distances that gave this one its numbers
    traits: Sequence[str] = ()  # by label, with several metrics

    @property
    def fleet(self) -> Fleet:
        return self.scope.analysis.fleet

    @property
    def metric(self) -> str:
        return self.settings.metrics[0]

    @property
    def values(self) -> Floats:
        """The metric for the whole fleet."""
        return self.fleet.values(self.metric)

    def typical(self, group: Group) -> str:
        """A group's median or, since most categories are empty on any host, that of its highest one."""
        if self.fleet.ordered:
            return number(group.profile.typical, self.fleet.metric(self.metric).unit)
        medians = np.nan_to_num(group.profile.median)
        first, peak = self.settings.window[0] if self.settings.window else 0, int(medians.argmax())
        if medians[peak] <= 0:
            return "none is common"
        return f"{self.fleet.times[first + peak]}: {number(medians[peak])}"

    @property
    def traces(self) -> tuple[Trace, ...]:
        return tuple(group.trace for group in self.groups.values() if group.label >= 0)

    @property
    def path(self) -> list[Level]:
        """The levels from the whole fleet down to this one."""
        return [*(self.scope.parent.path if self.scope.parent else []), self]


def group_name(number: int) -> str:
    return "Outliers" if number < 0 else f"Group {number + 1}"


def whole_fleet(analysis: FleetAnalysis) -> Scope:
    return Scope(analysis, np.arange(len(analysis.fleet)), f"All {analysis.fleet.member}s")


def group(
    scope: Scope, settings: Settings, earlier: Level | None = None, traces: Sequence[Trace] = ()
) -> Level:
    """Group a scope, here or on Dask's workers.

    An ``earlier`` level of that scope lends any work that still holds. The numbers come from a link's
    ``traces``, or else from the first cut of these distances, so they do not depend on the path.
    """
    anchor = None
    if earlier and earlier.settings.distances == settings.distances:
        anchor = earlier.anchor or earlier
    elif settings != settings.uncut() and not traces and not is_dask(_compared(scope, settings)):
        anchor = group(scope, settings.uncut())
    model = _recut(anchor.model, settings) if anchor else _fit(scope, settings)
    plane = anchor.map if anchor else cache(partial(principal_plane, model.frames_))

    labels, stamps = model.labels_, scope.analysis.stamps[scope.rows]
    if anchor:
        numbers = carry_over(labels, anchor.model.labels_, [each.number for each in anchor.traces])
    else:
        numbers = recognise(labels, model.n_groups_, stamps, traces)
    present = dict(enumerate(numbers)) | ({-1: -1} if labels.min() < 0 else {})
    members = [np.flatnonzero(labels == label) for label in present]
    profiles = as_row_array(_compared(scope, settings)).summarise(
        profile_of, [scope.rows[evenly(rows, PROFILED_HOSTS)] for rows in members], "Describing the groups"
    )
    groups = {
        label: Group(label, number, trace(number, stamps[rows]), profile)
        for (label, number), rows, profile in zip(present.items(), members, profiles, strict=True)
    }
    return Level(
        scope, settings, model, groups, plane, anchor, model.traits() if len(settings.metrics) > 1 else ()
    )


def _compared(scope: Scope, settings: Settings) -> Floats:
    return scope.analysis.fleet.values(settings.metrics[0])[:, slice(*settings.window or [None])]


def _recut(model: Yading, settings: Settings) -> Yading:
    same = (model.detail, model.radii) == (settings.detail, settings.radii)
    return model if same else model.recut(detail=settings.detail, radii=settings.radii)


def _fit(scope: Scope, settings: Settings) -> Yading:
    fleet, (first, *others) = scope.analysis.fleet, settings.metrics
    everyone = len(scope.rows) == len(fleet)
    if everyone and settings.distances == Settings((first,)).distances and not is_dask(fleet.values(first)):
        return _recut(scope.analysis.grouping(first), settings)
    start, stop = settings.window or (0, len(fleet.times))
    # A change within a stretch is measured from as many steps before it.
    baseline = min(start, stop - start) if settings.compare == "change" else 0
    values = {metric: fleet.values(metric)[:, start - baseline : stop] for metric in (first, *others)}
    model = Yading(
        compare=settings.compare,
        ordered=fleet.ordered,
        detail=settings.detail,
        radii=settings.radii,
        baseline=baseline or None,
    )
    return model.fit(values, rows=None if everyone else scope.rows)


def same_hosts(level: Level, settings: Settings, labels: Integers, n_labels: int) -> dict[int, int]:
    """The level's labels that stand for ``labels`` of its hosts under other ``settings``, each with that one.

    In a re-cut, most of the hosts make a group the same. Under other distances, it takes nearly all.
    """
    if settings.metrics != level.settings.metrics:
        return {}
    share = 0.5 if settings.distances == level.settings.distances else _NEARLY_ALL
    return mostly_the_same(level.model.labels_, labels, n_labels, share)


def same_groups(level: Level, earlier: Level) -> KeyChanges:
    if level.scope is not earlier.scope:
        return []
    pairs = same_hosts(level, earlier.settings, earlier.model.labels_, len(earlier.traces))
    return [(earlier.traces[old].key, level.traces[new].key) for new, old in pairs.items()]


def label_table(level: Level, given_names: dict[str, str], selected: Mask | None = None) -> pd.DataFrame:
    """Each host of a level with its group, outlier score, attributes and whether it is ``selected``."""
    names = {label: given_names.get(group.trace.key, group.name) for label, group in level.groups.items()}
    labels, attributes = level.model.labels_, level.fleet.attributes.iloc[level.scope.rows]
    own = {"host": attributes.index, "label": labels, "group": pd.Series(labels).map(names).to_numpy()}
    table = pd.DataFrame(own | {"outlier_score": level.model.outlier_scores_})
    marks = {} if selected is None else {"selected": selected}
    taken = [*table, *marks]
    attributes = attributes.rename(columns=lambda name: f"{name} (attribute)" if name in taken else str(name))
    return table.join(attributes.reset_index(drop=True)).assign(**marks)
