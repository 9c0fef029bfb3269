"""Reviewing a host: its regimes, and its events within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fleetlens.analysis.identity import Stamps, Trace, carry_over, recognise, stamps_of, trace
from fleetlens.anomaly.review import Review, review
from fleetlens.arrays import Integers
from fleetlens.fleet import Fleet
from fleetlens.series.profiles import without_offsets
from fleetlens.series.runs import staircase
from fleetlens.series.sampling import evenly
from fleetlens.text.regimes import NO_ORDER
from fleetlens.ticc import Ticc

_MOST_MEMBERS, _MOST_ROWS = 150, 200_000


@dataclass(frozen=True)
class RegimeSettings:
    """The options of `Ticc` that the user can set."""

    n_regimes: int | Literal["auto", "quick"] = "auto"
    window: int = 5
    sparsity: float | Literal["auto"] = "auto"
    switch_penalty: float | Literal["auto"] = "auto"

    def unpenalised(self) -> RegimeSettings:
        return replace(self, sparsity="auto", switch_penalty="auto")


@dataclass(frozen=True, eq=False)
class Host:
    """One host or, with ``members``, several end to end in ``frame``."""

    fleet: Fleet
    name: str
    frame: pd.DataFrame
    members: tuple[str, ...] = ()
    n_hosts: int = 1  # that the members stand for

    def __post_init__(self) -> None:
        if not self.fleet.ordered:
            raise ValueError(NO_ORDER)

    @cached_property
    def stamps(self) -> Stamps:
        return np.outer(
            stamps_of(pd.Index(self.members or [self.name])) | 1, stamps_of(self.fleet.times)
        ).ravel()


class Graph(NamedTuple):
    edges: pd.DataFrame
    betweenness: pd.Series


@dataclass(frozen=True, eq=False)
class Regimes:
    settings: RegimeSettings
    automatic: Ticc  # the fit with automatic β and λ, on which the sliders centre
    model: Ticc
    labels: Integers
    traces: tuple[Trace, ...]  # of each label
    graphs: list[Graph]
    preview: bool = False

    @property
    def numbers(self) -> list[int]:
        """Of each label. A number gives a regime its name and colour, and survives a refit."""
        return [each.number for each in self.traces]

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

    def regimes(self) -> Regimes:
        host, settings, _, fitted = self
        return fitted or refit(host, settings, fit_model(host, RegimeSettings(window=settings.window)), None)


class RegimeEntries(NamedTuple):
    number: int  # of the regime that is rolled out
    entries: dict[str, int | None]  # the step at which each member entered it, if it did


def one_host(fleet: Fleet, name: str) -> Host:
    return Host(fleet, name, fleet.host(name))


def hosts_end_to_end(fleet: Fleet, rows: Integers, title: str) -> Host:
    """Several hosts for one shared model: all of them, or as many as a screen and a quick fit can take."""
    shown = evenly(rows, int(np.clip(_MOST_ROWS // len(fleet.times), 2, _MOST_MEMBERS)))
    frame = pd.DataFrame(
        {metric: without_offsets(fleet.values(metric)[shown]).ravel() for metric in fleet.metrics}
    )
    return Host(fleet, title, frame, tuple(fleet.ids[shown]), len(rows))


def fit_model(host: Host, settings: RegimeSettings) -> Ticc:
    lengths = [len(host.fleet.times)] * max(len(host.members), 1)
    return Ticc(**vars(settings)).fit(host.frame, lengths=lengths)


def refit(
    host: Host,
    settings: RegimeSettings,
    chosen: Ticc | None,
    earlier: Regimes | None,
    traces: Sequence[Trace] = (),
) -> Regimes:
    """Fit afresh as the sliders ask. ``chosen`` is the wholly automatic fit for this window, if known.

    The regimes take their numbers from an ``earlier`` fit, or else from a link's ``traces``.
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
    else:
        numbers = recognise(model.labels_, model.n_regimes_, host.stamps, traces)
    return _described(host, settings, automatic, model, numbers)


def fit(host: Host, settings: RegimeSettings) -> Regimes:
    """One fit, which chooses the number of regimes under the penalties that are given."""
    model = fit_model(host, settings)
    return _described(host, settings, model, model, list(range(model.n_regimes_)))


def _described(
    host: Host, settings: RegimeSettings, automatic: Ticc, model: Ticc, numbers: list[int]
) -> Regimes:
    traces = tuple(trace(number, host.stamps[model.labels_ == label]) for label, number in enumerate(numbers))
    return Regimes(settings, automatic, model, model.labels_, traces, _graphs(model))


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


def rollout(group: Host, regimes: Regimes) -> RegimeEntries:
    labels = regimes.labels.reshape(len(group.members), -1)
    order, latest = staircase(labels)
    inside = labels == latest
    entries = {group.members[row]: int(inside[row].argmax()) if inside[row].any() else None for row in order}
    return RegimeEntries(regimes.numbers[latest], entries)


def _graphs(model: Ticc) -> list[Graph]:
    return [Graph(model.graph(regime), model.betweenness(regime)) for regime in range(model.n_regimes_)]
