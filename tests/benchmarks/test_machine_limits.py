"""How far the kernels that take the time are from what one core of this machine can do."""

import numba
import numpy as np
import pytest

from fleetlens import Ticc, Yading
from fleetlens.compute import limit_threads, serial_blas
from fleetlens.series.pixels import line_density
from fleetlens.ticc.assignment import cheapest_path, row_costs
from fleetlens.ticc.windows import moments_of
from fleetlens.yading.frames import reduce_series
from fleetlens.yading.neighbours import nearest_others, pairwise, spanning_tree
from fleetlens_datasets.fleets import paper_fleet
from fleetlens_datasets.regimes import make_regimes
from support.timing import seconds

# About two thirds of what each kernel reaches on an idle machine.
LEAST_SHARES = {
    "frame means": 0.45,
    "L1 distances": 0.4,
    "nearest neighbours": 0.2,
    "spanning tree": 0.3,
    "TICC row costs": 0.18,
    "TICC moments": 0.12,
    "TICC assignment": 0.05,
    "line density": 0.045,
}


@numba.njit(fastmath=True)
def read_all(values):
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@numba.njit(fastmath=True)
def multiply_add(state, rounds):
    """Sixteen multiply-adds for each load and store, on data in the first cache."""
    for _ in range(rounds):
        for index in range(len(state)):
            x = state[index]
            y = x
            for _ in range(16):
                y = y * x + np.float32(0.25)
            state[index] = y


@pytest.fixture(scope="module")
def limits():
    values, state = np.ones(2**28, np.float32), np.full(4096, 0.25, np.float32)
    return {
        "bytes": values.nbytes / seconds(lambda: read_all(values)),
        "flops": 2 * 16 * len(state) * 20_000 / seconds(lambda: multiply_add(state, 20_000)),
    }


def test_distance_from_the_limits(limits, record):
    fleet = paper_fleet(100_000, 1000, seed=902).values
    groups = Yading().fit(fleet)
    points = groups.frames_[:2000].copy()
    pair_flops = 3 * points.size * len(points)  # subtract, absolute value, add
    regimes = Ticc(n_regimes=5).fit(
        make_regimes(range(5), n_channels=10, segment_length=40_000, seed=902).values
    )
    series, fit = regimes._series, regimes._fit
    rows, width = np.flatnonzero(series.usable), series.width
    kernels = {
        "frame means": ("bytes", fleet.nbytes, lambda: reduce_series(fleet, groups._reduction)),
        "L1 distances": ("flops", pair_flops, lambda: pairwise(points, points)),
        "nearest neighbours": ("flops", pair_flops, lambda: nearest_others(points, 20)),
        "spanning tree": ("flops", pair_flops / 2, lambda: spanning_tree(points, np.zeros(2000, np.float32))),
        "TICC row costs": (
            "flops",
            2 * len(rows) * 5 * width * (10 + 1),
            lambda: row_costs(series, fit.regimes, 0.1),
        ),
        "TICC moments (a float64 counts twice)": (
            "flops",
            2 * len(rows) * width * width,
            lambda: moments_of(series, rows),
        ),
        "TICC assignment": (
            "bytes",
            fit.costs.nbytes + 8 * len(rows),
            lambda: cheapest_path(fit.costs, 50.0, series.bounds),
        ),
        "line density": (
            "bytes",
            fleet[:20_000].nbytes,
            lambda: line_density(fleet, np.arange(20_000), (0, 999), (-5, 5), (250, 600)),
        ),
    }
    record("one core's limits", gigabytes_per_second=limits["bytes"] / 1e9, gigaflops=limits["flops"] / 1e9)
    with limit_threads(1), serial_blas():
        for name, (bound, work, function) in kernels.items():
            rate = work / seconds(function)
            record(
                f"kernel: {name}", giga_per_second=rate / 1e9, of=bound, share_of_limit=rate / limits[bound]
            )
            assert rate / limits[bound] > LEAST_SHARES[name.partition(" (")[0]], name
