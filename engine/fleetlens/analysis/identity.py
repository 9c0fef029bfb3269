"""Knowing a group or a regime again: in another cut of the same data, or in other data.

Each host, or each moment of a host, has a stamp: a hash of its name and time, whatever its row.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from msgspec import Meta, Struct
from numpy.typing import NDArray

from fleetlens.arrays import Integers
from fleetlens.series.sampling import evenly

type Stamps = NDArray[np.uint64]
type Count = Annotated[int, Meta(ge=0, lt=2**32)]
type KeyChanges = list[tuple[str, str]]  # the earlier and the later key of the same things

_SAMPLE = 8


class Trace(Struct, frozen=True, array_like=True):
    """What a link keeps of a group or a regime."""

    number: Count  # gives its name and colour
    key: str = ""
    size: Count = 0
    sample: tuple[Count, ...] = ()  # the ends of some stamps; with none, it is known by its place alone


def stamps_of(labels: pd.Index) -> Stamps:
    return pd.util.hash_pandas_object(labels, categorize=False).to_numpy()


def key_of(stamps: Stamps) -> str:
    """The same for the same set in any order. A name that the user gives is stored under it."""
    return f"{stamps.sum():016x}"


def trace(number: int, stamps: Stamps) -> Trace:
    return Trace(
        number, key_of(stamps), len(stamps), tuple(evenly(stamps, _SAMPLE).astype(np.uint32).tolist())
    )


def recognise(labels: Integers, n_labels: int, stamps: Stamps, traces: Sequence[Trace]) -> list[int]:
    """A number for each label: that of the trace with which it shares over half, or else an unused one."""
    sizes = np.bincount(labels + 1, minlength=n_labels + 1)[1:]
    if len(traces) == n_labels and not any(each.sample for each in traces):
        return [each.number for each in traces]
    ends, numbers = stamps.astype(np.uint32), {}
    for each in (traced := [each for each in traces if each.sample]):
        found = np.bincount(labels[np.isin(ends, each.sample)] + 1, minlength=n_labels + 1)[1:]
        for label in np.flatnonzero(2 * each.size * found / len(each.sample) > np.maximum(each.size, sizes)):
            numbers[int(label)] = each.number
    return _completed(numbers, n_labels, [each.number for each in traced])


def key_changes(earlier: Iterable[Trace], later: Iterable[Trace]) -> KeyChanges:
    """Of whatever kept its number."""
    keys = {each.number: each.key for each in earlier}
    return [(keys[each.number], each.key) for each in later if each.number in keys]


def _overlaps(labels: Integers, earlier_labels: Integers, n_earlier: int) -> Integers:
    """How many things have each label and each earlier one, (labels, earlier labels)."""
    n_now, both = labels.max(initial=-1) + 1, (labels >= 0) & (earlier_labels >= 0)
    pairs = labels[both].astype(np.int64) * n_earlier + earlier_labels[both]
    return np.bincount(pairs, minlength=n_now * n_earlier).reshape(n_now, n_earlier)


def mostly_the_same(
    labels: Integers, earlier_labels: Integers, n_earlier: int, share: float = 0.5
) -> dict[int, int]:
    """The labels that have over a ``share`` of their things, and of an earlier one's, in common with it."""
    overlaps = _overlaps(labels, earlier_labels, n_earlier)
    sizes, earlier = np.bincount(labels + 1)[1:], np.bincount(earlier_labels + 1, minlength=n_earlier + 1)[1:]
    return {
        int(new): int(old) for new, old in np.argwhere(overlaps > share * np.maximum.outer(sizes, earlier))
    }


def carry_over(labels: Integers, earlier_labels: Integers, earlier_numbers: list[int]) -> list[int]:
    """A number for each label: that of the earlier label it overlaps most, or else a new one."""
    n_now, n_earlier = labels.max(initial=-1) + 1, len(earlier_numbers)
    overlaps = _overlaps(labels, earlier_labels, n_earlier).ravel()
    numbers: dict[int, int] = {}
    for pair in np.argsort(-overlaps, kind="stable")[: np.count_nonzero(overlaps)]:
        label, earlier = divmod(int(pair), n_earlier)
        if label not in numbers and earlier_numbers[earlier] not in numbers.values():
            numbers[label] = earlier_numbers[earlier]
    return _completed(numbers, n_now, earlier_numbers)


def _completed(numbers: Mapping[int, int], n_labels: int, taken: Iterable[int]) -> list[int]:
    free = itertools.filterfalse(set(taken).__contains__, itertools.count())
    return [numbers[label] if label in numbers else next(free) for label in range(n_labels)]
