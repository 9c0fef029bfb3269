"""Saved cases, in one SQLite file. No case is ever changed or erased, so no save can undo another."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from fleetlens.analysis.resemblance import Signature, resemblance
from fleetlens_app.storage import cases_path, open_database

FORMAT_VERSION = 2  # format 1 has the same table; `format_1` reads its views
_SCHEMA = """
CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    revises INTEGER REFERENCES cases,
    saved_at TEXT NOT NULL,
    author TEXT NOT NULL,
    title TEXT NOT NULL,
    notes TEXT NOT NULL,
    signatures TEXT NOT NULL,
    data_digest TEXT NOT NULL,
    view TEXT NOT NULL,
    snapshot TEXT NOT NULL
)"""
_IS_REMOVAL = "signatures = 'null'"  # an empty revision, which takes its case off the list
_LATEST = f"""
FROM cases WHERE NOT {_IS_REMOVAL} AND id NOT IN (SELECT revises FROM cases WHERE revises IS NOT NULL)
ORDER BY id DESC"""
_DAMAGED = "the file is damaged; restore it from a backup, or move it aside to start anew"


class Entry(NamedTuple):
    """A case as it is listed."""

    id: int
    saved_at: str
    author: str
    title: str
    notes: str


class Case(NamedTuple):
    entry: Entry
    data_digest: str
    view: dict[str, Any]
    snapshot: dict[str, Any]


class Cases:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or cases_path()

    def save(
        self,
        snapshot: dict[str, Any],
        view: dict[str, Any],
        signatures: list[Signature],
        *,
        data_digest: str,
        author: str = "",
        revises: int | None = None,
    ) -> int:
        """Add a case and return its id. It replaces, in the list, the one that it ``revises``."""
        texts = snapshot["title"], snapshot["notes"], json.dumps(signatures), data_digest
        return self._add("saved", revises, author, *texts, json.dumps(view), json.dumps(snapshot))

    def remove(self, number: int, author: str = "") -> None:
        """Take a case off the list, until `bring_back`."""
        self._add("removed", number, author, "", "", "null", "", "null", "null")

    def bring_back(self, number: int) -> None:
        with self._connect("The case was not brought back") as database:
            database.execute(f"DELETE FROM cases WHERE revises = ? AND {_IS_REMOVAL}", [number])

    def entries(self) -> list[Entry]:
        """The latest revision of each case, newest first. If two people revised one, both are there."""
        return [Entry(*row) for row in self._select(_LATEST)]

    def histories(self) -> list[list[Entry]]:
        """For each of `entries`, that entry and then the revisions before it, newest first."""
        latest = self.entries()  # first, so that a save in between adds nothing unknown
        earlier = {row[0]: (Entry(*row[:-1]), row[-1]) for row in self._select("FROM cases", "revises")}

        def history(number: int) -> Iterator[Entry]:
            while number in earlier:
                entry, revised = earlier[number]
                yield entry
                number = revised if revised and revised < number else 0

        return [list(history(entry.id)) for entry in latest]

    def open(self, number: int) -> Case:
        for *entry, digest, view, snapshot in self._select(
            "FROM cases WHERE id = ?", "data_digest, view, snapshot", number
        ):
            try:
                return Case(Entry(*entry), digest, json.loads(view), json.loads(snapshot))
            except ValueError:
                raise ValueError(f"That case cannot be read: {_DAMAGED} ({self.path.name}).") from None
        raise ValueError(f"There is no saved case {number} on this server.")

    def resembling(self, signature: Signature) -> list[tuple[Entry, str]]:
        """The cases about hosts that resemble these, each with the likeness in words."""
        alike = []
        for *entry, saved in self._select(_LATEST, "signatures"):
            likenesses = (resemblance(signature, Signature(*fields)) for fields in json.loads(saved))
            if likeness := next(filter(None, likenesses), None):
                alike.append((Entry(*entry), likeness))
        return alike

    def _add(self, outcome: str, revises: int | None, *texts: str) -> int:
        row = revises, datetime.now(UTC).isoformat(timespec="seconds"), *texts
        with self._connect(f"The case was not {outcome}") as database:
            database.execute("BEGIN IMMEDIATE")
            if not self._version(database):
                database.execute(_SCHEMA)
            _require_intact(database)
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            added = database.execute(
                "INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row
            ).lastrowid
            database.execute("COMMIT")
        return int(added or 0)

    def _select(self, clause: str, more_columns: str = "", *arguments: object) -> list[Any]:
        if not self.path.exists():
            return []
        columns = ", ".join(filter(None, [*Entry._fields, more_columns]))
        with self._connect("The saved cases cannot be read") as database:
            return (
                database.execute(f"SELECT {columns} {clause}", arguments).fetchall()
                if self._version(database)
                else []
            )

    def _version(self, database: sqlite3.Connection) -> int:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise ValueError(f"{self.path.name} was written by a newer FleetLens; upgrade to use its cases.")
        return version

    def _connect(self, failure: str) -> AbstractContextManager[sqlite3.Connection]:
        return open_database(self.path, failure)


def _require_intact(database: sqlite3.Connection) -> None:
    """An insert touches few pages, so it would succeed in a file that can never list its case."""
    # SQLite checks how pages link, which misses the last page of a long row: the end of its snapshot.
    cut_off = "SELECT 1 FROM cases WHERE snapshot != 'null' AND substr(CAST(snapshot AS BLOB), -1) != x'7d'"
    if (
        database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
        or database.execute(cut_off).fetchone()
    ):
        raise sqlite3.DatabaseError(_DAMAGED)
