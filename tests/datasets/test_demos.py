import numpy as np
import pandas as pd
import pytest

from fleetlens_app.source import DEMO_TITLES
from fleetlens_datasets.demos import DEMOS, bad_rack


@pytest.mark.parametrize("name", DEMO_TITLES)
def test_a_demo_is_seeded_labelled_synthetic_and_true_to_its_cause(name):
    demo, again, other = (DEMOS[name](2000, seed) for seed in (1, 1, 2))
    metric = demo.fleet.metrics[0]
    assert np.array_equal(demo.fleet.values(metric), again.fleet.values(metric), equal_nan=True)
    assert not np.array_equal(demo.fleet.values(metric), other.fleet.values(metric), equal_nan=True)
    assert demo.fleet.receipt.sources == (f"{DEMO_TITLES[name]} (synthetic demo)",)
    assert demo.fleet.ids.is_unique
    matches = (demo.fleet.attributes[list(demo.cause)] == pd.Series(demo.cause)).all(axis=1)
    assert matches[demo.affected].all()
    assert demo.affected[matches].mean() > 0.8


def test_latency_changes_what_it_follows_at_the_onset():
    demo = bad_rack(1000)
    host = demo.fleet.host(demo.fleet.ids[demo.affected][0])
    before, after = (
        host[rows].corr()["latency"] for rows in (host.index < demo.onset, host.index >= demo.onset)
    )
    assert before["requests"] > 0.8 > 0.3 > abs(before["iowait"])
    assert after["iowait"] > 0.8 > 0.3 > abs(after["requests"])
