"""The analysis as a notebook calls it, with no page."""

import datetime

import msgspec
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from fleetlens import Fleet, Yading
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.levels import Settings, group, whole_fleet
from fleetlens.analysis.selection import ByCondition, narrow, select_finding

HOSTS = np.arange(400)


def two_metrics(**details):
    noise = np.random.default_rng(0).normal(size=(2, 400, 60))
    return Fleet(
        {"cpu": noise[0] + 20 * (HOSTS[:, None] % 2), "mem": 1e9 * (noise[1] + 20 * (HOSTS[:, None] // 200))},
        **details,
    )


def test_only_the_metric_that_is_asked_for_is_grouped_and_only_once(monkeypatch):
    fits, fit = [], Yading.fit
    monkeypatch.setattr(Yading, "fit", lambda self, values: fits.append(values) or fit(self, values))
    analysis = FleetAnalysis(two_metrics())
    assert not fits
    for _ in range(2):
        select_finding(analysis)
    assert len(fits) == 1


def test_groups_that_only_two_metrics_together_tell_apart():
    level = group(whole_fleet(FleetAnalysis(two_metrics())), Settings(("cpu", "mem")))
    assert adjusted_rand_score(HOSTS % 2 + 2 * (HOSTS // 200), level.model.labels_) > 0.98


@pytest.mark.parametrize(
    "column",
    [
        HOSTS // 10,
        HOSTS // 10 / 3,
        HOSTS < 50,
        np.where(HOSTS < 50, None, "x"),
        pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(HOSTS // 10, "D"),
        pd.Timestamp("2026-01-01") + pd.to_timedelta(HOSTS // 50, "D"),
        [datetime.date(2026, 1, 1 + host // 50) for host in HOSTS],
    ],
)
def test_a_stored_condition_picks_the_hosts_that_it_explained(column):
    analysis = FleetAnalysis(two_metrics(attributes=pd.DataFrame({"a": column})))
    best = analysis.explainer.explain(HOSTS[:50]).iloc[0]
    stored = msgspec.json.decode(msgspec.json.encode(ByCondition.of(best["condition"])), type=ByCondition)
    scope = narrow(group(whole_fleet(analysis), Settings(("cpu",))), stored)
    assert (scope.rows.tolist(), scope.title) == (HOSTS[:50].tolist(), best["text"])
