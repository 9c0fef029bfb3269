"""From detections in many metrics to a few incidents, most pressing first."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from fleetlens import progress
from fleetlens.series.clock import Clock
from fleetlens.series.contrasts import SHORTEST
from fleetlens.triage.detections import Detection
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.focus import Focus
from fleetlens.triage.following import follow
from fleetlens.triage.sizes import Size
from fleetlens.triage.symptoms import Symptom, overlap

_MOST_FOLLOWED = 24
_MOST_HEADLINES = 3  # metrics of one incident that are followed; the others only show it too
_CAUSE_WEIGHT = 1.5  # Chance seldom picks the hosts of one rack.
_RECURRING = ("sawtooth", "newcomers")  # shapes that are made of many edges
_SILENCES = ("silent", "gap")


type Weigh = Callable[[Symptom], Symptom | None]


class Incident(NamedTuple):
    """The symptom that tells it best, and the other metrics that show it."""

    symptom: Symptom
    also: list[str]
    explanations: pd.DataFrame
    urgency: float


def gather(
    detections: list[Detection], symptoms: list[Symptom], focus: Focus, explainer: Explainer, weigh: Weigh
) -> list[Incident]:
    """Follow the most pressing detections, and join what happened to the same hosts at the same time."""
    followed, outlines = _follow_best(detections, focus, weigh)
    symptoms = [*filter(None, map(weigh, symptoms)), *followed]
    symptoms = [symptom for symptom in symptoms if _is_admitted(symptom, focus)]
    symptoms = [
        symptom for symptom in symptoms if not any(_is_recovery(symptom, other) for other in symptoms)
    ]
    symptoms.sort(key=lambda symptom: (symptom.shape not in _RECURRING, -len(symptom.rows)))
    incidents = [_incident(group, outlines, focus, explainer) for group in _joined(symptoms, focus.clock)]
    return sorted(incidents, key=lambda incident: -incident.urgency)


def _follow_best(
    detections: list[Detection], focus: Focus, weigh: Weigh
) -> tuple[list[Symptom], list[Symptom]]:
    """The symptoms behind the most pressing detections, and outlines of those that were not followed."""
    outlines = [
        (detection, outline)
        for detection in detections
        if _is_admitted(outline := _outline(detection), focus)
    ]
    followed: list[tuple[Detection, Symptom]] = []
    unfollowed, n_tried = [], 0
    for detection, outline in sorted(outlines, key=lambda pair: -focus.urgency(pair[1])):
        progress.report()
        known = [other for other, symptom in followed if _is_part(outline, symptom, focus.clock)]
        again = any(
            other.signal is detection.signal and other.detector is detection.detector for other in known
        )
        n_metrics = len({other.signal.metric for other in known} - {outline.metric})
        if again or n_metrics >= _MOST_HEADLINES or n_tried == _MOST_FOLLOWED:
            unfollowed.append(outline)
            continue
        n_tried += 1
        if (symptom := follow(detection)) and (symptom := weigh(symptom)):
            followed.append((detection, symptom))
    return [symptom for _, symptom in followed], unfollowed


def _outline(detection: Detection) -> Symptom:
    """A detection as a symptom on its seeds alone."""
    (onset, end, size, *_), detector, unmeasured = detection.episode, detection.detector, Size(lasts=True)
    hosts = detection.hosts(detection.seeds, onset, end)
    symptom = Symptom(
        detector.kinds[size > 0], detection.signal.metric, hosts, detection.strength(hosts, unmeasured), onset
    )
    over, watch = end < detection.signal.clock.n_steps, detection.signal.watch
    return symptom._replace(
        end=end if over else None,
        shape="step" if detector.timed else "ramp",
        size=unmeasured,
        priority=watch.priority if watch else 0,
    )


def _is_admitted(symptom: Symptom, focus: Focus) -> bool:
    growing = symptom.shape in ("ramp", "sawtooth")
    return focus.admits(
        symptom.onset, (symptom.end or focus.clock.n_steps) if growing else symptom.last_onset
    )


def _incident(group: list[Symptom], outlines: list[Symptom], focus: Focus, explainer: Explainer) -> Incident:
    # Within one incident, the wider symptom is more likely its effect than its cause.
    group = sorted(group, key=lambda symptom: -focus.urgency(symptom, by_hosts=False))
    head = _headline(group)
    parts = group + [outline for outline in outlines if _is_part(outline, head, focus.clock)]
    metrics = [symptom.metric for symptom in parts if (symptom.kind in _SILENCES) == (head.kind in _SILENCES)]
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


def _is_recovery(symptom: Symptom, earlier: Symptom) -> bool:
    opposite = {symptom.kind, earlier.kind} in ({"rose", "fell"}, {"noisy", "steady"})
    if not opposite or symptom.metric != earlier.metric or symptom.onset is None or earlier.end is None:
        return False
    return abs(symptom.onset - earlier.end) <= SHORTEST and overlap(symptom.rows, earlier.rows) >= 0.5


def _joined(symptoms: list[Symptom], clock: Clock) -> list[list[Symptom]]:
    """Groups of symptoms, from symptoms with the widest first."""
    groups: list[list[Symptom]] = []
    for symptom in symptoms:
        group = next(
            (group for group in groups if any(_is_part(symptom, other, clock) for other in group)), None
        )
        if group is None:
            groups.append([symptom])
        else:
            group.append(symptom)
    return groups


def _is_part(symptom: Symptom, whole: Symptom, clock: Clock) -> bool:
    """Whether a symptom is about hosts of ``whole``, and began with it."""
    shared = overlap(symptom.rows, whole.rows)
    if shared < 0.5 or "absent" in (symptom.kind, whole.kind):
        return False
    alike = (symptom.metric, symptom.kind) == (whole.metric, whole.kind)
    if alike and symptom.end and whole.end and abs(symptom.end - whole.end) <= SHORTEST:
        return True
    lingering = [one.shape not in ("step", "rollout") for one in (symptom, whole)]
    if any(lingering):  # With no sharp onset to go by, it must be the same change or much the same hosts.
        spans = [(one.onset or 0, one.end or clock.n_steps) for one in (symptom, whole)]
        meet = max(start for start, _ in spans) <= min(stop for _, stop in spans)
        same_hosts = shared * len(symptom.rows) >= len(whole.rows) / 2
        recurring = whole.shape in _RECURRING and symptom.metric == whole.metric
        began_with = bool(spans[0][0] and spans[1][0]) and abs(spans[0][0] - spans[1][0]) <= clock.block
        return meet and (
            same_hosts or recurring or began_with or (alike and lingering[0] and whole.onset is not None)
        )
    starts, lasts = zip(
        *((one.onset or 0, one.last_onset or one.onset or 0) for one in (symptom, whole)), strict=True
    )
    coarse = any(
        one.kind in ("noisy", "steady", "flat") or one.shape == "rollout" for one in (symptom, whole)
    )
    return max(starts) - min(lasts) <= (clock.block if coarse else max(SHORTEST, clock.block // 4))


def _headline(symptoms: list[Symptom]) -> Symptom:
    """The first symptom, unless another describes as much of its metric better."""
    first = symptoms[0]
    if first.priority:  # Of the metrics that users feel, the one that shows it on the most hosts tells it.
        felt = [symptom for symptom in symptoms if symptom.priority >= first.priority]
        first = max(felt, key=lambda symptom: len(symptom.rows))
    rivals = [
        symptom
        for symptom in symptoms
        if symptom.metric == first.metric and len(symptom.rows) >= 0.7 * len(first.rows)
    ]
    most = max(len(symptom.rows) for symptom in rivals)
    return min(
        (symptom for symptom in rivals if len(symptom.rows) >= 0.7 * most),
        key=lambda symptom: symptom.precedence,
    )
