"""What changed in a fleet, as a short ranked list."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fleetlens import progress
from fleetlens.compute import map_threads, serial_blas
from fleetlens.fleet import Fleet
from fleetlens.series.clock import Clock
from fleetlens.text.times import step_at, steps_between
from fleetlens.triage import sentences
from fleetlens.triage.apart import RoleComparison
from fleetlens.triage.detections import Detection, find_detections
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.focus import Focus
from fleetlens.triage.incidents import Incident, gather
from fleetlens.triage.peers import peers_of
from fleetlens.triage.placement import RESTARTS, restarts, whereabouts
from fleetlens.triage.population import Population, Signal
from fleetlens.triage.profiles import odd_profiles
from fleetlens.triage.recurrence import earlier_day
from fleetlens.triage.related import merged
from fleetlens.triage.results import Examination, Finding, Findings, Span
from fleetlens.triage.rollouts import new_value, rollouts
from fleetlens.triage.symptoms import Symptom
from fleetlens.triage.tracks import STAGE
from fleetlens.triage.watching import weighed
from fleetlens.yading import Yading

MOST_FINDINGS = 7
_MOST_ROLLOUTS = 3
SENSITIVITIES = (0.25, 4.0)  # the least and the most


def find(
    fleet: Fleet,
    at: Any = None,
    *,
    between: tuple[Any, Any] | None = None,
    sensitivity: float = 1.0,
    explainer: Explainer | None = None,
    groupings: Mapping[str, Yading] | None = None,
) -> Findings:
    """What changed in any metric, most pressing first; nothing for a healthy fleet.

    Parameters
    ----------
    at : an alert's time, near which findings rank first. A timestamp, text such as "14:05", or a step.
    between : two such times. Only what began from the first to the second is listed.
    sensitivity : 2 lists changes half as clear as 1 does.
    explainer, groupings : an `Explainer` of the attributes, and `Yading` fitted at its defaults by metric for
        columns with no order. They only save work.
    """
    return Findings(
        examine(
            fleet, at, between=between, sensitivity=sensitivity, explainer=explainer, groupings=groupings
        ).findings
    )


def examine(
    fleet: Fleet,
    at: Any = None,
    *,
    between: tuple[Any, Any] | None = None,
    sensitivity: float = 1.0,
    explainer: Explainer | None = None,
    groupings: Mapping[str, Yading] | None = None,
    most: int = MOST_FINDINGS,
) -> Examination:
    """As `find`, with what was checked and the rollouts that were seen."""
    if not SENSITIVITIES[0] <= sensitivity <= SENSITIVITIES[1]:
        raise ValueError("sensitivity must be from {:g} to {:g}, not {}.".format(*SENSITIVITIES, sensitivity))
    focus = Focus(
        Clock.of(fleet.times),
        None if at is None else step_at(fleet, at),
        steps_between(fleet, between),
    )
    checked = sentences.checked([fleet, *fleet.related.values()], focus.between)
    if not len(fleet) or not len(fleet.times):
        return Examination([], checked, [])
    with serial_blas():
        population = Population(fleet, explainer or Explainer(fleet.attributes))
        found = _examine_one(population, focus, sensitivity, groupings or {}, most)
        for attribute, other in fleet.related.items():
            theirs = _examine_one(
                Population(other, Explainer(other.attributes)), focus, sensitivity, {}, most
            )
            found = merged(found, theirs, population, attribute)
    return Examination(_told_apart(found.findings[:most]), checked, found.context)


def _examine_one(
    population: Population, focus: Focus, sensitivity: float, groupings: Mapping[str, Yading], most: int
) -> Examination:
    fleet = population.fleet

    def weigh(symptom: Symptom) -> Symptom | None:
        return weighed(symptom, fleet.watches.get(symptom.metric), sensitivity)

    detections, symptoms = _search(population, focus, sensitivity, groupings)
    progress.report("Explaining the findings")
    incidents = gather(detections, symptoms, focus, population.explainer, weigh)[:most]
    listed = np.zeros(len(fleet), bool)
    for incident in incidents[:MOST_FINDINGS]:
        listed[incident.symptom.rows] = True
    findings = map_threads(lambda incident: _finding(population, incident, listed), incidents)
    earlier = map_threads(lambda incident: earlier_day(population, incident.symptom), incidents)
    seen = [
        one
        for one in rollouts(population, _MOST_ROLLOUTS)
        if fleet.ordered and focus.admits(one.start, one.last)
    ]
    dated = list(zip(findings, earlier, strict=True))
    told = [(one, sentences.rollout(fleet, one)) for one in seen]
    context = [
        Span(text).during(one.start, one.last) if one.change or not one.constant else text
        for one, text in told
    ]
    context += [f"as {day} earlier, {finding.sentence}" for finding, day in dated if day]
    return Examination([finding for finding, day in dated if not day], "", context)


def _search(
    population: Population, focus: Focus, sensitivity: float, groupings: Mapping[str, Yading]
) -> tuple[list[Detection], list[Symptom]]:
    fleet, present = population.fleet, population.turnover.present
    if not present.any():
        return [], []
    comparison = RoleComparison(population)
    leniency = sensitivity * focus.leniency()

    def search(metric: str) -> tuple[list[Detection], list[Symptom]]:
        if not fleet.ordered:
            return [], odd_profiles(population, metric, groupings.get(metric))
        signal = Signal(population, metric)
        # New hosts that run apart have risen or fallen.
        apart = not signal.watch or "apart" in signal.watch.kinds or population.turnover.new.any()
        return find_detections(signal, leniency), comparison.symptoms(signal, sensitivity) if apart else []

    found = map_threads(search, fleet.metrics, STAGE)
    symptoms = [symptom for _, some in found for symptom in some]
    if not present.all():  # A host that lacks only some metrics does another job.
        symptoms.append(Symptom("absent", fleet.metrics[0], np.flatnonzero(~present), 1.0))
    return [detection for some, _ in found for detection in some], symptoms


def _finding(population: Population, incident: Incident, listed: np.ndarray) -> Finding:
    fleet, symptom, explanations = population.fleet, incident.symptom, incident.explanations
    peers = peers_of(population, symptom, listed)
    change = new_value(population, symptom.rows) if symptom.shape == "rollout" else None
    restarted = restarts(population, symptom)
    also = [metric for metric in incident.also if not (restarted and metric == RESTARTS)]
    told = sentences.finding(fleet, symptom, also, peers, explanations, change)
    return Finding(
        kind=symptom.kind,
        metric=symptom.metric,
        rows=symptom.rows.astype(np.intp),
        peers=peers,
        onset=symptom.onset,
        score=incident.urgency,
        explanations=explanations,
        sentence="; ".join(filter(None, [told, restarted, *whereabouts(population, symptom, told)])),
        id=_identity(population, symptom, explanations),
        hosts=fleet.ids[symptom.rows].tolist(),
        end=symptom.end,
        before=symptom.size.before,
        after=symptom.size.after,
        metrics=list(dict.fromkeys([symptom.metric, *incident.also, *[RESTARTS] * bool(restarted)])),
        fleet=fleet,
    )


def _identity(population: Population, symptom: Symptom, explanations: pd.DataFrame) -> str:
    """A hash of what later data does not change: when it began, or else its metric; and where."""
    fleet = population.fleet
    sharp = symptom.onset is not None and symptom.shape in ("step", "rollout")
    when = str(fleet.times[symptom.onset]) if sharp else f"{symptom.metric} {symptom.kind}"
    if symptom.shape == "newcomers" and len(explanations):
        where = explanations["text"][0]
    elif (
        symptom.shape == "rollout"
        or symptom.last_onset is not None
        or population.turnover.transient[symptom.rows].any()
    ):
        where = population.roles.values[
            np.bincount(population.roles.codes[symptom.rows]).argmax()
        ]  # More may join.
    else:
        where = fleet.ids[symptom.rows].min()
    return _hashed(when, where)


def _told_apart(findings: list[Finding]) -> list[Finding]:
    """The findings, with a new id for any that shares its moment and its place with a more pressing one."""
    unique: dict[str, Finding] = {}
    for finding in findings:
        while finding.id in unique:
            finding = finding._replace(id=_hashed(finding.id, finding.metric))
        unique[finding.id] = finding
    return list(unique.values())


def _hashed(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:12]
