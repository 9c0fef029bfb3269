"""Replacements of hosts, as context: no news by themselves, but the first thing to ask about."""

from typing import NamedTuple

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.locating import median_course
from fleetlens.series.sampling import evenly
from fleetlens.triage.categories import MISSING
from fleetlens.triage.population import Population, Signal
from fleetlens.triage.roles import rows_by_code
from fleetlens.triage.sizes import Size
from fleetlens.triage.symptoms import Symptom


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
    signal: Signal, lineages: np.ndarray, onsets: np.ndarray, symptom: Symptom
) -> np.ndarray | None:
    """The new hosts behind a change in some lineages, if it came with them."""
    population, hosts = signal.population, symptom.rows
    turnover, roles = population.turnover, population.roles.codes
    newcomers = turnover.newcomers_at(lineages, onsets)
    # Among noisy hosts the onset is that of the whole rollout, so the hosts' own values must tell.
    latest = turnover.latest[lineages]
    near = (turnover.predecessors[latest] >= 0) & (np.abs(turnover.starts[latest] - onsets) <= turnover.slack)
    unsure = np.flatnonzero(near & (newcomers < 0) & ~turnover.transient[latest])
    if len(unsure) and _began_changed(signal, evenly(latest[unsure], 64), symptom.size):
        newcomers[unsure] = latest[unsure]
    newcomers = newcomers[newcomers >= 0]
    if len(newcomers) < 0.7 * len(lineages):
        return None
    change = new_value(population, newcomers)
    if change is None:  # Where hosts come all the time, any change comes with some.
        return None if turnover.transient[newcomers].any() else hosts[turnover.new[hosts]]
    codes, values = population.explainer.categories[change[0]]
    released = turnover.new & (codes == values.get_loc(change[2])) & np.isin(roles, roles[newcomers])
    return np.flatnonzero(released) if released[hosts].sum() > released.sum() / 2 else hosts[released[hosts]]


def _began_changed(signal: Signal, hosts: np.ndarray, size: Size) -> bool:
    """Whether most of some new hosts began at least half of a change away from where the old ones ended."""
    if size.before is None or size.after is None:
        return False
    turnover, span = signal.population.turnover, np.arange(2 * SHORTEST)
    old = turnover.predecessors[hosts]
    steps = turnover.stops[old, None] - 2 - span, turnover.settled[hosts, None] + span
    last, first = (
        median_course(signal.values[rows[:, None], part.clip(0, signal.clock.n_steps - 1)].T.astype(float))
        for rows, part in zip((old, hosts), steps, strict=True)
    )
    return bool(np.mean((first - last) / (size.after - size.before) > 0.5) >= 0.7)
