"""All use of Bokeh's and Panel's internals, each with its reason.

Both libraries are bound at the tested minor version. The serving, login and browser tests pin what is here.
"""

import os
import sys
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

import panel as pn
import panel.io.server
from bokeh.document import Document
from bokeh.server.protocol_handler import ProtocolHandler
from bokeh.server.tornado import BokehTornado
from bokeh.server.views import ws
from panel.custom import JSComponent
from panel.models.esm import ESMEvent
from panel.util import decode_token
from tornado.routing import Router
from tornado.web import RequestHandler

type ServerOptions = dict[str, Any]  # the keyword arguments of Bokeh's Server
_start_server = panel.io.server.Server.__init__  # taken once, as `panel serve` runs its hooks twice


def password_file() -> str | None:
    """Panel's own setting puts a path from the environment in lower case, and falls back on OAuth's."""
    return pn.config._basic_auth_ or os.environ.get("PANEL_BASIC_AUTH")


def intercept_server(
    revise: Callable[[ServerOptions], ServerOptions],
    front: Callable[[BokehTornado], Router],
    refuse_asgi: Callable[[], NoReturn],
) -> None:
    """`panel serve` has no hook for its server's options, nor for what sees a request first."""

    def guarded(server: Any, *applications: Any, **options: Any) -> None:
        _start_server(server, *applications, **revise(options))
        server._http.request_callback = front(server._tornado)

    panel.io.server.Server.__init__ = guarded  # type: ignore[method-assign,assignment]
    if asgi := sys.modules.get("panel.io.asgi"):  # `panel serve --server asgi` builds no such Server
        asgi.PanelASGI.__init__ = lambda *arguments, **options: refuse_asgi()
    vars(ws).update(ProtocolHandler=OpenTabsOnly)


class OpenTabsOnly(ProtocolHandler):
    """A tab's last message can arrive just after it has closed, which Bokeh would log as an error."""

    async def handle(self, message: Any, connection: Any) -> Any:
        return await super().handle(message, connection) if connection._session else None


class _Template:
    def __init__(self, page: Callable[..., str]) -> None:
        self.render = page


def login_handler(
    panels: type[RequestHandler],
    *,
    page: Callable[..., str],
    knows: Callable[[str, str], bool] | None,
    admit: Callable[[RequestHandler, str, dict[str, Any]], bool],
) -> type[RequestHandler]:
    """Panel's login, which has no hook for checking a password or for learning who has logged in.

    ``admit`` gets the user's name and the provider's claims, and answers the request itself if it refuses.
    """

    class Login(panels):  # type: ignore[valid-type,misc]
        _login_template = _Template(page)  # Panel's own fetches from a CDN, and loses a link's view

        def initialize(self) -> None:
            self._given: dict[str, str | bytes] = {}

        def _validate(self, username: str, password: str) -> bool:
            return knows(username, password) if knows else super()._validate(username, password)

        def set_secure_cookie(self, name: str, value: str | bytes, **options: Any) -> None:
            self._given[name] = value
            super().set_secure_cookie(name, value, **options)

        def redirect(self, *arguments: Any, **options: Any) -> None:
            """Every kind of login ends in one."""
            if "user" in self._given:
                token = self._given["id_token"]
                claims = decode_token(token if isinstance(token, str) else pn.state._decrypt_cookie(token))
                if not admit(self, str(self._given["user"]), claims):
                    return
            super().redirect(*arguments, **options)

    return Login


def logout_handler(
    panels: type[RequestHandler], *, page: Callable[..., str], leave: Callable[[RequestHandler], None]
) -> type[RequestHandler]:
    """Panel's logout only asks the browser to forget its cookies."""

    class Logout(panels):  # type: ignore[valid-type,misc]
        _logout_template = _Template(page)

        def get(self) -> None:
            leave(self)
            super().get()

    return Logout


def run_locked(document: Document, work: Callable[[Document], Coroutine[None, None, None]]) -> None:
    """From any thread, run ``work`` on the tab's event loop, under its document's lock.

    Bokeh can lose a next-tick callback that one thread adds while another has the document on hold.
    """
    if (context := document.session_context) and not context.destroyed:
        loop = context.server_context.application_context.io_loop
        loop.add_callback(context.with_locked_document, work)


class Messenger(JSComponent):
    """A component that only trades messages with its script."""

    def __init__(self, receive: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._receive = receive

    def send(self, message: dict[str, Any]) -> None:
        # Not `_send_msg`, which would send the message apart from the changes that it belongs with.
        for model in {model for model, _ in self._models.values()}:  # a template lists each model twice
            model.document.callbacks.send_event(ESMEvent(model=model, data=message))

    def _handle_msg(self, message: dict[str, Any]) -> None:
        self._receive(message)


class FrozenTemplate(pn.Template):
    def server_doc(self, doc: Any = None, *arguments: Any, **options: Any) -> Any:
        doc = doc or pn.state.curdoc
        with doc.models.freeze():  # or Bokeh walks every model again for each panel
            return super().server_doc(doc, *arguments, **options)
