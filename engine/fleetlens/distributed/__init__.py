"""All that knows Dask. Only `dispatch` can be imported without it."""
