"""`fleetlens triage`: what changed, most pressing first."""

from argparse import Namespace
from typing import Any

import pandas as pd

from fleetlens.analysis.expected import Listing
from fleetlens.analysis.fleet import Question
from fleetlens.fleet import Fleet
from fleetlens.text.lists import printable
from fleetlens.text.times import step_at, steps_between
from fleetlens.triage.results import Finding
from fleetlens_app.cli.arguments import source_of
from fleetlens_app.cli.commands.output import Output, json_time
from fleetlens_app.dataset import Dataset

_FOUND, _MISSING = 3, 4  # exit statuses


def run(arguments: Namespace) -> Output:
    dataset = Dataset(source_of(arguments))
    fleet, steps = dataset.fleet, steps_between(dataset.fleet, arguments.between)
    at = None if arguments.at is None else step_at(fleet, arguments.at)
    question = Question(at, (steps.start, steps.stop) if steps else None, arguments.sensitivity)
    output = describe(fleet, dataset.listing(question))
    status = _FOUND if output.data["findings"] else _MISSING if fleet.receipt.warning else 0
    return output._replace(status=status if arguments.exit_code else 0)


def describe(fleet: Fleet, listing: Listing) -> Output:
    """The findings, with those that the team expects set apart."""
    news, expected = listing.news, [finding for finding, _ in listing.expected]
    lines = [f"{rank}. {finding.sentence}" for rank, finding in enumerate(news, 1)]
    lines = lines or [f"{listing.verdict} {listing.checked}"]
    lines += (
        [listing.checked] if news and fleet.watches else []
    )  # with the range and its zone, which nobody chose
    lines += [f"Context: {sentence}" for sentence in listing.context]
    lines += [f"Expected: {finding.sentence}" for finding in expected]
    data = {
        "findings": [_plain(fleet, finding) for finding in news],
        "expected": [_plain(fleet, finding) for finding in expected],
        "context": listing.context,
        "checked": listing.checked,
        "missing": fleet.receipt.warning or None,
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
    return fields | {
        "member": finding.fleet.member,
        "metrics": finding.metrics,
        "onset": onset,
        "end": end,
        "explanations": plain_explanations(finding.explanations),
    }
