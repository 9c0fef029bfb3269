"""The chunked helpers against the plain NumPy that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fleetlens.io.assembly import codes


@pytest.fixture
def groups(monkeypatch):
    monkeypatch.setattr(codes, "CHUNK_ROWS", 7)
    return np.random.default_rng(0).permutation(np.arange(50, dtype=np.int32) % 20)


def test_look_up(groups):
    values = np.arange(20.0) ** 2
    assert_array_equal(codes.look_up(values, groups - 1), values[groups - 1])


def test_first_rows(groups):
    assert_array_equal(codes.first_rows(groups), np.unique(groups, return_index=True)[1])


def test_follows_notices_any_one_row(groups):
    labels = groups % 3 - 1
    assert codes.follows(labels, groups)
    assert not any(codes.follows(labels + (np.arange(50) == row), groups) for row in range(50))
