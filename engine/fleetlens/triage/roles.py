"""Which hosts do the same job, by their attributes or else by their names."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fleetlens.triage.categories import Category

PURPOSES = {
    *("role", "service", "app", "application", "workload", "component"),
    *("deployment", "statefulset", "daemonset", "app_kubernetes_io_name"),
}
_BROAD_PURPOSES = {"job", "namespace", "container"}  # One value of these may cover many jobs.
# Later words with a digit, and Kubernetes' random suffixes, which have no vowels
_SERIALS = r"[-_.:][a-z0-9]*\d[a-z0-9]*|-[b-df-hj-np-tv-xz]{5,10}\b"


def roles_of(ids: pd.Index, categories: Mapping[str, Category]) -> Category:
    """One code for each set of hosts that can stand in for one another."""
    named = [category for name, category in categories.items() if name.lower() in PURPOSES]
    broad = [category for name, category in categories.items() if name.lower() in _BROAD_PURPOSES]
    parts = named or [_stems(ids)]
    codes = np.zeros(len(ids), np.int64)
    for part in parts + broad:
        codes = pd.factorize(codes * len(part.values) + part.codes)[0]
    examples = np.empty(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(ids))
    return Category(codes, parts[0].values[parts[0].codes[examples]])


def _stems(ids: pd.Index) -> Category:
    """Names without their serials. The digits in "web01" are one too, but not those in "shard1-07"."""
    codes, stems = pd.factorize(ids.str.replace(_SERIALS, "", regex=True))
    if 4 * len(stems) > len(ids):
        shorter, stems = pd.factorize(stems.str.replace(r"\d+", "", regex=True))
        codes = shorter[codes]
    return Category(codes, stems)


def rows_by_code(codes: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """``rows`` split by their codes, each part in its order."""
    ordered = rows[np.argsort(codes[rows], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(codes[ordered])) + 1) if len(rows) else []
