"""FleetLens: which machines are odd, what they share, and what changed on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetlens.analysis.segmenting import segment_hosts as segment_hosts
    from fleetlens.anomaly import ContextualDetector as ContextualDetector
    from fleetlens.anomaly import SubspaceDetector as SubspaceDetector
    from fleetlens.fleet import Fleet as Fleet
    from fleetlens.io import read as read
    from fleetlens.io.prometheus.client import read_prometheus as read_prometheus
    from fleetlens.plotting import plot as plot
    from fleetlens.ticc import Ticc as Ticc
    from fleetlens.triage.explanations import explain as explain
    from fleetlens.triage.findings import find as find
    from fleetlens.waic import cc_waic as cc_waic
    from fleetlens.yading import Yading as Yading

# Imported on first use, so that each command loads only what it needs.
_MODULES = {
    "ContextualDetector": "anomaly",
    "Fleet": "fleet",
    "SubspaceDetector": "anomaly",
    "Ticc": "ticc",
    "Yading": "yading",
    "cc_waic": "waic",
    "explain": "triage.explanations",
    "find": "triage.findings",
    "plot": "plotting",
    "read": "io",
    "read_prometheus": "io.prometheus.client",
    "segment_hosts": "analysis.segmenting",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fleetlens' has no attribute {name!r}")
    return getattr(import_module(f"fleetlens.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
