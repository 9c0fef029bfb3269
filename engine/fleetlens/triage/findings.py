"""What is unusual in a fleet, as a short ranked list."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens import progress
from fleetlens.compute import map_threads, serial_blas
from fleetlens.fleet import Fleet
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.detectors import find_leads
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.leads import Lead, overlap
from fleetlens.triage.sentences import sentence
from fleetlens.yading import Yading

MOST_FINDINGS = 7
_MOST_EXPLAINED = 14
_MOST_PEERS = 200
_CAUSE_WEIGHT = 2.0
_PURPOSES = {"role", "service", "job", "app", "application", "workload", "component"}


class Finding(NamedTuple):
    """Some hosts that deserve a look."""

    kind: str  # "rose", "fell", "noisy", "steady", "flat", "silent", "gap", "absent" or "apart"
    metric: str  # the one that shows it best
    rows: np.ndarray  # ascending
    peers: np.ndarray  # rows of healthy hosts that these were like before, or are most like
    onset: int | None  # a step
    score: float  # for ranking only
    explanations: pd.DataFrame  # as from `explain`
    sentence: str


class _Story(NamedTuple):
    """The best lead on some hosts, and the other metrics with a lead on them."""

    metric: str
    lead: Lead
    also: list[str]


def find(
    fleet: Fleet, explainer: Explainer | None = None, groupings: Mapping[str, Yading] | None = None
) -> list[Finding]:
    """The findings over all metrics, most pressing first; none for a healthy fleet.

    ``explainer`` (of the fleet's attributes) and ``groupings`` (`Yading` fitted at its defaults, by metric)
    only save work.
    """
    if len(fleet) < 2 or not len(fleet.times):
        return []
    explainer = explainer or Explainer(fleet.attributes)
    categories = [found for found in explainer.categories.values() if 2 < len(found.values) <= len(fleet) / 4]

    def examine(metric: str) -> tuple[list[Lead], np.ndarray]:
        return find_leads(fleet.values(metric), fleet.ordered, categories, (groupings or {}).get(metric))

    with serial_blas():
        by_metric, empty = zip(*map_threads(examine, fleet.metrics), strict=True)
        leads = [
            (metric, lead) for metric, some in zip(fleet.metrics, by_metric, strict=True) for lead in some
        ]
        absent = np.all(empty, axis=0)  # A host that lacks only some metrics is of another kind, not silent.
        if absent.any() and not absent.all():
            leads.append(
                (fleet.metrics[0], Lead("absent", np.flatnonzero(absent), np.flatnonzero(~absent), 10))
            )
        progress.report("Explaining the findings")
        stories = _stories(leads, len(fleet.times))[:_MOST_EXPLAINED]
        findings = map_threads(lambda story: _finding(fleet, explainer, story), stories)
    news = [finding for finding in findings if not (fleet.ordered and _is_a_kind_of_host(finding))]
    return _shortlist(news, len(fleet))


def _urgency(lead: Lead, n_steps: int) -> float:
    """More hosts, a larger change, one that goes on and one that is recent each count for more."""
    score = np.log(min(len(lead.rows), 200)) + np.log(lead.strength)
    if lead.onset is not None and lead.together:
        score += 1 + (2 + lead.onset / n_steps if lead.end is None else 0)
    elif lead.kind in ("rose", "fell"):  # Each host had its own moment, and none has recovered.
        score += 2
    return float(score)


def _stories(leads: list[tuple[str, Lead]], n_steps: int) -> list[_Story]:
    """One story for each set of hosts, however many metrics and detectors saw it."""
    stories: list[_Story] = []
    # A host that stalls also seems to fall behind its twins, but the stall is the news.
    for metric, lead in sorted(
        leads, key=lambda pair: -_urgency(pair[1], n_steps) - (pair[1].kind == "flat")
    ):
        story = next((story for story in stories if _same_hosts(story.lead, lead, n_steps)), None)
        if story is None:
            stories.append(_Story(metric, lead, []))
        elif metric not in (story.metric, *story.also) and overlap(story.lead.rows, lead.rows)[1] > 0.3:
            silences = {one.kind in ("silent", "gap") for one in (lead, story.lead)}
            story.also.extend([metric] if len(silences) == 1 else [])
    return stories


def _same_hosts(first: Lead, second: Lead, n_steps: int) -> bool:
    of_smaller, of_larger = overlap(first.rows, second.rows)
    at_once = first.onset is None or second.onset is None or abs(first.onset - second.onset) <= n_steps / 20
    return of_larger >= 0.4 or (of_smaller >= 0.5 and (at_once or len(second.rows) < 3))


def _finding(fleet: Fleet, explainer: Explainer, story: _Story) -> Finding:
    metric, lead, also = story
    explanations = explainer.explain(lead.rows)
    if lead.burst is not None and len(explanations):
        # Hosts that share the cause need less evidence of their own, and other hosts need more.
        suspects = np.any([explainer.matches(condition) for condition in explanations["condition"]], axis=0)
        rows = lead.burst.members(suspects)
        if len(rows) > 1 and not np.array_equal(rows, lead.rows):
            lead, explanations = lead._replace(rows=rows), explainer.explain(rows)
    score = _urgency(lead, len(fleet.times))
    if len(explanations):
        matched, fine = explanations.loc[0, ["matched", "fine"]]
        f1 = 2 * matched / (len(lead.rows) + matched + fine)
        score += _CAUSE_WEIGHT * float(f1)
    peers = evenly(np.setdiff1d(lead.peers, lead.rows), _MOST_PEERS)
    text = sentence(fleet, metric, lead, explanations, also)
    return Finding(lead.kind, metric, lead.rows.astype(np.intp), peers, lead.onset, score, explanations, text)


def _is_a_kind_of_host(finding: Finding) -> bool:
    """Whether hosts that differ throughout are simply those with a job of their own."""
    if finding.kind != "apart" or finding.explanations.empty:
        return False
    best = finding.explanations.iloc[0]
    by_purpose = all(str(name).lower() in _PURPOSES for name in best["condition"])
    return bool(by_purpose and best["matched"] > best["fine"] + best["unexplained"])


def _shortlist(findings: list[Finding], n_hosts: int) -> list[Finding]:
    """The best findings that are each mostly about hosts not yet listed."""
    listed = np.zeros(n_hosts, bool)
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: -finding.score):
        if len(kept) < MOST_FINDINGS and not any(
            overlap(finding.rows, other.rows)[1] >= 0.4 for other in kept
        ):
            kept.append(finding)
            listed[finding.rows] = True
    return [
        finding._replace(peers=healthy) if len(healthy := finding.peers[~listed[finding.peers]]) else finding
        for finding in kept
    ]
