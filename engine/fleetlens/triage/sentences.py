"""Findings in plain words."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.series.contrasts import LEAST_PAST, SHORTEST
from fleetlens.series.profiles import profile
from fleetlens.text.lists import listing
from fleetlens.text.numbers import counted, number
from fleetlens.text.times import moment, stretch
from fleetlens.triage.categories import PLACES
from fleetlens.triage.rollouts import Rollout
from fleetlens.triage.symptoms import Symptom

_MOST_NAMED = 3
_listed = partial(listing, most=_MOST_NAMED, prose=True)
_VERBS = {"noisy": "became noisier", "steady": "became steadier", "flat": "went flat", "gap": "went silent"}
_VERBS["silent"] = _VERBS["gap"]
_TIME_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def finding(
    fleet: Fleet,
    symptom: Symptom,
    also: list[str],
    peers: np.ndarray,
    explanations: pd.DataFrame,
    change: tuple[str, str, str] | None,
) -> str:
    """What happened to which hosts and when, what they share, and the other metrics that show it."""
    silent = symptom.kind in ("silent", "gap", "absent")
    subject = None if _is_unnamed(fleet) else symptom.metric
    if silent and also:
        subject = _listed([symptom.metric, *also]) if len(also) + 1 < len(fleet.metrics) else "every metric"
    hosts = _hosts(fleet, symptom)
    if symptom.kind == "absent":
        parts = [f"{hosts} sent no data at all"]
    elif symptom.onset is None:
        parts = [_difference(fleet, symptom, peers, subject, hosts)]
    else:
        parts = [_event(fleet, symptom, subject, hosts) + _timing(fleet, symptom, symptom.onset, subject)]
    if change:
        parts.append("{} went from {} to {}".format(*change))
    # What under half of the hosts share would be read as the cause of them all.
    elif len(explanations) and 2 * explanations["matched"][0] >= len(symptom.rows):
        parts.append(_cause(explanations.iloc[0], len(symptom.rows)))
    if also and not silent:
        parts.append(f"{_listed(also)} {'shows' if len(also) == 1 else 'show'} it too")
    return "; ".join(parts)


def checked(fleets: list[Fleet], between: slice | None) -> str:
    """What a lack of findings rules out, in a fleet and those related to it."""

    def subject(fleet: Fleet) -> str:
        few = len(fleet.metrics) <= _MOST_NAMED
        metrics = _listed(fleet.metrics) if few else counted(len(fleet.metrics), "metric")
        return f"{'' if _is_unnamed(fleet) else f'{metrics} on '}{counted(len(fleet), fleet.member)}"

    fleet, text = fleets[0], f"Checked {' and '.join(map(subject, fleets))}"
    if not fleet.ordered or not len(fleet.times):
        return f"{text} for counts unlike the others'."
    when = stretch(fleet, *(between or slice(None)).indices(len(fleet.times))[:2])
    odd = f"odd {fleet.member}s"
    if len(fleet.times) < LEAST_PAST + SHORTEST:
        return f"{text}, {when}, for silence and {odd}. There are too few steps to see a rise or a fall."
    if fleet.watches:
        return f"{text}, {when} {fleet.receipt.zone}, for changes large enough to matter."
    return f"{text}, {when}, for rises, falls, leaks, noise, flat lines, silence and {odd}."


def rollout(fleet: Fleet, one: Rollout) -> str:
    """Such as "20 checkout hosts were replaced from 14:00 to 14:20; image went from v1 to v2"."""
    count = len(one.rows)
    hosts = counted(count, f"{one.role} {fleet.member}".strip())
    if one.constant:
        text = f"{one.role} {fleet.member}s come and go: {count:,} were replaced".strip()
    else:
        when = f"{'at' if one.start == one.last else 'from'} {stretch(fleet, one.start, one.last + 1)}"
        text = f"{hosts} {'was' if count == 1 else 'were'} replaced {when}"
    return text + ("; {} went from {} to {}".format(*one.change) if one.change else "")


def _hosts(fleet: Fleet, symptom: Symptom) -> str:
    count, new = len(symptom.rows), "new " if symptom.shape == "rollout" else ""
    if count < _MOST_NAMED:
        return _listed(fleet.ids[symptom.rows].tolist())
    everyone = count == len(fleet if symptom.among is None else symptom.among)
    return f"{'all ' if everyone else ''}{count:,} {new}{fleet.member}s"


def _event(fleet: Fleet, symptom: Symptom, subject: str | None, hosts: str) -> str:
    before, after = _amounts(fleet, symptom)
    verb = _VERBS.get(symptom.kind, symptom.kind)
    if symptom.shape == "sawtooth":
        verb = "keeps rising" if subject or len(symptom.rows) == 1 else "keep rising"
    elif symptom.shape == "ramp":
        verb += " gradually"
    if symptom.kind in ("rose", "fell"):
        verb += f" from {before} to {after}"
    elif symptom.kind in ("noisy", "steady"):
        verb += f", from ±{before} to ±{after} a step,"
    elif symptom.kind == "flat":
        verb += f" at {after}" if len(symptom.rows) == 1 or symptom.size.after == 0 else ""
    return _clause(subject, verb, hosts)


def _timing(fleet: Fleet, symptom: Symptom, onset: int, subject: str | None) -> str:
    start, verb = moment(fleet, onset), "is" if subject or len(symptom.rows) == 1 else "are"
    if symptom.shape == "sawtooth":
        return f" and dropping back, {f'since {start}' if onset else 'throughout'}"
    if symptom.end is not None:
        return f" from {start} until {moment(fleet, symptom.end)}"
    if symptom.last_onset is not None:
        text = f" one after another from {stretch(fleet, onset, symptom.last_onset + 1)}"
    elif symptom.shape in ("ramp", "newcomers"):
        text = f" since {start}" if onset else " throughout"
    else:
        text = f" at {start}"
    if symptom.size.steps_left is not None:
        limit = "full" if symptom.kind == "rose" else "used up"
        return f"{text}, and {verb} {limit} in about {_time_span(fleet, symptom.size.steps_left)}"
    still = symptom.size.lasts and symptom.kind in ("rose", "fell") and symptom.shape != "ramp"
    return f"{text}, and {verb} still {'up' if symptom.kind == 'rose' else 'down'}" if still else text


def _amounts(fleet: Fleet, symptom: Symptom) -> tuple[str, str]:
    unit = fleet.units.get(symptom.metric, "")
    before, after = (number(np.nan if value is None else value, unit) for value in symptom.size[:2])
    return before, after


def _time_span(fleet: Fleet, steps: float) -> str:
    if not fleet.receipt.step_seconds:
        return counted(max(round(steps), 1), "step")
    seconds = steps * fleet.receipt.step_seconds
    name, length = next((unit for unit in _TIME_UNITS if seconds >= 2 * unit[1]), _TIME_UNITS[-1])
    return counted(max(round(seconds / length), 1), name)


def _is_unnamed(fleet: Fleet) -> bool:
    """Whether the only metric is merely called after its file, for want of a name."""
    stems = [Path(source).name.removesuffix(".gz").rsplit(".", 1)[0] for source in fleet.receipt.sources]
    return len(fleet.metrics) == 1 and fleet.metrics[0] in (*stems, "data", "value")


def _clause(subject: str | None, verb: str, hosts: str) -> str:
    return f"{hosts} {verb}" if subject is None else f"{subject} {verb} on {hosts}"


def _difference(fleet: Fleet, symptom: Symptom, peers: np.ndarray, subject: str | None, hosts: str) -> str:
    if symptom.shape == "strays" and len(symptom.rows) > 1:
        if subject is None:
            return f"{hosts} are each unlike any other {fleet.member}"
        return f"{subject} is unlike any other {fleet.member}'s on each of {hosts}"
    if fleet.ordered:
        usual, own = _amounts(fleet, symptom)
        side = "high" if (symptom.size.after or 0) > (symptom.size.before or 0) else "low"
        verb = "run" if subject is None and len(symptom.rows) > 1 else "runs"
        return f"{_clause(subject, f'{verb} {side}', hosts)} ({own} against {usual} on like {fleet.member}s)"
    values = fleet.values(symptom.metric)
    gaps = np.nan_to_num(profile(values, symptom.rows).median - profile(values, peers).median)
    columns = np.argsort(-np.abs(gaps), kind="stable")[:_MOST_NAMED]
    columns = columns[gaps[columns] * np.sign(gaps[columns[0]]) >= abs(gaps[columns[0]]) / 10]
    verb = f"{'is' if len(columns) == 1 else 'are'} {'high' if gaps[columns[0]] > 0 else 'low'}"
    text = _clause(_listed(fleet.times[columns].tolist()), verb, hosts)
    return text if subject is None else f"{subject}: {text}"


def _cause(best: Any, n_rows: int) -> str:
    matched, holds = int(best["matched"]), int(best["matched"] + best["fine"])
    who = f"{matched:,}" if matched < n_rows else "both" if n_rows == 2 else "all"
    (name, value), *more = best["condition"].items()
    if not more and str(name).lower() in PLACES and isinstance(value, str | int):
        named = value if str(value).lower().startswith(str(name).lower()) else f"{name} {value}"
        place = f"{'on' if str(name).lower() == 'node' else 'in'} {named}"
        text = f"{who} are {place}, which holds {holds:,}"
    else:
        fine = int(best["fine"])
        rest = f"as {'does' if fine == 1 else 'do'} {counted(fine, 'other')}" if fine else "as no others do"
        text = f"{who} have {best['text']}, {rest}"
    rivals = [rival for rival in best["alike"] if rival.count(" and ") <= len(more)]
    return f"{text} ({rivals[0]} fits as well)" if rivals else text
