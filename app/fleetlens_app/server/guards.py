"""Who can reach the server: where it listens, under which names, and behind which login."""

from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import panel as pn
from bokeh.server.tornado import BokehTornado
from bokeh.server.util import check_allowlist
from bokeh.settings import settings
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest, split_host_and_port
from tornado.routing import Router
from tornado.web import ErrorHandler

from fleetlens_app import internals
from fleetlens_app.server.accounts import Accounts, AllowList, PasswordFile
from fleetlens_app.server.login import Login

LOOPBACK = "127.0.0.1"


def install(allowed_users: Sequence[str]) -> None:
    internals.intercept_server(
        lambda options: _made_safe(options, allowed_users),
        _FrontDoor,
        lambda: _refuse("Only Panel's default server is supported; leave out --server."),
    )


def _made_safe(options: internals.ServerOptions, allowed_users: Sequence[str]) -> internals.ServerOptions:
    """Listen on loopback by default, and elsewhere only behind a login."""
    if options.get("num_procs", 1) != 1 or options.get("num_loops", 1) != 1:
        _refuse("Tabs share their fleets and logins in memory; leave out --num-procs and --num-loops.")
    address = options.get("address")
    try:
        accounts = _accounts(allowed_users)
    except ValueError as error:
        _refuse(str(error))
    if accounts:
        options = options | {"auth_provider": Login(options["auth_provider"], accounts)}
    elif address and not _is_loopback(address):
        _refuse(f"Listening on {address} needs a login; add --basic-auth, or set up OAuth.")
    return options if options.get("unix_socket") else options | {"address": address or LOOPBACK}


def _accounts(allowed_users: Sequence[str]) -> Accounts | None:
    config, passwords = pn.config, internals.password_file()
    if config.oauth_optional or config.oauth_guest_endpoints:
        raise ValueError("Guests would get past the login; leave out Panel's options for them.")
    if passwords and config.oauth_provider:
        raise ValueError("Use either --basic-auth or OAuth, not both.")
    if config.oauth_provider:
        return AllowList(allowed_users)
    if allowed_users:
        raise ValueError("The list of allowed users is for OAuth, which is not set up.")
    return PasswordFile(Path(passwords)) if passwords else None


def _refuse(reason: str) -> NoReturn:
    raise SystemExit(f"fleetlens: {reason}")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class _FrontDoor(Router):
    """Refuses a foreign Host header: any web page can point a name of its own at this server."""

    def __init__(self, application: BokehTornado) -> None:
        self._application = application

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> HTTPMessageDelegate:
        offered = [*self._application.websocket_origins, *settings.allowed_ws_origin()]
        if not (_is_loopback(request.host_name) or check_allowlist(request.host.lower(), offered)):
            return self._application.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
        if _came_over_tls(request):
            request.protocol = "https"  # which makes the login's cookies Secure
        return self._application.find_handler(request, **options)


def _came_over_tls(request: HTTPServerRequest) -> bool:
    """Whether the browser spoke TLS to a proxy. A false header affects only its sender's own cookies."""
    if forwarded := request.headers.get("X-Forwarded-Proto"):
        return forwarded.partition(",")[0].strip() == "https"
    if pn.config.oauth_provider:
        return urlsplit(pn.config.oauth_redirect_uri or "").scheme == "https"
    if (origin := request.headers.get("Origin", "")).startswith("http"):
        return origin.startswith("https:")
    # A proxy that does not say is taken for what the manual describes, which errs on the safe side.
    own_address = request.connection.stream.socket.getsockname()  # type: ignore[union-attr]
    return _is_loopback(own_address[0]) and split_host_and_port(request.host)[1] != own_address[1]
