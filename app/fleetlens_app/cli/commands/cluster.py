"""`fleetlens cluster`: the findings, the groups, and what explains each."""

from argparse import Namespace

from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.levels import Level, Settings, group, label_table, whole_fleet
from fleetlens.export.tables import spreadsheet_csv
from fleetlens.text.lists import capitalised, listing, printable
from fleetlens.text.numbers import counted, number, percent
from fleetlens.text.times import steps_between
from fleetlens_app.cli.arguments import source_of
from fleetlens_app.cli.commands import triage
from fleetlens_app.cli.commands.output import Output, json_number, table
from fleetlens_app.cli.commands.scheduler import is_data_set, on_cluster, read_on_workers
from fleetlens_app.dataset import Dataset
from fleetlens_app.storage import write_whole

_ONE_MACHINE = "One machine has no peers to stand apart from; `fleetlens segment` finds its events."


def run(arguments: Namespace) -> Output:
    source = source_of(arguments)
    if path := arguments.labels:
        if path.exists():
            raise ValueError(f"{path} exists already; name a new file for the labels.")
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise ValueError(f"Labels go to a .csv or .parquet file, not to {path.name}.")
    if arguments.scheduler is None:
        return _describe(_group(Dataset(source), arguments), arguments)
    if not is_data_set(source):
        raise ValueError("With --scheduler, name one folder of Parquet files that the workers can read.")
    with on_cluster(arguments.scheduler):
        level = _group(FleetAnalysis(read_on_workers(source)), arguments)
    return _describe(level, arguments)


def _group(analysis: FleetAnalysis, arguments: Namespace) -> Level:
    fleet = analysis.fleet
    steps = steps_between(fleet, arguments.between)
    metrics = dict.fromkeys(fleet.metric(name).name for name in arguments.metric or fleet.metrics[:1])
    window = (steps.start, steps.stop) if steps else None
    settings = Settings(tuple(metrics), arguments.compare, window, arguments.detail, arguments.radii)
    return group(whole_fleet(analysis), settings)


def _describe(level: Level, arguments: Namespace) -> Output:
    analysis, fleet, metric, model = level.scope.analysis, level.fleet, level.metric, level.model
    if path := arguments.labels:
        labels = label_table(level, {})
        is_csv = path.suffix.lower() == ".csv"
        write_whole(path, spreadsheet_csv(labels) if is_csv else labels.to_parquet(index=False))

    levels = ["Median", "Spread"] if fleet.ordered else ["Highest median"]
    groups, lines = (
        [],
        [
            [
                "",
                capitalised(fleet.member) + "s",
                "Share",
                *levels,
                *["Set apart by"] * bool(level.traits),
                "Explained by",
            ]
        ],
    )
    for label, each in level.groups.items():
        explanations = triage.plain_explanations(
            analysis.explainer.explain(level.scope.rows[model.labels_ == label])
        )
        median = json_number(each.profile.typical)
        traits = [level.traits[label] if label >= 0 else ""] if level.traits else []
        groups.append(
            {
                "label": label,
                "size": each.trace.size,
                "median": median,
                "traits": next(iter(traits), None),
                "explanations": explanations,
            }
        )
        best = "".join(
            f"{row['text']} ({row['matched']:,} of its {row['matched'] + row['fine']:,})"
            for row in explanations[:1]
        )
        figures = [f"{each.trace.size:,}", percent(each.trace.size / len(fleet)), level.typical(each)]
        spread = [" to ".join(map(number, each.profile.spread))] if fleet.ordered else []
        lines.append([each.name, *figures, *spread, *traits, best])

    compared = printable(listing(level.settings.metrics, prose=True))
    heading = f"{counted(len(fleet), fleet.member)} in {counted(model.n_groups_, 'group')} by {compared}"
    hosts = {"id": fleet.ids, "label": model.labels_, "outlier_score": model.outlier_scores_}
    findings, parts = None, []  # They would need every series in one place.
    if analysis.one_machine:
        findings, parts = [], [_ONE_MACHINE]
    elif arguments.scheduler is None:
        listed = triage.describe(fleet, analysis.listing(level.settings.question))
        findings, parts = listed.data["findings"], [listed.text]
    data = {
        "metric": metric,
        "metrics": list(level.settings.metrics),
        "findings": findings,
        "groups": groups,
        "hosts": {name: column.tolist() for name, column in hosts.items() if arguments.json},
    }
    return Output("\n\n".join([*parts, heading, table(lines, (1, 2, 3))]), data)
