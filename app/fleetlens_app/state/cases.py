"""Saving and opening cases, and noticing when the selection resembles one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import param
from msgspec.structs import replace

from fleetlens.analysis.resemblance import signature
from fleetlens_app.cases.format_1 import checked_view
from fleetlens_app.cases.snapshot import take_snapshot
from fleetlens_app.cases.store import Case, Cases, Entry
from fleetlens_app.state.session import Session


class Opened(NamedTuple):
    case: Case
    caveat: str = ""  # what has become of its source


class CaseState(param.Parameterized):
    histories = param.Parameter(default=(), doc="The revisions of each listed case, newest first.")
    removed = param.Parameter(default=None, doc="The Entry just removed, which can be brought back.")
    similar = param.Parameter(default=(), doc="(Entry, likeness) of the cases that the selection resembles.")
    opened = param.Parameter(default=None, doc="The case last Opened.")
    saved = param.Parameter(default=None, doc="The view as it was last saved.")

    def __init__(self, session: Session, cases: Cases) -> None:
        super().__init__()
        self._session, self._cases = session, cases
        session.fleet.param.watch(self._look_for_similar, "selection")

    @property
    def entries(self) -> Sequence[Entry]:
        return [history[0] for history in self.histories]

    @property
    def continued(self) -> Entry | None:
        """The listed case that this tab came from, which `save` can update."""
        number = self._session.annotations.notes.case
        return next((entry for history in self.histories for entry in history if entry.id == number), None)

    def list(self, removed: Entry | None = None) -> None:
        self._session.jobs.submit(
            "cases", self._cases.histories, lambda found: self.param.update(histories=found, removed=removed)
        )

    def remove(self, number: int) -> None:
        entry = next((entry for entry in self.entries if entry.id == number), None)
        self._change_list(number, lambda: self._cases.remove(number, self._session.user), entry)

    def bring_back(self, number: int) -> None:
        self._change_list(number, lambda: self._cases.bring_back(number))

    def _change_list(self, number: int, change: Callable[[], None], removed: Entry | None = None) -> None:
        def done(_: None) -> None:
            self.saved = None  # it may have been that case
            self.list(removed)
            self._look_for_similar()

        self._session.jobs.submit(f"case {number}", change, done)

    def save(self, update: bool = False) -> None:
        """Save the view as a new case, or as an ``update`` of the one that it continues."""
        session = self._session
        dataset, selection, notes = session.dataset, session.fleet.selection, session.annotations.notes
        if not dataset:
            raise ValueError("Open some data before saving a case.")
        view, host = session.view(), session.host.to_hand_over()
        if session.jobs.has("save") or view == self.saved:
            return

        def work() -> int:
            signatures = [selection.signature()] if selection else []
            signatures += [
                signature(finding.fleet, finding.metric, finding.rows, finding.peers, finding.onset)
                for finding in (selection.listing.news[:1] if selection else [])
            ]
            snapshot = take_snapshot(dataset, selection, notes, host)
            details: dict[str, Any] = {
                "data_digest": dataset.digest,
                "author": session.user,
                "revises": notes.case if update else None,
            }
            return self._cases.save(snapshot, msgspec.to_builtins(view), signatures, **details)

        def done(number: int) -> None:
            if session.dataset is dataset:
                session.annotations.write(case=number)
                self.saved = replace(view, notes=replace(notes, case=number))
            self.list()

        session.jobs.submit("save", work, done)

    def open(self, number: int) -> None:
        """Show what a case found, from the case itself, then bring its view back if its source allows."""
        self._session.jobs.submit("open-case", lambda: self._cases.open(number), self._resume)

    def _resume(self, case: Case) -> None:
        self.opened = Opened(case)

        def caveat(text: str) -> None:
            self.opened = Opened(case, text)

        listed = case.snapshot["findings"] or []
        findings: list[list[str]] = [
            each["hosts"] if len(each["hosts"]) == each["n_hosts"] else [] for each in listed
        ]
        view = checked_view(case.view, digest=case.data_digest, findings=findings)
        self._session.restore(
            replace(view, notes=replace(view.notes, case=case.entry.id)),
            lambda _: caveat("Its data has changed since. The page behind shows today’s."),
            lambda reason: caveat(f"Its source is gone, so this is as it was saved. {reason}"),
        )

    def _look_for_similar(self, *events: object) -> None:
        self.similar = ()
        self._session.jobs.drop("similar")
        if (selection := self._session.fleet.selection) and self._cases.path.exists():
            self._session.jobs.submit(
                "similar",
                lambda: self._cases.resembling(selection.signature()),
                lambda alike: self.param.update(similar=alike),
            )
