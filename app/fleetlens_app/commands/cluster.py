"""`fleetlens cluster`: the findings, the groups, and what explains each."""

from argparse import Namespace

from fleetlens.handover.tables import spreadsheet_csv
from fleetlens.receipt import counted
from fleetlens.times import steps_between
from fleetlens.wording import number, percent, printable
from fleetlens_app.arguments import source_of
from fleetlens_app.commands import triage
from fleetlens_app.commands.cluster_on_workers import SpreadDataset, group_on_workers
from fleetlens_app.commands.output import Output, json_number, table
from fleetlens_app.commands.scheduler import is_data_set, on_cluster
from fleetlens_app.state.dataset import Dataset
from fleetlens_app.state.level import Level, Settings, group, label_table, whole_fleet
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
        dataset = Dataset(source)
        return _describe(group(whole_fleet(dataset), _settings(dataset, arguments)), arguments)
    if not is_data_set(source):
        raise ValueError("With --scheduler, name one folder of Parquet files that the workers can read.")
    with on_cluster(arguments.scheduler):
        dataset = SpreadDataset(source)
        level = group_on_workers(dataset, _settings(dataset, arguments))
    return _describe(level, arguments)


def _settings(dataset: Dataset, arguments: Namespace) -> Settings:
    fleet = dataset.fleet
    steps = steps_between(fleet, arguments.between)
    metric, window = arguments.metric or fleet.metrics[0], (steps.start, steps.stop) if steps else None
    return Settings(metric, arguments.compare, window, arguments.detail, arguments.radii)


def _describe(level: Level, arguments: Namespace) -> Output:
    dataset, fleet, metric, model = level.scope.dataset, level.fleet, level.settings.metric, level.model
    if path := arguments.labels:
        labels = label_table(level, {})
        is_csv = path.suffix.lower() == ".csv"
        write_whole(path, spreadsheet_csv(labels) if is_csv else labels.to_parquet(index=False))

    levels = ["Median", "Spread"] if fleet.ordered else ["Highest median"]
    groups, lines = [], [["", "Hosts", "Share", *levels, "Explained by"]]
    for label, each in level.groups.items():
        explanations = triage.plain_explanations(
            dataset.explainer.explain(level.scope.rows[model.labels_ == label])
        )
        median = json_number(each.profile.typical)
        groups.append({"label": label, "size": each.size, "median": median, "explanations": explanations})
        best = "".join(
            f"{row['text']} ({row['matched']:,} of its {row['matched'] + row['fine']:,})"
            for row in explanations[:1]
        )
        figures = [f"{each.size:,}", percent(each.size / len(fleet)), level.typical(each)]
        spread = [" to ".join(map(number, each.profile.spread))] if fleet.ordered else []
        lines.append([each.name, *figures, *spread, best])

    heading = f"{counted(len(fleet), 'host')} in {counted(model.n_groups_, 'group')} by {printable(metric)}"
    hosts = {"id": fleet.ids, "label": model.labels_, "outlier_score": model.outlier_scores_}
    searched = None if isinstance(dataset, SpreadDataset) else triage.describe(fleet, level.examination)
    data = {
        "metric": metric,
        "findings": searched and searched.data["findings"],
        "groups": groups,
        "hosts": {name: column.tolist() for name, column in hosts.items() if arguments.json},
    }
    parts = [_ONE_MACHINE if dataset.one_machine else searched.text] if searched else []
    return Output("\n\n".join([*parts, heading, table(lines, (1, 2, 3))]), data)
