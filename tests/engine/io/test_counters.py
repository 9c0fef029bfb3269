from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fleetlens as fl
from fleetlens.io.assembly.rates import scrape_steps, to_rates

RISING = list(range(200, 260, 3))


def read_metrics(metrics, **options):
    frame = pd.DataFrame(metrics)
    return fl.read(frame.assign(time=1773478800 + 30 * frame.index, host="a"), **options)


@pytest.mark.parametrize(
    ("name", "cells", "is_counter"),
    [
        ("sent_total", [100, 160, 220, 10, 70], True),
        ("errors_total", [3, 3, 3, 3, 3], True),
        ("connections_total", [50, 52, 49, 53, 51], False),
        ("mem_total", [8, 8, 16, 16, 16], False),
        ("disk_used", [1, 2, 3, 4, 5], False),
        *((name, [9, 9, 9], False) for name in ["node_memory_HugePages_Total", "disk_inodes_total"]),
        *(
            (name, RISING, False)
            for name in ["thread_count", "open_file_count", "node_netstat_Tcp_CurrEstab"]
        ),
        *((name, RISING, True) for name in ["request_count", "http_request_duration_seconds_count"]),
        *((name, RISING, True) for name in ["node_netstat_Tcp_RetransSegs", "node_vmstat_pgmajfault"]),
        *((name, RISING, True) for name in ["net_bytes_recv", "system.cpu.time"]),
    ],
)
def test_a_counter_has_the_name_and_the_behaviour_of_one(name, cells, is_counter):
    assert bool(read_metrics({name: cells}).receipt.counters) == is_counter
    assert read_metrics({name: cells}, counters=[name]).receipt.counters == (name,)
    assert read_metrics({name: cells}, counters=[]).values().tolist() == [cells]


def test_a_count_beside_its_sum_is_a_counter():
    assert len(read_metrics({"batch_rows_count": RISING, "batch_rows_sum": RISING}).receipt.counters) == 2


@pytest.mark.parametrize(
    ("declaration", "name", "is_counter"),
    [
        ("pages counter", "pages", True),
        ("pages counter", "pages_total", True),
        ("batch histogram", "batch_count", True),
        ("batch summary", "batch", False),
        ("jobs_total gauge", "jobs_total", False),
        ("request_count gauge", "request_count", False),
        ("node_vmstat_pgfault untyped", "node_vmstat_pgfault", True),
    ],
)
def test_a_declared_type_comes_before_the_name(save, declaration, name, is_counter):
    lines = [f'{name}{{instance="a"}} {value} {1773478800 + 30 * row}' for row, value in enumerate(RISING)]
    fleet = fl.read(save("|".join([f"# TYPE {declaration}", *lines])))
    assert_allclose(fleet.values()[0, 1:], 0.1 if is_counter else RISING[1:])


@pytest.mark.parametrize("lagging", [slice(8, 9), slice(8, None), slice(1, 2)])
def test_a_dip_between_replicas_is_no_restart(lagging):
    counts = 10**6 + 300 * np.arange(20)
    counts[lagging] -= 400
    fleet = read_metrics({"served_total": counts})
    assert_allclose(fleet.values()[0, 1:], 10)
    assert fleet.receipt.resets == 0
    assert "dipped 1 time" in fleet.receipt.notes[0]


def test_a_young_counter_that_restarts_to_near_its_old_value_has_restarted():
    rates = to_rates(np.array([[0, 100, 200, 150, 250]]), np.arange(5.0))
    assert (rates.values[0, 1:].tolist(), rates.resets, rates.dips) == ([100, 100, 150, 100], 1, 0)


def test_jitter_adds_no_noise_to_a_rate():
    seconds = 60 * np.arange(50) + np.random.default_rng(0).uniform(-5, 5, 50).round()
    rows = pd.DataFrame({"time": 1773478800 + seconds, "host": "a", "sent_bytes_total": 7e14 + 3 * seconds})
    fleet = fl.read(rows)
    assert_allclose(fleet.values()[0, 1:], 3)
    assert fleet.units == {"sent_bytes_total": "B/s"}


def test_rates_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    counts = rng.integers(50, size=(20, 60)).cumsum(axis=1) % 700.0
    counts[rng.random(counts.shape) < 0.3] = np.nan
    expected, resets = np.full(counts.shape, np.nan), 0
    for host, row in enumerate(counts):
        known = np.flatnonzero(~np.isnan(row))
        for before, now in pairwise(known):
            resets += row[now] < row[before]
            rise = row[now] if row[now] < row[before] else row[now] - row[before]
            expected[host, now] = rise / (15 * (now - before))
    rates = to_rates(counts, 15.0 * np.arange(60))
    assert_allclose(rates.values, expected)
    assert rates.resets == resets > 0


@pytest.mark.parametrize("busy", [0.1, 0.5, 0.8, 0.9, 0.97, 1])
def test_a_counter_that_is_idle_at_random_has_no_beat(busy):
    counts = (np.random.default_rng(0).random((30, 300)) < busy).cumsum(axis=1) * 1.0
    assert_array_equal(scrape_steps(counts), np.arange(300))


def test_a_repeated_counter_that_stops_has_a_rate_of_zero():
    counts = 400.0 * np.minimum(np.arange(200) // 4, 30)[None]
    rates = to_rates(counts, scrape_steps(counts), repeats=True).values[0]
    assert (set(rates[:124]), set(rates[124:])) == ({100}, {0})
