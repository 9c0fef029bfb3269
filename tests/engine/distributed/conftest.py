import pytest
from distributed import Client

from support.cluster import local_cluster


@pytest.fixture(scope="session")
def cluster():
    with local_cluster(n_workers=2, memory_limit="800MiB") as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected
