import numpy as np
import pandas as pd
import pytest

from fleetlens.series.scale import central_range
from fleetlens.ticc.cleaning import clean


def clean_slowly(values, window):
    """For a usual range of −1 to 1, beyond which ±2.5 is extreme."""
    values = np.where(np.isfinite(values), values, np.nan)
    extreme = np.flatnonzero(abs(values) > 2.5)
    for burst in np.split(extreme, np.flatnonzero(np.diff(extreme) > window) + 1) if len(extreme) else []:
        shrunk = np.sign(values[burst]) * (2.5 + 2 * np.log1p((abs(values[burst]) - 2.5) / 2))
        values[burst] = np.nan if np.ptp(burst) < window else shrunk
    column = pd.Series(values)
    gaps = column.isna().groupby(column.notna().cumsum()).transform("sum").gt(window) & column.isna()
    return column.interpolate(limit_direction="both").to_numpy(), gaps.to_numpy()


@pytest.mark.parametrize("seed", range(20))
def test_cleaning_matches_a_slow_version_host_by_host(seed):
    random = np.random.default_rng(seed)
    values = random.standard_t(2, size=300)
    values[random.random(300) < seed / 30] = random.choice([np.nan, np.inf, -np.inf])
    expected, expected_gaps = np.hstack([clean_slowly(host, 3) for host in np.split(values, [120])])
    gaps = clean(values, -1.0, 1.0, np.array([0, 120, 300]), 3)
    assert np.array_equal(gaps, expected_gaps)
    np.testing.assert_allclose(values[~gaps], expected[~gaps], atol=1e-12)


def test_gaussian_data_loses_about_one_value_in_a_million():
    original = np.random.default_rng(0).normal(size=1_000_000)
    values = original.copy()
    clean(values, *central_range(values)[::2], np.array([0, len(values)]), 5)
    assert np.count_nonzero(values != original) <= 5


def test_a_flat_metric_loses_its_spike_and_keeps_its_lasting_change():
    values = np.zeros(1_000)
    values[100], values[500:520] = 9, 4
    clean(values, *central_range(values)[::2], np.array([0, 1_000]), 5)
    assert values.tolist() == [0] * 500 + [4] * 20 + [0] * 480
