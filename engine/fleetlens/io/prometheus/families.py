"""Signals from the metrics that the catalogue does not name, known by their shapes and declared types."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from fleetlens.export.selector import label_name
from fleetlens.io.prometheus.catalogue import Signal, Subject
from fleetlens.io.prometheus.writing import Writer

MOST_FAMILIES = 12  # of histograms, of counters, and of other metrics where nothing is known
_UNITS = {"seconds": "s", "milliseconds": "ms", "ms": "ms", "bytes": "B", "percent": "%"}
_DURATION = re.compile(r"duration|latency|seconds|_time")


class Families(NamedTuple):
    writer: Writer
    names: list[str]
    types: dict[str, str]
    statuses: dict[str, list[str]]  # the metrics that have each status label
    native: set[str]

    def is_on_request(self, name: str) -> bool:
        return any(re.match(pattern, name.replace(".", "_")) for pattern in self.writer.catalogue.on_request)

    def served(self) -> list[Signal]:
        """Those of all applications share their names, so that a change in all of them is one finding."""
        names = [name for name in self.names if not self.is_on_request(name)]
        served = {name for name in names if re.match(self.writer.catalogue.served, name)}
        histograms = [name for name in names if name.endswith("_bucket") or name in self.native]
        histograms.sort(key=lambda name: (name not in served, not _DURATION.search(name)))
        signals = []
        for name in histograms[:MOST_FAMILIES]:
            signals += self._quantiles(name, shared=name in served and bool(_DURATION.search(name)))
        status = {name: label for label, names in reversed(self.statuses.items()) for name in names}
        counters = [
            name for name in names if name in status and (self._is_counter(name) or name in self.native)
        ]
        counters.sort(key=lambda name: (name not in served, name.endswith("_count")))
        for name in counters[:MOST_FAMILIES]:
            signals += self._outcomes(name, status[name], shared=name in served)
        # A service's traffic counts even if nothing gives its outcome.
        for name in set(histograms[:MOST_FAMILIES]) & served:
            count = name if name in self.native else name.removesuffix("_bucket") + "_count"
            if count in self.names and count not in status and not counters:
                signals += self._outcomes(count, None, shared=True)
        return signals

    def others(self, used: set[str]) -> list[str]:
        never, names = self.writer.catalogue.never, set(self.names)

        def is_part(name: str) -> bool:
            family, _, ending = name.rpartition("_")
            return ending == "sum" or (ending == "count" and f"{family}_bucket" in names)

        unfit = used | {name for name in names if any(re.match(pattern, name) for pattern in never)}
        return [name for name in self.names if name not in unfit and not is_part(name)]

    def by_type(self, name: str) -> list[Signal]:
        if name.endswith("_bucket") or name in self.native:
            return self._quantiles(name, shared=False)
        of: Subject = (
            "node"
            if name.startswith("node_")
            else "pod"
            if name.startswith(("container_", "kube_"))
            else "application"
        )
        by, series, (family, unit) = self.writer.by(of), self.writer.selector(name), _split_unit(name)
        if self._is_counter(name):
            return [
                Signal(f"{family} rate", of, f"sum by ({by}) (rate({series}[$window]))", name, f"{unit}/s")
            ]
        return [Signal(name, of, f"max by ({by}) (last_over_time({series}[$window]))", name, unit)]

    def _is_counter(self, name: str) -> bool:
        family = re.sub("_(total|count)$", "", name)
        declared = self.types.get(name) or (self.types.get(family) if family != name else None)
        if declared in ("counter", "gauge", "histogram", "summary"):
            return declared == "counter" or (declared != "gauge" and name.endswith("_count"))
        return name.endswith("_total") or (name.endswith("_count") and f"{family}_sum" in self.names)

    def _templates(self, name: str, *wanted: str) -> Iterator[Signal]:
        return (
            structs.replace(each, needs=name)
            for each in self.writer.catalogue.template
            if each.name in wanted
        )

    def _quantiles(self, name: str, *, shared: bool) -> list[Signal]:
        family, unit = _split_unit(name)
        parts = {"buckets": self.writer.selector(name), "le": "" if name in self.native else ", le"}
        signals = []
        for signal in self._templates(name, "latency p50", "latency p99"):
            # OpenTelemetry's older names give milliseconds, and say so only if the exporter adds units.
            in_ms = unit == "ms" or (
                not unit and re.fullmatch(r"(http|rpc).(server|client).duration", family)
            )
            signal = structs.replace(signal, query=signal.query + " / 1000" * bool(in_ms))
            timed = bool(in_ms or unit == "s" or _DURATION.search(name))
            watch = signal.watch and replace(signal.watch, priority=signal.watch.priority * shared)
            title = signal.name if shared else signal.name.replace("latency", family)
            signal = structs.replace(signal, name=title, unit="s" if timed else unit, watch=watch)
            signals.append(self.writer.filled(signal, **parts))
        return signals

    def _outcomes(self, name: str, label: str | None, *, shared: bool) -> list[Signal]:
        failed = label and f"{label_name(label)}=~{json.dumps(self.writer.catalogue.status[label])}"
        parts = {"all": self.writer.selector(name), "failed": self.writer.selector(name, failed or "")}
        signals: list[Signal] = []
        for signal in self._templates(name, "requests", *(["errors"] if label else [])):
            query = signal.query
            if name in self.native:
                query = re.sub(r"rate\(\$\w+\[\$window\]\)", r"histogram_count(\g<0>)", query)
            title = (
                signal.name if shared else f"{_split_unit(name)[0]} {signal.name.replace('requests', 'rate')}"
            )
            signals.append(
                self.writer.filled(
                    structs.replace(
                        signal, name=title, query=query, zero_where=signal.zero_where and signals[0].name
                    ),
                    **parts,
                )
            )
        return signals


def _split_unit(name: str) -> tuple[str, str]:
    family = re.sub("_(bucket|total|count)$", "", name)
    rest, _, ending = family.rpartition("_")
    return (rest, _UNITS[ending]) if rest and ending in _UNITS else (family, "")
