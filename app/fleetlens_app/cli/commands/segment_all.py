"""`fleetlens segment --all-hosts`: the regimes and anomalies of every host."""

from argparse import Namespace
from functools import cache, partial
from typing import Any

import pandas as pd

import fleetlens as fl
from fleetlens.analysis.segmenting import Segmentation
from fleetlens.text.lists import capitalised, printable
from fleetlens.text.numbers import counted, number
from fleetlens.text.regimes import regime_name
from fleetlens.text.times import moments, steps_between, stretch
from fleetlens_app.cli.arguments import source_of
from fleetlens_app.cli.commands.output import Output, json_time, table
from fleetlens_app.cli.commands.scheduler import is_data_set, on_cluster, read_on_workers

_MOST_PRINTED = 20


def segment_all(arguments: Namespace, regimes: fl.Ticc) -> Output:
    source = source_of(arguments)

    def segment(fleet: fl.Fleet) -> Output:
        found = fl.segment_hosts(fleet, regimes, normal=steps_between(fleet, arguments.normal))
        return Output(_text(fleet, found), _data(fleet, found))

    if arguments.scheduler is None:
        return segment(source.read())
    with on_cluster(arguments.scheduler):
        from fleetlens.distributed.parquet import spread

        return segment(read_on_workers(source) if is_data_set(source) else spread(source.read()))


def _text(fleet: fl.Fleet, found: Segmentation) -> str:
    segments, events, skipped = found
    hosts = segments.groupby("host", sort=False).agg(
        regimes=("regime", "nunique"), segments=("regime", "size"), latest=("start", "max")
    )
    switched = hosts[hosts["segments"] > 1].sort_values("latest", ascending=False, kind="stable")
    heading = (
        f"{counted(len(hosts), fleet.member)} segmented: {len(switched):,} switched regime, and "
        f"{events['host'].nunique():,} had an event (times in {fleet.receipt.zone})"
    )
    shown = switched.head(_MOST_PRINTED)
    switches = [[capitalised(fleet.member), "Regimes", "Switches", "Latest switch"]] + [
        [str(host), str(count), f"{n_segments - 1:,}", when]
        for (host, count, n_segments, _), when in zip(
            shown.itertuples(), moments(fleet, shown["latest"]), strict=True
        )
    ]
    unusual = [["Score", capitalised(fleet.member), "When", "Regime", "Event"]] + [
        [number(e.score), e.host, stretch(fleet, e.start, e.stop), regime_name(e.regime), e.sentence]
        for e in events.head(_MOST_PRINTED).itertuples()
    ]
    reasons = pd.Series(skipped, dtype="str").value_counts()
    notes = [f"Skipped {counted(count, fleet.member)}: {reason}" for reason, count in reasons.items()]
    parts = [
        "\n".join(map(printable, [heading, *notes])),
        table(switches, [1, 2]) + _rest(len(switched)) if len(switched) else "",
        table(unusual, [0]) + _rest(len(events)) if len(events) else "Nothing unusual.",
    ]
    return "\n\n".join(filter(None, parts))


def _rest(count: int) -> str:
    return f"\nand {count - _MOST_PRINTED:,} more; --json lists all" if count > _MOST_PRINTED else ""


def _data(fleet: fl.Fleet, found: Segmentation) -> dict[str, Any]:
    time_of = cache(partial(json_time, fleet))

    def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
        timed = rows.assign(start=rows["start"].map(time_of), stop=(rows["stop"] - 1).map(time_of))
        return timed.rename(columns={"stop": "end"}).to_dict("records")

    return {"segments": records(found.segments), "events": records(found.events), "skipped": found.skipped}
