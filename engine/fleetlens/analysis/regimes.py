"""Reviewing a host: its regimes, and its events within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs

from fleetlens.analysis.fleet import FleetAnalysis
from fleetlens.analysis.identity import (
    Stamps,
    Trace,
    carry_over,
    mostly_the_same,
    recognise,
    stamps_of,
    trace,
)
from fleetlens.analysis.peers import Peers
from fleetlens.analysis.rollouts import Rollout, find_rollout
from fleetlens.anomaly.review import Review, review
from fleetlens.arrays import Integers
from fleetlens.fleet import Fleet
from fleetlens.series.profiles import without_offsets
from fleetlens.series.sampling import evenly
from fleetlens.text.regimes import NO_ORDER
from fleetlens.ticc import Ticc

_MOST_MEMBERS, _MOST_ROWS, _MOST_CELLS = 150, 200_000, 10_000_000


@dataclass(frozen=True)
class RegimeSettings:
    """The options of `Ticc` that the user can set."""

    n_regimes: int | Literal["auto", "quick"] = "auto"
    window: int | Literal["auto"] = "auto"
    sparsity: float | Literal["auto"] = "auto"
    switch_penalty: float | Literal["auto"] = "auto"
    pinned: tuple[str, ...] = ()

    def automatic(self) -> RegimeSettings:
        """With only what the choice of the number of regimes depends on."""
        return RegimeSettings(window=self.window, pinned=self.pinned)

    def unpenalised(self) -> RegimeSettings:
        return replace(self, sparsity="auto", switch_penalty="auto")


@dataclass(frozen=True, eq=False)
class Host:
    """One host or, with ``members``, several end to end in ``frame``."""

    analysis: FleetAnalysis
    name: str
    frame: pd.DataFrame
    members: tuple[str, ...] = ()
    n_hosts: int = 1  # that the members stand for

    def __post_init__(self) -> None:
        if not self.fleet.ordered:
            raise ValueError(NO_ORDER)

    @property
    def fleet(self) -> Fleet:
        return self.analysis.fleet

    @cached_property
    def peers(self) -> Peers:
        return Peers(self.analysis, self.name)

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
    rollout: Rollout | None  # of a group
    anchor: Regimes | None  # the host's first settled fit, which gave these their numbers; None for itself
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
        return fitted or refit(host, settings, fit_model(host, settings.automatic()), None)


class RegimeEntries(NamedTuple):
    number: int | None  # of the regime that is rolled out, if the regimes show the change
    entries: dict[str, int | None]  # the step at which each member changed, if it did


def one_host(analysis: FleetAnalysis, name: str) -> Host:
    return Host(analysis, name, analysis.fleet.host(name))


def hosts_end_to_end(analysis: FleetAnalysis, rows: Integers, title: str) -> Host:
    """Several hosts for one shared model: all of them, or as many as a screen and a quick fit can take."""
    fleet = analysis.fleet
    most_rows = min(_MOST_ROWS, _MOST_CELLS // len(fleet.metrics))
    shown = evenly(rows, int(np.clip(most_rows // len(fleet.times), 2, _MOST_MEMBERS)))
    frame = pd.DataFrame(
        {metric: without_offsets(fleet.values(metric)[shown]).ravel() for metric in fleet.metrics}
    )
    return Host(analysis, title, frame, tuple(fleet.ids[shown]), len(rows))


def fit_model(host: Host, settings: RegimeSettings) -> Ticc:
    lengths = [len(host.fleet.times)] * max(len(host.members), 1)
    pinned = [name for name in settings.pinned if name in host.frame]  # a link may be to other data
    return Ticc(**vars(settings)).set_params(pinned=pinned).fit(host.frame, lengths=lengths)


def refit(
    host: Host,
    settings: RegimeSettings,
    chosen: Ticc | None,
    earlier: Regimes | None,
    traces: Sequence[Trace] = (),
) -> Regimes:
    """Fit afresh as the sliders ask. ``chosen`` is the wholly automatic fit for this window, if known.

    The host's first settled fit, which ``earlier`` leads to, gives all others their numbers, so those do not
    depend on the path. It takes its own from a link's ``traces``.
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
    anchor = (earlier.anchor or earlier) if earlier and not earlier.provisional else None
    if anchor:
        numbers = carry_over(model.labels_, anchor.labels, anchor.numbers)
    else:
        numbers = recognise(model.labels_, model.n_regimes_, host.stamps, traces)
    return _described(host, settings, automatic, model, numbers, anchor)


def fit(host: Host, settings: RegimeSettings) -> Regimes:
    """One fit, which chooses the number of regimes under the penalties that are given."""
    model = fit_model(host, settings)
    return _described(host, settings, model, model, list(range(model.n_regimes_)))


def _described(
    host: Host,
    settings: RegimeSettings,
    automatic: Ticc,
    model: Ticc,
    numbers: list[int],
    anchor: Regimes | None = None,
) -> Regimes:
    labels, rolled_out = model.labels_, None
    traces = [trace(number, host.stamps[labels == label]) for label, number in enumerate(numbers)]
    if anchor:  # A regime that is mostly one of the anchor's has its key, and so its name.
        for label, same in mostly_the_same(labels, anchor.labels, len(anchor.traces)).items():
            traces[label] = structs.replace(traces[label], key=anchor.traces[same].key)
    if n_hosts := len(host.members):
        values = (
            host.frame[model.channels_]
            .to_numpy()
            .reshape(n_hosts, len(host.fleet.times), len(model.channels_))
        )
        rolled_out = find_rollout(values, labels.reshape(n_hosts, -1))
    return Regimes(settings, automatic, model, labels, tuple(traces), _graphs(model), rolled_out, anchor)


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
    found = review(host.frame, regimes.model, reference)
    return Judgement(host, regimes, reference, found._replace(events=host.peers.in_view_of(found.events)))


def rollout(group: Host, regimes: Regimes) -> RegimeEntries:
    found = regimes.rollout
    assert found
    steps = [step if step < len(group.fleet.times) else None for step in found.entries.tolist()]
    entries = {group.members[row]: steps[row] for row in found.order}
    return RegimeEntries(None if found.label is None else regimes.numbers[found.label], entries)


def _graphs(model: Ticc) -> list[Graph]:
    return [Graph(model.graph(regime), model.betweenness(regime)) for regime in range(model.n_regimes_)]
