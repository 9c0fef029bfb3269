"""Scoring groups against the truth, and loading the reference fleets."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA


def best_f1(labels, members):
    """The F1 of the group that best matches the mask `members`. Outliers are no group."""
    grouped = labels >= 0
    hits = np.bincount(labels[grouped], members[grouped], minlength=1)
    return float((2 * hits / (np.bincount(labels[grouped], minlength=1) + members.sum())).max())


def explained_variance(values, labels):
    """The share of the raw series' variance that the groups explain, with the outliers as one group."""

    def scatter(rows):
        return rows.var(axis=0, dtype=np.float64).sum() * len(rows)

    return float(1 - sum(scatter(values[labels == label]) for label in np.unique(labels)) / scatter(values))


def load_series(path):
    """A reference file's values, (series, steps), and its labels if it has any."""
    table = pd.read_parquet(path)
    labels = pd.factorize(table["label"])[0] if "label" in table else None
    return np.ascontiguousarray(table.filter(regex=r"^t\d+$")), labels


def pca_hdbscan(values):
    """The peer's labels: 16 principal components, then fast_hdbscan at its defaults."""
    from fast_hdbscan import HDBSCAN  # It is slow to import, and only the benchmarks need it.

    return HDBSCAN().fit_predict(np.ascontiguousarray(PCA(16, random_state=0).fit_transform(values)))
