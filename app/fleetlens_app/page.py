"""Puts the page together for one browser tab."""

import panel as pn
from bokeh.document import Document

from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.internals import FrozenTemplate
from fleetlens_app.rendering import LOGO, STATIC, STYLE, render
from fleetlens_app.state.session import Session
from fleetlens_app.views.callback_queue import CallbackQueue
from fleetlens_app.views.data_dialog import DataDialog
from fleetlens_app.views.diagnostics import Diagnostics
from fleetlens_app.views.events import Events
from fleetlens_app.views.evidence import EvidencePanel
from fleetlens_app.views.findings import Findings
from fleetlens_app.views.fleet_map import FleetMap
from fleetlens_app.views.graphs import Graphs
from fleetlens_app.views.groups import Groups
from fleetlens_app.views.handover import Handover
from fleetlens_app.views.header import TopBar
from fleetlens_app.views.lines import Lines
from fleetlens_app.views.live import Live
from fleetlens_app.views.members import MemberTable
from fleetlens_app.views.metric_list import MetricList
from fleetlens_app.views.radii import Radii
from fleetlens_app.views.regime_controls import RegimeControls
from fleetlens_app.views.regime_details import RegimeDetails
from fleetlens_app.views.slots import PageSlots
from fleetlens_app.views.stretch import StretchDialog
from fleetlens_app.views.timeline import Timeline

_TEMPLATE = (STATIC / "page.html").read_text(encoding="utf-8")
_HTML_VIEWS = (
    TopBar,
    DataDialog,
    Live,
    StretchDialog,
    Handover,
    Findings,
    Groups,
    EvidencePanel,
    MemberTable,
    RegimeControls,
    RegimeDetails,
    MetricList,
    Graphs,
    Events,
)
_VARIABLES = {"style": STYLE, "logo": LOGO, "theme": render("theme.js")}


def build_page(allowed: AllowedSources) -> pn.Template:
    document: Document = pn.state.curdoc
    queue = CallbackQueue(document)
    session = Session(queue.post, allowed, pn.state.user or "")
    page = FrozenTemplate(_TEMPLATE)
    for name, panel in build_views(PageSlots(queue, session.jobs.attempt), session).items():
        page.add_panel(name, panel)
    account = {"user": session.user, "logout_url": document.session_context.logout_url}
    for name, value in (_VARIABLES | {"account": render("account.html", **account)}).items():
        page.add_variable(name, value)
    pn.state.on_session_destroyed(lambda context: session.close())
    asked = {name: values[-1].decode(errors="replace") for name, values in pn.state.session_args.items()}
    session.jobs.attempt(lambda: session.open(allowed.addressed(asked)))
    return page


def build_views(slots: PageSlots, session: Session) -> dict[str, pn.viewable.Viewable]:
    """The panels that page.html embeds. Each view lives on through the watchers that it registers."""
    session.fleet.param.watch(lambda event: slots.call_hosts(event.new and event.new.fleet.member), "level")
    # Plots come first, so that their pictures are shaded while the HTML is written.
    plots = [
        Lines(session).plot,
        FleetMap(session).plot,
        Radii(slots, session).plot,
        Timeline(slots, session).plot,
    ]
    for renderer in (renderer for plot in plots for renderer in plot.renderers):
        renderer.update(selection_glyph=None, nonselection_glyph=None, muted_glyph=None)  # one look each
    for view in _HTML_VIEWS:
        view(slots, session)
    panes = {f"{plot.name}_pane": pn.pane.Bokeh(plot, sizing_mode="stretch_both", margin=0) for plot in plots}
    return {"slots": slots.channel, "diagnostics": Diagnostics(slots, session).pane, **panes}
