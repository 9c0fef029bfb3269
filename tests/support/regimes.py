"""Scores and data that the TICC tests and benchmarks share."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def match_regimes(truth, labels):
    """For each true regime, the label that suits it best (one to one) and that label's F1."""
    size = max(truth.max(), labels.max()) + 1
    counts = np.zeros((truth.max() + 1, size))
    np.add.at(counts, (truth, labels), 1)
    scores = 2 * counts / (counts.sum(axis=1, keepdims=True) + counts.sum(axis=0))
    regimes, matches = linear_sum_assignment(scores, maximize=True)
    return matches, scores[regimes, matches]


def macro_f1(truth, labels):
    return match_regimes(truth, labels)[1].mean()


def segment_lengths(labels):
    return np.diff(np.flatnonzero(np.diff(labels, prepend=-1, append=-1)))


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def stack_windows(values, window):
    """Every window of `values` (steps, n) as one row, oldest first."""
    return np.array([values[start : start + window].ravel() for start in range(len(values) - window + 1)])


def with_borrowed_rows(values, labels, count, length, seed=0):
    """A copy with `count` stretches from other regimes, away from switches, and which rows they are."""
    random, steps = np.random.default_rng(seed), len(values)
    starts = np.arange(20, steps - length - 20, 3 * length + 12)
    starts = starts[labels[starts - 20] == labels[starts + length + 20]]
    changed, borrowed = values.copy(), np.zeros(steps, bool)
    for start in random.choice(starts, count, replace=False):
        source = random.choice(starts[labels[starts] != labels[start]])
        changed[start : start + length] = values[source : source + length]
        borrowed[start : start + length] = True
    return changed, borrowed


def fit_fast_ticc(values, n_regimes, window=5, **options):
    """The peer's labels, with its unlabelled ends filled in, and its precision matrices."""
    import fast_ticc

    np.random.seed(0)  # noqa: NPY002  (the peer draws from the global generator)
    result = fast_ticc.ticc_labels(
        standardised(values), window_size=window, num_clusters=n_regimes, **options
    )
    labels = np.array(result.point_labels)
    labelled = np.flatnonzero(labels >= 0)
    return labels[np.clip(np.arange(len(labels)), labelled[0], labelled[-1])], result.markov_random_fields
