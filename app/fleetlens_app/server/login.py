"""Panel's login, made to admit only known users, and to end when they leave or are removed."""

from inspect import isawaitable
from typing import Any
from weakref import WeakKeyDictionary

import panel as pn
from bokeh.server.auth_provider import AuthProvider
from tornado.ioloop import PeriodicCallback
from tornado.web import RequestHandler
from tornado.websocket import WebSocketHandler

from fleetlens_app import internals
from fleetlens_app.server.accounts import Accounts, PasswordFile
from fleetlens_app.server.tickets import Tickets
from fleetlens_app.storage import cases_path

_COOKIE = "fleetlens_login"
_POLICY_VIOLATION = 1008  # a websocket's closing code
_SWEEP_MILLISECONDS = 500


class Login(AuthProvider):
    def __init__(self, panels: AuthProvider, accounts: Accounts) -> None:
        self._panels, self._accounts = panels, accounts
        self._tickets = Tickets(accounts, cases_path().with_name("logins"))
        self._tabs: WeakKeyDictionary[WebSocketHandler, str] = WeakKeyDictionary()  # the user of each
        self._sweeper = PeriodicCallback(self._sweep, _SWEEP_MILLISECONDS)
        super().__init__()

    @property
    def login_url(self) -> str:
        return self._panels.login_url

    @property
    def logout_url(self) -> str:
        return self._panels.logout_url

    @property
    def login_handler(self) -> type[RequestHandler]:
        return internals.login_handler(
            self._panels.login_handler,
            page=lambda errormessage="", **_: self._page(
                "Invalid user name or password." if errormessage else "", form=True
            ),
            knows=self._accounts.knows if isinstance(self._accounts, PasswordFile) else None,
            admit=self._admit,
        )

    @property
    def logout_handler(self) -> type[RequestHandler]:
        return internals.logout_handler(
            self._panels.logout_handler, page=lambda **_: self._page(), leave=self._leave
        )

    async def get_user_async(self, handler: RequestHandler) -> str | None:
        user = (self._panels.get_user_async or self._panels.get_user)(handler)
        user = await user if isawaitable(user) else user
        if not (user and self._tickets.admits(_ticket(handler), user)):
            return None
        if isinstance(handler, WebSocketHandler):
            self._watch(handler, user)
        return user

    def _admit(self, handler: RequestHandler, user: str, claims: dict[str, Any]) -> bool:
        # Some providers let anyone claim an address, and say so only here.
        unverified = user == claims.get("email") and claims.get("email_verified") in (False, "false")
        if unverified or not (ticket := self._tickets.issue(user)):
            cause = "is not verified by the provider" if unverified else "is not among this server’s users"
            handler.set_status(403)
            handler.finish(self._page(f"{user} {cause}."))
            return False
        handler.set_cookie(
            _COOKIE,
            ticket,
            path=pn.config.cookie_path,
            expires_days=pn.config.oauth_expiry,
            httponly=True,
            samesite="Lax",
            secure=handler.request.protocol == "https",
        )
        return True

    def _leave(self, handler: RequestHandler) -> None:
        handler.clear_cookie(_COOKIE, path=pn.config.cookie_path)
        self._tickets.revoke(_ticket(handler))
        self._sweep()

    def _watch(self, tab: WebSocketHandler, user: str) -> None:
        """A websocket is checked only when it opens, and may then stay open for days."""
        self._tabs[tab] = user
        deliver = tab.on_message
        tab.on_message = lambda message: deliver(message) if self._stays(tab) else None  # type: ignore[method-assign]
        if not self._sweeper.is_running():
            self._sweeper.start()

    def _stays(self, tab: WebSocketHandler) -> bool:
        if not (admitted := self._tickets.admits(_ticket(tab), self._tabs[tab])):
            tab.close(_POLICY_VIOLATION, "Signed out")
        return admitted

    def _sweep(self) -> None:
        for tab in list(self._tabs):
            if tab.ws_connection:
                self._stays(tab)

    def _page(self, error: str = "", *, form: bool = False) -> str:
        from fleetlens_app.rendering import render

        return render("login.html", error=error, form=form, login_url=self.login_url)


def _ticket(handler: RequestHandler) -> str:
    return handler.get_cookie(_COOKIE) or ""
