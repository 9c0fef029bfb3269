"""What `--scheduler` changes: where a fleet is read, and where it is worked on."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from fleetlens.fleet import Fleet
from fleetlens_app.source import Source


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    if not (find_spec("dask") and find_spec("distributed")):
        raise ValueError("--scheduler needs Dask; install it with pip install 'fleetlens[dask]'.")
    from fleetlens.distributed.tasks import connect

    with connect(address):
        yield


def is_data_set(source: Source) -> bool:
    return len(source.paths) == 1 and source.paths[0].is_dir()


def read_on_workers(source: Source) -> Fleet:
    from fleetlens.distributed.parquet import read_partitioned

    return read_partitioned(source.paths[0], **source.options)
