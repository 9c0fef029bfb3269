"""A triage in plain data, which outlives its source. Saved cases, the report and the summary all show this.

Its shape is part of the saved cases' format.
"""

from typing import Any

import numpy as np

from fleetlens.handover.selector import promql_selector
from fleetlens.summaries.lines import value_range
from fleetlens.summaries.profiles import evenly
from fleetlens.triage.findings import Finding
from fleetlens.wording import moments, number
from fleetlens_app.rendering import spark_line
from fleetlens_app.state.dataset import Dataset
from fleetlens_app.state.notebook import Notes
from fleetlens_app.state.selection import ByFinding, Selection

_MOST_HOSTS = 2000
_LINES_DRAWN, _POINTS_DRAWN = 12, 500
_EXPLANATION_COLUMNS = ["text", "matched", "fine", "unexplained", "alike"]


def take_snapshot(dataset: Dataset, selection: Selection | None, notes: Notes) -> dict[str, Any]:
    """The findings and, with a selection, its level's groups and the selection itself."""
    receipt = dataset.fleet.receipt
    subjects = [
        _subject(dataset, finding.sentence, finding.metric, finding, notes) for finding in dataset.findings
    ]
    return {
        "title": notes.title or ", ".join(receipt.sources),
        "notes": notes.text,
        "names": sorted(set(notes.names.values())),
        "receipt": receipt.lines(),
        "findings": subjects,
        "selection": None
        if not selection or isinstance(selection.pick, ByFinding)
        else _subject(dataset, selection.title, selection.level.settings.metric, selection, notes),
        "groups": selection and _groups(selection, notes),
    }


def _subject(
    dataset: Dataset, title: str, metric: str, hosts: Finding | Selection, notes: Notes
) -> dict[str, Any]:
    fleet = dataset.fleet
    values, unit, last = fleet.values(metric), fleet.units.get(metric, ""), len(fleet.times) - 1
    own, peers = (values[evenly(rows, _LINES_DRAWN)] for rows in (hosts.rows, hosts.peers))
    scale = value_range(np.vstack([own, peers]))
    names = fleet.ids[hosts.rows[:_MOST_HOSTS]].tolist()
    return {
        "title": title,
        "name": notes.name_of(hosts.rows),
        "metric": metric,
        "n_hosts": len(hosts.rows),
        "hosts": names,
        "selector": promql_selector(names, fleet.receipt.host_label)
        if len(names) == len(hosts.rows)
        else None,
        "explanations": hosts.explanations[_EXPLANATION_COLUMNS].to_dict("records"),
        "chart": {
            "lines": [spark_line(series, scale, _POINTS_DRAWN) for series in own],
            "peers": [spark_line(series, scale, _POINTS_DRAWN) for series in peers],
            "range": [number(value, unit) for value in scale],
            "times": moments(fleet, [0, last]),
            "onset": None if hosts.onset is None else hosts.onset / max(last, 1),
        },
    }


def _groups(selection: Selection, notes: Notes) -> dict[str, Any]:
    level = selection.level
    scale = value_range(np.array([group.profile.median for group in level.groups.values()]))
    return {
        "of": " › ".join(step.scope.title for step in level.path),
        "metric": level.settings.metric,
        "rows": [
            {
                "name": notes.names.get(group.key, group.name),
                "colour": group.colour,
                "size": group.size,
                "typical": number(group.profile.typical, level.unit),
                "line": spark_line(group.profile.median, scale),
            }
            for group in level.groups.values()
        ],
    }
