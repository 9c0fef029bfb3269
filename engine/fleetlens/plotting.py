"""Results as HoloViews plots, for a notebook."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from fleetlens.analysis.evidence import evidence_for
from fleetlens.analysis.levels import group_name
from fleetlens.export.colours import ALARM, NEUTRAL, colour
from fleetlens.text.regimes import regime_name
from fleetlens.ticc import Ticc
from fleetlens.triage.results import Finding
from fleetlens.yading import Yading

_LANE = {"frame_width": 700, "frame_height": 110}
_MOST_LANES = 12


def plot(result: Finding | Yading | Ticc) -> hv.Layout:
    """A finding beside its peers, a fitted `Yading`'s groups or a fitted `Ticc`'s regimes, by metric."""
    if "bokeh" not in hv.Store.renderers:
        hv.extension("bokeh", logo=False)
    match result:
        case Finding():
            lanes = _finding(result)
        case Yading():
            lanes = _groups(result)
        case Ticc():
            lanes = _regimes(result)
        case _:
            raise ValueError(
                f"Give one finding, or a fitted Yading or Ticc, to plot; not {type(result).__name__}."
            )
    return hv.Layout([lane.opts(**_LANE, legend_position="right", backend="bokeh") for lane in lanes]).cols(1)


def _finding(finding: Finding) -> list[hv.Overlay]:
    times, lanes = _axis(finding.fleet.times), []
    for each in evidence_for(finding):
        name = finding.fleet.metric(each.metric).label
        layers = _band(times, each.peers, name, "peers", NEUTRAL) if len(finding.peers) else []
        layers += _band(times, each.own, name, f"these {finding.fleet.member}s", ALARM)
        for step in filter(None, [finding.onset, finding.end]):
            layers.append(
                hv.VLine(times[step]).opts(color=ALARM, line_dash="dotted", line_width=1, backend="bokeh")
            )
        lanes.append(hv.Overlay(layers))
    return lanes


def _groups(model: Yading) -> list[hv.Overlay]:
    lanes, sizes = [], np.bincount(model.labels_ + 1)[1:]
    for metric, courses in model.courses().groupby("metric", sort=False):
        layers = []
        for group, course in courses.groupby("group"):
            edges, label = (
                course[["low", "median", "high"]].to_numpy().T,
                f"{group_name(group)} ({sizes[group]:,})",
            )
            layers += _band(_axis(pd.Index(course["time"])), edges, metric, label, colour(group))
        lanes.append(hv.Overlay(layers))
    return lanes


def _regimes(model: Ticc) -> list[hv.Overlay]:
    courses, stretches = model.courses(), model.to_frame()
    times, stops = _axis(courses.index), stretches["steps"].cumsum().to_numpy()
    ends = np.column_stack([stops - stretches["steps"], np.minimum(stops, len(times) - 1)])
    ribbon = [
        hv.VSpans(tuple(times[ends[rows]].T), label=regime_name(label)).opts(
            color=colour(label), alpha=0.2, line_alpha=0, show_legend=True, backend="bokeh"
        )
        for label, rows in stretches.groupby("regime").indices.items()
    ]
    return [
        hv.Overlay(
            [
                hv.Curve((times, values), "Time", str(name)).opts(
                    color=NEUTRAL, line_width=1, backend="bokeh"
                ),
                *ribbon,
            ]
        )
        for name, values in courses.iloc[:, :_MOST_LANES].items()
    ]


def _band(times: np.ndarray, edges: Any, metric: str, label: str, shade: str) -> list[hv.Element]:
    low, median, high = edges
    area = hv.Area((times, low, high), "Time", [metric, f"{metric}, high"], label=label)
    line = hv.Curve((times, median), "Time", metric, label=label)
    return [
        area.opts(color=shade, alpha=0.2, line_alpha=0, backend="bokeh"),
        line.opts(color=shade, backend="bokeh"),
    ]


def _axis(times: pd.Index) -> np.ndarray:
    """Bokeh knows no zones, and draws no band over categories."""
    if isinstance(times, pd.DatetimeIndex):
        return times.tz_localize(None).to_numpy()
    return times.to_numpy() if pd.api.types.is_numeric_dtype(times) else np.arange(len(times))
