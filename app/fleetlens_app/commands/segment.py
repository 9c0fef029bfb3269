"""`fleetlens segment`: the regimes and anomalies of one host."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

import fleetlens as fl
from fleetlens.anomaly.review import review
from fleetlens.names import listing
from fleetlens.receipt import counted
from fleetlens.summaries.runs import runs
from fleetlens.times import steps_between
from fleetlens.wording import (
    NO_ORDER,
    STILL_FALLING,
    moment,
    number,
    percent,
    printable,
    regime_name,
    stretch,
    strongest_dependencies,
)
from fleetlens_app.arguments import source_of
from fleetlens_app.commands.output import Output, json_time, table
from fleetlens_app.commands.segment_all import segment_all


def run(arguments: Namespace) -> Output:
    options = {name: getattr(arguments, name) for name in ("window", "sparsity", "switch_penalty")}
    model = fl.Ticc(n_regimes=arguments.regimes, **options)
    if arguments.all_hosts:
        return segment_all(arguments, model)
    if arguments.scheduler is not None:
        raise ValueError("--scheduler spreads hosts over workers, so it needs --all-hosts.")
    fleet = _read(arguments)
    frame = fleet.host(arguments.host)
    host = arguments.host or fleet.ids[0]
    model.fit(frame)
    stretches = list(zip(*runs(model.labels_), strict=True))
    graphs = [model.graph(regime) for regime in range(model.n_regimes_)]

    regimes = [["Regime", "Share", "Strongest dependencies"]]
    for label, graph in enumerate(graphs):
        share = percent(np.mean(model.labels_ == label))
        regimes.append([regime_name(label), share, strongest_dependencies(graph)])
    timeline = [["From", "To", "Steps", "Regime"]] + [
        [moment(fleet, start), moment(fleet, stop - 1), f"{stop - start:,}", regime_name(label)]
        for start, stop, label in stretches
    ]
    zone = f", times in {fleet.receipt.zone}" if isinstance(fleet.times, pd.DatetimeIndex) else ""
    heading = (
        f"{host}: {counted(model.n_regimes_, 'regime')} in {counted(len(frame), 'step')} "
        f"(β {number(model.switch_penalty_)}, λ {number(model.sparsity_)}{zone})"
    )
    notes = [f"{channel} was set aside: {reason}." for channel, reason in model.set_aside_.items()]
    notes += [] if model.converged_ else ["The fit did not converge."]
    selection = model.selection_
    notes += [STILL_FALLING] if selection and selection.still_falling else []
    events = review(frame, model, steps_between(fleet, arguments.normal)).events
    unusual = [["Score", "When", "Regime", "Event"]] + [
        [
            number(event.score),
            stretch(fleet, event.start, event.stop),
            regime_name(event.regime),
            event.sentence,
        ]
        for event in events
    ]
    parts = [
        "\n".join(map(printable, [heading, *notes])),
        table(regimes, [1]),
        table(timeline, [2]),
        table(unusual, [0]) if events else "Nothing unusual.",
    ]
    data = {
        "host": host,
        "n_regimes": model.n_regimes_,
        "switch_penalty": model.switch_penalty_,
        "sparsity": model.sparsity_,
        "converged": bool(model.converged_),
        "channels": list(model.channels_),
        "set_aside": model.set_aside_,
        "segments": [
            {"start": json_time(fleet, start), "end": json_time(fleet, stop - 1), "regime": int(label)}
            for start, stop, label in stretches
        ],
        "graphs": [graph.to_dict("records") for graph in graphs],
        "cc_waic": selection and selection.scores["cc_waic"].to_dict(),
        "events": [
            {
                "start": json_time(fleet, event.start),
                "end": json_time(fleet, event.stop - 1),
                "regime": int(event.regime),
                "score": float(event.score),
                "kind": event.kind,
                "sentence": event.sentence,
                "contributions": event.contributions.to_dict(),
                "broken": event.broken,
            }
            for event in events
        ],
        "labels": model.labels_.tolist(),
    }
    return Output("\n\n".join(parts), data)


def _read(arguments: Namespace) -> fl.Fleet:
    """With no host named, the columns of a table with a row for each time are one machine's metrics."""
    source = source_of(arguments)
    fleet = source.read()
    if fleet.receipt.columns == "hosts" and not (arguments.host or arguments.columns):
        fleet = replace(source, options={**source.options, "columns": "metrics"}).read()
    if not fleet.ordered:
        raise ValueError(NO_ORDER)
    if len(fleet) > 1 and not arguments.host:
        raise ValueError(f"Give --all-hosts, or name a host with --host: {listing(fleet.ids)}.")
    return fleet
