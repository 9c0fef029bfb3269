"""Views as 0.1.0 stored them: by row, rank and step. Only their data says what those meant."""

import hashlib
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from fleetlens.analysis.bookmarks import Record, SavedHost, SavedLevel, replay, save_stretch
from fleetlens.analysis.fleet import FleetAnalysis, Question
from fleetlens.analysis.identity import Count, Trace
from fleetlens.analysis.levels import Radii
from fleetlens.analysis.regimes import RegimeSettings
from fleetlens.analysis.selection import ByCondition, ByFinding, ByGroup, ByLasso, ByName, ByValue
from fleetlens.arrays import Integers
from fleetlens.yading.estimator import Compare
from fleetlens_app.cases.links import DAMAGED, Notes, SourceLink, View

type _Steps = tuple[Count, Count] | None  # start and stop


class _Pick(Record, frozen=True):
    by: Literal["group", "value", "lasso", "finding", "explanation"]
    label: int = 0
    rank: Count = 0
    attribute: str = ""
    value: str = ""
    xs: tuple[float, ...] = ()
    ys: tuple[float, ...] = ()
    of: _Pick | None = None


class _Settings(Record, frozen=True):
    metric: str
    compare: Compare = "level"
    window: _Steps = None
    detail: int = 0
    radii: Radii = "auto"


class _Level(Record, frozen=True):
    settings: _Settings
    numbers: tuple[Count, ...] = ()
    pick: _Pick | None = None


class _Host(Record, frozen=True):
    name: str | None
    settings: RegimeSettings
    reference: _Steps = None
    numbers: tuple[Count, ...] | None = None
    event: _Steps = None


class OldView(Record, frozen=True):
    source: SourceLink
    notes: Notes = msgspec.field(default_factory=Notes)
    path: tuple[_Level, ...] = ()
    host: _Host | None = None
    # Only a case has these two.
    digest: str | None = None
    findings: tuple[tuple[str, ...], ...] = ()  # the hosts of each one that was listed


def checked_view(plain: Any, **of_case: Any) -> View | OldView:
    """A stored view of either format. Anyone can write one, so a fault in its shape is bad input."""
    try:
        plain = msgspec.convert(plain, dict)
        return (
            msgspec.convert(plain, View) if "format" in plain else msgspec.convert(plain | of_case, OldView)
        )
    except msgspec.ValidationError, RecursionError:
        raise ValueError(DAMAGED) from None


def key_by_row(rows: Integers, owner: str = "") -> str:
    """The key under which these hosts, or these steps of the host ``owner``, had their name."""
    digest = hashlib.sha1(owner.encode() + rows.astype(np.int64).tobytes(), usedforsecurity=False)
    return digest.hexdigest()[:12]


def upgrade(old: OldView, analysis: FleetAnalysis) -> View:
    """The view by name and time. If its data has changed, only its steps by attribute still hold."""
    fleet, same = analysis.fleet, old.digest in (None, analysis.digest)

    def stretch(steps: _Steps) -> tuple[str, str] | None:
        return (
            save_stretch(fleet, slice(*steps))
            if same and steps and steps[0] < min(steps[1], len(fleet.times))
            else None
        )

    def picking(level: SavedLevel, pick: _Pick | None) -> SavedLevel:
        match pick:
            case _Pick(by="value"):
                return replace(level, pick=ByValue(pick.attribute, pick.value))
            case _Pick(by="finding") if pick.rank < len(old.findings) and old.findings[pick.rank]:
                hosts = old.findings[pick.rank]
                again = [
                    each for each in analysis.examine(Question()).findings if set(each.hosts) == set(hosts)
                ]
                return replace(level, pick=ByFinding(again[0].id) if again else ByName(hosts), hosts=hosts)
            case _Pick(by="finding") if same:
                listed = analysis.examine(Question()).findings[pick.rank :]
                return replace(level, pick=ByFinding(listed[0].id if listed else ""))
            case _Pick(by="group") if same:
                numbers = dict(enumerate(each.number for each in level.groups))
                return replace(level, pick=ByGroup(numbers.get(pick.label, pick.label)))
            case _Pick(by="lasso") if same:
                return replace(level, pick=ByLasso(pick.xs, pick.ys, tamed=False))
            case _Pick(by="explanation") if same:
                explained, _, whole = replay(analysis, [*path, picking(level, pick.of)])
                if explained and whole and pick.rank < len(explained.explanations):
                    return replace(level, pick=ByCondition.of(explained.explanations["condition"][pick.rank]))
        return replace(level, pick=pick and ByName(()))

    path: list[SavedLevel] = []
    for each in old.path:
        metric, compare, window, detail, radii = msgspec.structs.astuple(each.settings)
        level = SavedLevel(
            (metric,), compare, stretch(window), detail, radii, groups=tuple(map(Trace, each.numbers))
        )
        path.append(picking(level, each.pick))
    host = (
        None
        if old.host is None
        else SavedHost(
            old.host.name,
            old.host.settings,
            stretch(old.host.reference),
            stretch(old.host.event),
            tuple(map(Trace, old.host.numbers or ())),
        )
    )
    notes = replace(old.notes, rows_of=old.digest or analysis.digest) if old.notes.names else old.notes
    return View(2, old.source, old.digest, notes, tuple(path), host)
