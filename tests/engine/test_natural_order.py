import re

import numpy as np
import pandas as pd
import pytest

from fleetlens.analysis.natural_order import natural_keys


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize("n_names", [0, 1, 500])
def test_names_sort_as_if_their_numbers_were_padded(dtype, n_names):
    rng = np.random.default_rng(n_names)
    names = ["".join(rng.choice(list("0019-aé"), rng.integers(0, 8))) for _ in range(n_names + 1)]
    expected = sorted(names[1:], key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
    assert pd.Series(names, dtype=dtype)[1:].sort_values(key=natural_keys, kind="stable").tolist() == expected


def test_missing_names_come_last():
    names = pd.Series([None, "web-81", "web-9"], dtype="str")
    assert names.sort_values(key=natural_keys).index.tolist() == [2, 1, 0]
