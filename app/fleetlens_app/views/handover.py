"""The URL, notes, saved cases and exports."""

from collections.abc import Callable
from typing import Any

from fleetlens_app.cases.exports import DOCUMENTS, EXPORTS, export, export_saved
from fleetlens_app.cases.format_1 import checked_view
from fleetlens_app.cases.links import encode, unpack
from fleetlens_app.cases.store import Cases
from fleetlens_app.state.cases import CaseState
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots


class Handover:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        self._case_state = case_state = CaseState(session, Cases())
        annotations = session.annotations
        for state, names in [
            (session.fleet, ["selection"]),
            (session.host, ["host", "judgement", "fitted", "event"]),
            (annotations, ["notes"]),
            (case_state, ["saved", "histories"]),
        ]:
            state.param.watch(self._show_view, names)
        # A link that failed, or was cancelled, gives the address back to the view on screen.
        session.jobs.param.watch(lambda event: self._show_view() if event.new else None, "error")
        session.param.watch(self._show_source, "source")
        session.param.watch(self._leave_for_back_button, "leaving_notes")
        case_state.param.watch(self._show_cases, ["histories", "removed"])
        case_state.param.watch(self._show_similar, "similar")
        case_state.param.watch(self._show_opened, "opened")
        slots.on("title", lambda title: annotations.write(title=title))
        slots.on("notes", lambda text: annotations.write(text=text))
        slots.on("rename", lambda pair: annotations.rename(*pair))
        slots.on("list-cases", lambda _: case_state.list())
        slots.on("save-case", lambda _: case_state.save())
        slots.on("update-case", lambda _: case_state.save(update=True))
        slots.on("export-case", lambda choice: self._export_case(*choice))
        slots.on("open-case", case_state.open)
        slots.on("remove-case", case_state.remove)
        slots.on("bring-back-case", case_state.bring_back)
        slots.on("export", self._export)
        slots.on("link", lambda fragment: session.restore(checked_view(unpack(fragment))))
        slots.on("revisit", lambda fragment: session.revisit(checked_view(unpack(fragment))))
        self._show_view()

    def _show_view(self, *events: object) -> None:
        session = self._session
        shown = session.fleet.selection or session.host.host
        # While a link loads, the URL must keep naming it.
        view = session.view() if shown and not session.jobs.has("load") else None
        if view:
            depth = len(view.path) + bool(view.host) + bool(view.host and view.host.group)
            self._slots.send(link=encode(view), depth=depth, heard=self._slots.heard)
        self._slots.show(
            "handover",
            notes=session.annotations.notes,
            selection=session.fleet.selection,
            saved=bool(view) and view == self._case_state.saved,
            continued=self._case_state.continued,
            has_login=bool(session.user),
            uploaded=bool(session.dataset and session.dataset.source.upload),
            ready=bool(shown),
            exports=EXPORTS,
            documents=DOCUMENTS,
        )

    def _leave_for_back_button(self, event: Any) -> None:
        self._slots.send(earlier=encode(self._session.view()))

    def _show_source(self, event: Any) -> None:
        if self._session.dataset and event.new is self._session.dataset.source:
            self._show_view()

    def _show_cases(self, *events: object) -> None:
        self._slots.show("cases", histories=self._case_state.histories, removed=self._case_state.removed)

    def _show_similar(self, event: Any) -> None:
        current = self._session.annotations.notes.case
        self._slots.show(
            "similar", cases=[(entry, why) for entry, why in event.new if entry.id != current][:3]
        )

    def _show_opened(self, event: Any) -> None:
        self._slots.show("case", **event.new._asdict())
        if not event.new.caveat:
            self._slots.send(dialog="case")

    def _export(self, name: str) -> None:
        session = self._session
        subject = (
            session.dataset,
            session.fleet.selection,
            session.annotations.notes,
            session.host.to_hand_over(),
        )
        self._download(name, lambda: export(name, *subject))

    def _export_case(self, name: str, place: int) -> None:
        snapshot = self._case_state.opened.case.snapshot
        self._download(name, lambda: export_saved(name, snapshot, place))

    def _download(self, name: str, write: Callable[[], bytes]) -> None:
        self._session.jobs.submit(
            f"export {name in EXPORTS and name}",
            write,
            lambda contents: self._slots.send(download={"name": f"fleetlens-{name}", "contents": contents}),
            title="Exporting",
        )
