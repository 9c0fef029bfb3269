"""Fitting one host's regimes for the screen."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fleetlens as fl
from fleetlens.anomaly.review import Review, review
from fleetlens.summaries.identity import carry_over
from fleetlens.summaries.profiles import evenly, without_offsets
from fleetlens.summaries.runs import staircase
from fleetlens_app.state.notebook import key_by_row

_MOST_MEMBERS, _MOST_ROWS = 150, 200_000


@dataclass(frozen=True)
class RegimeSettings:
    """The options of `Ticc` that the user can set."""

    n_regimes: Any = "auto"
    window: int = 5
    sparsity: Any = "auto"
    switch_penalty: Any = "auto"

    def unpenalised(self) -> RegimeSettings:
        return replace(self, sparsity="auto", switch_penalty="auto")


class Host(NamedTuple):
    """One host or, with ``members``, several end to end in ``frame``."""

    fleet: fl.Fleet
    name: str
    frame: pd.DataFrame
    members: tuple[str, ...] = ()
    n_hosts: int = 1  # that the members stand for


class Graph(NamedTuple):
    edges: pd.DataFrame
    betweenness: pd.Series


@dataclass(frozen=True, eq=False)
class Regimes:
    settings: RegimeSettings
    automatic: fl.Ticc  # the fit with automatic β and λ, on which the sliders centre
    model: fl.Ticc
    labels: np.ndarray
    numbers: list[int]  # of each label: gives its name and colour, and survives a refit
    graphs: list[Graph]
    keys: dict[int, str]  # of each number, for a name that the user gave
    preview: bool = False

    @property
    def provisional(self) -> bool:
        """Whether the number of regimes is a first guess."""
        return self.automatic.n_regimes == "quick"

    def automatic_value(self, option: str) -> float:
        """The automatic "sparsity" or "switch_penalty"."""
        return float(getattr(self.automatic, f"{option}_"))

    def value(self, option: str, settings: RegimeSettings) -> float:
        """The number that ``settings`` stands for."""
        value = getattr(settings, option)
        return self.automatic_value(option) if value == "auto" else value


class Judgement(NamedTuple):
    """A host's anomalies, with what they were judged against."""

    host: Host
    regimes: Regimes
    reference: slice | None
    review: Review


class OpenHost(NamedTuple):
    """A host as the user asked for it, with its fit if that is ready."""

    host: Host
    settings: RegimeSettings = RegimeSettings()
    reference: slice | None = None
    fitted: Regimes | None = None


class Rollout(NamedTuple):
    number: int  # of the regime that is rolled out
    entries: dict[str, int | None]  # the step at which each member entered it, if it did


def one_host(fleet: fl.Fleet, name: str) -> Host:
    return Host(fleet, name, fleet.host(name))


def hosts_end_to_end(fleet: fl.Fleet, rows: np.ndarray, title: str) -> Host:
    """Several hosts for one shared model: all of them, or as many as a screen and a quick fit can take."""
    shown = evenly(rows, int(np.clip(_MOST_ROWS // len(fleet.times), 2, _MOST_MEMBERS)))
    frame = pd.DataFrame(
        {metric: without_offsets(fleet.values(metric)[shown]).ravel() for metric in fleet.metrics}
    )
    return Host(fleet, title, frame, tuple(fleet.ids[shown]), len(rows))


def fit_model(host: Host, settings: RegimeSettings) -> fl.Ticc:
    lengths = [len(host.fleet.times)] * max(len(host.members), 1)
    return fl.Ticc(**vars(settings)).fit(host.frame, lengths=lengths)


def fit(
    host: Host,
    settings: RegimeSettings,
    chosen: fl.Ticc | None,
    earlier: Regimes | None,
    numbers: list[int] | None = None,
) -> Regimes:
    """Fit afresh. ``chosen`` is the wholly automatic fit for this window, once that is known.

    The regimes take their numbers from an ``earlier`` fit, or else from a link's ``numbers``.
    """
    centre = settings.unpenalised()
    if centre.n_regimes == "auto" and chosen:
        automatic = chosen
    elif earlier and earlier.settings.unpenalised() == centre:
        automatic = earlier.automatic
    else:
        automatic = fit_model(
            host, replace(centre, n_regimes="quick") if centre.n_regimes == "auto" else centre
        )
    model = automatic
    if settings != centre:
        # The sliders shape the regimes; they do not reopen the choice of how many there are.
        n_regimes = automatic.n_regimes_ if settings.n_regimes == "auto" else settings.n_regimes
        model = fit_model(host, replace(settings, n_regimes=n_regimes))
    if earlier and not earlier.provisional:
        numbers = carry_over(model.labels_, earlier.labels, earlier.numbers)
    elif not numbers or len(numbers) != model.n_regimes_:
        numbers = list(range(model.n_regimes_))
    keys = {
        number: key_by_row(np.flatnonzero(model.labels_ == label), host.name)
        for label, number in enumerate(numbers)
    }
    return Regimes(settings, automatic, model, model.labels_, numbers, _graphs(model), keys)


def preview(fitted: Regimes, settings: RegimeSettings) -> Regimes:
    """What other penalties make of the fitted model, quickly enough to follow a slider."""
    switch_penalty = fitted.value("switch_penalty", settings)
    if settings.sparsity == fitted.settings.sparsity:
        labels, graphs = fitted.model.resegment(switch_penalty=switch_penalty), fitted.graphs
    else:
        model = fitted.model.preview(
            sparsity=fitted.value("sparsity", settings), switch_penalty=switch_penalty
        )
        labels, graphs = model.labels_, _graphs(model)
    return replace(fitted, settings=settings, labels=labels, graphs=graphs, preview=True)


def judge(host: Host, regimes: Regimes, reference: slice | None = None) -> Judgement:
    return Judgement(host, regimes, reference, review(host.frame, regimes.model, reference))


def rollout(group: Host, regimes: Regimes) -> Rollout:
    labels = regimes.labels.reshape(len(group.members), -1)
    order, latest = staircase(labels)
    inside = labels == latest
    entries = {group.members[row]: int(inside[row].argmax()) if inside[row].any() else None for row in order}
    return Rollout(regimes.numbers[latest], entries)


def _graphs(model: fl.Ticc) -> list[Graph]:
    return [Graph(model.graph(regime), model.betweenness(regime)) for regime in range(model.n_regimes_)]
