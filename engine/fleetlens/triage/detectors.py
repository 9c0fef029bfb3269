"""Runs every detector on one metric, the sharpest first. Later ones skip the hosts that have a lead."""

from collections.abc import Sequence

import numpy as np

from fleetlens.triage.apart import dwarfing, group_apart, minority_groups, strays, worst_outliers
from fleetlens.triage.categories import Category
from fleetlens.triage.changes import TINY_FLEET, find_changes, group_change
from fleetlens.triage.drifts import find_drifts
from fleetlens.triage.jitter import find_jitter
from fleetlens.triage.leads import Lead, covered, joined
from fleetlens.triage.scan import FEWEST_STEPS, scan_jumps
from fleetlens.triage.stalls import find_stalls
from fleetlens.yading import Yading


def find_leads(
    values: np.ndarray, ordered: bool, categories: Sequence[Category], grouping: Yading | None
) -> tuple[list[Lead], np.ndarray]:
    """The leads in one metric, (hosts, steps), and which hosts have no data in it."""
    leads, empty = find_stalls(values, categories, ordered)
    if empty.all():
        return [], empty

    def taken() -> np.ndarray:
        return covered(leads, empty)

    timed, tiny = ordered and values.shape[1] >= FEWEST_STEPS, len(values) <= TINY_FLEET
    if timed:
        leads += find_changes(values, scan_jumps(values), categories)
        leads += find_drifts(values, categories, taken())
        # Noise can pass for a brief rise or fall, so those do not rule it out.
        settled = [lead for lead in leads if lead.end is None or lead.kind not in ("rose", "fell")]
        leads += find_jitter(values, categories, covered(settled, empty))
        for row in np.flatnonzero(~taken()) if tiny else []:
            leads += group_change(values, np.array([row]))
    elif not ordered:
        leads += dwarfing(values, empty)

    grouping = grouping or Yading(ordered=ordered).fit(values)
    for rows in minority_groups(grouping):
        if timed and not tiny and taken()[rows].mean() < 0.5:
            leads += group_change(values, rows)
        if taken()[rows].mean() < 0.5:
            leads += group_apart(grouping, rows, empty)
    if timed and not tiny and len(outliers := worst_outliers(grouping, taken())) > 2:
        leads += group_change(values, outliers)
    return joined(leads, values.shape[1]) + strays(grouping, taken()), empty
