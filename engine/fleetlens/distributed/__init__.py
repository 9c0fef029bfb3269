"""Fleets beyond one machine, on Dask. Only `blocks`, `parquet` and `tasks` import it, and only on demand."""
