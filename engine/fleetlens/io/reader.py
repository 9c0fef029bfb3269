"""From sources to a fleet: bytes → table → column roles → labelled series → grid → fleet and receipt."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Unpack

import pandas as pd

from fleetlens import progress
from fleetlens.fleet import Fleet
from fleetlens.io.assembly import inventory
from fleetlens.io.assembly.assemble import assemble
from fleetlens.io.assembly.series import Part
from fleetlens.io.errors import Unreadable, naming
from fleetlens.io.formats import parquet
from fleetlens.io.formats.files import distinct_stems, load, name_of
from fleetlens.io.formats.prometheus import Reply, part_of
from fleetlens.io.guessing.layouts import TableReader
from fleetlens.io.guessing.plan import Plan
from fleetlens.io.guessing.roles import plan_for
from fleetlens.io.options import Readable, ReadOptions, check
from fleetlens.io.parsing.labels import METRIC
from fleetlens.io.parsing.table import Table
from fleetlens.io.parsing.words import member
from fleetlens.text.lists import listing, unknown_name

_MOST_NUMERIC_ATTRIBUTES = 20


def read(source: Readable | Sequence[Readable], **options: Unpack[ReadOptions]) -> Fleet:
    """Read files or DataFrames as one fleet, whose receipt says what was understood.

    Parameters
    ----------
    source : a path or a DataFrame, or a list of them
        CSV and TSV (gzipped too), xlsx, Parquet, a folder of Parquet files, or a saved reply to a Prometheus
        range query. Among several, a table of hosts and their attributes is joined as an inventory.
    **options : see `ReadOptions`.

    Raises
    ------
    ValueError
        One sentence that names the file, the cause and, where there is one, the option that settles it.
    """
    sources = [source] if isinstance(source, str | PathLike | pd.DataFrame) else source
    sources = list(sources) if isinstance(sources, Iterable) else []
    if not sources:
        raise ValueError("Name one or more files or DataFrames to read.")
    if not all(isinstance(item, str | PathLike | pd.DataFrame) for item in sources):
        raise ValueError("Only files and DataFrames can be read.")
    reading = _Reading(options)
    for item, stem in zip(sources, distinct_stems(sources), strict=True):
        with naming(name_of(item)):
            contents = load(item, stem, options)
            if isinstance(contents, Reply):
                reading.add_replies([contents], name_of(item), stem)
            else:
                for table in contents:
                    reading.add_table(table)
    return reading.fleet()


def read_replies(replies: Sequence[Reply], name: str, **options: Unpack[ReadOptions]) -> Fleet:
    """The parsed replies to one Prometheus query as a fleet. ``name`` also names a metric that has none."""
    reading = _Reading(options)
    with naming(name):
        reading.add_replies(replies, name, name)
    return reading.fleet()


def read_plan(plan: Plan, **options: Unpack[ReadOptions]) -> Fleet:
    """A table whose layout and roles are settled, as a fleet."""
    reading = _Reading(options)
    reading.register(plan.table)
    with naming(plan.table.name):
        reading.read(plan)
    return reading.fleet()


def with_inventory(fleet: Fleet, options: ReadOptions) -> Fleet:
    """A fleet that came from no table, with any ``inventory`` joined to it and to its related fleets."""
    if (source := options.get("inventory")) is None:
        return fleet
    with naming(name_of(source)):
        table, attributes = _inventory_table(source), fleet.attributes.copy()
        related = {name: with_inventory(other, options) for name, other in fleet.related.items()}
        try:
            _, match = inventory.join(attributes, table, options.get("roles") or {})
        except Unreadable:  # It may be of the nodes alone.
            if not related:
                raise
            attributes, match = fleet.attributes, "it is of the related fleet"
    values = {metric: fleet.values(metric) for metric in fleet.metrics}
    receipt = replace(fleet.receipt, inventory=f"{table.name}: {match}")
    return fleet.with_values(values, attributes=attributes, related=related, receipt=receipt)


def is_inventory_of(fleet: Fleet, source: Readable) -> bool:
    """Whether ``source`` is a table of attributes, with no times, that names hosts of ``fleet``."""
    with suppress(ValueError):
        plan = plan_for(table := _inventory_table(source), {}, None)
        values = {column.name for column in plan.having("value")}
        # Counts of the fleet's own categories are newer data.
        is_data = values and (
            plan.layout != "categories" or (not fleet.ordered and values & set(fleet.times))
        )
        if not (is_data or len(values) > _MOST_NUMERIC_ATTRIBUTES):
            return inventory.names_any(fleet.ids, table)
    return False


def _inventory_table(source: Readable) -> Table:
    if isinstance(contents := load(source, "", {}), Reply):
        raise Unreadable("an inventory must be a table")
    return contents[0]


class _Reading:
    """Gathers the sources of one fleet, and what there is to say about them."""

    def __init__(self, options: ReadOptions) -> None:
        check(options)
        self.options = options
        self.given = options.get("roles") or {}
        self.notes: list[tuple[str, list[str]]] = []  # by source
        self.parts: list[Part] = []
        self.untimed: list[Plan] = []  # inventories, or hosts × categories: the other sources decide
        self.roles: dict[str, str] = {}
        self.column_names: list[str] = []
        self.layouts: list[str] = []
        self.columns: str | None = None
        self.partial = False

    def add_replies(self, replies: Sequence[Reply], name: str, stem: str) -> None:
        self.notes.append((name, []))
        self.parts.append(part := part_of(replies, name, stem, self.notes[-1][1], self.given))
        labels = sorted(
            {label for reply in replies for labels, _ in reply.series for label in labels} - {METRIC}
        )
        self.column_names += labels
        self.roles |= {
            label: self.given.get(label, "host" if label in part.host_labels else "attribute")
            for label in labels
        }
        self.partial |= any(reply.partial for reply in replies)
        self.layouts.append("a reply to a Prometheus range query")

    def add_table(self, table: Table) -> None:
        self.register(table)
        plan = plan_for(table, self.given, self.options.get("columns"))
        if table.partitioned:
            parquet.check_one_table(plan)
        by_category = plan.layout == "long" and plan.having("metric") and not plan.having("time")
        if plan.layout == "categories" or (plan.having("host") and by_category) or not plan.having("value"):
            self.untimed.append(plan)
        else:
            self.read(plan)

    def fleet(self) -> Fleet:
        inventories = self._inventories()
        if unknown := [name for name in self.given if name not in self.column_names]:
            raise unknown_name("column", unknown[0], self.column_names)
        notes: list[str] = []
        with naming(listing([part.name for part in self.parts])):
            assembly = assemble(self.parts, self.options, notes)
        matches = []
        for table in inventories:
            progress.report("Joining the inventory")
            with naming(table.name):
                roles, match = inventory.join(assembly.attributes, table, self.given)
            self.roles |= {name: role for name, role in roles.items() if name not in self.roles}
            matches.append(f"{table.name}: {match}")
        receipt = replace(
            assembly.receipt,
            sources=tuple(name for name, _ in self.notes),
            layout="; ".join(dict.fromkeys(self.layouts)),
            roles=self.roles,
            columns=self.columns,
            partial=self.partial,
            host_label=next(iter(self.parts[0].host_labels), None) or assembly.receipt.host_label,
            inventory=". ".join(matches) or None,
            notes=(*self._source_notes(), *notes),
        )
        return Fleet(
            assembly.values,
            ids=assembly.attributes.index,
            times=assembly.times,
            attributes=assembly.attributes,
            units=assembly.units,
            member=member(
                [receipt.host_label, *(name for name, role in self.roles.items() if role == "host")]
            ),
            identity=None if len(self.parts) > 1 else self.parts[0].identity,
            receipt=receipt,
        )

    def register(self, table: Table) -> None:
        self.notes.append((table.name, table.notes))
        self.column_names += [column.name for column in table.columns]

    def read(self, plan: Plan) -> None:
        plan.table.notes += plan.notes
        reader = TableReader(plan, self.options)
        self.parts.append(replace(reader.read(), types=plan.table.types))
        self.roles |= plan.shown()
        self.layouts.append(reader.layout)
        self.columns = self.columns or reader.columns

    def _inventories(self) -> list[Table]:
        """Read as hosts × categories the untimed tables that are no inventories, and give the others."""
        tables = []
        widest = None if self.parts else max(self.untimed, key=lambda plan: len(plan.having("value")))
        categories = {column.name for column in widest.having("value")} if widest else set()
        for plan in self.untimed:
            if (
                plan is widest
                or (plan.having("time") and not plan.having("host"))
                or categories & {column.name for column in plan.having("value")}
            ):
                with naming(plan.table.name):
                    self.read(plan)
            else:
                tables.append(plan.table)
        if (source := self.options.get("inventory")) is not None:
            with naming(name_of(source)):
                tables.append(_inventory_table(source))
            self.register(tables[-1])
        return tables

    def _source_notes(self) -> list[str]:
        """Each note once, with the sources that it is about if there are several."""
        about: dict[str, dict[str, None]] = {}
        for name, notes in self.notes:
            for note in notes:
                about.setdefault(note, {})[name] = None
        return [f"{listing(names)}: {note}" if len(self.notes) > 1 else note for note, names in about.items()]
