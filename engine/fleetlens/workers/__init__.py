"""Rows and tasks, on this machine or on Dask's workers. Only `blocks` and `tasks` import Dask."""
