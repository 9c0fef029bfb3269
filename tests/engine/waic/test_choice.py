"""The rule that turns scores into a number of regimes."""

from dataclasses import replace

import numpy as np
import pytest

from fleetlens.waic import cc_waic
from fleetlens.waic.choice import Score, choose


def scores(values, noises, is_gaussian=True):
    """Each K's terms vary on steps of their own, so a difference has the error √(noise₁² + noise₂²)."""
    made, template = {}, cc_waic(np.zeros((2, 1)))
    for k, (value, noise) in enumerate(zip(values, np.broadcast_to(noises, len(values)), strict=True), 1):
        pointwise = np.full(20, value / 20)
        pointwise[2 * k : 2 * k + 2] += np.array([noise, -noise]) / 2**0.5
        made[k] = Score(replace(template, value=value, pointwise=pointwise), 1_000 if is_gaussian else 3)
    return made


FALLING = [1_000, 500, 300, 260, 220, 180, 140, 100]


@pytest.mark.parametrize(
    ("given", "expected", "still_falling"),
    [
        pytest.param(scores([900, 100, 150], 10), 2, False, id="a clear best"),
        pytest.param(scores([900, 110, 100], 10), 2, False, id="within noise"),
        pytest.param(scores([103, 100], 0), 1, False, id="within 4"),
        pytest.param(scores([9_000, 130, 100], 10), 3, False, id="a small but clear gain"),
        pytest.param(scores([500, 200, 100], [10, 10, 900]), 2, False, id="a noisy best"),
        pytest.param(scores(FALLING, 1), 8, False, id="many regimes, decisively"),
        pytest.param(scores([1_000, 500, 300, 400, 280], 1), 3, True, id="a zigzag"),
        pytest.param(scores(FALLING, 10), 3, True, id="falling at every K"),
        pytest.param(scores(FALLING, 1, is_gaussian=False), 3, True, id="falling, and not Gaussian"),
        pytest.param(scores([900, 900, 900, 900, 900, 500, 400, 0], 1, False), 6, True, id="at most six"),
    ],
)
def test_the_choice(given, expected, still_falling):
    chosen, selection = choose(given)
    assert (chosen, selection.still_falling) == (expected, still_falling)


def test_with_several_hosts_a_small_share_of_the_gain_is_noise():
    assert choose(scores([9_000, 130, 100], 10), several_hosts=True)[0] == 2


def test_the_table_skips_absent_numbers():
    given = scores([900, 500, 300, 100], [3, 0, 0, 4], is_gaussian=False)
    del given[3]
    chosen, (table, _) = choose(given)
    assert (chosen, table.index.tolist(), table.cc_waic.tolist()) == (4, [1, 2, 4], [900, 500, 100])
    assert table.noise.tolist() == pytest.approx([5, 4, 0])
