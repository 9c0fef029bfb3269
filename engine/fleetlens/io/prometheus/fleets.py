"""The answers to a plan's queries as a fleet of pods or instances, with the fleet of their nodes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fleetlens.arrays import Floats
from fleetlens.fleet import Fleet, Origin
from fleetlens.io.errors import Unreadable
from fleetlens.io.prometheus import members
from fleetlens.io.prometheus.catalogue import Info, Signal
from fleetlens.io.prometheus.discovery import Plan
from fleetlens.io.prometheus.fetching import Answer
from fleetlens.io.prometheus.ranges import Grid
from fleetlens.receipt import Receipt

_MOST_SPLITS = 8  # metrics that one label makes; its rarer values share one more

type Signals = Sequence[tuple[Signal, Answer]]
type Infos = Sequence[tuple[Info, Answer]]


def build_fleet(plan: Plan, signals: Signals, infos: Infos, receipt: Receipt, origin: Origin) -> Fleet | None:
    parts = [
        _Members(
            plan,
            [pair for pair in signals if (pair[0].of == "node") == of_nodes],
            [pair for pair in infos if (pair[0].of == "node") == of_nodes],
            of_nodes,
        )
        for of_nodes in (False, True)
    ]
    if not (filled := [part for part in parts if len(part.table)]):
        if receipt.failed:
            raise Unreadable(next(iter(receipt.failed.values())))
        return None
    # Where all series end, the data does; no host went silent.
    known = np.flatnonzero(np.any([part.alive.any(axis=0) for part in filled], axis=0))
    steps, grid = slice(known[0], known[-1] + 1), signals[0][1].grid
    times = pd.to_datetime(grid.first + grid.step * np.arange(grid.size)[steps], unit="ms", utc=True).rename(
        "time"
    )

    def fleet(part: _Members, ids: pd.Series, member: str, related: dict[str, Fleet]) -> Fleet:
        table, order = part.table, np.argsort(ids.to_numpy(), kind="stable")
        attributes = table.drop(
            columns=[
                "pod",
                "instance",
                "nodename",
                "pod_ip",
                *(["node", "namespace", "workload", "version"] * part.of_nodes),
            ],
            errors="ignore",
        )
        return Fleet(
            {name: values[order, steps] for name, values in part.values.items()},
            ids=ids.iloc[order],
            times=times.as_unit("us"),
            attributes=attributes.loc[:, attributes.notna().any() | attributes.columns.isin(related)].iloc[
                order
            ],
            units={name: signal.unit for name, signal in part.signals.items() if signal.unit},
            queries=part.queries,
            member=member,
            related=related,
            watches={name: signal.watch for name, signal in part.signals.items() if signal.watch},
            origin=origin,
            identity=_identity(part, plan).iloc[order],
            receipt=receipt,
        )

    workloads, nodes = parts
    related = {}
    if len(nodes.table):
        names = members.node_names(nodes.table, workloads.table["node"])
        related["node"] = fleet(nodes, names, "node", {})
        machines = dict(zip(members.without_port(nodes.table["instance"]), names, strict=True))
        workloads.table["node"] = workloads.table["node"].fillna(
            members.without_port(workloads.table["instance"]).map(machines).astype("str")
        )
    if not len(workloads.table):
        return related["node"]
    return fleet(
        workloads,
        workloads.table.index.to_series(),
        "pod" if workloads.table["pod"].notna().any() else "instance",
        related,
    )


class _Members:
    """The pods and instances, or the nodes: their labels in ``table``, and a row of each metric for each."""

    def __init__(self, plan: Plan, signals: Signals, infos: Infos, of_nodes: bool) -> None:
        self.of_nodes = of_nodes
        self.values: dict[str, Floats] = {}
        self.signals: dict[str, Signal] = {}
        self.queries: dict[str, str] = {}
        self.table = pd.DataFrame(columns=list(plan.labels), dtype="str")
        if not any(signal.presence == "makes" and answer.series for signal, answer in signals):
            return
        tables = [
            members.label_frame(answer, plan.labels | {"split": [signal.split]}) for signal, answer in signals
        ]
        tables += [members.label_frame(answer, plan.labels, info) for info, answer in infos]
        keys = (members.node_keys if of_nodes else members.workload_keys)(tables)
        making = [signal.presence == "makes" for signal, _ in signals]
        names = pd.concat(key for key, makes in zip(keys, making, strict=False) if makes).dropna().unique()
        telling = zip(tables, keys, making + [True] * len(infos), strict=True)
        rows = pd.concat([table.assign(key=key) for table, key, tells in telling if tells], ignore_index=True)
        rows = rows[rows["key"].isin(names)].drop(columns="split")
        self.table = rows.groupby("key").last() if of_nodes else members.workload_attributes(rows)

        self.alive = np.zeros((len(self.table), signals[0][1].grid.size), bool)
        for place in np.argsort(np.logical_not(making), kind="stable"):
            signal, answer = signals[place]
            query = plan.query(signal, answer.grid.step / 1000)
            self._add(signal, query, answer, keys[place], tables[place]["split"])

    def _add(self, signal: Signal, query: str, answer: Answer, keys: pd.Series, splits: pd.Series) -> None:
        rows, series = self.table.index.get_indexer(keys), on_grid(answer, blunt_ends="rate(" in signal.query)
        if signal.cumulative:
            counts = pd.DataFrame(series.T).ffill().diff().clip(0).fillna(0).cumsum()
            series = np.where(np.isnan(series), np.nan, counts.T)
        common = splits.value_counts().sort_index().nlargest(_MOST_SPLITS).index
        names = (f"{signal.name} " + splits.where(splits.isin(common) | splits.isna(), "other")).fillna(
            signal.name
        )
        for name in sorted(set(names[rows >= 0])) or [signal.name]:
            chosen = (names == name).to_numpy() & (rows >= 0)
            values = np.full(self.alive.shape, np.nan, np.float32)
            if len(np.unique(rows[chosen])) == chosen.sum():
                values[rows[chosen]] = series[chosen]
            else:
                np.fmax.at(values, rows[chosen], series[chosen])
            if signal.zero_where in self.values:
                values[np.isnan(values) & (self.values[signal.zero_where] > 0)] = 0
            known = ~np.isnan(values)
            if signal.presence == "makes":
                self.alive |= known
            else:
                begun, unfinished = (
                    np.logical_or.accumulate(self.alive[:, ::way], axis=1)[:, ::way] for way in (1, -1)
                )
                values[~(begun & (unfinished | (signal.presence == "outlasts")))] = np.nan
            if np.isnan(values).all() or (not signal.watch and np.nanmin(values) == np.nanmax(values)):
                continue
            if name in self.values:  # another application's, for the members that the first one lacks
                taken = (self.values[name] > (0 if signal.zero_where else -np.inf)).any(axis=1)
                values[taken] = self.values[name][taken]
            self.values[name], self.signals[name] = values, signal
            self.queries[name] = " or ".join(filter(None, [self.queries.get(name), query]))


def on_grid(answer: Answer, *, blunt_ends: bool) -> Floats:
    """(series, steps). ``blunt_ends`` drops the steps at which a rate's window reaches past its series."""
    grid: Grid = answer.grid
    values = np.full((len(answer.series), grid.size), np.nan, np.float32)
    if not answer.series:
        return values
    samples, lengths = (
        np.concatenate(list(answer.series.values())),
        np.array(list(map(len, answer.series.values()))),
    )
    steps = np.rint((samples[:, 0] * 1000 - grid.first) / grid.step).astype(np.intp).clip(0, grid.size - 1)
    rows = np.arange(len(values))
    values[np.repeat(rows, lengths), steps] = samples[:, 1]
    values[np.isinf(values)] = np.nan
    if blunt_ends:
        for ends, edge in (
            (steps[lengths.cumsum() - lengths], 0),
            (steps[lengths.cumsum() - 1], grid.size - 1),
        ):
            inner = (ends != edge) & (lengths > 2)
            values[rows[inner], ends[inner]] = np.nan
    return values


def _identity(part: _Members, plan: Plan) -> pd.DataFrame:
    table, podless = part.table, part.table["pod"].isna() | part.of_nodes
    columns = {
        "cluster": table["cluster"] if table["cluster"].nunique() > 1 else None,
        "namespace": table["namespace"].mask(podless),
        "pod": table["pod"].mask(podless),
        "instance": table["instance"].where(podless),
    }
    return pd.DataFrame(
        {
            min(plan.labels[name], key=lambda label: label.startswith("exported_")): column
            for name, column in columns.items()
            if column is not None and column.notna().any()
        },
        index=table.index,
    )
