"""Who can reach the server.

`panel serve` offers no hook before it opens its port, so this replaces two internals of Bokeh's server.
Tests pin both.
"""

from ipaddress import ip_address
from pathlib import Path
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

LOOPBACK = "127.0.0.1"


def install() -> None:
    vars(bokeh.server.server).update(bind_sockets=_bind, HTTPServer=_guarded_server)


def require_password_file(path: str) -> None:
    """Panel takes the name of a missing file as the password of every user."""
    if not Path(path).is_file():
        raise SystemExit(f"fleetlens: There is no file {path} of user names and passwords.")


def _bind(address: str | None, port: int) -> tuple[list[socket], int]:
    """Listen on loopback by default, and elsewhere only behind a login."""
    config = pn.config
    if str(config.basic_auth).endswith(".json"):
        require_password_file(config.basic_auth)
    has_login = (config.basic_auth or config.oauth_provider) and not (
        config.oauth_optional or config.oauth_guest_endpoints
    )
    if address and not _is_loopback(address) and not has_login:
        raise SystemExit(
            f"fleetlens: Listening on {address} needs a login; add --basic-auth, or set up OAuth."
        )
    return bind_sockets(address or LOOPBACK, port)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _guarded_server(application: BokehTornado, **options: Any) -> HTTPServer:
    return HTTPServer(_KnownHostsOnly(application), **options)


class _KnownHostsOnly(Router):
    """Refuses a foreign Host header: any web page can point a name of its own at this server."""

    def __init__(self, application: BokehTornado) -> None:
        self._application = application

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> HTTPMessageDelegate:
        offered = [*self._application.websocket_origins, *settings.allowed_ws_origin()]
        if _is_loopback(request.host_name) or check_allowlist(request.host.lower(), offered):
            return self._application.find_handler(request, **options)
        return self._application.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
