import numpy as np
import pytest

from fleetlens import Ticc
from fleetlens.ticc.steps import find_steps
from fleetlens.ticc.windows import make_series
from fleetlens_datasets.regimes import make_regimes
from support.regimes import macro_f1


def obvious_steps(values, steady):
    for t in range(steady + 1, len(values) - steady):
        before, after = values[t - 1 - steady : t - 1], values[t + 1 : t + 1 + steady]
        gap = max(after.min() - before.max(), before.min() - after.max())
        moves = 4 * abs(values[t] - values[t - 1]) > abs(after[0] - before[-1])
        if moves and gap > max(np.ptp(before) / 4, np.ptp(after) / 4, 0.3):
            yield t


@pytest.mark.parametrize(("window", "steady"), [(1, 40), (5, 50), (7, 70)])
def test_steps_match_the_obvious_search(window, steady):
    random = np.random.default_rng(window)
    levels = random.normal(size=80).repeat(random.integers(5, 200, 80))
    values = (levels + random.normal(0, 0.1, len(levels))).astype(np.float32)
    expected = list(obvious_steps(values, steady))
    assert len(expected) > 10
    assert find_steps(values, window).tolist() == expected


def test_only_the_windows_across_a_step_are_left_out():
    values = np.repeat(np.float32([[0, 1, 3]]), [100, 1, 99], axis=1)
    series = make_series(values, np.zeros(values.shape, bool), np.array([0, 200]), 5)
    assert np.flatnonzero(series.usable & ~series.steady).tolist() == [98, 99, 100, 101, 102]


def test_the_swings_of_a_short_cycle_are_no_steps():
    assert not len(find_steps(np.tanh(5 * np.sin(np.arange(1_000, dtype=np.float32) / 9)), 5))


@pytest.mark.parametrize(("gain", "level"), [(1, 7), (1, 20), (0, -10)], ids=["near", "far", "an outage"])
@pytest.mark.parametrize("seed", [20, 21])
def test_a_regime_at_another_level_does_not_hide_the_others(gain, level, seed):
    values, labels, _ = make_regimes((0, 1, 2, 1, 0), segment_length=400, uneven=True, seed=seed)
    values[labels == 1] = gain * values[labels == 1] + level * values.std(axis=0)
    found = Ticc(n_regimes=3).fit(values).labels_
    assert macro_f1(labels, found) > 0.99
    assert np.array_equal(found == 1, labels == 1)
