"""The bars at the top: the source, the breadcrumbs, progress and errors."""

from fleetlens_app.state.session import Session
from fleetlens_app.views.surface import Surface


class Header:
    def __init__(self, surface: Surface, session: Session) -> None:
        self._surface, self._session = surface, session
        session.jobs.param.watch(self._show_status, ["status", "busy"])
        session.jobs.param.watch(lambda event: surface.show("error", error=event.new), "error")
        session.fleet.param.watch(self._show_path, "level")
        session.host.param.watch(self._show_path, "host")
        session.notebook.param.watch(self._show_path, "notes")
        self._show_status()
        surface.on("cancel", lambda _: session.jobs.cancel())
        surface.on("dismiss", lambda _: session.jobs.param.update(error=""))
        surface.on("climb", self._climb)

    def _show_status(self, *events: object) -> None:
        jobs = self._session.jobs
        self._surface.flag(busy="yes" if jobs.busy else "no")
        self._surface.show("status", status=jobs.status)

    def _show_path(self, *events: object) -> None:
        level, host = self._session.fleet.level, self._session.host.host
        self._surface.show(
            "breadcrumbs",
            path=level.path if level else [],
            host=host,
            names=self._session.notebook.notes.names,
        )
        self._surface.flag(view="host" if host else "fleet" if level else "empty")

    def _climb(self, depth: int) -> None:
        self._session.host.close()
        self._session.fleet.climb(depth)
