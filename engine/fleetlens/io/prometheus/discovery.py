"""What a server has, and the queries that turn it into signals."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetlens.export.selector import label_name
from fleetlens.io.errors import Unreadable
from fleetlens.io.prometheus.catalogue import Catalogue, Info, Signal, load_catalogue
from fleetlens.io.prometheus.connection import Connection
from fleetlens.io.prometheus.families import MOST_FAMILIES, Families
from fleetlens.io.prometheus.fetching import side_by_side
from fleetlens.io.prometheus.ranges import Grid, round_step
from fleetlens.io.prometheus.writing import Writer, finished
from fleetlens.text.lists import unknown_name

MAX_SERIES = 1_000_000  # that the signals read together
_PROBE_SECONDS = 300
_USUAL_SCRAPE = 60


class Plan(NamedTuple):
    """The queries to make. They lack only their matchers, and their windows, which depend on the step."""

    catalogue: Catalogue
    signals: list[Signal]
    infos: list[tuple[Info, str]]  # each with its query
    match: str
    labels: dict[str, list[str]]  # the catalogue's, as far as the server has them
    scrapes: dict[str, float]  # the seconds between the samples of each needed metric
    sizes: dict[str, int]  # and its number of series
    on_request: list[str]
    made_at: float

    def query(self, signal: Signal, step: float, narrower: str = "") -> str:
        """Its window holds one step's samples and the one before, and never fewer than two."""
        scrape = self.scrapes.get(signal.needs, _USUAL_SCRAPE)
        return finished(signal.query, self.match + narrower, max(step + scrape, 2.5 * scrape))


def discover(connection: Connection, match: str, requested: Sequence[str], end: float, span: float) -> Plan:
    """``match`` is as from `matchers`."""
    catalogue, period = load_catalogue(), {"start": f"{end - span:.0f}", "end": f"{end:.0f}"}

    def metrics(more: str = "") -> list[str]:
        selector = {"match[]": f"{{{match}{more or "__name__!=''"}}}"} if match or more else {}
        return connection.names("label/__name__/values", period | selector)

    names, present, types = metrics(), set(connection.names("labels", period)), connection.metric_types()
    labels = {
        label: [name for name in aliases if name in present] for label, aliases in catalogue.labels.items()
    }
    statuses = {label: metrics(f'{label_name(label)}!=""') for label in catalogue.status if label in present}
    writer = Writer(catalogue, labels)
    families = Families(
        writer, names, types, statuses, _native_histograms(connection, writer, match, names, types, end, span)
    )

    known = set(names)
    signals = [
        writer.filled(signal) for signal in catalogue.signal if signal.needs in known or not signal.needs
    ]
    signals += families.served()
    others = families.others({word for signal in signals for word in re.findall(r"[\w:.]+", signal.query)})
    if unknown := [name for name in requested if name not in others and name not in known]:
        raise unknown_name("metric", unknown[0], others)
    if not any(signal.presence == "makes" for signal in signals) and not requested:
        requested = sorted(others, key=families.is_on_request)[:MOST_FAMILIES]
    signals += [signal for name in requested if name in others for signal in families.by_type(name)]
    subjects = {signal.of for signal in signals if signal.presence == "makes"}
    subjects |= {"pod"} if "application" in subjects else set()
    if not (signals := [signal for signal in signals if signal.of in subjects]):
        raise Unreadable("it has no series in that range" + f" that match {match.rstrip(',')}" * bool(match))

    scrapes, sizes = _probe(
        connection, writer, match, sorted({signal.needs for signal in signals} - {""}), end, span
    )
    if (total := sum(sizes.values())) > MAX_SERIES:
        raise Unreadable(
            f"its signals have {total:,} series, over the limit of {MAX_SERIES:,}; "
            """narrow them with a match, such as namespace="shop\""""
        )
    everywhere = set(connection.names("label/__name__/values", period)) if match else known
    infos = [
        (info, writer.info(info))
        for info in catalogue.info
        if info.of in subjects and info.needs in everywhere
    ]
    return Plan(catalogue, signals, infos, match, labels, scrapes, sizes, others, time.monotonic())


def _glimpses(end: float, span: float) -> dict[str, str]:
    """Two moments, as the data may have begun after the first or ended before the second."""
    return Grid.ending(end, span / 2, span / 2).form()


def _native_histograms(
    connection: Connection,
    writer: Writer,
    match: str,
    names: list[str],
    types: dict[str, str],
    end: float,
    span: float,
) -> set[str]:
    """Those that are declared so. Series that were pushed have no type, so the likely ones are tried."""
    known = set(names)
    bare = [name for name in names if f"{name}_bucket" not in known]
    untyped = [
        name
        for name in bare
        if name not in types
        and re.search(r"(duration|latency)([_.](milli)?seconds)?$", name)
        and f"{name}_sum" not in known
    ][:MOST_FAMILIES]

    def is_native(name: str) -> bool:
        query = f"count(histogram_count({writer.selector(name)}))"
        return bool(connection.range_query({"query": finished(query, match), **_glimpses(end, span)}).series)

    tried = {
        name for name, answer in zip(untyped, side_by_side(is_native, untyped), strict=True) if answer is True
    }
    return tried | {name for name in bare if types.get(name) == "histogram"}


def _probe(
    connection: Connection, writer: Writer, match: str, needs: list[str], end: float, span: float
) -> tuple[dict[str, float], dict[str, int]]:
    """How often each metric is scraped, and how many series it has."""
    window = max(int(min(_PROBE_SECONDS, span / 2)), 1)

    def probe(name: str) -> tuple[float, int]:
        query = f'count_values("samples", count_over_time({writer.selector(name)}[{window}s]))'
        reply = connection.range_query({"query": finished(query, match), **_glimpses(end, span)})
        rows = [(at, float(labels["samples"]), n) for labels, samples in reply.series for at, n in samples]
        if not rows:
            return _USUAL_SCRAPE, 1
        times, counts, sizes = np.array(sorted(rows, key=lambda row: row[1])).T
        fullest = times == max(set(times), key=lambda at: (counts * sizes)[times == at].sum())
        ranks = np.cumsum(sizes[fullest])
        # The window must suit the slower targets, but not the few series that have only just begun.
        return round_step(0.8 * window / counts[fullest][np.searchsorted(ranks, ranks[-1] / 4)]), int(
            ranks[-1]
        )

    answers = {
        name: answer
        for name, answer in zip(needs, side_by_side(probe, needs), strict=True)
        if isinstance(answer, tuple)
    }
    return {name: scrape for name, (scrape, _) in answers.items()}, {
        name: n for name, (_, n) in answers.items()
    }
