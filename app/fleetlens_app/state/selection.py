"""Ways to pick hosts from a level, and what is shown of the picked ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetlens.summaries.profiles import Profile, profile
from fleetlens.summaries.projection import inside_polygon
from fleetlens.triage.makeup import Makeup, makeup
from fleetlens_app.palette import ACCENT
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
        codes, values = level.scope.dataset.categories[self.attribute]
        return Picked((values == self.value)[codes[level.scope.rows]], f"{self.attribute} = {self.value}")


@dataclass(frozen=True)
class ByLasso:
    xs: tuple[float, ...]
    ys: tuple[float, ...]

    def pick(self, level: Level) -> Picked:
        return Picked(inside_polygon(level.points, np.array([self.xs, self.ys], float)), "Lasso")


Pick = ByGroup | ByValue | ByLasso


@dataclass(frozen=True, eq=False)
class Selection:
    level: Level
    pick: Pick
    mask: np.ndarray
    title: str
    colour: str
    rows: np.ndarray  # in the fleet
    profile: Profile
    makeup: list[Makeup]
    n_rest: int


def narrow(level: Level, pick: Pick) -> Scope:
    """The picked hosts, as the scope of the next level down."""
    mask, title, _ = _pick_some(level, pick)
    return Scope(level.scope.dataset, level.scope.rows[mask], title, level)


def select(level: Level, pick: Pick | None = None) -> Selection:
    """Describe the picked hosts; by default the smallest group, which is the likeliest to be the trouble."""
    pick = pick or ByGroup(max(level.groups))
    mask, title, colour = _pick_some(level, pick)
    dataset, rows, *_ = level.scope
    chosen, rest = rows[mask], rows[~mask]
    if not len(rest):
        rest = np.delete(np.arange(len(dataset.fleet)), chosen)
    shares = makeup(dataset.categories, chosen, rest)
    return Selection(
        level, pick, mask, title, colour, chosen, profile(level.values, chosen), shares, len(rest)
    )


def _pick_some(level: Level, pick: Pick) -> Picked:
    picked = pick.pick(level)
    if not picked.mask.any():
        raise ValueError("There are no hosts in that selection.")
    return picked
