"""`fleetlens cluster --scheduler`: the groups of a fleet whose series stay on the workers."""

import numpy as np

import fleetlens as fl
from fleetlens import progress
from fleetlens.summaries.profiles import PROFILED_HOSTS, Profile, evenly, profile
from fleetlens.triage.explanations import Explainer
from fleetlens.workers.rows import rows_of
from fleetlens_app.commands.scheduler import read_on_workers
from fleetlens_app.source import Source
from fleetlens_app.state.dataset import Dataset
from fleetlens_app.state.level import Group, Level, Settings, whole_fleet


class SpreadDataset(Dataset):
    """A fleet and its attributes alone. The findings would need every series in one place."""

    def __init__(self, source: Source) -> None:
        self.source, self.fleet = source, read_on_workers(source)
        progress.report("Counting attributes")
        self.explainer = Explainer(self.fleet.attributes)
        self.one_machine, self.groupings = False, {}


def group_on_workers(dataset: Dataset, settings: Settings) -> Level:
    """As `group` on the whole fleet, but with no map."""
    fleet = dataset.fleet
    values = fleet.values(settings.metric)[:, slice(*settings.window or [None])]
    model = fl.Yading(
        compare=settings.compare, ordered=fleet.ordered, radii=settings.radii, detail=settings.detail
    ).fit(values)
    labels = [*range(model.n_groups_), *([-1] if model.labels_.min() < 0 else [])]
    members = [np.flatnonzero(model.labels_ == label) for label in labels]
    samples = [evenly(rows, PROFILED_HOSTS) for rows in members]
    profiles = rows_of(values).summarise(_profile, samples, "Describing the groups")
    groups = {
        label: Group(label, label, len(rows), dataset.key_of(rows), course)
        for label, rows, course in zip(labels, members, profiles, strict=True)
    }
    return Level(whole_fleet(dataset), settings, model, groups, np.empty((2, 0)), np.zeros(2))


def _profile(values: np.ndarray) -> Profile:
    return profile(values, np.arange(len(values)))
