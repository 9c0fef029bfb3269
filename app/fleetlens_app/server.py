"""Serving the dashboard, by `fleetlens serve` or `panel serve app`."""

import threading
from socket import socket
from typing import Any

import bokeh.server.server
import panel as pn
from bokeh.server.tornado import BokehTornado
from bokeh.server.util import bind_sockets, check_allowlist
from bokeh.settings import settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import ErrorHandler

from fleetlens_app.offer import Offer

_LOOPBACK = "127.0.0.1"
_LOOPBACK_NAMES = (_LOOPBACK, "localhost", "[::1]")


def serve(offer: Offer, port: int, show: bool) -> None:
    """Serve until interrupted."""
    prepare()
    origins = [f"{host}:{port}" for host in (_LOOPBACK, "localhost")]
    pn.serve(lambda: open_page(offer), port=port, show=show, websocket_origin=origins, title="FleetLens")


def prepare() -> None:
    """Make Bokeh's server safe by default, and load the slow libraries while the browser starts."""
    # `panel serve` offers no other hook before it opens its port. Tests pin both internals.
    vars(bokeh.server.server).update(bind_sockets=_bind_to_loopback_by_default, HTTPServer=_guarded_server)
    threading.Thread(target=_warm_up, name="warm-up", daemon=True).start()


def open_page(offer: Offer) -> pn.Template:
    """The page for one new browser tab."""
    from fleetlens_app.page import build_page

    return build_page(offer)


def _bind_to_loopback_by_default(address: str | None, port: int) -> tuple[list[socket], int]:
    return bind_sockets(address or _LOOPBACK, port)


def _guarded_server(application: BokehTornado, **options: Any) -> HTTPServer:
    return HTTPServer(_KnownHostsOnly(application), **options)


class _KnownHostsOnly(Router):
    """Refuses a foreign Host header: any web page can point a name of its own at loopback."""

    def __init__(self, application: BokehTornado) -> None:
        self._application = application

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> HTTPMessageDelegate:
        offered = [*self._application.websocket_origins, *settings.allowed_ws_origin()]
        if request.host_name in _LOOPBACK_NAMES or check_allowlist(request.host.lower(), offered):
            return self._application.find_handler(request, **options)
        return self._application.get_handler_delegate(request, ErrorHandler, {"status_code": 403})


def _warm_up() -> None:
    from fleetlens_app.shading import warm_up

    warm_up()
