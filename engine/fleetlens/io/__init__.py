"""Reading files and DataFrames into a `Fleet`."""

from fleetlens.io.options import ROLES, Readable, ReadOptions
from fleetlens.io.reader import read

__all__ = ["ROLES", "ReadOptions", "Readable", "read"]
