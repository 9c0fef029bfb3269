"""From clues in many metrics to a few incidents, most pressing first."""

from typing import NamedTuple

import pandas as pd

from fleetlens import progress
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import SHORTEST
from fleetlens.triage.clues import Clue
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.focus import Focus
from fleetlens.triage.following import follow
from fleetlens.triage.leads import Lead, overlap
from fleetlens.triage.sizes import Size

_MOST_FOLLOWED = 24
_MOST_HEADLINES = 3  # metrics of one incident that are followed; the others only show it too
_CAUSE_WEIGHT = 1.5  # Chance seldom picks the hosts of one rack.
_RECURRING = ("sawtooth", "newcomers")  # shapes that are made of many edges
_SILENCES = ("silent", "gap")


class Incident(NamedTuple):
    """The lead that tells it best, and the other metrics that show it."""

    lead: Lead
    also: list[str]
    explanations: pd.DataFrame
    urgency: float


def gather(clues: list[Clue], leads: list[Lead], focus: Focus, explainer: Explainer) -> list[Incident]:
    """Follow the most pressing clues, and join what happened to the same hosts at the same time."""
    followed, outlines = _follow_best(clues, focus)
    leads = [lead for lead in leads + followed if _is_admitted(lead, focus)]
    leads = [lead for lead in leads if not any(_is_recovery(lead, other) for other in leads)]
    leads.sort(key=lambda lead: (lead.shape not in _RECURRING, -len(lead.rows)))
    incidents = [_incident(group, outlines, focus, explainer) for group in _joined(leads, focus.clock)]
    return sorted(incidents, key=lambda incident: -incident.urgency)


def _follow_best(clues: list[Clue], focus: Focus) -> tuple[list[Lead], list[Lead]]:
    """The leads behind the most pressing clues, and the outlines of the clues that were not followed."""
    outlines = [(clue, outline) for clue in clues if _is_admitted(outline := _outline(clue), focus)]
    followed: list[tuple[Clue, Lead]] = []
    unfollowed, n_tried = [], 0
    for clue, outline in sorted(outlines, key=lambda pair: -focus.urgency(pair[1])):
        progress.report()
        known = [other for other, lead in followed if _is_part(outline, lead, focus.clock)]
        again = any(other.signal is clue.signal and other.detector is clue.detector for other in known)
        n_metrics = len({other.signal.metric for other in known} - {outline.metric})
        if again or n_metrics >= _MOST_HEADLINES or n_tried == _MOST_FOLLOWED:
            unfollowed.append(outline)
            continue
        n_tried += 1
        if lead := follow(clue):
            followed.append((clue, lead))
    return [lead for _, lead in followed], unfollowed


def _outline(clue: Clue) -> Lead:
    """A clue as a lead on its seeds alone."""
    (onset, end, size, *_), detector, unmeasured = clue.episode, clue.detector, Size(lasts=True)
    hosts = clue.hosts(clue.seeds, onset, end)
    lead = Lead(detector.kinds[size > 0], clue.signal.metric, hosts, clue.strength(hosts, unmeasured), onset)
    over = end < clue.signal.clock.n_steps
    return lead._replace(
        end=end if over else None, shape="step" if detector.timed else "ramp", size=unmeasured
    )


def _is_admitted(lead: Lead, focus: Focus) -> bool:
    growing = lead.shape in ("ramp", "sawtooth")
    return focus.admits(lead.onset, (lead.end or focus.clock.n_steps) if growing else lead.last_onset)


def _incident(group: list[Lead], outlines: list[Lead], focus: Focus, explainer: Explainer) -> Incident:
    # Within one incident, the wider lead is more likely its effect than its cause.
    group = sorted(group, key=lambda lead: -focus.urgency(lead, by_hosts=False))
    head = _headline(group)
    parts = group + [outline for outline in outlines if _is_part(outline, head, focus.clock)]
    metrics = [lead.metric for lead in parts if (lead.kind in _SILENCES) == (head.kind in _SILENCES)]
    also = list(dict.fromkeys(metric for metric in metrics if metric != head.metric))
    explanations = explainer.explain(head.rows, head.among)
    urgency = max(map(focus.urgency, group)) + _CAUSE_WEIGHT * _fit(explanations, len(head.rows))
    return Incident(head, also, explanations, urgency)


def _fit(explanations: pd.DataFrame, n_hosts: int) -> float:
    """How well the best explanation fits, from 0 to 1. Two or three hosts share something too easily."""
    if explanations.empty:
        return 0.0
    matched, fine = explanations["matched"][0], explanations["fine"][0]
    return float(2 * matched / (n_hosts + matched + fine + 2)) ** 2


def _is_recovery(lead: Lead, earlier: Lead) -> bool:
    opposite = {lead.kind, earlier.kind} in ({"rose", "fell"}, {"noisy", "steady"})
    if not opposite or lead.metric != earlier.metric or lead.onset is None or earlier.end is None:
        return False
    return abs(lead.onset - earlier.end) <= SHORTEST and overlap(lead.rows, earlier.rows) >= 0.5


def _joined(leads: list[Lead], clock: Clock) -> list[list[Lead]]:
    """Groups of leads, from leads with the widest first."""
    groups: list[list[Lead]] = []
    for lead in leads:
        group = next(
            (group for group in groups if any(_is_part(lead, other, clock) for other in group)), None
        )
        if group is None:
            groups.append([lead])
        else:
            group.append(lead)
    return groups


def _is_part(lead: Lead, whole: Lead, clock: Clock) -> bool:
    """Whether a lead is about hosts of ``whole``, and began with it."""
    shared = overlap(lead.rows, whole.rows)
    if shared < 0.5 or "absent" in (lead.kind, whole.kind):
        return False
    alike = (lead.metric, lead.kind) == (whole.metric, whole.kind)
    if alike and lead.end and whole.end and abs(lead.end - whole.end) <= SHORTEST:
        return True
    lingering = [one.shape not in ("step", "rollout") for one in (lead, whole)]
    if any(lingering):  # With no sharp onset to go by, it must be the same change or much the same hosts.
        spans = [(one.onset or 0, one.end or clock.n_steps) for one in (lead, whole)]
        meet = max(start for start, _ in spans) <= min(stop for _, stop in spans)
        same_hosts = shared * len(lead.rows) >= len(whole.rows) / 2
        recurring = whole.shape in _RECURRING and lead.metric == whole.metric
        return meet and (same_hosts or recurring or (alike and lingering[0] and whole.onset is not None))
    starts, lasts = zip(
        *((one.onset or 0, one.last_onset or one.onset or 0) for one in (lead, whole)), strict=True
    )
    coarse = any(one.kind in ("noisy", "steady", "flat") or one.shape == "rollout" for one in (lead, whole))
    return max(starts) - min(lasts) <= (clock.block if coarse else max(SHORTEST, clock.block // 4))


def _headline(leads: list[Lead]) -> Lead:
    """The first lead, unless another describes as much of its metric better."""
    first = leads[0]
    rivals = [
        lead for lead in leads if lead.metric == first.metric and len(lead.rows) >= 0.7 * len(first.rows)
    ]
    most = max(len(lead.rows) for lead in rivals)
    return min((lead for lead in rivals if len(lead.rows) >= 0.7 * most), key=lambda lead: lead.precedence)
