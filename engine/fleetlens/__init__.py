"""FleetLens: which machines are odd, what they share, and what changed on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetlens.fleet import Fleet
    from fleetlens.io import read
    from fleetlens.ticc import Ticc
    from fleetlens.yading import Yading

# Imported on first use, so that each command loads only what it needs.
_MODULES = {"Fleet": "fleet", "read": "io", "Ticc": "ticc", "Yading": "yading"}

__all__ = ["Fleet", "Ticc", "Yading", "read"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fleetlens' has no attribute {name!r}")
    return getattr(import_module(f"fleetlens.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
