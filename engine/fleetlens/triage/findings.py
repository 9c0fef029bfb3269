"""What is unusual in a fleet, as a short ranked list."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.fleet import Fleet
from fleetlens.triage.explanations import Explainer
from fleetlens.triage.onset import departure
from fleetlens.wording import moment
from fleetlens.yading import Yading


class Finding(NamedTuple):
    kind: str
    metric: str
    rows: np.ndarray
    peers: np.ndarray
    onset: int | None
    score: float
    explanations: pd.DataFrame
    sentence: str


def find(
    fleet: Fleet, explainer: Explainer | None = None, groupings: Mapping[str, Yading] | None = None
) -> list[Finding]:
    """The rare groups of every metric."""
    explainer = explainer or Explainer(fleet.attributes)
    findings: list[Finding] = []
    for metric in fleet.metrics:
        values = fleet.values(metric)
        labels = ((groupings or {}).get(metric) or Yading(ordered=fleet.ordered).fit(values)).labels_
        for group in np.flatnonzero(np.bincount(labels + 1)[1:] < 0.03 * len(fleet)):
            rows, peers = np.flatnonzero(labels == group), np.flatnonzero(labels == 0)
            if not any(np.isin(rows, other.rows).mean() > 0.5 for other in findings):
                onset = departure(values, rows, peers) if fleet.ordered else None
                sentence = f"{metric} sets {len(rows)} hosts apart"
                sentence += "" if onset is None else f" from {moment(fleet, onset)}"
                found = explainer.explain(rows)
                findings.append(Finding("apart", metric, rows, peers, onset, len(rows), found, sentence))
    return sorted(findings, key=lambda finding: -finding.score)[:7]
