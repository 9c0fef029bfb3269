"""Ways to pick hosts from a level, and what is said of the picked ones. No pick holds a row or a rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from fleetlens.analysis.expected import Listing
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.levels import Level, Scope, Settings, group, same_hosts, whole_fleet
from fleetlens.analysis.makeup import Makeup, makeup
from fleetlens.analysis.projection import inside_polygon, principal_plane
from fleetlens.analysis.resemblance import Signature, signature
from fleetlens.arrays import Integers, Mask
from fleetlens.series.profiles import Profile, profile
from fleetlens.text.lists import unknown_name
from fleetlens.triage.explanations import Condition, describe
from fleetlens.triage.onset import departure
from fleetlens.triage.results import Finding


class Picked(NamedTuple):
    mask: Mask  # over the level's hosts
    title: str
    finding: Finding | None = None


class ByGroup(Struct, frozen=True, tag="group"):
    number: int

    def pick(self, level: Level) -> Picked:
        for each in level.groups.values():
            if each.number == self.number:
                return Picked(level.model.labels_ == each.label, each.name)
        raise ValueError("That group is gone: the hosts have been grouped anew.")


class ByValue(Struct, frozen=True, tag="value"):
    attribute: str
    value: str

    def pick(self, level: Level) -> Picked:
        if self.attribute not in (categories := level.scope.analysis.explainer.categories):
            raise unknown_name("attribute", self.attribute, categories)
        codes, values = categories[self.attribute]
        return Picked((values == self.value)[codes[level.scope.rows]], f"{self.attribute} = {self.value}")


class ByCondition(Struct, frozen=True, tag="condition"):
    """An explanation's condition. A range is its two ends, and a date is text."""

    terms: dict[str, str | bool | int | float | Annotated[list[str | int | float], Meta(min_length=2)] | None]

    @classmethod
    def of(cls, condition: Condition) -> Self:
        def plain(value: Any) -> Any:
            if isinstance(value, pd.Interval):
                return [plain(end) for end in pd.Index([value.left, value.right]).tolist()]
            return value if isinstance(value, int | float | None) else str(value)

        return cls({str(name): plain(value) for name, value in condition.items()})

    def pick(self, level: Level) -> Picked:
        def closed(ends: list[Any]) -> pd.Interval:
            return pd.Interval(
                *(pd.Timestamp(end) if isinstance(end, str) else end for end in ends[:2]), "both"
            )

        condition: Condition = {
            name: closed(value) if isinstance(value, list) else value for name, value in self.terms.items()
        }
        return Picked(
            level.scope.analysis.explainer.matches(condition)[level.scope.rows], describe(condition)
        )


class ByLasso(Struct, frozen=True, tag="lasso", omit_defaults=True):
    xs: tuple[float, ...]
    ys: tuple[float, ...]
    tamed: bool = True  # Links of format 1 hold lassos on the plain map.

    def pick(self, level: Level) -> Picked:
        plane = level.map() if self.tamed else principal_plane(level.model.frames_, tamed=False)
        return Picked(inside_polygon(plane.points, np.array([self.xs, self.ys], float)), "Lasso")


class ByFinding(Struct, frozen=True, tag="finding"):
    id: str

    def pick(self, level: Level) -> Picked:
        listing = level.scope.analysis.listing(level.settings.question)
        titled = [(finding, f"Finding {rank}") for rank, finding in enumerate(listing.news, 1)]
        for finding, title in [*titled, *((finding, "Expected finding") for finding, _ in listing.expected)]:
            if finding.id == self.id and finding.fleet is level.fleet:
                return Picked(np.isin(level.scope.rows, finding.rows, kind="table"), title, finding)
        raise ValueError("That finding is no longer listed.")


class ByName(Struct, frozen=True, tag="name"):
    hosts: tuple[str, ...]
    title: str = "Earlier selection"

    def pick(self, level: Level) -> Picked:
        return Picked(level.fleet.ids.isin(self.hosts)[level.scope.rows], self.title)


class Everyone(Struct, frozen=True, tag="all"):
    def pick(self, level: Level) -> Picked:
        return Picked(np.ones(len(level.scope.rows), bool), level.scope.title)


class Kept(Struct, frozen=True, tag="kept"):
    """A group or a lasso under other ``settings`` than the level's. Its hosts stay selected."""

    earlier: ByGroup | ByLasso
    settings: Settings

    def pick(self, level: Level) -> Picked:
        return level.scope.kept.get(self) or self.remember(
            level.scope, self.earlier.pick(group(level.scope, self.settings))
        )

    def remember(self, scope: Scope, hosts: Picked) -> Picked:
        """Spare `pick` the grouping. Only the latest is held."""
        title = hosts.title if isinstance(self.earlier, ByLasso) else f"{hosts.title}, as it was"
        kept = Picked(hosts.mask, title)
        scope.kept = {self: kept}
        return kept


type Pick = ByGroup | ByValue | ByCondition | ByLasso | ByFinding | ByName | Everyone | Kept


@dataclass(frozen=True, eq=False)
class Selection:
    level: Level
    pick: Pick
    mask: Mask
    title: str
    finding: Finding | None
    key: str
    rows: Integers  # in the fleet, as are the peers
    peers: Integers  # the hosts to compare with
    onset: int | None
    profile: Profile
    peer_profile: Profile
    explanations: pd.DataFrame
    makeup: list[Makeup]
    n_rest: int
    listing: Listing

    def signature(self) -> Signature:
        return signature(self.level.fleet, self.level.metric, self.rows, self.peers, self.onset)


