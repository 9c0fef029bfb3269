"""`fleetlens segment`: the regimes and anomalies of one host."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

import fleetlens as fl
from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.regimes import RegimeSettings, fit, judge, one_host
from fleetlens.series.runs import runs
from fleetlens.text.lists import listing, printable
from fleetlens.text.numbers import counted, number, percent
from fleetlens.text.regimes import STILL_FALLING, regime_name, set_aside_summary, strongest_dependencies
from fleetlens.text.times import moment, steps_between, stretch
from fleetlens_app.cli.arguments import source_of
from fleetlens_app.cli.commands.output import Output, json_time, table
from fleetlens_app.cli.commands.segment_all import segment_all


def run(arguments: Namespace) -> Output:
    settings = RegimeSettings(
        arguments.regimes,
        arguments.window,
        arguments.sparsity,
        arguments.switch_penalty,
        tuple(arguments.pin),
    )
    if arguments.all_hosts:
        return segment_all(arguments, fl.Ticc(**vars(settings)))
    if arguments.scheduler is not None:
        raise ValueError("--scheduler spreads hosts over workers, so it needs --all-hosts.")
    fleet = _read(arguments)
    host = one_host(FleetAnalysis(fleet), arguments.host or fleet.ids[0])
    fitted = fit(host, replace(settings, pinned=tuple(fleet.metric(name).name for name in settings.pinned)))
    review = judge(host, fitted, steps_between(fleet, arguments.normal)).review
    events = review.events
    model, graphs = fitted.model, [graph.edges for graph in fitted.graphs]
    stretches = list(zip(*runs(model.labels_), strict=True))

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
        f"{host.name}: {counted(model.n_regimes_, 'regime')} in {counted(len(fleet.times), 'step')} "
        f"(β {number(model.switch_penalty_)}, λ {number(model.sparsity_)}{zone})"
    )
    notes = [set_aside_summary(model.set_aside_, len(model.channels_))] if model.set_aside_ else []
    notes += [] if model.converged_ else ["The fit did not converge."]
    choice = model.selection_
    notes += [STILL_FALLING] if choice and choice.still_falling else []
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
    if review.n_events > len(events):
        parts.append(f"These are the worst {len(events)} of {review.n_events:,} events.")
    data = {
        "host": host.name,
        "n_regimes": model.n_regimes_,
        "window": model.window_,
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
        "cc_waic": choice and choice.scores["cc_waic"].to_dict(),
        "n_events": review.n_events,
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
    fleet = next((other for other in fleet.related.values() if arguments.host in other.ids), fleet)
    if fleet.receipt.columns == "hosts" and not (arguments.host or arguments.columns):
        fleet = replace(source, options={**source.options, "columns": "metrics"}).read()
    if fleet.ordered and len(fleet) > 1 and not arguments.host:
        raise ValueError(f"Give --all-hosts, or name a host with --host: {listing(fleet.ids)}.")
    return fleet
