"""Serving the dashboard, by `fleetlens serve` or `panel serve app`."""

import secrets
import signal
import sys
import threading

import panel as pn
from bokeh.settings import settings

from fleetlens_app import internals
from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.importing import import_for_good
from fleetlens_app.server import guards


def serve(
    allowed: AllowedSources,
    *,
    port: int,
    show: bool,
    address: str | None,
    basic_auth: str | None,
    origins: list[str],
) -> None:
    """Serve until interrupted. OAuth is set up through Panel's environment variables."""
    if basic_auth:
        pn.config.basic_auth = basic_auth  # type: ignore[misc]
    signal.signal(signal.SIGTERM, lambda *details: sys.exit())  # an orderly exit deletes the uploads
    prepare(allowed)
    pn.serve(
        lambda: open_page(allowed),
        port=port,
        address=address,
        show=show,
        title="FleetLens",
        websocket_origin=[*origins, f"localhost:{port}", f"{guards.LOOPBACK}:{port}"],
        basic_auth=internals.password_file(),
        oauth_provider=pn.config.oauth_provider,
        cookie_secret=pn.config.cookie_secret or secrets.token_urlsafe(),
    )


def prepare(allowed: AllowedSources) -> None:
    """Make the server safe by default, and get the first answer ready while the browser starts."""
    guards.install(allowed.allowed_users)
    settings.perform_document_validation.set_value(False)  # it would check the same page for each tab
    sys.setswitchinterval(0.001)  # after each kernel, a thread may wait this long for Python's lock
    threading.Thread(target=_warm_up, args=[allowed], name="warm-up", daemon=True).start()


def open_page(allowed: AllowedSources) -> pn.Template:
    """The page for one new browser tab."""
    from fleetlens_app.page import build_page

    return build_page(allowed)


def _warm_up(allowed: AllowedSources) -> None:
    import_for_good("fleetlens_app.page")
    from fleetlens_app import shading
    from fleetlens_app.dataset import load

    if not allowed.start.query:  # which is asked anew for each tab
        try:
            load(allowed.start)
        except (ValueError, OSError) as error:
            print(f"fleetlens: {error}", file=sys.stderr)  # the page says it too, and offers the options
    shading.warm_up()
