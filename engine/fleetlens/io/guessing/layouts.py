"""From a table whose columns have roles to labelled series."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetlens.compute import map_threads
from fleetlens.io.assembly.codes import combined, first_rows, follows
from fleetlens.io.assembly.series import Measure, Part, Samples, identify
from fleetlens.io.errors import Unreadable, quoted
from fleetlens.io.guessing.plan import Plan
from fleetlens.io.guessing.row_times import check_one_clock, row_times
from fleetlens.io.options import ReadOptions
from fleetlens.io.parsing import words
from fleetlens.io.parsing.labels import (
    HOST,
    METRIC,
    are_hosts,
    are_metrics,
    names_and_units,
    parse_label_sets,
    split_legends,
    without_levels,
)
from fleetlens.io.parsing.numbers import Numbers, as_matrix, decimal_mark, parse_numbers, to_base_units
from fleetlens.io.parsing.table import Column
from fleetlens.io.parsing.times import NO_TIME, Axis, parse_times, row_numbers
from fleetlens.io.parsing.units import is_unit, scale_of
from fleetlens.io.parsing.zones import to_utc
from fleetlens.text.numbers import counted


class TableReader:
    """Reads one table by its plan. `read` leaves the layout in words, and ``columns`` if it was in doubt."""

    def __init__(self, plan: Plan, options: ReadOptions) -> None:
        self.plan, self.options = plan, options
        self.table, self.notes = plan.table, plan.table.notes
        if not plan.having("value"):
            if any(len(cell.split()) > 3 for cell in self.table.columns[0].sample):
                raise Unreadable(
                    "spaces seem to separate its cells; export it as CSV, as sadf -d does for sar, "
                    "or set separator to ' '"
                )
            raise Unreadable("no column holds numbers; give one the role 'value' in roles")
        self.mark = options.get("decimal") or decimal_mark(plan.having("value"), self.table.separator)
        self.columns: str | None = None
        self.layout = ""

    def read(self) -> Part:
        read = {"long": self._long, "wide": self._wide}.get(self.plan.layout, self._row_for_each_series)
        axis, labels, measures = read()
        return identify(self.table.name, self.table.stem, axis, labels, measures, self.notes)

    def _long(self) -> tuple[Axis, pd.DataFrame, list[Measure]]:
        self.layout = "a row for each sample"
        plan = self.plan
        keys = [column for role in ("time", "host", "metric", "attribute") for column in plan.having(role)]
        map_threads(lambda column: column.distinct, keys, "Finding the hosts and times")
        self._drop_unnamed_rows()
        timed = self._times() if plan.having("time") else None
        host, metric = self._joined("host", "/"), self._joined("metric", "_")
        unit = self._unit_column()
        attributes = [column for column in plan.having("attribute") if column is not unit]
        if not timed and host and metric:  # rows of a host, an error type and a count
            codes, names = metric.distinct
            timed, metric = (Axis("categories", names.astype("str").to_numpy()), codes), None
        elif metric and not host:
            legends = metric.distinct[1].astype("str").tolist()  # as in Grafana's "Series to rows"
            self.columns = self.options.get("columns") or ("hosts" if are_hosts(legends) else "metrics")
            host, metric = (metric, None) if self.columns == "hosts" else (None, metric)

        series, rows = _series_of_rows([column for column in (host, metric, *attributes) if column])
        if not timed:
            self.notes.append("There is no time column, so each series' rows are its steps.")
            steps = pd.Series(series).groupby(series).cumcount().to_numpy()
            timed = row_numbers(steps.max() + 1), steps
        axis, times = to_utc(*timed, series, self.options.get("zone"), self.notes)

        measures = []
        columns = plan.having("value")
        headers = names_and_units([without_levels(column.name) for column in columns])
        for column, (name, header_unit) in zip(columns, headers, strict=True):
            numbers = parse_numbers([column], self.mark, self.table)
            if unit and numbers.codes is None:
                codes, suffixes = unit.distinct
                numbers = Numbers(numbers.values, codes[None] + 1, ["", *suffixes])
            units = to_base_units(numbers, series, len(rows), self.notes)
            units[units == ""] = header_unit
            plain = words.key(name) in words.VALUE or not self.table.has_header
            unnamed = plain and (len(columns) == 1 or (metric and self.table.has_header))
            samples = Samples(series, times, numbers.values[0])
            measures.append(Measure(None if unnamed else name, samples, units))
        return axis, self._labels(host, metric, attributes, rows), measures

    def _unit_column(self) -> Column | None:
        """A column called "unit" may also name a machine's part or its owner."""
        named = (c for c in self.plan.having("attribute") if c.key in words.UNIT and c.kind == "text")
        return next((c for c in named if self.plan.having("metric") or any(map(is_unit, c.sample))), None)

    def _wide(self) -> tuple[Axis, pd.DataFrame, list[Measure]]:
        if timed := bool(self.plan.having("time")):
            check_one_clock(self.plan, self.options.get("roles") or {})
        axis, times = self._times()
        axis, times = to_utc(axis, times, np.zeros_like(times), self.options.get("zone"), self.notes)
        columns = self.plan.having("value")
        numbers = parse_numbers(columns, self.mark, self.table)
        series = np.arange(len(columns))
        units = to_base_units(numbers, series[:, None], len(columns), self.notes)
        names, header_units = map(list, zip(*names_and_units([c.name for c in columns]), strict=True))
        bare = units == ""
        units[bare] = np.array(header_units, object)[bare]

        labels = parse_label_sets(names)
        asked = self.options.get("columns")
        if labels is None and timed and asked != "metrics" and (crossed := split_legends(names)) is not None:
            labels, self.columns = crossed, "hosts" if crossed[HOST].nunique() > 1 else None
        elif labels is None or METRIC not in labels or labels[METRIC].nunique() == 1:
            guess = labels is not None or (timed and not are_metrics(names, units, numbers.values))
            self.columns = asked or ("hosts" if guess else "metrics")
        if self.columns == "metrics":
            unique_hosts = labels is not None and labels[HOST].is_unique and labels[HOST].notna().all()
            labels = pd.DataFrame({METRIC: labels[HOST] if labels is not None and unique_hosts else names})
        elif labels is None:
            labels = pd.DataFrame({HOST: names})
            if len(set(units) - {""}) > 1:
                for row, (factor, base) in enumerate(map(scale_of, units)):
                    numbers.values[row] *= factor
                    units[row] = base
        for column in self.plan.having("attribute"):
            labels[column.name] = column.at(np.full(len(labels), column.distinct[0].argmax()))

        self.layout = "a column for each " + ("metric of one host" if self.columns == "metrics" else "series")
        if len(columns) == 1 and self.plan.roles.get("Time") == "time":
            self.notes.append(
                "There is only one series; Grafana exports just the first unless "
                "“Series joined by time” is chosen under Inspect, Data."
            )
        return axis, labels, [Measure(None, Samples(series, times, numbers.values), units)]

    def _row_for_each_series(self) -> tuple[Axis, pd.DataFrame, list[Measure]]:
        self._drop_unnamed_rows()
        columns = self.plan.having("value")
        names = pd.Index([column.name for column in columns], dtype="str")
        series, times = np.arange(len(self.table)), np.arange(len(columns))
        if self.plan.layout == "categories":
            self.layout = "a row for each host and a column for each category"
            axis = Axis("categories", names.to_numpy())
        else:
            self.layout, axis = "a row for each series", row_numbers(len(columns))
            if self.table.has_header:
                times, headers = pd.factorize(names.str.replace(r" \(\d+\)$", "", regex=True))
                axis = parse_times(headers, self.options.get("date_order"), self.mark, self.notes)
                if (unknown := axis.ticks == NO_TIME).any():
                    raise Unreadable(
                        f"the header {quoted(headers[unknown][0])} is no time; ignore it in roles"
                    )
                axis, times = to_utc(axis, times, np.zeros_like(times), self.options.get("zone"), self.notes)

        units = np.full(len(series), "", object)
        if any(column.is_text for column in columns):
            numbers = parse_numbers(columns, self.mark, self.table)
            if axis.kind == "categories":
                to_base_units(numbers, times[:, None], len(times), self.notes)
            else:
                units = to_base_units(numbers, series, len(series), self.notes)
            values = np.ascontiguousarray(numbers.values.T)
        else:
            values = as_matrix(columns)
        host, metric = self._joined("host", "/"), self._joined("metric", "_")
        labels = self._labels(host, metric, self.plan.having("attribute"), series)
        if HOST not in labels:
            labels[HOST] = series
        return axis, labels, [Measure(None, Samples(series, times, values), units)]

    def _labels(
        self, host: Column | None, metric: Column | None, attributes: list[Column], rows: np.ndarray
    ) -> pd.DataFrame:
        labels = pd.DataFrame({column.name: column.at(rows) for column in attributes}, index=range(len(rows)))
        for name, column in ((METRIC, metric), (HOST, host)):
            if column is None:
                continue
            codes, values = column.distinct
            labelled = column.is_text and any(mark in values[0] for mark in "{=:")
            if labelled and (sets := parse_label_sets(values.tolist())) is not None:
                labels[list(sets)] = sets.iloc[codes[rows]].reset_index(drop=True)
            else:
                labels[name] = pc.cast(pa.array(column.at(rows)), pa.string()).to_pandas()
        return labels

    def _joined(self, role: str, separator: str) -> Column | None:
        """The columns of one role as one."""
        columns = sorted(self.plan.having(role), key=lambda column: column.key == "field")
        if len(columns) < 2:
            return columns[0] if columns else None
        return Column(columns[0].name, pc.binary_join_element_wise(*(c.texts() for c in columns), separator))

    def _times(self) -> tuple[Axis, np.ndarray]:
        return row_times(self.plan, self.options.get("date_order"), self.mark)

    def _drop_unnamed_rows(self) -> None:
        for role in ("host", "metric"):
            for at in range(len(self.plan.having(role))):
                column = self.plan.having(role)[at]
                named = column.distinct[0] >= 0
                if not named.any():
                    raise Unreadable(f"column {quoted(column.name)} is empty; give it another role in roles")
                if not named.all():
                    self.notes.append(f"Dropped {counted(int((~named).sum()), 'row')} with no {role}.")
                    self.table.keep(named)


def _series_of_rows(keys: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    """A code for each combination of the keys, the first of which has no empty cell, and a row with each."""
    series = keys[0].distinct[0]
    for column in keys[1:]:
        if not follows(codes := column.distinct[0], series):
            series = combined(series, codes)
    return series, first_rows(series)