def picked(level: Level, pick: Pick) -> Picked:
    """At least one host, or a `ValueError`."""
    if not (result := pick.pick(level)).mask.any():
        raise ValueError(f"There are no {level.fleet.member}s in that selection.")
    return result


def narrow(level: Level, pick: Pick, left: Pick | None = None) -> Scope:
    """The picked hosts, as the scope of the next level down."""
    mask, title, _ = picked(level, pick)
    analysis, rows = level.scope.analysis, level.scope.rows[mask]
    return Scope(analysis, rows, title, analysis.key_of(rows), level, pick, left)


def heeding_findings(
    analysis: FleetAnalysis,
    explanations: pd.DataFrame,
    rows: Integers,
    findings: Sequence[Finding],
    among: Integers | None = None,
) -> pd.DataFrame:
    """``explanations`` of ``rows``, with the other hosts that match split into ``fine`` and ``troubled``.

    ``troubles`` has the ranks of the ``findings`` that the latter are in.
    """
    ranks = np.zeros(len(analysis.fleet), np.uint8)
    for rank, finding in reversed(list(enumerate(findings, 1))):
        if finding.fleet is analysis.fleet:
            ranks[finding.rows] = rank
    ranks[rows] = 0
    others = np.flatnonzero(ranks) if among is None else among[ranks[among] > 0]
    found = [ranks[others[analysis.explainer.matches(each, others)]] for each in explanations["condition"]]
    troubled = np.minimum(np.array(list(map(len, found)), int), explanations["fine"].to_numpy())
    troubles = pd.Series([np.unique(each).tolist() for each in found], explanations.index, object)
    return explanations.assign(fine=explanations["fine"] - troubled, troubled=troubled, troubles=troubles)


def select(level: Level, pick: Pick | None = None) -> Selection:
    """Describe the picked hosts; by default the smallest group, which is the likeliest to be the trouble."""
    pick = pick or ByGroup(level.groups[max(level.groups)].number)
    mask, title, finding = picked(level, pick)
    analysis, values, rows = level.scope.analysis, level.values, level.scope.rows[mask]
    level.map()  # so that whoever draws the selection need not wait for it
    # Hosts that fill their level are compared with the whole fleet.
    among = np.arange(len(level.fleet)) if mask.all() else level.scope.rows
    rest = np.delete(among, rows) if mask.all() else among[~mask]
    listing = analysis.listing(level.settings.question)
    peers = finding.peers if finding else rest
    explanations = finding.explanations if finding else analysis.explainer.explain(rows, among)
    explanations = heeding_findings(analysis, explanations, rows, listing.news, None if finding else among)
    if finding and level.metric in finding.metrics:
        onset = finding.onset
    else:
        onset = departure(values, rows, peers) if level.fleet.ordered and len(peers) else None
    profiles = profile(values, rows), profile(values, peers)
    shares = makeup(analysis.explainer.categories, rows, rest)
    hosts = mask, title, finding, analysis.key_of(rows), rows, peers, onset
    return Selection(level, pick, *hosts, *profiles, explanations, shares, len(rest), listing)


def select_finding(
    analysis: FleetAnalysis,
    asked: Settings | None = None,
    identity: str | None = None,
    member: str | None = None,
) -> Selection:
    """The whole fleet with a finding selected, grouped by the metric that shows it. By default, the first.

    With no finding, it is the fleet of that ``member``, grouped as ``asked``.
    """
    asked = asked or Settings((analysis.fleet.metrics[0],))
    listing = analysis.listing(asked.question)
    findings = listing.news if identity is None else analysis.examine(asked.question).findings
    finding = next((finding for finding in findings if identity in (None, finding.id)), None)
    metrics = (finding.metric,) if finding else asked.metrics
    settings = Settings(metrics, window=asked.window, at=asked.at, sensitivity=asked.sensitivity)
    scope = whole_fleet(analysis.of(finding.fleet.member if finding else member))
    return select(group(scope, settings), ByFinding(finding.id) if finding else None)


def regroup(selection: Selection, settings: Settings) -> Selection:
    """The same level under other settings, with the same hosts selected, or the group that is mostly they."""
    earlier, pick = selection.level, selection.pick
    level = group(earlier.scope, settings, earlier)
    if isinstance(pick, ByGroup | ByLasso):
        pick = Kept(pick, earlier.settings.grouping())
        pick.remember(earlier.scope, Picked(selection.mask, selection.title))
    if isinstance(pick, Kept) and isinstance(pick.earlier, ByGroup):
        if same := same_hosts(level, pick.settings, selection.mask - 1, 1):
            pick = ByGroup(level.groups[same.popitem()[0]].number)
    elif isinstance(pick, Kept) and pick.settings.distances == settings.distances:
        pick = pick.earlier
    if isinstance(pick, ByFinding) and not still_picked(level, pick):  # It began outside the new stretch.
        return select(level)
    return select(level, pick)


def still_picked(level: Level, pick: Pick) -> Picked | None:
    try:
        return picked(level, pick)
    except ValueError:
        return None
