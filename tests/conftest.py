import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.requirements import unavailable

# Seeded and quick. A test's folder is shared by its examples, which each write their own files.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """The whole suite runs in two processes. Named files run alone, as benchmarks must."""
    return 0 if config.option.file_or_dir else 2


@pytest.fixture(scope="session", autouse=True)
def private_cases(tmp_path_factory):
    """No test, and no server that one starts, touches the user's saved cases."""
    os.environ["FLEETLENS_CASES"] = str(tmp_path_factory.mktemp("cases") / "cases.sqlite")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which the project does not ship."""
    folder = os.environ.get("FLEETLENS_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        unavailable("FLEETLENS_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder).resolve()
