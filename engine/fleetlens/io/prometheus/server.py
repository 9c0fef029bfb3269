"""A Prometheus server as the origin of a fleet: its discovered signals, and their earlier days."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from pandas import DateOffset

from fleetlens.arrays import Floats, Integers
from fleetlens.export.selector import any_of, label_name
from fleetlens.fleet import Fleet
from fleetlens.io.errors import Unreadable
from fleetlens.io.prometheus import members
from fleetlens.io.prometheus.catalogue import Info, Signal
from fleetlens.io.prometheus.connection import Connection
from fleetlens.io.prometheus.discovery import Plan, discover
from fleetlens.io.prometheus.fetching import Answer, Fetcher, side_by_side
from fleetlens.io.prometheus.fleets import build_fleet, on_grid
from fleetlens.io.prometheus.ranges import Grid, round_step
from fleetlens.io.prometheus.writing import finished
from fleetlens.receipt import Receipt

_PLAN_SECONDS = 900  # after which a refresh looks for new metrics
_FEWEST_STEPS = 30
_SHORTEST_SPAN = 30  # seconds
_INFO_STEPS = 15  # steps of the fleet to each one of its attributes
_MOST_NAMED = 50  # workloads or instances, in the query for an earlier day


@dataclass
class Server:
    """It holds one load's answers, so that the next asks only for what is new."""

    url: str
    timeout: float
    asked: tuple[object, ...] = ()  # what its plan was made for
    plan: Plan | None = None
    kept: dict[tuple[str, int], Answer] = field(default_factory=dict)
    inherited: dict[tuple[str, int], Answer] = field(default_factory=dict)  # of earlier days

    def earlier(self, fleet: Fleet, metric: str, rows: Integers, days: int) -> Floats:
        nothing = np.empty((0, len(fleet.times)), np.float32)
        if not (plan := self.plan) or fleet.identity is None:
            return nothing
        identity, step = fleet.identity.iloc[rows], fleet.receipt.step_seconds or 60
        # Pods are replaced, so those of the same workloads stand in for them.
        kind = "pod" if identity.filter(plan.labels["pod"]).notna().any(axis=None) else "instance"
        if not (
            labels := [
                label for label in identity if label in plan.labels[kind] and identity[label].notna().all()
            ]
        ):
            return nothing
        wanted = sorted(
            set(members.workload_of(identity[labels[0]]) if kind == "pod" else identity[labels[0]])
        )
        pattern = f"({any_of(wanted)})" + "(-.*)?" * (kind == "pod")
        narrow = (
            f"{label_name(labels[0])}=~{json.dumps(pattern)},"
            if len(wanted) <= _MOST_NAMED and plan.labels[kind] == labels
            else ""
        )
        # By the clock, so that a change to or from summer time moves no job.
        local = fleet.times[-1].tz_convert(fleet.receipt.zone).tz_localize(None) - DateOffset(days=days)
        local = local.tz_localize(fleet.receipt.zone, ambiguous=True, nonexistent="shift_forward")
        grid = Grid.ending(local.timestamp(), step * (len(fleet.times) - 1), step)
        found = [nothing]
        with Connection(self.url, self.timeout) as connection:
            fetcher = Fetcher(connection, self.inherited)
            for signal in plan.signals:
                if plan.query(signal, step) in fleet.queries[metric]:
                    answer = fetcher.fetch(
                        plan.query(signal, step, narrow), grid, plan.sizes.get(signal.needs, 1), days
                    )
                    table = members.label_frame(answer, plan.labels | {"split": [signal.split]})
                    names = members.workload_of(table["pod"]) if kind == "pod" else table["instance"]
                    same = names.isin(wanted) & (
                        table["split"].isna() | (f"{signal.name} " + table["split"] == metric)
                    )
                    found.append(on_grid(answer, blunt_ends=False)[same.to_numpy(bool)])
        self.kept |= fetcher.kept
        return np.vstack(found)


def read_signals(
    fetcher: Fetcher,
    server: Server,
    match: str,
    requested: Sequence[str],
    end: float,
    span: float,
    step: float | None,
    zone: str,
) -> Fleet:
    """The signals that are found on a server. One that fails leaves the rest, and the receipt says so."""
    asked = match, tuple(requested), span
    if not server.plan or server.asked != asked or time.monotonic() - server.plan.made_at > _PLAN_SECONDS:
        server.plan, server.asked = discover(fetcher.connection, match, requested, end, span), asked
    plan = server.plan
    scrape = float(np.median(list(plan.scrapes.values()) or [60]))

    seconds = step or round_step(max(min(span / 120, 60), span / 720, scrape))
    # On round times, loads share their steps, and a finding keeps its id.
    fleet = _read(fetcher, server, plan, Grid.ending(end // seconds * seconds, span, seconds), zone)
    lately = end - fleet.times[0].timestamp() + seconds if fleet else seconds
    # A young server's few minutes are read more finely.
    if not step and _SHORTEST_SPAN <= lately < min(_FEWEST_STEPS * seconds, span / 2):
        return read_signals(fetcher, server, match, requested, end, lately, step, zone)
    if not fleet:
        raise Unreadable("it has no data in that range")
    return fleet


def _read(fetcher: Fetcher, server: Server, plan: Plan, grid: Grid, zone: str) -> Fleet | None:
    wide = grid.step * _INFO_STEPS
    first = grid.first // wide * wide
    coarse = Grid(first + wide, wide, -(-(grid.last - first) // wide) or 1)

    def ask(item: Signal | tuple[Info, str]) -> Answer:
        if isinstance(item, Signal):
            return fetcher.fetch(plan.query(item, grid.step / 1000), grid, plan.sizes.get(item.needs, 1))
        # The matchers may name a label that the info series lack.
        for match in dict.fromkeys([plan.match, ""]):
            if (answer := fetcher.fetch(finished(item[1], match, wide / 1000), coarse, 1)).series:
                break
        return answer

    largest_first = sorted(plan.signals, key=lambda signal: -plan.sizes.get(signal.needs, 0))
    items: list[Signal | tuple[Info, str]] = [*largest_first, *plan.infos]
    answers = dict(zip(map(id, items), side_by_side(ask, items), strict=True))
    signals = [
        (signal, answer) for signal in plan.signals if isinstance(answer := answers[id(signal)], Answer)
    ]
    infos = [(info[0], answer) for info in plan.infos if isinstance(answer := answers[id(info)], Answer)]
    failed = {
        item.name if isinstance(item, Signal) else item[0].needs: str(error)
        for item in items
        if isinstance(error := answers[id(item)], Unreadable)
    }
    given = [answer for answer in answers.values() if isinstance(answer, Answer)]
    receipt = Receipt(
        sources=("Prometheus",),
        zone=zone,
        layout="signals that were found on the server",
        partial=any(answer.partial for answer in given),
        failed=failed,
        on_request=tuple(plan.on_request),
        notes=tuple(dict.fromkeys(note for answer in given for note in answer.notes)),
    )
    return build_fleet(plan, signals, infos, receipt, server)
