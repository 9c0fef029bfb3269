"""Ways to pick hosts from a level, and what is shown of the picked ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.handover.resemblance import Signature, signature
from fleetlens.summaries.profiles import Profile, profile
from fleetlens.summaries.projection import inside_polygon
from fleetlens.triage.makeup import Makeup, makeup
from fleetlens.triage.onset import departure
from fleetlens_app.palette import ACCENT, ALARM
from fleetlens_app.state.expected import Listing, listing
from fleetlens_app.state.level import Level, Scope


class Picked(NamedTuple):
    mask: np.ndarray  # over the level's hosts
    title: str
    colour: str = ACCENT


@dataclass(frozen=True)
class ByGroup:
    label: int

    def pick(self, level: Level) -> Picked:
        if self.label not in level.groups:
            raise ValueError("That group is gone: the hosts have been grouped anew.")
        group = level.groups[self.label]
        return Picked(level.model.labels_ == self.label, group.name, group.colour)


@dataclass(frozen=True)
class ByValue:
    attribute: str
    value: str

    def pick(self, level: Level) -> Picked:
        codes, values = level.scope.dataset.explainer.categories[self.attribute]
        return Picked((values == self.value)[codes[level.scope.rows]], f"{self.attribute} = {self.value}")


@dataclass(frozen=True)
class ByLasso:
    xs: tuple[float, ...]
    ys: tuple[float, ...]

    def pick(self, level: Level) -> Picked:
        return Picked(inside_polygon(level.points, np.array([self.xs, self.ys], float)), "Lasso")


@dataclass(frozen=True)
class ByFinding:
    rank: int  # among all of the level's findings, expected or not

    def pick(self, level: Level) -> Picked:
        findings = level.examination.findings
        news = list(listing(level.fleet, findings).news)
        title = f"Finding {news.index(self.rank) + 1}" if self.rank in news else "Expected finding"
        return Picked(np.isin(level.scope.rows, findings[self.rank].rows, kind="table"), title, ALARM)


@dataclass(frozen=True)
class ByExplanation:
    """All hosts that match a condition which explains another pick."""

    of: Pick
    rank: int

    def pick(self, level: Level) -> Picked:
        explanation = select(level, self.of).explanations.iloc[self.rank]
        matches = level.scope.dataset.explainer.matches(explanation["condition"])
        return Picked(matches[level.scope.rows], explanation["text"])


Pick = ByGroup | ByValue | ByLasso | ByFinding | ByExplanation


@dataclass(frozen=True, eq=False)
class Selection:
    level: Level
    pick: Pick
    mask: np.ndarray
    title: str
    colour: str
    rows: np.ndarray  # in the fleet, as are the peers
    peers: np.ndarray  # the hosts to compare with
    onset: int | None
    profile: Profile
    peer_profile: Profile
    explanations: pd.DataFrame
    makeup: list[Makeup]
    n_rest: int
    listing: Listing

    @property
    def is_finding(self) -> bool:
        return isinstance(self.pick, ByFinding)

    @cached_property
    def key(self) -> str:
        return self.level.scope.dataset.key_of(self.rows)

    def signature(self) -> Signature:
        return signature(self.level.fleet, self.level.settings.metric, self.rows, self.peers, self.onset)


def narrow(level: Level, pick: Pick) -> Scope:
    """The picked hosts, as the scope of the next level down."""
    mask, title, _ = _pick_some(level, pick)
    rows = level.scope.rows[mask]
    return Scope(level.scope.dataset, rows, title, level.scope.dataset.key_of(rows), level, pick)


def select(level: Level, pick: Pick | None = None) -> Selection:
    """Describe the picked hosts; by default the smallest group, which is the likeliest to be the trouble."""
    pick = pick or ByGroup(max(level.groups))
    mask, title, colour = _pick_some(level, pick)
    dataset, values = level.scope.dataset, level.values
    # Hosts that fill their level are compared with the whole fleet.
    among = np.arange(len(dataset.fleet)) if mask.all() else level.scope.rows
    rows = level.scope.rows[mask]
    rest = np.delete(among, rows) if mask.all() else among[~mask]
    if isinstance(pick, ByFinding):
        finding = level.examination.findings[pick.rank]
        peers, onset, explanations = finding.peers, finding.onset, finding.explanations
    else:
        peers, explanations = rest, dataset.explainer.explain(rows, among)
        onset = departure(values, rows, peers) if dataset.fleet.ordered and len(peers) else None
    shares = makeup(dataset.explainer.categories, rows, rest)
    profiles = profile(values, rows), profile(values, peers)
    return Selection(
        level,
        pick,
        mask,
        title,
        colour,
        rows,
        peers,
        onset,
        *profiles,
        explanations,
        shares,
        len(rest),
        listing(level.fleet, level.examination.findings),
    )


def _pick_some(level: Level, pick: Pick) -> Picked:
    picked = pick.pick(level)
    if not picked.mask.any():
        raise ValueError("There are no hosts in that selection.")
    return picked
