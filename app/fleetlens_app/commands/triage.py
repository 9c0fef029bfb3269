"""`fleetlens triage`: what changed, most pressing first."""

from argparse import Namespace
from typing import Any

import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.triage.findings import MOST_FINDINGS, Examination, Finding, examine
from fleetlens.wording import printable
from fleetlens_app.arguments import source_of
from fleetlens_app.commands.output import Output, json_time
from fleetlens_app.state.expected import listing

_FOUND = 3  # the exit status


def run(arguments: Namespace) -> Output:
    fleet = source_of(arguments).read()
    examination = examine(
        fleet,
        arguments.at,
        between=arguments.between,
        sensitivity=arguments.sensitivity,
        most=2 * MOST_FINDINGS,
    )
    output = describe(fleet, examination)
    return output._replace(status=_FOUND if arguments.exit_code and output.data["findings"] else 0)


def describe(fleet: Fleet, examination: Examination) -> Output:
    """The findings, with those that the team expects set apart."""
    listed = listing(fleet, examination.findings)
    news, expected = list(listed.news.values()), [finding for finding, _ in listed.expected.values()]
    lines = [f"{rank}. {finding.sentence}" for rank, finding in enumerate(news, 1)]
    lines = lines or [f"Nothing unusual. {examination.checked}"]
    lines += [f"Context: {sentence}" for sentence in examination.context]
    lines += [f"Expected: {finding.sentence}" for finding in expected]
    data = {
        "findings": [_plain(fleet, finding) for finding in news],
        "expected": [_plain(fleet, finding) for finding in expected],
        "context": examination.context,
        "checked": examination.checked,
    }
    return Output("\n".join(map(printable, lines)), data)


def plain_explanations(explanations: pd.DataFrame) -> list[dict[str, Any]]:
    return explanations.drop(columns="condition").to_dict("records")


def _plain(fleet: Fleet, finding: Finding) -> dict[str, Any]:
    onset, end = (None if step is None else json_time(fleet, step) for step in (finding.onset, finding.end))
    fields = {
        name: getattr(finding, name)
        for name in ("id", "kind", "metric", "hosts", "before", "after", "sentence")
    }
    return fields | {"onset": onset, "end": end, "explanations": plain_explanations(finding.explanations)}
