"""What a set of hosts is made of, against the rest."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fleetlens.triage.categories import Category


class Share(NamedTuple):
    """How common one value of an attribute is among the chosen hosts and among the rest."""

    code: int
    value: str
    hosts: int
    chosen: float
    rest: float


class Makeup(NamedTuple):
    attribute: str
    shares: list[Share]
    n_values: int  # among the chosen hosts


def makeup(
    categories: Mapping[str, Category], chosen: np.ndarray, rest: np.ndarray, most_values: int = 3
) -> list[Makeup]:
    """Each attribute's commonest values among the ``chosen`` rows; the most telling attribute first."""
    makeups = []
    for attribute, (codes, values) in categories.items():
        inside, outside = (np.bincount(codes[rows], minlength=len(values)) for rows in (chosen, rest))
        present = np.flatnonzero(inside)
        commonest = present[np.argsort(-inside[present], kind="stable")[:most_values]].tolist()
        shares = [
            Share(
                code,
                values[code],
                int(inside[code]),
                inside[code] / len(chosen),
                outside[code] / max(len(rest), 1),
            )
            for code in commonest
        ]
        makeups.append(Makeup(attribute, shares, len(present)))
    return sorted(makeups, key=lambda makeup: -max(share.chosen - share.rest for share in makeup.shares))
