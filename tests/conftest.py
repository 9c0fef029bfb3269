import os
from pathlib import Path

import pytest

from support.requirements import unavailable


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
