"""The bars at the top: the source, the breadcrumbs, progress and errors."""

from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots


class TopBar:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        session.jobs.param.watch(self._show_status, ["status", "busy"])
        session.jobs.param.watch(lambda event: slots.show("error", error=event.new), "error")
        session.fleet.param.watch(self._show_path, "level")
        session.host.param.watch(self._show_path, ["host", "came_from"])
        session.annotations.param.watch(self._show_path, "notes")
        self._show_status()
        slots.on("cancel", lambda _: session.jobs.cancel())
        slots.on("dismiss", lambda _: session.jobs.param.update(error=""))
        slots.on("back-to-group", lambda _: session.host.back_to_group())
        slots.on("climb", self._climb)

    def _show_status(self, *events: object) -> None:
        jobs = self._session.jobs
        self._slots.flag(busy="yes" if jobs.busy else "no")
        self._slots.show("status", status=jobs.status)

    def _show_path(self, *events: object) -> None:
        level, host = self._session.fleet.level, self._session.host.host
        self._slots.show(
            "breadcrumbs",
            path=level.path if level else [],
            host=host,
            came_from=self._session.host.came_from,
            names=self._session.annotations.notes.names,
        )
        self._slots.flag(view="host" if host else "fleet" if level else "empty")

    def _climb(self, depth: int) -> None:
        self._session.host.close()
        self._session.fleet.climb(depth)
