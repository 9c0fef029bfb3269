"""The findings that the team has marked as expected. They are kept in the file of saved cases."""

import json
from contextlib import suppress
from datetime import UTC, datetime

from fleetlens.analysis.expected import Expectation, Mark
from fleetlens.triage.results import Finding
from fleetlens_app.storage import cases_path, open_database

_SCHEMA = """
CREATE TABLE IF NOT EXISTS expected (
    id INTEGER PRIMARY KEY,
    marked_at TEXT NOT NULL,
    author TEXT NOT NULL,
    expectation TEXT NOT NULL
)"""


def mark(finding: Finding, author: str) -> None:
    row = datetime.now(UTC).isoformat(timespec="seconds"), author, json.dumps(Expectation.of(finding))
    with open_database(cases_path(), "The finding was not marked") as database:
        database.execute(_SCHEMA)
        database.execute("INSERT INTO expected VALUES (NULL, ?, ?, ?)", row)


def unmark(marks: list[Mark]) -> None:
    with open_database(cases_path(), "The mark was not taken back") as database:
        database.executemany(
            "DELETE FROM expected WHERE id = ? AND marked_at = ?", [each[:2] for each in marks]
        )


def stored_marks() -> list[Mark]:
    if cases_path().exists():
        # With no marks yet, or none that can be read, nothing is hidden.
        with suppress(ValueError, TypeError), open_database(cases_path(), "No marks") as database:
            rows = database.execute("SELECT * FROM expected").fetchall()
            return [
                Mark(number, at, author, Expectation(*json.loads(text))) for number, at, author, text in rows
            ]
    return []
