"""From a clue to the whole change: its hosts, its times, and its size in the raw values."""

from typing import Any

import numpy as np

from fleetlens.series.contrasts import SHORTEST
from fleetlens.summaries.profiles import evenly
from fleetlens.triage import extent
from fleetlens.triage.calibration import OVER
from fleetlens.triage.clues import Clue
from fleetlens.triage.detectors import DETECTORS
from fleetlens.triage.leads import Lead
from fleetlens.triage.population import Population, Signal
from fleetlens.triage.rollouts import bad_release, first_generation
from fleetlens.triage.sizes import measure

_MOST_MEASURED = 128


def follow(clue: Clue) -> Lead | None:
    """None if the raw values of single hosts do not bear the clue out."""
    signal, detector, episode, members = clue.signal, clue.detector, clue.episode, _members(clue)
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
    if size is None or not (over or size.lasts or clue.alarm.surprise * OVER >= 1):
        return None
    hosts = clue.hosts(*members, episode.end)
    lead = Lead(
        kind="gap" if kind == "silent" and over else kind,
        metric=signal.metric,
        rows=hosts,
        strength=clue.strength(hosts, size),
        onset=int(members.onsets.min()),
        end=episode.end if over else None,
        last_onset=int(members.onsets.max()),
        shape=shape,
        size=size,
        precedence=DETECTORS.index(detector),
    )
    if detector.timed and clue.on_lineages:
        lead = _through_turnover(signal, lead, members)
    return _with_contemporaries(signal.population, lead) if len(lead.rows) else None


def _members(clue: Clue) -> extent.Members:
    signal, detector, episode = clue.signal, clue.detector, clue.episode
    explainer = signal.population.explainer
    hosts = signal.population.turnover.latest if clue.on_lineages else np.arange(len(signal.values))

    def suspects(rows: np.ndarray) -> np.ndarray | None:
        masks = [explainer.matches(cause) for cause in explainer.explain(hosts[rows], hosts)["condition"]]
        return np.logical_or.reduce(masks)[hosts] if masks else None

    if clue.alarm.staggered:
        rows, places = np.unique(clue.seeds, return_index=True)
        members = extent.Members(rows, clue.alarm.changes.onsets[places])
    else:
        members = extent.at_once(signal, detector, episode, clue.seeds, not clue.pooled, suspects)
    if detector.timed and episode.end == signal.clock.n_steps and len(members.rows):
        return extent.one_by_one(signal, detector, episode, members, clue.changes, suspects)
    return members


def _through_turnover(signal: Signal, lead: Lead, members: extent.Members) -> Lead:
    """A change in lineages as one in hosts: it came with a release, or stays with those that it began on."""
    population = signal.population
    turnover, roles = population.turnover, population.lineage_roles
    if (new := bad_release(signal, *members, lead)) is not None:
        first, last = (
            turnover.starts[new].min(),
            turnover.starts[first_generation(population, new)].max(initial=0),
        )
        times: dict[str, Any] = {"onset": int(first), "last_onset": int(last)}
        return lead._replace(rows=new, shape="rollout", precedence=lead.precedence - 0.5, **times)
    few = 5 * len(members.rows) < 2 * np.count_nonzero(np.isin(roles, roles[members.rows]))
    if not (few and turnover.transient[lead.rows].all()):
        return lead
    # Where any host may replace any other, a few lineages share nothing once their hosts are gone.
    rows = lead.rows[
        (turnover.settled[lead.rows] < lead.onset)
        & (turnover.stops[lead.rows] > (lead.onset or 0) + SHORTEST)
    ]
    end = min(lead.end or population.clock.n_steps, int(turnover.stops[rows].max(initial=0)))
    return lead._replace(rows=rows, end=end if end < population.clock.n_steps else None)


def _with_contemporaries(population: Population, lead: Lead) -> Lead:
    """The lead, with the hosts to tell it apart from: those that lived then, and those that it replaced."""
    turnover, onset = population.turnover, lead.onset or 0
    among = (turnover.stops > onset) & (turnover.starts < (lead.end or population.clock.n_steps))
    among[lead.rows] = True
    if lead.shape == "rollout":
        among[turnover.predecessors[first_generation(population, lead.rows)]] = True
    last = lead.last_onset if (lead.last_onset or 0) - onset >= SHORTEST else None
    return lead._replace(last_onset=last, among=None if among.all() else np.flatnonzero(among))
