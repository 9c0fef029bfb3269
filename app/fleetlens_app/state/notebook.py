"""What the user has written: a title, notes, and names for sets of hosts and for regimes."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import param


def key_of(rows: np.ndarray, owner: str = "") -> str:
    """A name belongs to exactly these rows: of the fleet or, for a regime, of the host ``owner``."""
    digest = hashlib.sha1(owner.encode(), usedforsecurity=False)
    digest.update(np.ascontiguousarray(rows, np.int64).data)
    return digest.hexdigest()[:12]


@dataclass(frozen=True)
class Notes:
    title: str = ""
    text: str = ""
    names: dict[str, str] = field(default_factory=dict)  # by `key_of`
    case: int | None = None  # the saved case that this continues

    def name_of(self, rows: np.ndarray) -> str:
        return self.names.get(key_of(rows), "") if self.names else ""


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
