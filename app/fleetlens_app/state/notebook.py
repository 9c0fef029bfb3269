"""What the user has written: a title, notes, and names for sets of hosts and for regimes."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import param

from fleetlens_app.state.dataset import Dataset


def key_by_row(rows: np.ndarray, owner: str = "") -> str:
    """The key of a regime: these rows of the host ``owner``. Format 1 also keyed sets of hosts so."""
    digest = hashlib.sha1(owner.encode(), usedforsecurity=False)
    digest.update(np.ascontiguousarray(rows, np.int64).data)
    return digest.hexdigest()[:12]


@dataclass(frozen=True)
class Notes:
    title: str = ""
    text: str = ""
    names: dict[str, str] = field(default_factory=dict)  # by `Dataset.key_of` or `key_by_row`
    case: int | None = None  # the saved case that this continues
    rows_of: str | None = None  # with names from format 1, the digest of the data whose rows they mean


class Notebook(param.Parameterized):
    notes = param.Parameter(default=Notes())

    def write(self, **changes: Any) -> None:
        self.notes = replace(self.notes, **changes)

    def rename(self, key: str, name: str) -> None:
        names = self.notes.names | {key: name.strip()}
        self.write(names={key: name for key, name in names.items() if name})

    def carry(self, earlier: dict[int, str], later: dict[int, str]) -> None:
        """Pass names on to what kept its number through a re-cut. Both give the key of each number."""
        names = self.notes.names
        carried = {
            key: names[earlier[number]] for number, key in later.items() if earlier.get(number) in names
        }
        if not carried.items() <= names.items():
            self.write(names=names | carried)

    def migrate(self, dataset: Dataset, host_sets: Iterable[np.ndarray]) -> None:
        """Key by their hosts any of these sets that format 1 named. A key tells nothing until it is met."""
        if self.notes.rows_of and self.notes.rows_of == dataset.digest:
            keys = {key_by_row(rows): dataset.key_of(rows) for rows in host_sets}
            self.write(names={keys.get(key, key): name for key, name in self.notes.names.items()})
