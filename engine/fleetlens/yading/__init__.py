"""YADING: fast grouping of many time series (Ding et al., PVLDB 8(5), 2015)."""

from fleetlens.yading.estimator import Yading

__all__ = ["Yading"]
