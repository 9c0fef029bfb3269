"""A triage in plain data, which outlives its source. Saved cases, the report and the summary all show this.

Its shape is part of the saved cases' format.
"""

from typing import Any

import numpy as np

from fleetlens.analysis import regimes
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.levels import Level
from fleetlens.analysis.regimes import Host, OpenHost, Regimes
from fleetlens.analysis.selection import Selection, heeding_findings
from fleetlens.export.colours import colour
from fleetlens.export.selector import promql_selector, selector_for
from fleetlens.series.pixels import value_range
from fleetlens.series.profiles import most_typical
from fleetlens.series.sampling import evenly
from fleetlens.text.lists import listing
from fleetlens.text.numbers import counted, number
from fleetlens.text.regimes import regime_name, regime_title, strongest_dependencies
from fleetlens.text.times import moments, stretch
from fleetlens.triage.results import Finding
from fleetlens_app.cases.links import Notes
from fleetlens_app.dataset import Dataset
from fleetlens_app.rendering import spark_line

_LINES_DRAWN, _POINTS_DRAWN = 12, 500
_EXPLANATION_COLUMNS = ["text", "matched", "fine", "troubled", "troubles", "unexplained", "alike"]
_COMPARISONS = {"shape": "shape alone", "change": "change from baseline"}


def take_snapshot(
    dataset: Dataset, selection: Selection | None, notes: Notes, host: OpenHost | None = None
) -> dict[str, Any]:
    """The findings, the selection with its level's groups, and the open host. One machine is always open."""
    receipt = dataset.fleet.receipt
    if dataset.one_machine and not host:
        host = OpenHost(regimes.one_host(dataset, dataset.fleet.ids[0]))
    listed = selection.listing.news if selection else []
    subjects = [
        _subject(
            dataset.of(finding.fleet.member),
            finding.sentence,
            finding.metric,
            finding._replace(
                explanations=heeding_findings(
                    dataset.of(finding.fleet.member), finding.explanations, finding.rows, listed
                )
            ),
            notes,
        )
        for finding in listed
        if selection
    ]
    is_listed = selection and listed and listed[0] is selection.finding
    return {
        "title": notes.title or ", ".join(receipt.sources),
        "notes": notes.text,
        "member": (selection.level.fleet if selection else dataset.fleet).member,
        "verdict": selection.listing.verdict if selection else "Nothing unusual.",
        "names": sorted(set(notes.names.values())),
        "receipt": receipt.lines(),
        "findings": None if dataset.one_machine else subjects,
        "checked": selection and selection.listing.checked,
        "context": selection.listing.context if selection else [],
        "host": host and _host(host, notes),
        "selection": None
        if not selection or is_listed
        else _subject(
            selection.level.scope.analysis, _placed(selection), selection.level.metric, selection, notes
        ),
        "groups": selection and _groups(selection, notes),
    }


def subjects_of(snapshot: dict[str, Any]) -> list[dict[str, Any]]:
    """Its sets of hosts: the findings, then the selection."""
    return [*(snapshot["findings"] or []), *filter(None, [snapshot["selection"]])]


def selector_of(subject: dict[str, Any]) -> str | None:
    """It is stored if the names do not give it. Format 1 stored it always, or None past 2,000 hosts."""
    if "selector" in subject:
        return subject["selector"]
    return promql_selector(subject["hosts"], subject["host_label"])


def _placed(selection: Selection) -> str:
    """Its title, with the drill path and the grouping, without which "Group 2" names nothing."""
    level = selection.level
    title = " › ".join([*(step.scope.title for step in level.path[1:]), selection.title])
    return f"{title}, by {_compared(level)}"


def _compared(level: Level) -> str:
    settings = level.settings
    window = settings.window and stretch(level.fleet, *settings.window)
    details = ", ".join(filter(None, [_COMPARISONS.get(settings.compare), window]))
    metrics = listing(settings.metrics, prose=True)
    return f"{metrics} ({details})" if details else metrics


def _subject(
    analysis: FleetAnalysis, title: str, metric: str, hosts: Finding | Selection, notes: Notes
) -> dict[str, Any]:
    fleet = analysis.fleet
    values, unit, last = fleet.values(metric), fleet.units.get(metric, ""), len(fleet.times) - 1
    own = values[evenly(hosts.rows, _LINES_DRAWN)]
    peers = values[most_typical(values, hosts.peers, _LINES_DRAWN)]
    scale = value_range(np.vstack([own, peers]))
    return {
        "title": title,
        "name": notes.names.get(analysis.key_of(hosts.rows), ""),
        "metric": metric,
        "n_hosts": len(hosts.rows),
        "hosts": fleet.ids[hosts.rows].tolist(),
        "member": fleet.member,
        "host_label": fleet.receipt.host_label,
        **({} if fleet.identity is None else {"selector": selector_for(fleet, hosts.rows)}),
        "explanations": hosts.explanations[_EXPLANATION_COLUMNS].to_dict("records"),
        "chart": {
            "lines": [spark_line(series, scale, _POINTS_DRAWN) for series in own],
            "peers": [spark_line(series, scale, _POINTS_DRAWN) for series in peers],
            "range": [number(value, unit) for value in scale],
            "times": moments(fleet, [0, last]),
            "onset": None if hosts.onset is None else hosts.onset / max(last, 1),
        },
    }


def _host(opened: OpenHost, notes: Notes) -> dict[str, Any]:
    host, fitted = opened.host, opened.regimes()
    review = None if host.members else regimes.judge(host, fitted, opened.reference).review
    events = review.events if review else []
    names = [regime_title(each.number, notes.names.get(each.key)) for each in fitted.traces]
    return {
        "name": f"Regimes of {host.name}" if host.members else host.name,
        "rollout": _rollout(host, fitted) if host.members else None,
        "unlisted": review.n_events - len(events) if review else 0,
        "events": [
            {
                "when": stretch(host.fleet, event.start, event.stop),
                "regime": names[event.regime],
                "sentence": event.sentence,
            }
            for event in events
        ],
        "regimes": [
            {
                "name": name,
                "share": float(np.mean(fitted.labels == label)),
                "dependencies": strongest_dependencies(graph.edges),
            }
            for label, (name, graph) in enumerate(zip(names, fitted.graphs, strict=True))
        ],
    }


def _rollout(group: Host, fitted: Regimes) -> str:
    hosts = counted(
        len(group.members), "sampled " * (len(group.members) < group.n_hosts) + group.fleet.member
    )
    latest, entries = regimes.rollout(group, fitted)
    if latest is not None and len(fitted.numbers) == 1:
        return f"One regime holds for {hosts} throughout."
    steps = [step for step in entries.values() if step is not None]
    when = stretch(group.fleet, min(steps), max(steps) + 1)
    change = "changed" if latest is None else f"entered regime {regime_name(latest)}"
    return f"{len(steps)} of {hosts} {change}: {when}."


def _groups(selection: Selection, notes: Notes) -> dict[str, Any]:
    level = selection.level
    scale = value_range(np.array([group.profile.median for group in level.groups.values()]))
    return {
        "of": " › ".join(step.scope.title for step in level.path),
        "metric": _compared(level),
        "rows": [
            {
                "name": notes.names.get(group.trace.key, group.name),
                "colour": colour(group.number),
                "size": group.trace.size,
                "typical": level.typical(group),
                "line": spark_line(group.profile.median, scale),
            }
            for group in level.groups.values()
        ],
    }
