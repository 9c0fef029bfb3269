import numpy as np
import pytest

from fleetlens.text.numbers import number, percent
from fleetlens_app.rendering import spark_line


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0, "", "0"),
        (0.012345, "s", "0.0123 s"),
        (999.7, "", "1k"),
        (-2.5e9, "", "-2.5G"),
        (12.34, "%", "12.3%"),
        (1.18e9, "B/s", "1.18 GB/s"),
        (1500, "req/s", "1.5k req/s"),
        (np.nan, "s", "–"),
    ],
)
def test_number(value, unit, text):
    assert number(value, unit) == text


def test_a_share_never_rounds_to_none_or_all():
    assert [percent(share) for share in (0, 1e-6, 0.004, 0.5, 0.9999, 1)] == [
        "0%",
        "<0.1%",
        "0.4%",
        "50%",
        ">99%",
        "100%",
    ]


def test_a_spark_line_breaks_at_gaps():
    assert spark_line(np.array([0, 1, np.nan, np.nan, np.nan, 2]), (0, 2)) == "M0,100 200,50h0M1000,0h0"
