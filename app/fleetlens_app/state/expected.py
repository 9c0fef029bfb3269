"""The findings that the team has marked as expected. They are kept in the file of saved cases."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from fleetlens.fleet import Fleet
from fleetlens.triage.expected import Expectation
from fleetlens.triage.findings import MOST_FINDINGS, Finding
from fleetlens_app.storage import cases_path, open_database

_SCHEMA = """
CREATE TABLE IF NOT EXISTS expected (
    id INTEGER PRIMARY KEY,
    marked_at TEXT NOT NULL,
    author TEXT NOT NULL,
    expectation TEXT NOT NULL
)"""


class Mark(NamedTuple):
    id: int
    marked_at: str
    author: str
    expectation: Expectation


class Listing(NamedTuple):
    """Findings by their rank among all that were found."""

    news: dict[int, Finding]
    expected: dict[int, tuple[Finding, list[Mark]]]


def mark(fleet: Fleet, finding: Finding, author: str) -> None:
    row = datetime.now(UTC).isoformat(timespec="seconds"), author, json.dumps(Expectation.of(fleet, finding))
    with open_database(cases_path(), "The finding was not marked") as database:
        database.execute(_SCHEMA)
        database.execute("INSERT INTO expected VALUES (NULL, ?, ?, ?)", row)


def unmark(marks: list[Mark]) -> None:
    with open_database(cases_path(), "The mark was not taken back") as database:
        database.executemany(
            "DELETE FROM expected WHERE id = ? AND marked_at = ?", [each[:2] for each in marks]
        )


def listing(fleet: Fleet, findings: list[Finding]) -> Listing:
    """The findings, with the expected ones folded away."""
    marks = _marks() if findings else []
    covering = [[each for each in marks if each.expectation.covers(fleet, finding)] for finding in findings]
    news = [rank for rank, found in enumerate(covering) if not found][:MOST_FINDINGS]
    expected = {rank: (findings[rank], found) for rank, found in enumerate(covering) if found}
    return Listing({rank: findings[rank] for rank in news}, expected)


def _marks() -> list[Mark]:
    if cases_path().exists():
        # With no marks yet, or none that can be read, nothing is hidden.
        with suppress(ValueError, TypeError), open_database(cases_path(), "No marks") as database:
            rows = database.execute("SELECT * FROM expected").fetchall()
            return [
                Mark(number, at, author, Expectation(*json.loads(text))) for number, at, author, text in rows
            ]
    return []
