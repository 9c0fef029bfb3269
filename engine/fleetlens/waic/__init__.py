"""CC-WAIC: comparing models of dependent data, and with it choosing the number of regimes."""

from fleetlens.waic.criterion import CcWaic, cc_waic

__all__ = ["CcWaic", "cc_waic"]
