"""Rows that are wrong for their regime, and the relationships that broke in them."""

from fleetlens.anomaly.contextual import ContextualDetector
from fleetlens.anomaly.plain import SubspaceDetector

__all__ = ["ContextualDetector", "SubspaceDetector"]
