"""`fleetlens cluster`: the groups, and what sets each apart."""

from argparse import Namespace

import numpy as np

import fleetlens as fl
from fleetlens.receipt import counted
from fleetlens.summaries.profiles import group_profiles
from fleetlens.triage.categories import categorise_all
from fleetlens.triage.makeup import Makeup, makeup
from fleetlens.wording import group_name, number, percent
from fleetlens_app.arguments import source_of
from fleetlens_app.commands.output import Output, json_number, printable, table

_TELLING_GAP = 0.5


def run(arguments: Namespace) -> Output:
    fleet = source_of(arguments).read()
    metric = arguments.metric or fleet.metrics[0]
    values, unit = fleet.values(metric), fleet.units.get(metric, "")
    options = {name: getattr(arguments, name) for name in ("compare", "detail", "radii")}
    model = fl.Yading(ordered=fleet.ordered, **options).fit(values)
    categories, rows = categorise_all(fleet.attributes), np.arange(len(fleet))

    groups, lines = [], [["", "Hosts", "Share", "Median", "Spread", "Mostly"]]
    for label, profile in group_profiles(values, rows, model.labels_).items():
        members = model.labels_ == label
        size, (low, high) = int(members.sum()), profile.spread
        mostly = _most_telling(makeup(categories, rows[members], rows[~members]))
        groups.append(
            {"label": label, "size": size, "median": json_number(profile.typical), "mostly": mostly}
        )
        figures = [f"{size:,}", percent(size / len(fleet)), number(profile.typical, unit)]
        lines.append([group_name(label), *figures, f"{number(low)} to {number(high)}", mostly or ""])

    heading = f"{counted(len(fleet), 'host')} in {counted(model.n_groups_, 'group')} by {printable(metric)}"
    hosts = {
        "id": fleet.ids.tolist(),
        "label": model.labels_.tolist(),
        "outlier_score": model.outlier_scores_.tolist(),
    }
    data = {"metric": metric, "groups": groups, "hosts": hosts}
    return Output(f"{heading}\n\n{table(lines, right_aligned=(1, 2, 3))}", data)


def _most_telling(makeups: list[Makeup]) -> str | None:
    for attribute, (share, *_), _ in makeups:
        if share.chosen - share.rest > _TELLING_GAP:
            return f"{attribute} = {share.value} ({percent(share.chosen)}; {percent(share.rest)} of the rest)"
    return None
