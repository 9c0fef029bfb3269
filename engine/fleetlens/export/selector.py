"""PromQL for a set of hosts."""

import json
import re
from collections.abc import Iterable

import pandas as pd

from fleetlens.arrays import Integers
from fleetlens.fleet import Fleet

_REGEX_SYNTAX = re.compile(r"[\\.+*?()|\[\]{}^$]")
_PLAIN_LABEL = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def selector_for(fleet: Fleet, rows: Integers) -> str:
    """PromQL that matches the series of exactly these hosts: one selector if one can, or else several."""
    if fleet.identity is None:
        return promql_selector(fleet.ids[rows], fleet.receipt.host_label)
    chosen = fleet.identity.iloc[rows]
    whole = chosen.dropna(axis=1)
    matched = fleet.identity[whole.columns].isin(whole.to_dict("list")).all(axis=1)
    if matched.sum() == len(rows) and len(whole.columns):
        return _selector(whole)
    others = chosen.columns.drop(chosen.nunique().idxmax()).tolist()
    return " or ".join(_selector(part.dropna(axis=1)) for _, part in chosen.groupby(others, dropna=False))


def promql_selector(hosts: Iterable[str], label: str = "instance") -> str:
    return _selector(pd.DataFrame({label: list(hosts)}))


def _selector(labels: pd.DataFrame) -> str:
    """Each value is escaped for RE2, then for a PromQL string."""
    return (
        "{"
        + ", ".join(
            f"{label_name(name)}=~{_quoted(any_of(values.unique()))}" for name, values in labels.items()
        )
        + "}"
    )


def any_of(texts: Iterable[str]) -> str:
    return "|".join(_REGEX_SYNTAX.sub(r"\\\g<0>", text) for text in texts)


def label_name(label: str) -> str:
    return label if _PLAIN_LABEL.fullmatch(label) else _quoted(label)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # every escape that this writes is PromQL's too
