"""Which pod, instance or node each series is about, and what else its labels say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fleetlens.io.prometheus.catalogue import Info
from fleetlens.io.prometheus.fetching import Answer

_IP_ADDRESS = r"\[?[\d.]+\]?(:\d+)?|\[[\da-f:]+\](:\d+)?"
# The suffixes that Kubernetes gives a pod have a digit, or no vowels.
_SUFFIXES = r"(-([a-z0-9]*\d[a-z0-9]*|[b-df-hj-np-tv-xz]{5,10})){1,2}$"
_OWNER_SUFFIXES = {"ReplicaSet": r"-[a-z0-9]+$", "Job": r"-\d+$"}


def label_frame(answer: Answer, aliases: dict[str, list[str]], info: Info | None = None) -> pd.DataFrame:
    """A row for each series, with a column for each of ``aliases`` and for each attribute of an ``info``."""
    given = pd.DataFrame(map(dict, answer.series), index=range(len(answer.series)), dtype="str")
    wanted = aliases | {name: [label] for name, label in (info.attributes if info else {}).items()}
    if info and not info.attributes:
        taken = {"__name__", "endpoint", "container", *(name for names in aliases.values() for name in names)}
        wanted |= {name: [name] for name in given if name not in taken or name == "job"}
    columns = {}
    for name, labels in wanted.items():
        column = pd.Series(index=given.index, dtype="str")
        for label in filter(given.__contains__, labels):
            column = column.fillna(given[label])
        columns[name] = column
    table = pd.DataFrame(columns)
    if info:  # so that the last row of a pod that moved is its latest
        table = table.iloc[np.argsort([samples[-1, 0] for samples in answer.series.values()], kind="stable")]
    return table


def workload_keys(tables: Sequence[pd.DataFrame]) -> list[pd.Series]:
    """For each table, each row's pod or else its instance. A name that several have gets what parts them."""
    rows = pd.concat(tables, ignore_index=True)
    if "pod_ip" in rows:  # An application's target may have only its pod's address.
        addresses = rows[["pod_ip", "pod"]].dropna().drop_duplicates().drop_duplicates("pod_ip", keep=False)
        pods = without_port(rows["instance"]).map(addresses.set_index("pod_ip")["pod"])
        rows["pod"] = rows["pod"].fillna(pods.astype("str"))
    names = rows["pod"].fillna(rows["instance"]).fillna(rows["workload"])
    for space in (rows["namespace"].where(rows["pod"].notna(), rows["workload"]), rows["cluster"]):
        names = _qualified(names, space)
    return _split(names, tables)


def node_keys(tables: Sequence[pd.DataFrame]) -> list[pd.Series]:
    rows = pd.concat(tables, ignore_index=True)
    return _split(_qualified(rows["instance"].fillna(rows["node"]), rows["cluster"]), tables)


def _qualified(names: pd.Series, spaces: pd.Series) -> pd.Series:
    if spaces.nunique() < 2:
        return names
    return names.mask((spaces.groupby(names).transform("nunique") > 1) & spaces.notna(), spaces + "/" + names)


def _split(names: pd.Series, tables: Sequence[pd.DataFrame]) -> list[pd.Series]:
    bounds = np.cumsum([0, *map(len, tables)])
    return [
        names.iloc[start : start + len(table)].set_axis(table.index)
        for start, table in zip(bounds, tables, strict=False)
    ]


def workload_attributes(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each ``key`` among the label rows of pods and instances, in which the later ones win."""
    table = (
        rows.groupby("key")
        .last()
        .reindex(columns=[*dict.fromkeys([*rows.columns.drop("key"), "owner", "owner_kind"])])
    )
    owners = table.pop("owner").astype("str")
    kinds = table.pop("owner_kind").astype("str")
    for kind, suffix in _OWNER_SUFFIXES.items():
        owners = owners.mask(kinds == kind, owners.str.replace(suffix, "", regex=True))
    owners = owners.mask(kinds.isin(["Node", "<none>"])).fillna(workload_of(table["pod"]))
    table["workload"] = owners.fillna(table["workload"])
    if "image" in table:
        # A pod's own image is the one that the fewest other workloads run; the others are sidecars.
        images = rows[["key", "image"]].dropna()
        repositories = images["image"].str.replace(r"(:[^/:@]+)?(@.*)?$", "", regex=True)
        users = images["key"].map(table["workload"]).groupby(repositories).transform("nunique")
        table["image"] = images.loc[(-users).sort_values(kind="stable").index].groupby("key")["image"].last()
    return table


def workload_of(pods: pd.Series) -> pd.Series:
    return pods.str.replace(_SUFFIXES, "", regex=True)


def node_names(table: pd.DataFrame, known: pd.Series) -> pd.Series:
    """What to call each node: as the pods do, or by its instance unless that is only an address."""
    instances = table.index.to_series()
    said = table.get("nodename", pd.Series(index=table.index, dtype="str"))
    names = table["node"].fillna(instances.mask(instances.str.fullmatch(_IP_ADDRESS), said)).fillna(instances)
    for spelling in (said, without_port(instances)):
        names = names.mask(spelling.isin(known.dropna()) & ~names.isin(known), spelling)
    return names.mask(names.duplicated(keep=False), instances)


def without_port(instances: pd.Series) -> pd.Series:
    return instances.str.replace(r":\d+$", "", regex=True)
