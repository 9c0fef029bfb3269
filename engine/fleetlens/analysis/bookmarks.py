"""A drill path and an open host as records that mean the same on other data: by name and by time."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, structs

from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.identity import KeyChanges, Trace, key_changes
from fleetlens.analysis.levels import Level, Radii, Settings, group, group_name, whole_fleet
from fleetlens.analysis.regimes import RegimeSettings
from fleetlens.analysis.selection import (
    ByFinding,
    ByGroup,
    ByLasso,
    ByName,
    Kept,
    Pick,
    Selection,
    narrow,
    select,
    still_picked,
)
from fleetlens.arrays import Integers
from fleetlens.fleet import Fleet
from fleetlens.text.times import step_at, steps_between
from fleetlens.yading.estimator import Compare

type Stretch = tuple[str, str]  # the first and the last time, or category

_MOST_NAMES = 1000  # More would not fit in an address.


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Stored data. A change to a subclass, or to what it holds, is a new format of links and cases."""


class SavedLevel(Record, frozen=True):
    """A level's settings, and what was picked there: to drill into or, on the last, to select."""

    metrics: Annotated[tuple[str, ...], Meta(min_length=1)]
    compare: Compare = "level"
    between: Stretch | None = None
    detail: int = 0
    radii: Radii = "auto"
    at: str | None = None
    sensitivity: float = 1.0
    groups: tuple[Trace, ...] = ()
    pick: Pick | None = None
    key: str = ""  # of the picked hosts
    hosts: tuple[str, ...] = ()  # their names, if the pick alone may not find them again
    left: Pick | None = None  # what was selected before the drill, if not that


class SavedHost(Record, frozen=True):
    name: str | None  # with none, it is the selected hosts
    settings: RegimeSettings = RegimeSettings()
    reference: Stretch | None = None
    event: Stretch | None = None
    regimes: tuple[Trace, ...] = ()
    group: SavedHost | None = None  # the regimes of the selected hosts, if it was opened from those


class Replay(NamedTuple):
    selection: Selection | None
    key_changes: KeyChanges
    whole: bool = True  # whether every pick was found again


def save_stretch(fleet: Fleet, steps: slice | None) -> Stretch | None:
    return steps and (str(fleet.times[steps.start]), str(fleet.times[min(steps.stop, len(fleet.times)) - 1]))


def find_stretch(fleet: Fleet, stretch: Stretch | None) -> slice | None:
    """As much of a stretch as the fleet has."""
    with suppress(ValueError):
        if fleet.ordered or not stretch:
            return steps_between(fleet, stretch)
        first, last = sorted(map(list(fleet.times).index, stretch))
        return slice(first, last + 1)
    return None


def save_path(selection: Selection) -> tuple[SavedLevel, ...]:
    path = selection.level.path
    picks = [*((level.scope.pick, level.scope.key, level.scope.rows) for level in path[1:])]
    picks.append((selection.pick, selection.key, selection.rows))
    lefts = [*(level.scope.left for level in path[1:]), None]
    saved = (_save_level(level, *pick) for level, pick in zip(path, picks, strict=True))
    return tuple(structs.replace(each, left=left) for each, left in zip(saved, lefts, strict=True))


def _save_level(level: Level, pick: Pick | None, key: str, rows: Integers) -> SavedLevel:
    fleet, settings = level.fleet, level.settings
    between = save_stretch(fleet, slice(*settings.window) if settings.window else None)
    at = None if settings.at is None else str(fleet.times[settings.at])
    named = isinstance(pick, ByGroup | ByLasso | ByFinding | Kept) and len(rows) <= _MOST_NAMES
    options = settings.compare, between, settings.detail, settings.radii, at, settings.sensitivity
    return SavedLevel(
        settings.metrics, *options, level.traces, pick, key, tuple(fleet.ids[rows]) if named else ()
    )


def replay(analysis: FleetAnalysis, path: Sequence[SavedLevel]) -> Replay:
    """Walk a saved path, as far as its hosts are still there."""
    scope, changes = whole_fleet(analysis), []
    for saved in path:
        level = group(scope, _settings(analysis.fleet, saved), traces=saved.groups)
        changes += key_changes(saved.groups, level.traces)
        if not (pick := _pick_again(level, saved)):
            return Replay(select(level), changes, whole=saved.pick is None)
        scope = narrow(level, pick, saved.left)
        changes.append((saved.key, scope.key))
    return Replay(select(level, pick), changes)


def _settings(fleet: Fleet, saved: SavedLevel) -> Settings:
    metrics = tuple(fleet.metric(name).name for name in saved.metrics)
    steps = find_stretch(fleet, saved.between)
    at = None
    with suppress(ValueError):
        at = None if saved.at is None else step_at(fleet, saved.at)
    window = (steps.start, steps.stop) if steps else None
    return Settings(metrics, saved.compare, window, saved.detail, saved.radii, at, saved.sensitivity)


def _pick_again(level: Level, saved: SavedLevel) -> Pick | None:
    """A finding or a condition means the same whoever is in it. A place on the screen does not."""
    pick = saved.pick
    if pick and (found := still_picked(level, pick)):
        same = saved.key in ("", level.scope.analysis.key_of(level.scope.rows[found.mask]))
        if same or not (isinstance(pick, ByLasso | Kept) or (isinstance(pick, ByGroup) and saved.hosts)):
            return pick
    if isinstance(pick, ByFinding):  # Its id holds its onset, which another zone moves.
        for finding in level.scope.analysis.listing(level.settings.question).news:
            if finding.fleet is level.fleet and level.scope.analysis.key_of(finding.rows) == saved.key:
                return ByFinding(finding.id)
    pick = pick.earlier if isinstance(pick, Kept) else pick
    was = (
        group_name(pick.number)
        if isinstance(pick, ByGroup)
        else "Lasso"
        if isinstance(pick, ByLasso)
        else "Finding"
    )
    by_name = ByName(saved.hosts, f"{was}, as it was")
    return by_name if still_picked(level, by_name) else None
