"""The real servers with labelled incidents, two plain baselines, and how a detector is scored on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from fleetlens.series.runs import runs

ROWS_A_DAY = {"asd": 288, "smd": 1_440}


class Server(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    truth: np.ndarray
    culprits: list[tuple[int, int, list[str]]]  # start, stop, metrics
    day: int


def server(reference_data, name):
    """Such as "asd/omi-1"."""
    stem = reference_data / "anomalies" / name
    train, test = (pd.read_parquet(f"{stem}_{part}.parquet") for part in ("train", "test"))
    truth, culprits = test.pop("label").to_numpy(bool), []
    for line in stem.with_name(f"{stem.name}_interpretation.txt").read_text().split():
        rows, metrics = line.split(":")
        first, last = map(int, rows.split("-"))
        culprits.append((first, last + 1, [test.columns[int(each) - 1] for each in metrics.split(",")]))
    return Server(train.drop(columns="label"), test, truth, culprits, ROWS_A_DAY[name[:3]])


def server_names(reference_data):
    paths = sorted((reference_data / "anomalies").glob("[as][sm]d/*_train.parquet"))
    return [f"{path.parent.name}/{path.name.removesuffix('_train.parquet')}" for path in paths]


def against_the_week_before(each):
    """Mahalanobis distance from the median of the same time on seven earlier days, averaged over 5 rows."""
    rows, steps = np.vstack([each.train, each.test]), len(each.train)
    earlier = np.arange(7 * each.day, len(rows))[:, None] - each.day * np.arange(1, 8)
    left = rows[7 * each.day :] - np.median(rows[earlier], axis=1)
    normal = left[: steps - 7 * each.day]
    spread = np.maximum(normal.std(axis=0), 0.05 * np.maximum(rows[:steps].std(axis=0), 0.01))
    precision = np.linalg.inv(np.cov((normal / spread).T) + 0.05 * np.eye(rows.shape[1]))
    scored = left[len(normal) :] / spread
    return uniform_filter1d(np.log1p(np.vecdot(scored @ precision, scored)), 5)


def event_scores(each, events):
    """The share of incidents in which an event starts, or up to 30 minutes before, and of events that do so.

    Then whether each event that overlaps an interpreted incident leads with one of its metrics.
    """
    starts, stops, is_incident = runs(each.truth)
    onsets = np.array([event.start for event in events])[:, None]
    inside = (starts[is_incident] - each.day // 48 <= onsets) & (onsets < stops[is_incident])
    leads = [
        event.contributions.index[0] in metrics
        for event in events
        for start, stop, metrics in each.culprits
        if event.start < stop and start < event.stop
    ]
    return inside.any(axis=0).mean(), inside.any(axis=1).mean(), leads
