"""What the place of some pods adds to their finding: their restarts, their node, and who arrived on it."""

import numpy as np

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


def arrival(population: Population, symptom: Symptom) -> str | None:
    """The newcomers to the one node on which the hosts changed, just before they did."""
    fleet, turnover, onset = population.fleet, population.turnover, symptom.onset
    if onset is None or "node" not in fleet.attributes or symptom.shape == "rollout":
        return None
    codes, nodes = population.explainer.categories["node"]
    node = np.bincount(codes[symptom.rows]).argmax()
    if node == len(nodes) - 1 or np.mean(codes[symptom.rows] == node) < 0.75:
        return None
    early = onset - turnover.starts
    came = (codes == node) & turnover.new & (turnover.stops > onset + SHORTEST)
    came &= (early >= -SHORTEST) & (early <= max(population.clock.steps(_ARRIVAL), SHORTEST))
    came[symptom.rows] &= len(symptom.rows) > 1
    if not len(rows := np.flatnonzero(came)):
        return None
    load = (
        fleet.values("cpu")[rows, onset:][:, : 4 * SHORTEST] if "cpu" in fleet.metrics else -early[rows, None]
    )
    rows = rows[np.argsort(-np.nan_to_num(np.fmax.reduce(load, axis=1)), kind="stable")]
    names = listing(fleet.ids[rows], _MOST_NAMED, prose=True)
    when = f"{'at' if len(rows) == 1 else 'around'} {moment(fleet, turnover.starts[rows[0]])}"
    return f"{names} arrived on {nodes[node]} {when}"
