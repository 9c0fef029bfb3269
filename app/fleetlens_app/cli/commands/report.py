"""`fleetlens report`: the findings and groups as one offline HTML file."""

from argparse import Namespace

from fleetlens.analysis.selection import select_finding
from fleetlens.text.lists import printable
from fleetlens_app.cases.exports import html_report
from fleetlens_app.cases.links import Notes
from fleetlens_app.cases.snapshot import take_snapshot
from fleetlens_app.cli.arguments import source_of
from fleetlens_app.cli.commands.output import Output
from fleetlens_app.dataset import Dataset
from fleetlens_app.storage import write_whole


def run(arguments: Namespace) -> Output:
    source, path = source_of(arguments), arguments.output
    if path.exists() and any(path.samefile(file) for file in source.files() if file.exists()):
        raise ValueError(f"The report would overwrite its own data, {path.name}.")
    dataset = Dataset(source)
    selection = None if dataset.one_machine else select_finding(dataset)
    snapshot = take_snapshot(dataset, selection, Notes(arguments.title))
    snapshot["selection"] = None  # nobody has selected anything
    write_whole(path, html_report(snapshot).encode())
    sentences = [finding["title"] for finding in snapshot["findings"] or []]
    sentences += (
        ["{when}: {sentence}".format_map(event) for event in snapshot["host"]["events"]]
        if snapshot["host"]
        else []
    )
    lines = [
        *map(printable, sentences or [f"{snapshot['verdict']} {snapshot['checked'] or ''}".strip()]),
        "",
        f"Wrote {path}",
    ]
    return Output("\n".join(lines), {"report": str(path), "findings": sentences})
