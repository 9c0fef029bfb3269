"""Files to take away."""

import re
from collections.abc import Iterable
from typing import Any

from fleetlens.analysis.levels import label_table
from fleetlens.analysis.regimes import OpenHost
from fleetlens.analysis.selection import Selection
from fleetlens.export.selector import selector_for
from fleetlens.export.tables import spreadsheet_csv
from fleetlens.text.lists import listing, printable
from fleetlens.text.numbers import counted
from fleetlens_app.cases.links import Notes
from fleetlens_app.cases.snapshot import selector_of, subjects_of, take_snapshot
from fleetlens_app.dataset import Dataset
from fleetlens_app.rendering import render

EXPORTS = {
    "hosts.txt": "Host list",
    "selector.promql": "PromQL selector",
    "labels.csv": "Labels (CSV)",
    "labels.parquet": "Labels (Parquet)",
    "summary.md": "Markdown summary",
    "report.html": "HTML report",
}
DOCUMENTS = ("summary.md", "report.html")  # which one machine has too
_MOST_LISTED = 50
# What could start markup, a link, a mention or a table cell.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_{}\[\]<>()#+\-!|~&$@=]|(?<=www)\.|:(?=\D)|^\s*\d+\.")


def export(
    name: str, dataset: Dataset, selection: Selection | None, notes: Notes, host: OpenHost | None = None
) -> bytes:
    """The contents of one of `EXPORTS`."""
    if name in DOCUMENTS:
        return export_saved(name, take_snapshot(dataset, selection, notes, host))
    if not selection:
        raise ValueError("One machine has no hosts to list or label.")
    if name.startswith("labels."):
        table = label_table(selection.level, notes.names, selection.mask)
        return spreadsheet_csv(table) if name == "labels.csv" else table.to_parquet(index=False)
    fleet, rows = selection.level.fleet, selection.rows
    return selector_for(fleet, rows).encode() if name == "selector.promql" else _host_list(fleet.ids[rows])


def export_saved(name: str, snapshot: dict[str, Any], place: int = 0) -> bytes:
    """A document from a snapshot alone, or the hosts or the selector at a ``place`` among its subjects."""
    if name in DOCUMENTS:
        return (markdown_summary(snapshot) if name == "summary.md" else html_report(snapshot)).encode()
    subject = subjects_of(snapshot)[place]
    return (
        (selector_of(subject) or "").encode() if name == "selector.promql" else _host_list(subject["hosts"])
    )


def _host_list(hosts: Iterable[str]) -> bytes:
    return "".join(printable(host) + "\n" for host in hosts).encode()


def html_report(snapshot: dict[str, Any]) -> str:
    """One file that asks nothing of the network."""
    return render("report.html", snapshot=snapshot, selector_of=selector_of)


def markdown_summary(snapshot: dict[str, Any]) -> str:
    parts = [f"# {_plain(snapshot['title'])}"]
    parts += [
        "\\\n".join(map(_plain, paragraph.strip().splitlines()))
        for paragraph in snapshot["notes"].split("\n\n")
    ]
    if snapshot["selection"]:
        parts += ["## Selection", _subject(snapshot["selection"])]
    if (findings := snapshot["findings"]) is not None:
        calm = _plain(
            f"{snapshot.get('verdict', 'Nothing unusual.')} {snapshot.get('checked') or ''}".strip()
        )
        parts += ["## Findings", "\n\n".join(map(_subject, findings)) or calm]
        parts += [_plain(f"Context: {sentence}") for sentence in snapshot.get("context", [])]
    if host := snapshot["host"]:
        events = (_plain("{when}, regime {regime}: {sentence}".format_map(event)) for event in host["events"])
        listed = "\n".join(f"- {event}" for event in events)
        parts += [f"## {_plain(host['name'])}", listed or _plain(host["rollout"] or "Nothing unusual.")]
    parts += ["## Data", "\n".join(f"- {label}: {_plain(text)}" for label, text in snapshot["receipt"])]
    return "\n\n".join(filter(None, parts)) + "\n"


def _subject(subject: dict[str, Any]) -> str:
    member = subject.get("member", "host")
    lines = ["### " + _plain(": ".join(filter(None, [subject["name"], subject["title"]]))), ""]
    for row in subject["explanations"]:
        n_others = row["fine"] + (troubled := row.get("troubled", 0))
        others = counted(n_others, f"other {member}") if n_others else f"no other {member}"
        others += f", {troubled:,} of them in a finding" if troubled else ""
        counts = f"matches {row['matched']:,} of these {subject['n_hosts']:,}, and {others}"
        alike = f" Cannot be told apart from {_plain('; '.join(row['alike']))}." if row["alike"] else ""
        lines.append(f"- **{_plain(row['text'])}**: {counts}.{alike}")
    listed = _plain(listing(subject["hosts"], _MOST_LISTED, total=subject["n_hosts"]))
    lines.append(f"- {counted(subject['n_hosts'], member)}: {listed}")
    if selector := selector_of(subject):
        lines += ["", "```promql", selector, "```"]  # one line that starts with a brace cannot end the fence
    return "\n".join(lines)


def _plain(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(lambda found: found[0][:-1] + "\\" + found[0][-1], printable(text.strip()))
