"""Planted incidents, through a real Prometheus and with no query."""

import pytest

from fleetlens_datasets.clusters import INCIDENTS
from support.clusters import is_right, triaged


@pytest.mark.parametrize("incident", INCIDENTS)
def test_nine_in_ten(incident, tmp_path, record):
    right = sum(is_right(*triaged(tmp_path / str(seed), incident, seed)) for seed in range(1000, 1010))
    record(f"A cluster: {incident}", right=right, of=10)
    assert right >= 9
