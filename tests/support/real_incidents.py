"""The real faults and healthy hours of the reference data, and plain methods to set beside `find`."""

from functools import cache

import numpy as np
import pandas as pd

from fleetlens import Fleet, read
from fleetlens.series.scale import percentiles

SYSTEMS = ("boutique", "ticket")
AFTER = 4  # steps of each fault that are shown


def window(fleet, start, stop):
    values = {metric: fleet.values(metric)[:, start:stop] for metric in fleet.metrics}
    times = fleet.times[start:stop]
    return Fleet(values, ids=fleet.ids, times=times, attributes=fleet.attributes, units=fleet.units)


@cache
def _system(folder, name):
    faults = pd.read_csv(folder / "incidents" / "faults.csv", parse_dates=["time"]).query("system == @name")
    fleet = read(folder / "incidents" / f"{name}.parquet")
    return fleet, faults.assign(step=fleet.times.get_indexer(faults["time"]))


def real_faults(folder):
    """Up to an hour before each CPU fault and 4 minutes of it, with the faulty service."""
    for name in SYSTEMS:
        fleet, faults = _system(folder, name)
        for fault in faults[faults["kind"].str.startswith("cpu") & (faults["step"] >= 15)].itertuples():
            yield window(fleet, max(fault.step - 60, 0), fault.step + AFTER), fault.service


def healthy_hours(folder, name, stride=64):
    """Stretches of 64 minutes, from 20 minutes after the last fault."""
    fleet, faults = _system(folder, name)
    for start in range(faults["step"].max() + 20, len(fleet.times) - 63, stride):
        yield window(fleet, start, start + 64)


def is_found(findings, fleet, service):
    """Whether the first finding names the service, at most one other, and an onset within 3 steps."""
    if not findings or findings[0].onset is None:
        return False
    first = findings[0]
    return (
        service in first.hosts and len(first.hosts) <= 2 and abs(first.onset - len(fleet.times) + AFTER) <= 3
    )


def three_sigma_scores(fleet):
    """For each host, the furthest that any metric's last steps are from its mean, in standard deviations."""
    frames = [pd.DataFrame(fleet.values(metric).T) for metric in fleet.metrics]
    scores = [
        (frame[-AFTER:].mean() - frame[:-AFTER].mean()).abs() / (frame[:-AFTER].std() + 1e-9)
        for frame in frames
    ]
    return pd.concat(scores, axis=1).max(axis=1).to_numpy()


def median_shift_scores(fleet):
    """Each host's largest shift in median, over its earlier deviations and 5% of the levels."""
    scores = []
    for metric in fleet.metrics:
        earlier, later = np.split(fleet.values(metric).T, [-AFTER])
        before, after = (percentiles(part, [0.5])[0] for part in (earlier, later))
        deviation = percentiles(np.abs(earlier - before), [0.98])[0]
        level = percentiles(before[:, None], [0.5])[0]
        scores.append(
            np.abs(after - before) / np.sqrt(deviation**2 + 0.05**2 * (before**2 + level**2) + 1e-18)
        )
    return np.nan_to_num(scores).max(axis=0)
