"""Whole fleets on Dask: reading a partitioned data set, and segmenting every host."""
