"""Numbers, units, counters and precision."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import fleetlens as fl


def column(cells, name="a"):
    return "|".join([f"time;{name}", *(f"T{row};{cell}" for row, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["1.234", "2,5"], [1234, 2.5], None),
        (["1,234", "2.5"], [1234, 2.5], None),
        (["1.234", "1.234.567"], [1234, 1_234_567], None),
        (["0,125", "1,250"], [0.125, 1.25], None),
        (["1\xa0234,5", "1'000", "−2", "\uff11\uff12"], [1234.5, 1000, -2, 12], None),
        (["1.5", "n/a", "#DIV/0!", "-Inf"], [1.5, nan, nan, nan], None),
        (["(1.5)", "2.5-", "3"], [-1.5, -2.5, 3], None),
        (["900 kb", "1.5 mb"], [9e5, 1.5e6], "B"),
        (["512Mi", "0", "1Gi"], [2**29, 0, 2**30], "B"),
        (["250m", "1"], [0.25, 1], None),
        (["950 req/s", "1.2K req/s"], [950, 1200], "req/s"),
        (["12", "14%"], [12, 14], "%"),
        (["$5", "-$1,200.50"], [5, -1200.5], "$"),
    ],
)
def test_cells(read, cells, values, unit):
    fleet = read(column(cells))
    assert_allclose(fleet.values(), [values])
    assert fleet.units.get("cpu") == unit


@pytest.mark.parametrize("odd", ["about 7", "1.2.3", "7 MB", "7"])
def test_a_cell_that_does_not_fit_is_missing_and_noted(read, odd):
    fleet = read(column(["1 s", odd, "500 ms"]))
    assert_array_equal(fleet.values(), [[1, nan, 0.5]])
    assert any(note.startswith("Left out 1 ") for note in fleet.receipt.notes)


def test_a_doubtful_mark_is_asked_for(read):
    text = column(["1.234", "987"])
    with pytest.raises(ValueError, match=r"'1\.234' may have .* set decimal"):
        read(text)
    assert_allclose(read(text, decimal=",").values(), [[1234, 987]])
    assert_allclose(read(text, decimal=".").values(), [[1.234, 987]])


def test_units_in_a_column_or_a_row(read):
    fleet = read("time,host,metric,value,unit|T0,a,lag,250,ms|T1,a,lag,1.5,s|T0,a,cpu,3,%")
    assert (fleet.values("lag").tolist(), fleet.units) == ([[0.25, 1.5]], {"lag": "s", "cpu": "%"})
    assert read("time,lag,cpu|,ms,%|T0,1,2").units == {"lag": "ms", "cpu": "%"}


def test_float64_only_where_float32_would_flatten_a_series(read):
    assert read(column([0.1, 7e14, 3])).values().dtype == np.float32
    assert read(column([0.1, 0.1, 0.1])).values().dtype == np.float32
    assert np.diff(read(column([10**12, 10**12 + 1, 10**12 + 3])).values()).tolist() == [[1, 2]]
    assert read(column([1e300, 1, 2])).values()[0, 0] == 1e300


def test_dots_that_can_only_mark_thousands_settle_a_file_with_no_comma(read):
    assert read("time\ta|T0\t1.204|T1\t1.310.000").values().tolist() == [[1204, 1_310_000]]


@pytest.mark.parametrize(("other", "decimal"), [(["1,5", "2,25"], None), ([1.5, 2.25], ",")])
def test_the_decimal_mark_leaves_typed_numbers_alone(tmp_path, other, decimal):
    frame = pd.DataFrame({"time": [0, 1], "a": [1.204, -31.311], "b": other})
    frame.to_excel(tmp_path / "cpu.xlsx", index=False)
    for source in frame, tmp_path / "cpu.xlsx":
        assert_allclose(fl.read(source, decimal=decimal).values(), [[1.204, -31.311], [1.5, 2.25]])
