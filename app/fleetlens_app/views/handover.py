"""The URL, notes, saved cases and exports."""

from collections.abc import Callable
from typing import Any

from fleetlens_app.handover.casebook import Casebook
from fleetlens_app.handover.cases import Cases
from fleetlens_app.handover.exports import DOCUMENTS, EXPORTS, export, export_saved
from fleetlens_app.state.link import decode, encode
from fleetlens_app.state.session import Session
from fleetlens_app.views.surface import Surface


class Handover:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface, self._session = surface, session
        self._casebook = casebook = Casebook(session, Cases())
        notebook = session.notebook
        for state, names in [
            (session.fleet, ["selection"]),
            (session.host, ["host", "judgement", "fitted", "event"]),
            (notebook, ["notes"]),
            (casebook, ["saved", "histories"]),
        ]:
            state.param.watch(self._show_view, names)
        # A link that failed, or was cancelled, gives the address back to the view on screen.
        session.jobs.param.watch(lambda event: self._show_view() if event.new else None, "error")
        session.param.watch(self._show_source, "source")
        session.param.watch(self._leave_for_back_button, "leaving_notes")
        casebook.param.watch(self._show_cases, ["histories", "removed"])
        casebook.param.watch(self._show_similar, "similar")
        casebook.param.watch(self._show_opened, "opened")
        surface.on("title", lambda title: notebook.write(title=title))
        surface.on("notes", lambda text: notebook.write(text=text))
        surface.on("rename", lambda pair: notebook.rename(*pair))
        surface.on("list-cases", lambda _: casebook.list())
        surface.on("save-case", lambda _: casebook.save())
        surface.on("update-case", lambda _: casebook.save(update=True))
        surface.on("export-case", lambda choice: self._export_case(*choice))
        surface.on("open-case", casebook.open)
        surface.on("remove-case", casebook.remove)
        surface.on("bring-back-case", casebook.bring_back)
        surface.on("export", self._export)
        surface.on("link", lambda fragment: session.restore(decode(fragment)))
        self._show_view()

    def _show_view(self, *events: object) -> None:
        session = self._session
        shown = session.fleet.selection or session.host.host
        # While a link loads, the URL must keep naming it.
        view = session.view() if shown and not session.jobs.has("load") else None
        if view:
            self._surface.send(link=encode(view), heard=self._surface.heard)
        self._surface.show(
            "handover",
            notes=session.notebook.notes,
            selection=session.fleet.selection,
            saved=bool(view) and view == self._casebook.saved,
            continued=self._casebook.continued,
            has_login=bool(session.user),
            uploaded=bool(session.dataset and session.dataset.source.upload),
            ready=bool(shown),
            exports=EXPORTS,
            documents=DOCUMENTS,
        )

    def _leave_for_back_button(self, event: Any) -> None:
        self._surface.send(earlier=encode(self._session.view()))

    def _show_source(self, event: Any) -> None:
        if self._session.dataset and event.new is self._session.dataset.source:
            self._show_view()

    def _show_cases(self, *events: object) -> None:
        self._surface.show("cases", histories=self._casebook.histories, removed=self._casebook.removed)

    def _show_similar(self, event: Any) -> None:
        current = self._session.notebook.notes.case
        self._surface.show(
            "similar", cases=[(entry, why) for entry, why in event.new if entry.id != current][:3]
        )

    def _show_opened(self, event: Any) -> None:
        self._surface.show("case", **event.new._asdict())
        if not event.new.caveat:
            self._surface.send(dialog="case")

    def _export(self, name: str) -> None:
        session = self._session
        subject = (
            session.dataset,
            session.fleet.selection,
            session.notebook.notes,
            session.host.to_hand_over(),
        )
        self._download(name, lambda: export(name, *subject))

    def _export_case(self, name: str, place: int) -> None:
        snapshot = self._casebook.opened.case.snapshot
        self._download(name, lambda: export_saved(name, snapshot, place))

    def _download(self, name: str, write: Callable[[], bytes]) -> None:
        self._session.jobs.submit(
            f"export {name in EXPORTS and name}",
            write,
            lambda contents: self._surface.send(download={"name": f"fleetlens-{name}", "contents": contents}),
            title="Exporting",
        )
