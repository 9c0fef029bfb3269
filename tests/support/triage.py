"""Scoring explanations and findings against what was planted."""

import numpy as np
import pandas as pd

from fleetlens.triage.explanations import Explainer


def jaccard(rows, other):
    return len(np.intersect1d(rows, other)) / len(np.union1d(rows, other))


def cause_comes_first(selection):
    """Whether the first row names the planted attributes, or a condition that picks the very same hosts."""
    explainer = Explainer(selection.attributes)
    found = explainer.explain(np.flatnonzero(selection.selected))
    if found.empty:
        return False
    condition = found["condition"][0]
    same = jaccard(np.flatnonzero(explainer.matches(condition)), np.flatnonzero(selection.matching))
    return same == 1 or (set(condition) == set(selection.cause) and same > 0.8)


def comes_first(findings, rows):
    """Whether the top finding and the planted hosts share over half of their union."""
    return bool(findings) and jaccard(findings[0].rows, rows) > 0.5


def untruths(fleet, findings):
    """The sentences that the raw values of their own hosts do not bear out."""
    return [finding.sentence for finding in findings if not _is_true(fleet, finding)]


def _is_true(fleet, finding):
    frame = pd.DataFrame(fleet.values(finding.metric).astype(float))
    own, sentence = frame.iloc[finding.rows], finding.sentence
    if finding.kind == "absent":
        return own.isna().all(axis=None)
    if finding.kind == "apart":
        gap = own.median(axis=None) - frame.iloc[finding.peers].median(axis=None)
        return gap > 0 if " high" in sentence else gap < 0
    onset, end, n_steps = finding.onset, finding.end or len(fleet.times), len(fleet.times)
    staggered = "one after another" in sentence or "new hosts" in sentence
    if finding.kind in ("silent", "gap", "flat"):
        late = own.iloc[:, end - 3 if staggered else (onset + end) // 2 :].iloc[:, :3]
        if finding.kind == "flat":
            return (late.nunique(axis=1) <= 1).mean() > 0.7 and (
                own.iloc[:, :onset].nunique(axis=1) > 1
            ).all()
        return late.isna().all(axis=1).mean() > 0.7 and own.iloc[:, :onset].notna().any(axis=1).all()
    if "keeps rising" in sentence or "keep rising" in sentence:
        return own.diff(5, axis=1).median(axis=None) > 0
    if finding.kind in ("noisy", "steady"):
        own = own.diff(axis=1).abs()
    sign = 1 if finding.kind in ("rose", "noisy") else -1
    if not sign * (finding.after - finding.before) > 0:
        return False
    if (
        own.iloc[:, : onset or 1].isna().all(axis=1).mean() > 0.5
    ):  # new hosts, which have no past of their own
        level = own.iloc[:, onset:end].median(axis=None)
        return abs(level - finding.after) < abs(level - finding.before)
    # Most hosts moved that way by a good part of the stated amount, over a short span or a longer one.
    least, shares = abs(finding.after - finding.before) / 4, []
    for span in (3, max(n_steps // 32, 4), max(n_steps // 10, 12)):
        earlier = own.iloc[:, max(onset - span, 0) : onset if onset >= 3 else span]
        slow = staggered or "gradually" in sentence
        later = own.iloc[:, onset:end].iloc[:, -span:] if slow else own.iloc[:, onset:end].iloc[:, :span]
        if slow and finding.end:
            later = sign * (sign * own.iloc[:, onset:end]).quantile(0.8, axis=1).to_frame()
        shares.append((sign * (later.median(axis=1) - earlier.median(axis=1)).dropna() > least).mean())
    latest = own.ffill(axis=1).iloc[:, -3:].median(axis=None)
    return np.nanmax(shares) > 0.5 and ("still" not in sentence or sign * (latest - finding.before) > 0)
