import numpy as np
import pandas as pd
import pytest

from fleetlens import Fleet
from fleetlens.receipt import Receipt
from fleetlens.text.times import step_at, steps_between, typed_time


def hourly(start, n_steps, zone="UTC"):
    times = pd.date_range(start, periods=n_steps, freq="h", tz="UTC")
    return Fleet({"cpu": np.zeros((1, n_steps))}, times=times, receipt=Receipt(zone=zone))


@pytest.mark.parametrize(
    ("text", "step"), [("9:30", 33), ("15:00", 15), ("2026-03-14 02:00", 2), (" 11:20 ", 11)]
)
def test_a_time_of_day_is_the_last_one_in_the_data(text, step):
    assert step_at(hourly("2026-03-14", 35), text) == step


def test_an_alert_may_be_a_little_newer_than_the_data():
    assert step_at(hourly("2026-03-14", 11), "10:20") == 10


def test_a_stretch_may_cross_midnight_in_the_fleets_zone():
    assert steps_between(hourly("2026-03-14", 35, "Asia/Tokyo"), ["23:00", "02:00"]) == slice(14, 18)


def test_every_step_can_be_typed_through_a_clock_change():
    fleet = hourly("2026-10-24", 60, "Europe/Berlin")
    assert [step_at(fleet, typed_time(fleet, step)) for step in range(60)] == list(range(60))
