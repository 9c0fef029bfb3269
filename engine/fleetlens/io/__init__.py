"""Reading files and DataFrames into a `Fleet`."""

from fleetlens.io.options import ROLES, ReadOptions, Source
from fleetlens.io.reader import read

__all__ = ["ROLES", "ReadOptions", "Source", "read"]
