"""Replacements of hosts, as context: no news by themselves, but the first thing to ask about."""

from typing import NamedTuple

import numpy as np

from fleetlens.triage.categories import MISSING
from fleetlens.triage.population import Population
from fleetlens.triage.roles import rows_by_code


class Rollout(NamedTuple):
    """The hosts of one role that replaced others."""

    role: str
    rows: np.ndarray  # of the new hosts
    start: int
    last: int  # the step at which the last one came
    constant: bool  # whether this role's hosts come and go all the time
    change: tuple[str, str, str] | None  # an attribute, its old value and its new one


def rollouts(population: Population, most: int) -> list[Rollout]:
    """The largest replacements, those that change an attribute first."""
    turnover, roles, found = population.turnover, population.roles, []
    heirs = rows_by_code(roles.codes, np.flatnonzero(turnover.predecessors >= 0))
    for rows in sorted(heirs, key=len, reverse=True)[: 8 * most]:
        starts, change = turnover.starts[rows], new_value(population, rows)
        name, constant = roles.values[roles.codes[rows[0]]], bool(turnover.transient[rows[0]])
        found.append(Rollout(name, rows, int(starts.min()), int(starts.max()), constant, change))
    return sorted(found, key=lambda rollout: rollout.change is None)[:most]


def new_value(population: Population, rows: np.ndarray) -> tuple[str, str, str] | None:
    """The attribute in which most of ``rows`` have one value, and the hosts that they replaced another."""
    replaced = population.turnover.predecessors[first_generation(population, rows)]
    changes = []
    for name, (codes, values) in population.explainer.categories.items() if len(replaced) else ():
        old, new = np.bincount(codes[replaced]).argmax(), np.bincount(codes[rows]).argmax()
        shares = np.mean(codes[rows] == new), np.mean(codes[replaced] == old), np.mean(codes[replaced] != new)
        if min(shares) >= 0.8 and values[new] != MISSING:
            release = any(word in name.lower() for word in ("image", "version", "release", "revision"))
            if release or len(rows) > 2:
                changes.append((not release, name, values[old], values[new]))
    return min(changes)[1:] if changes else None


def first_generation(population: Population, rows: np.ndarray) -> np.ndarray:
    """Those of ``rows`` that replaced a host which is not among them."""
    predecessors = population.turnover.predecessors[rows]
    return rows[(predecessors >= 0) & ~np.isin(predecessors, rows)]


def bad_release(
    population: Population, lineages: np.ndarray, onsets: np.ndarray, hosts: np.ndarray
) -> np.ndarray | None:
    """The new hosts behind a change in some lineages, if it came with them; ``hosts`` held those since."""
    turnover, roles = population.turnover, population.roles.codes
    newcomers = turnover.newcomers_at(lineages, onsets)
    newcomers = newcomers[newcomers >= 0]
    if len(newcomers) < 0.7 * len(lineages):
        return None
    change = new_value(population, newcomers)
    if change is None:  # Where hosts come all the time, any change comes with some.
        return None if turnover.transient[newcomers].any() else hosts[turnover.new[hosts]]
    codes, values = population.explainer.categories[change[0]]
    released = turnover.new & (codes == values.get_loc(change[2])) & np.isin(roles, roles[newcomers])
    return np.flatnonzero(released) if released[hosts].sum() > released.sum() / 2 else hosts[released[hosts]]
