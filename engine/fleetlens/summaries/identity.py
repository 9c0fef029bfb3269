"""Keeping the names and colours of groups and regimes when they are cut anew."""

import itertools

import numpy as np


def carry_over(labels: np.ndarray, earlier_labels: np.ndarray, earlier_numbers: list[int]) -> list[int]:
    """A number for each label: that of the earlier label it overlaps most, or else the lowest free one."""
    n_now, n_earlier = labels.max(initial=-1) + 1, len(earlier_numbers)
    both = (labels >= 0) & (earlier_labels >= 0)
    pairs = labels[both].astype(np.int64) * n_earlier + earlier_labels[both]
    overlaps = np.bincount(pairs, minlength=n_now * n_earlier)
    numbers: dict[int, int] = {}
    for pair in np.argsort(-overlaps, kind="stable")[: np.count_nonzero(overlaps)]:
        label, earlier = divmod(int(pair), n_earlier)
        if label not in numbers and earlier_numbers[earlier] not in numbers.values():
            numbers[label] = earlier_numbers[earlier]
    free = (number for number in itertools.count() if number not in numbers.values())
    return [numbers[label] if label in numbers else next(free) for label in range(n_now)]
