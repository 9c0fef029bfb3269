"""Matching hosts by name, despite case, domain and port, and joining an inventory to them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.parsing import words
from fleetlens.io.parsing.table import Column, Table
from fleetlens.text.lists import listing
from fleetlens.text.numbers import counted

_TRIED_HOSTS = 1000


def _spellings(names: pd.Index) -> Iterator[tuple[pd.Index, pd.Index]]:
    """Ever looser spellings of the names, each without and with the loss of the domain."""
    yield names, names
    bare = names.str.lower().str.rstrip(".")
    if bare.str.contains(":", regex=False).any():
        bare = bare.str.replace(r"^https?://([^/]*).*", r"\1", regex=True)
        # The last part of an IPv6 address is no port.
        bare = bare.str.replace(r"^(?:\[(.*)\]|([^:]*))(?::\d+)?$", r"\1\2", regex=True)
    yield bare, bare
    # A domain ends in letters, so addresses stay whole.
    yield (
        bare,
        bare.where(~bare.str.contains(r"\.[a-z][a-z0-9-]*$"), bare.str.replace(r"\..*", "", regex=True)),
    )


def endpoints(names: pd.Index) -> np.ndarray:
    """The port and path of each name, which `match_hosts` passes over."""
    return names.str.replace(r"^(?:https?://)?(?:\[.*\]|[^:/]*)", "", regex=True).to_numpy(object)


def match_hosts(hosts: pd.Index, names: pd.Index) -> pd.DataFrame:
    """Pairs of a place in ``hosts`` ("host") and one in ``names`` ("row"), by the closest spelling."""
    left, pairs = np.ones(len(hosts), bool), []
    for (host, short_host), (name, short_name) in zip(_spellings(hosts), _spellings(names), strict=True):
        # A domain is passed over only where one side gives none: web-01.eu is not web-01.us.
        for ours, theirs in (
            [(host, name)] if host is short_host else [(short_host, name), (host, short_name)]
        ):
            keys = pd.DataFrame({"key": ours[left], "host": np.flatnonzero(left)})
            rows = np.flatnonzero(pc.is_in(pa.array(theirs), pa.array(ours[left])))
            pairs.append(keys.merge(pd.DataFrame({"key": theirs[rows], "row": rows})))
            left[pairs[-1]["host"]] = False
        if not left.any():
            break
    return pd.concat(pairs, ignore_index=True)[["host", "row"]]


def join(attributes: pd.DataFrame, table: Table, given: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """Add an inventory's columns to ``attributes``. Gives the columns' roles and a summary of the match."""
    hosts = attributes.index
    host = _host_column(hosts, table, given)
    roles = {c.name: "ignore" if given.get(c.name) == "ignore" else "attribute" for c in table.columns}
    roles[host.name] = "host"
    pairs = match_hosts(hosts, _names(host))
    conflicted = np.zeros(len(hosts), bool)
    known = {words.key(name): name for name in attributes}
    for column in table.columns:
        if roles[column.name] != "attribute" or column.kind == "other":
            continue
        rows = column.at(pairs["row"].to_numpy()).groupby(pairs["host"])
        torn = (rows.nunique() > 1).reindex(range(len(hosts)), fill_value=False).to_numpy()
        values = rows.first().reindex(range(len(hosts))).set_axis(hosts)
        values = values.mask(torn) if torn.any() else values
        if torn.any():
            table.notes.append(
                f"The inventory's rows disagree on {quoted(column.name)} for {listing(hosts[torn])}, "
                "so it was not taken from them."
            )
        conflicted |= torn
        if (name := known.get(column.key)) is None:
            attributes[column.name] = values
            continue
        own = attributes[name]
        if not (pd.api.types.is_numeric_dtype(own) and pd.api.types.is_numeric_dtype(values)):
            own, values = _as_text(own), _as_text(values)
        if (differs := (own.notna() & values.notna() & (own != values)).to_numpy()).any():
            table.notes.append(
                f"The inventory gives another {quoted(name)} for {listing(hosts[differs])}; "
                "the one that came with the metrics was kept."
            )
        conflicted |= differs
        attributes[name] = own.fillna(values)

    missing = hosts.delete(pairs["host"].unique())
    if host.key not in words.HOST and len(match_hosts(missing, pd.Index([host.name]))):
        raise Unreadable(
            f"its first line is the host {quoted(host.name)}; add a header that names its columns"
        )
    unused = len(table) - pairs["row"].nunique()
    summary = [f"{len(hosts) - len(missing):,} of {counted(len(hosts), 'host')} matched"]
    if len(missing):
        summary.append(f"no row for {listing(missing)}")
    if conflicted.any():
        summary.append(f"conflicts for {listing(hosts[conflicted])}")
    if unused:
        summary.append(f"{counted(unused, 'row')} matched no host")
    return roles, "; ".join(summary)


def names_any(hosts: pd.Index, table: Table) -> bool:
    return len(match_hosts(hosts, _names(_host_column(hosts, table, {})))) > 0


def _as_text(values: pd.Series) -> pd.Series:
    return values.convert_dtypes().astype("str")


def _names(column: Column) -> pd.Index:
    return pd.Index(_as_text(column.at(np.arange(len(column.cells)))))


def _host_column(hosts: pd.Index, table: Table, given: Mapping[str, str]) -> Column:
    """The column that the user named, or else the one that names the most hosts."""
    if chosen := [column for column in table.columns if given.get(column.name) == "host"]:
        return chosen[0]
    named = sorted((c for c in table.columns if c.key in words.HOST), key=lambda c: words.HOST.index(c.key))
    tried = hosts[:: len(hosts) // _TRIED_HOSTS + 1]
    matches: dict[Column, int] = {}
    for column in named + [c for c in table.columns if c.kind == "text" and c not in named]:
        matches[column] = match_hosts(tried, _names(column))["host"].nunique()
        if 2 * matches[column] > len(tried):
            break
    if not named and not any(matches.values()):
        raise Unreadable(
            f"no column names hosts such as {quoted(hosts[0])}; give one the role 'host' in roles"
        )
    return max(matches, key=matches.__getitem__)
