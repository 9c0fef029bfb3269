import numpy as np
import pandas as pd

from fleetlens_datasets.anomalies import make_anomalies


def test_a_seed_fixes_the_data_and_the_anomalies_leave_other_rows_alone():
    clean, dirty = make_anomalies(), make_anomalies(n_borrowed=10, borrowed_length=4)
    pd.testing.assert_frame_equal(clean.train, dirty.train)
    assert not clean.anomalous.any()
    assert dirty.anomalous.sum() == 40
    np.testing.assert_array_equal((clean.test != dirty.test).any(axis=1), dirty.anomalous)
    assert not make_anomalies(seed=1).train.equals(clean.train)


def test_regimes_differ_in_correlation_but_no_value_is_odd():
    data = make_anomalies(n_rows=30_000, n_borrowed=1_000)
    for rows in [data.anomalous, *(data.regimes == k for k in range(3))]:
        np.testing.assert_allclose(data.test[rows].mean(), 0, atol=0.12)
        np.testing.assert_allclose(data.test[rows].std(), 1, atol=0.1)
    first, second = (data.test[data.regimes == k].corr().to_numpy() for k in range(2))
    assert abs(first - second).max() > 0.8


def test_the_incident_and_the_memory_are_as_asked():
    data = make_anomalies(incident_length=300, memory=0.9)
    np.testing.assert_array_equal(np.flatnonzero(data.anomalous), np.arange(3_000, 3_300))
    assert 0.85 < data.train["m0"].autocorr() < 0.9
