"""From a detection to the whole change: its hosts, its times, and its size in the raw values."""

from typing import Any

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.series.sampling import evenly
from fleetlens.triage import extent
from fleetlens.triage.calibration import OVER
from fleetlens.triage.detections import Detection
from fleetlens.triage.detectors import DETECTORS
from fleetlens.triage.population import Signal
from fleetlens.triage.rollouts import bad_release, first_generation
from fleetlens.triage.sizes import measure
from fleetlens.triage.symptoms import Symptom

_MOST_MEASURED = 128


def follow(detection: Detection) -> Symptom | None:
    """None if the raw values of single hosts do not bear the detection out."""
    signal = detection.signal
    detector = detection.detector
    episode = detection.episode
    members = _members(detection)
    if not len(members.rows):
        return None
    sample = evenly(np.arange(len(members.rows)), _MOST_MEASURED)
    series = detector.tracks(signal)[0].take(members.rows[sample])
    if np.ptp(np.quantile(members.onsets, [0.1, 0.9])) <= 2 * detector.slack(signal):
        if (located := detector.locate(signal, series, members.rows, episode)) is None:
            return None
        episode, members = located, members._replace(onsets=np.full(len(members.rows), located.onset))

    kind, over = detector.kinds[episode.size > 0], episode.end < signal.clock.n_steps
    shape = detector.shape or ("ramp" if episode.gradual else "step")
    size = measure(kind, shape, series, members.onsets[sample], episode, signal)
    # A change that the latest values no longer show is judged as one that is over.
    if size is None or not (over or size.lasts or detection.alarm.surprise * OVER >= 1):
        return None
    hosts = detection.hosts(*members, episode.end)
    symptom = Symptom(
        kind="gap" if kind == "silent" and over else kind,
        metric=signal.metric,
        rows=hosts,
        strength=detection.strength(hosts, size),
        onset=int(members.onsets.min()),
        end=episode.end if over else None,
        last_onset=int(members.onsets.max()),
        shape=shape,
        size=size,
        precedence=DETECTORS.index(detector),
    )
    if detector.timed and detection.on_lineages:
        symptom = _through_turnover(signal, symptom, members)
    return _with_contemporaries(signal, symptom) if len(symptom.rows) else None


def _members(detection: Detection) -> extent.Participants:
    signal, detector, episode = detection.signal, detection.detector, detection.episode
    explainer = signal.population.explainer
    hosts = signal.population.turnover.latest if detection.on_lineages else np.arange(len(signal.values))

    def suspects(rows: np.ndarray) -> np.ndarray | None:
        masks = [explainer.matches(cause) for cause in explainer.explain(hosts[rows], hosts)["condition"]]
        return np.logical_or.reduce(masks)[hosts] if masks else None

    if detection.alarm.staggered:
        rows, places = np.unique(detection.seeds, return_index=True)
        members = extent.Participants(rows, detection.alarm.changes.onsets[places])
    else:
        members = extent.at_once(signal, detector, episode, detection.seeds, not detection.pooled, suspects)
    if detector.timed and episode.end == signal.clock.n_steps and len(members.rows):
        return extent.one_by_one(signal, detector, episode, members, detection.changes, suspects)
    return members


def _through_turnover(signal: Signal, symptom: Symptom, members: extent.Participants) -> Symptom:
    """A change in lineages as one in hosts: it came with a release, or stays with those that it began on."""
    population = signal.population
    turnover, roles = population.turnover, population.lineage_roles
    if (new := bad_release(signal, *members, symptom)) is not None:
        first = turnover.starts[new].min()
        last = turnover.starts[first_generation(population, new)].max(initial=0)
        times: dict[str, Any] = {"onset": int(first), "last_onset": int(last)}
        return symptom._replace(rows=new, shape="rollout", precedence=symptom.precedence - 0.5, **times)
    few = 5 * len(members.rows) < 2 * np.count_nonzero(np.isin(roles, roles[members.rows]))
    if not (few and turnover.transient[symptom.rows].all()):
        return symptom
    # Where any host may replace any other, a few lineages share nothing once their hosts are gone.
    rows = symptom.rows[
        (turnover.settled[symptom.rows] < symptom.onset)
        & (turnover.stops[symptom.rows] > (symptom.onset or 0) + SHORTEST)
    ]
    end = min(symptom.end or population.clock.n_steps, int(turnover.stops[rows].max(initial=0)))
    return symptom._replace(rows=rows, end=end if end < population.clock.n_steps else None)


def _with_contemporaries(signal: Signal, symptom: Symptom) -> Symptom:
    """The symptom, with the hosts to tell it from: those that lived then, and those that it replaced."""
    population, onset = signal.population, symptom.onset or 0
    turnover = population.turnover
    among = (turnover.stops > onset) & (turnover.starts < (symptom.end or population.clock.n_steps))
    among &= signal.reporting
    among[symptom.rows] = True
    if symptom.shape == "rollout":
        among[turnover.predecessors[first_generation(population, symptom.rows)]] = True
    last = symptom.last_onset if (symptom.last_onset or 0) - onset >= SHORTEST else None
    return symptom._replace(last_onset=last, among=None if among.all() else np.flatnonzero(among))
