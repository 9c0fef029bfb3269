"""FleetLens: which machines are odd, what they share, and what changed on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetlens.anomaly import ContextualDetector, SubspaceDetector
    from fleetlens.fleet import Fleet
    from fleetlens.io import read
    from fleetlens.io.live import read_prometheus
    from fleetlens.selection import cc_waic
    from fleetlens.ticc import Ticc
    from fleetlens.yading import Yading

# Imported on first use, so that each command loads only what it needs.
_MODULES = {
    "Fleet": "fleet",
    "read": "io",
    "read_prometheus": "io.live",
    "Ticc": "ticc",
    "Yading": "yading",
    "SubspaceDetector": "anomaly",
    "ContextualDetector": "anomaly",
    "cc_waic": "selection",
}

__all__ = [
    "ContextualDetector",
    "Fleet",
    "SubspaceDetector",
    "Ticc",
    "Yading",
    "cc_waic",
    "read",
    "read_prometheus",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fleetlens' has no attribute {name!r}")
    return getattr(import_module(f"fleetlens.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
