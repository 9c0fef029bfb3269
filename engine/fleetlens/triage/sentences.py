"""Findings in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.receipt import counted
from fleetlens.summaries.profiles import profile
from fleetlens.triage.leads import Lead
from fleetlens.wording import moment, number

_MOST_NAMED = 3
_PLACES = {"rack", "zone", "cluster", "region", "datacenter", "datacentre", "dc", "site", "row", "namespace"}


def sentence(fleet: Fleet, metric: str, lead: Lead, explanations: pd.DataFrame, also: list[str]) -> str:
    """What happened to which hosts and when, what they share, and the other metrics that show it."""
    text = _event(fleet, metric, lead, also)
    if len(explanations):
        text += f"; {_cause(explanations.iloc[0], len(lead.rows))}"
    if also and lead.kind not in ("silent", "gap", "absent"):
        text += f"; {_listed(also)} {'shows' if len(also) == 1 else 'show'} it too"
    return text


def _event(fleet: Fleet, metric: str, lead: Lead, also: list[str]) -> str:
    few = len(lead.rows) < _MOST_NAMED
    hosts = _listed(fleet.ids[lead.rows].tolist()) if few else counted(len(lead.rows), "host")
    if lead.kind == "absent":
        return f"{hosts} sent no data at all"
    if lead.onset is None:
        return _difference(fleet, metric, lead, hosts)
    when = moment(fleet, lead.onset)
    when = f"at {when}" if lead.end is None else f"from {when} until {moment(fleet, lead.end)}"
    if lead.kind in ("silent", "gap"):
        what = _listed([metric, *also]) if len(also) + 1 < len(fleet.metrics) or not also else "every metric"
        return f"{what} went silent on {hosts}{' ' if lead.together else ', the first '}{when}"
    if lead.kind == "flat":
        return f"{metric} went flat on {hosts} {when}"
    if lead.gradual:
        way = "up" if lead.kind == "rose" else "down"
        return f"{metric} drifted {way} on {hosts} from {moment(fleet, lead.onset)}"
    return f"{metric} {lead.kind}{'' if few else ' together'} on {hosts} {when}"


def _difference(fleet: Fleet, metric: str, lead: Lead, hosts: str) -> str:
    if not lead.together and len(lead.rows) > 1:
        return f"{metric} is unlike any other host's on each of {hosts}"
    values, unit = fleet.values(metric), fleet.units.get(metric, "")
    own, usual = profile(values, lead.rows), profile(values, lead.peers)
    gaps = np.nan_to_num(own.median - usual.median)
    if not fleet.ordered:
        columns = np.argsort(-np.abs(gaps), kind="stable")[:_MOST_NAMED]
        columns = columns[gaps[columns] * np.sign(gaps[columns[0]]) >= abs(gaps[columns[0]]) / 10]
        names, verb = _listed(fleet.times[columns].tolist()), "is" if len(columns) == 1 else "are"
        return f"{metric}: {names} {verb} {'high' if gaps[columns[0]] > 0 else 'low'} on {hosts}"
    if abs(np.median(gaps)) < 0.7 * np.abs(gaps).mean():
        return f"{metric} follows a course of its own on {hosts}"
    levels = f"{number(own.typical, unit)} against {number(usual.typical, unit)} on the most similar hosts"
    return f"{metric} runs {'high' if np.median(gaps) > 0 else 'low'} on {hosts} ({levels})"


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
