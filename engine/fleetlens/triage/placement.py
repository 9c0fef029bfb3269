"""What the place of some pods adds to their finding: their restarts, their node, and who arrived on it."""

import numpy as np

from fleetlens.arrays import Mask
from fleetlens.series.contrasts import SHORTEST
from fleetlens.text.lists import listing
from fleetlens.text.numbers import counted
from fleetlens.text.times import moment
from fleetlens.triage.population import Population
from fleetlens.triage.symptoms import Symptom

RESTARTS = "restarts"  # a metric that counts them since the start of the range
_ARRIVAL = 15  # minutes before a change, in which a new neighbour is a suspect
_MOST_NAMED = 2


def restarts(population: Population, symptom: Symptom) -> str | None:
    fleet = population.fleet
    if RESTARTS not in fleet.watches or symptom.metric == RESTARTS or symptom.onset is None:
        return None
    counts = fleet.values(RESTARTS)[symptom.rows, max(symptom.onset - SHORTEST, 0) : symptom.end]
    each = np.nan_to_num(np.fmax.reduce(counts, axis=1) - np.fmin.reduce(counts, axis=1))
    if np.mean(each > 0) < 1 / 4:  # Among many pods, one or two restart anyway.
        return None
    return f"{'it has' if len(each) == 1 else 'they have'} had {counted(round(each.sum()), 'restart')}"


def whereabouts(population: Population, symptom: Symptom, told: str) -> list[str]:
    """The one node of some pods, unless it was ``told``, and the newcomers to it just before they changed."""
    if (
        "node" not in population.fleet.attributes
        or symptom.shape == "rollout"
        or not population.fleet.watches
    ):
        return []
    codes, nodes = population.explainer.categories["node"]
    node = np.bincount(codes[symptom.rows]).argmax()
    if node == len(nodes) - 1 or (share := np.mean(codes[symptom.rows] == node)) < 0.75:
        return []
    named = [f"{'it is' if len(symptom.rows) == 1 else 'they are'} on {nodes[node]}"] * (
        share == 1 and nodes[node] not in told
    )
    others = codes == node
    others[symptom.rows] &= len(symptom.rows) > 1
    return named + arrivals(population, others, nodes[node], symptom.onset)


def arrivals(population: Population, there: Mask, node: str, onset: int | None) -> list[str]:
    """Those of the pods ``there`` that came just before an onset and stayed, the busiest first."""
    fleet, turnover = population.fleet, population.turnover
    if onset is None or not len(
        rows := np.flatnonzero(there & _came(population, onset) & (turnover.stops > onset + SHORTEST))
    ):
        return []
    if "cpu" in fleet.metrics:
        load = np.fmax.reduce(fleet.values("cpu")[rows, onset : onset + 4 * SHORTEST], axis=1)
        rows = rows[np.argsort(-np.nan_to_num(load), kind="stable")]
    when = f"{'at' if len(rows) == 1 else 'around'} {moment(fleet, turnover.starts[rows[0]])}"
    return [f"{listing(fleet.ids[rows], _MOST_NAMED, prose=True)} arrived on {node} {when}"]


def load_moved(population: Population, there: Mask, onset: int, *, rose: bool) -> bool:
    """Whether pods that replaced others, and no others, came ``there`` at that time; or pods left."""
    turnover = population.turnover
    if not rose:
        return bool(
            (
                there
                & turnover.retired
                & (np.abs(turnover.stops - onset) <= population.clock.steps(_ARRIVAL))
            ).any()
        )
    came = there & _came(population, onset) & ~turnover.transient
    return bool(came.any() and (turnover.predecessors[came] >= 0).all())


def _came(population: Population, onset: int) -> Mask:
    early = onset - population.turnover.starts
    return (
        population.turnover.new
        & (early >= -SHORTEST)
        & (early <= max(population.clock.steps(_ARRIVAL), SHORTEST))
    )
