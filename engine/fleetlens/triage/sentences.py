"""Findings in plain words."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.receipt import counted
from fleetlens.summaries.profiles import profile
from fleetlens.triage.leads import Lead
from fleetlens.wording import moment, number

_MOST_NAMED = 3
_VERBS = {
    "rose": "rose",
    "fell": "fell",
    "noisy": "became noisier",
    "steady": "became steadier",
    "flat": "went flat",
    "silent": "went silent",
    "gap": "went silent",
}
_PLACES = {"rack", "zone", "cluster", "region", "datacenter", "datacentre", "dc", "site", "row", "namespace"}


def sentence(fleet: Fleet, metric: str, lead: Lead, explanations: pd.DataFrame, also: list[str]) -> str:
    """What happened to which hosts and when, what they share, and the other metrics that show it."""
    text = _event(fleet, metric, lead, also)
    # What under half of the hosts share would be read as the cause of them all.
    if len(explanations) and 2 * explanations["matched"][0] >= len(lead.rows):
        text += f"; {_cause(explanations.iloc[0], len(lead.rows))}"
    if also and lead.kind not in ("silent", "gap", "absent"):
        text += f"; {_listed(also)} {'shows' if len(also) == 1 else 'show'} it too"
    return text


def _event(fleet: Fleet, metric: str, lead: Lead, also: list[str]) -> str:
    few = len(lead.rows) < _MOST_NAMED
    hosts = _listed(fleet.ids[lead.rows].tolist()) if few else counted(len(lead.rows), "host")
    if lead.kind == "absent":
        return f"{hosts} sent no data at all"
    subject = None if _is_unnamed(fleet) else metric
    if lead.onset is None:
        return _difference(fleet, metric, lead, subject, hosts)
    start, verb = moment(fleet, lead.onset), _VERBS[lead.kind]
    when = f"at {start}" if lead.end is None else f"from {start} until {moment(fleet, lead.end)}"
    if lead.kind in ("silent", "gap") and also:
        subject = _listed([metric, *also]) if len(also) + 1 < len(fleet.metrics) else "every metric"
    elif lead.kind in ("rose", "fell") and lead.gradual:
        verb, when = f"drifted {'up' if lead.kind == 'rose' else 'down'}", f"from {start}"
        when = "throughout" if lead.together and not lead.onset else when
    elif lead.kind in ("rose", "fell") and lead.together and not few:
        verb += " together"
    return f"{_clause(subject, verb, hosts)}{' ' if lead.together else ', the first '}{when}"


def _is_unnamed(fleet: Fleet) -> bool:
    """Whether the only metric is merely called after its file, for want of a name."""
    stems = [Path(source).name.removesuffix(".gz").rsplit(".", 1)[0] for source in fleet.receipt.sources]
    return len(fleet.metrics) == 1 and fleet.metrics[0] in (*stems, "data", "value")


def _clause(subject: str | None, verb: str, hosts: str) -> str:
    return f"{hosts} {verb}" if subject is None else f"{subject} {verb} on {hosts}"


def _difference(fleet: Fleet, metric: str, lead: Lead, subject: str | None, hosts: str) -> str:
    if not lead.together and len(lead.rows) > 1:
        if subject is None:
            return f"{hosts} are each unlike any other host"
        return f"{subject} is unlike any other host's on each of {hosts}"
    values, unit = fleet.values(metric), fleet.units.get(metric, "")
    own, usual = profile(values, lead.rows), profile(values, lead.peers)
    gaps = np.nan_to_num(own.median - usual.median)
    if not fleet.ordered:
        columns = np.argsort(-np.abs(gaps), kind="stable")[:_MOST_NAMED]
        columns = columns[gaps[columns] * np.sign(gaps[columns[0]]) >= abs(gaps[columns[0]]) / 10]
        verb = f"{'is' if len(columns) == 1 else 'are'} {'high' if gaps[columns[0]] > 0 else 'low'}"
        text = _clause(_listed(fleet.times[columns].tolist()), verb, hosts)
        return text if subject is None else f"{subject}: {text}"
    plural = subject is None and len(lead.rows) > 1
    if abs(np.median(gaps)) < 0.7 * np.abs(gaps).mean():
        verb = "follow a course of their own" if plural else "follows a course of its own"
        return _clause(subject, verb, hosts)
    verb = f"{'run' if plural else 'runs'} {'high' if np.median(gaps) > 0 else 'low'}"
    levels = f"{number(own.typical, unit)} against {number(usual.typical, unit)} on the most similar hosts"
    return f"{_clause(subject, verb, hosts)} ({levels})"


def _cause(best: Any, n_rows: int) -> str:
    matched, holds = int(best["matched"]), int(best["matched"] + best["fine"])
    who = f"{matched:,}" if matched < n_rows else "both" if n_rows == 2 else "all"
    (name, value), *more = best["condition"].items()
    if not more and str(name).lower() in _PLACES and isinstance(value, str | int):
        text = f"{who} are in {name} {value}, which holds {holds:,}"
    else:
        fine = int(best["fine"])
        rest = f"as {'does' if fine == 1 else 'do'} {counted(fine, 'other')}" if fine else "as no others do"
        text = f"{who} have {best['text']}, {rest}"
    rivals = [rival for rival in best["alike"] if rival.count(" and ") <= len(more)]
    return f"{text} ({rivals[0]} fits as well)" if rivals else text


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
