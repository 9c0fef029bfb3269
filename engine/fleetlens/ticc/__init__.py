"""TICC: regimes of a multivariate series, each with a dependency graph (Hallac et al., KDD 2017)."""

from fleetlens.ticc.estimator import Ticc

__all__ = ["Ticc"]
