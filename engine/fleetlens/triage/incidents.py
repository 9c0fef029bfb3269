"""From clues in many metrics to a few incidents, most pressing first."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens import progress
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import SHORTEST
from fleetlens.triage.clues import Clue
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.following import follow
from fleetlens.triage.leads import Lead, overlap
from fleetlens.triage.sizes import Size

_MOST_FOLLOWED = 24
_CAUSE_WEIGHT = 1.5  # Chance seldom picks the hosts of one rack.
_RECURRING = ("sawtooth", "newcomers")  # shapes that are made of many edges
_ALERT_DELAY = 15  # minutes that an alert may take to fire


class Incident(NamedTuple):
    """The lead that tells it best, and the other metrics that show it."""

    lead: Lead
    also: list[str]
    explanations: pd.DataFrame
    urgency: float


class Focus(NamedTuple):
    """The steps that the user cares about."""

    clock: Clock
    at: int | None = None  # an alert's
    between: slice | None = None

    def nearness(self, onsets: np.ndarray) -> np.ndarray:
        """1 for an onset just before the alert, falling towards 0 both earlier and later."""
        if self.at is None:
            return np.zeros(np.shape(onsets))
        early = np.maximum(self.at - onsets - 1, 0) / max(self.clock.steps(_ALERT_DELAY), SHORTEST)
        return 1 / (1 + early + np.maximum(onsets - self.at - 1, 0) / SHORTEST)

    def leniency(self) -> np.ndarray:
        """By how much a change that begins at each step may fall short of the thresholds."""
        steps = np.arange(self.clock.n_steps)
        fresh = steps >= self.clock.n_steps - 3 * self.clock.block  # Few changes start here by chance.
        return np.maximum(1 + 0.15 * fresh, 1 + 0.6 * self.nearness(steps))

    def admits(self, onset: int | None, last: int | None) -> bool:
        """Whether something that began from ``onset`` to ``last`` did so within the stretch."""
        if self.between is None or onset is None:
            return True
        return onset < self.between.stop and (onset if last is None else last) >= self.between.start

    def urgency(self, strength: float, n_hosts: int, onset: int | None, end: int | None) -> float:
        """What still goes on comes first. Then strength, the number of hosts and recency count."""
        urgency = np.log(strength) + 0.25 * np.log(min(n_hosts, 1000))
        if onset is None:
            return float(urgency / 2)
        now = self.clock.n_steps - 1 if self.at is None else self.at
        going_on = onset <= now + SHORTEST and (end is None or end > now - (self.at is not None) * SHORTEST)
        return float(
            urgency + 3 * going_on + min(onset / max(now, 1), 1) + 4 * self.nearness(np.array(onset))
        )


def gather(clues: list[Clue], leads: list[Lead], focus: Focus, explainer: Explainer) -> list[Incident]:
    """Follow the most pressing clues, and join what happened to the same hosts at the same time."""
    n_steps, leads, unfollowed = focus.clock.n_steps, list(leads), []

    def outline(clue: Clue) -> Lead:
        onset, end, size = clue.episode[:3]
        hosts = clue.hosts(clue.seeds, onset, end)
        kind, shape = clue.detector.kinds[size > 0], "step" if clue.detector.timed else "ramp"
        return Lead(
            kind,
            clue.signal.metric,
            hosts,
            clue.strength(hosts, Size()),
            onset,
            end if end < n_steps else None,
            shape=shape,
        )

    def urgency(lead: Lead) -> float:
        return focus.urgency(lead.strength, len(lead.rows), lead.onset, lead.end)

    def admitted(lead: Lead) -> bool:
        return focus.admits(lead.onset, n_steps if lead.shape in ("ramp", "sawtooth") else lead.last_onset)

    followed: list[tuple[Clue, Lead]] = []
    outlines = [(clue, rough) for clue in clues if admitted(rough := outline(clue))]
    n_tried = 0
    for clue, rough in sorted(outlines, key=lambda pair: -urgency(pair[1])):
        progress.report()
        known = [other for other, lead in followed if _is_part(rough, lead, focus.clock)]
        again = any(other.signal is clue.signal and other.detector is clue.detector for other in known)
        if (
            again
            or len({other.signal.metric for other in known} - {rough.metric}) >= 3
            or n_tried == _MOST_FOLLOWED
        ):
            unfollowed.append(rough)
            continue
        n_tried += 1
        if lead := follow(clue):
            followed.append((clue, lead))
    leads = [lead for lead in [*leads, *(lead for _, lead in followed)] if admitted(lead)]
    leads = [lead for lead in leads if not any(_is_recovery(lead, other) for other in leads)]

    incidents = []
    for group in _joined(
        sorted(leads, key=lambda lead: (lead.shape not in _RECURRING, -len(lead.rows))), focus.clock
    ):
        head = _headline(
            sorted(group, key=lambda lead: -focus.urgency(lead.strength, 1, lead.onset, lead.end))
        )
        rest = [
            *sorted(group, key=urgency, reverse=True),
            *(rough for rough in unfollowed if _is_part(rough, head, focus.clock)),
        ]
        silent = head.kind in ("silent", "gap")
        also = [
            lead.metric
            for lead in rest
            if lead.metric != head.metric and (lead.kind in ("silent", "gap")) == silent
        ]
        explanations = explainer.explain(head.rows, head.among)
        total = max(map(urgency, group)) + _CAUSE_WEIGHT * _fit(explanations, len(head.rows))
        incidents.append(Incident(head, list(dict.fromkeys(also)), explanations, total))
    return sorted(incidents, key=lambda incident: -incident.urgency)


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
    lingering = [one.shape not in ("step", "rollout") for one in (lead, whole)]
    if any(lingering):  # With no sharp onset to go by, it must be the same metric or much the same hosts.
        spans = [(one.onset or 0, one.end or clock.n_steps) for one in (lead, whole)]
        meet = max(start for start, _ in spans) <= min(stop for _, stop in spans)
        same_hosts = shared * len(lead.rows) >= len(whole.rows) / 2
        recurring = whole.shape in _RECURRING and lead.metric == whole.metric
        return meet and (same_hosts or recurring)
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
