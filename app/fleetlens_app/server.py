"""Serving the dashboard, by `fleetlens serve` or `panel serve app`."""

import secrets
import signal
import sys
import threading
from typing import Any

import panel as pn
import panel.auth
from bokeh.server.protocol_handler import ProtocolHandler
from bokeh.server.views import ws
from bokeh.settings import settings

from fleetlens_app import guards
from fleetlens_app.importing import import_for_good
from fleetlens_app.offer import Offer


def serve(
    offer: Offer, *, port: int, show: bool, address: str | None, basic_auth: str | None, origins: list[str]
) -> None:
    """Serve until interrupted. OAuth is set up through Panel's environment variables."""
    if basic_auth:
        guards.require_password_file(basic_auth)
        pn.config.basic_auth = basic_auth  # type: ignore[misc]
    signal.signal(signal.SIGTERM, lambda *details: sys.exit())  # an orderly exit deletes the uploads
    prepare(offer)
    pn.serve(
        lambda: open_page(offer),
        port=port,
        address=address,
        show=show,
        title="FleetLens",
        websocket_origin=[*origins, f"localhost:{port}", f"{guards.LOOPBACK}:{port}"],
        basic_auth=pn.config.basic_auth,
        oauth_provider=pn.config.oauth_provider,
        cookie_secret=pn.config.cookie_secret or secrets.token_urlsafe(),
    )


def prepare(offer: Offer) -> None:
    """Make the server safe by default, and get the first answer ready while the browser starts."""
    guards.install()
    settings.perform_document_validation.set_value(False)  # it would check the same page for each tab
    sys.setswitchinterval(0.001)  # after each kernel, a thread may wait this long for Python's lock
    vars(ws).update(ProtocolHandler=OpenTabsOnly)
    # Panel's own pages would fetch a logo from a CDN, and its login would lose a link's view.
    vars(panel.auth).update(CDN_DIST="static/extensions/panel/", BASIC_LOGIN_TEMPLATE=_LoginPage)
    threading.Thread(target=_warm_up, args=[offer], name="warm-up", daemon=True).start()


def open_page(offer: Offer) -> pn.Template:
    """The page for one new browser tab."""
    from fleetlens_app.page import build_page

    return build_page(offer)


class _LoginPage:
    @staticmethod
    def render(**context: Any) -> str:
        from fleetlens_app.rendering import render

        return render("login.html", **context)


class OpenTabsOnly(ProtocolHandler):
    """A tab's last message can arrive just after it has closed, which Bokeh would log as an error."""

    async def handle(self, message: Any, connection: Any) -> Any:
        return await super().handle(message, connection) if connection._session else None


def _warm_up(offer: Offer) -> None:
    import_for_good("fleetlens_app.page")
    from fleetlens_app import shading
    from fleetlens_app.state.dataset import load

    if not offer.start.query:  # which is asked anew for each tab
        try:
            load(offer.start)
        except (ValueError, OSError) as error:
            print(f"fleetlens: {error}", file=sys.stderr)  # the page says it too, and offers the options
    shading.warm_up()
