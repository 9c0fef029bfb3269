"""Some hosts beside their peers in one metric, and what that metric did."""

from typing import NamedTuple

import numpy as np

from fleetlens.arrays import Integers
from fleetlens.fleet import Fleet
from fleetlens.series.profiles import Profile, profile
from fleetlens.series.sampling import evenly
from fleetlens.series.scale import median
from fleetlens.triage.results import Finding

MOST_METRICS = 8
_HOSTS_SAMPLED = 128


class Evidence(NamedTuple):
    metric: str
    own: Profile
    peers: Profile
    before: float  # the hosts' median; NaN with no onset
    after: float
    of_peers: float  # theirs over the same steps as `after`


def evidence(
    fleet: Fleet,
    metric: str,
    rows: Integers,
    peers: Integers,
    onset: int | None = None,
    end: int | None = None,
) -> Evidence:
    own, others = (profile(fleet.values(metric), evenly(each, _HOSTS_SAMPLED)) for each in (rows, peers))
    during = slice(onset, end)
    before = median(own.median[:onset]) if onset else np.nan
    return Evidence(metric, own, others, before, median(own.median[during]), median(others.median[during]))


def evidence_for(finding: Finding) -> list[Evidence]:
    """For each metric that moved. The first has the figures that the finding's sentence gives."""
    first, *others = (
        evidence(finding.fleet, metric, finding.rows, finding.peers, finding.onset, finding.end)
        for metric in finding.metrics[:MOST_METRICS]
    )
    stated = {name: value for name in ("before", "after") if (value := getattr(finding, name)) is not None}
    # A finding that is not about the level, such as a metric gone flat, may state no move.
    return [first if finding.before == finding.after else first._replace(**stated), *others]


def first_step_shown(finding: Finding | None) -> int:
    """Usually step 0; but a finding of the last minutes would be a sliver of the whole day."""
    if not finding or finding.onset is None:
        return 0
    n_steps = len(finding.fleet.times)
    return max(n_steps - max(12 * (n_steps - finding.onset), 60), 0)
