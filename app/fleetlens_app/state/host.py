"""The state of the host view."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import param

import fleetlens as fl
from fleetlens.summaries.identity import carry_over
from fleetlens_app.state.jobs import Jobs
from fleetlens_app.wording import NO_ORDER


@dataclass(frozen=True)
class RegimeSettings:
    """The options of `Ticc` that the user can set."""

    n_regimes: int | str = "auto"
    window: int = 5
    sparsity: float | str = "auto"
    switch_penalty: float | str = "auto"


class Host(NamedTuple):
    fleet: fl.Fleet
    name: str
    frame: pd.DataFrame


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
    preview: bool = False

    def automatic_value(self, option: str) -> float:
        """The automatic "sparsity" or "switch_penalty"."""
        return float(getattr(self.automatic, f"{option}_"))

    def value(self, option: str, settings: RegimeSettings) -> float:
        """The number that ``settings`` stands for."""
        value = getattr(settings, option)
        return self.automatic_value(option) if value == "auto" else value


class HostState(param.Parameterized):
    host = param.Parameter(default=None, doc="The Host on screen, if any.")
    settings = param.Parameter(default=RegimeSettings(), doc="The RegimeSettings asked for.")
    regimes = param.Parameter(default=None, doc="The Regimes on screen: a fit, or a preview from it.")

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._fitted: Regimes | None = None

    def open(self, fleet: fl.Fleet, name: str) -> None:
        """Show a host's metrics at once, and its regimes when they are ready."""
        if not fleet.ordered:
            raise ValueError(NO_ORDER)
        self._reset(Host(fleet, name, fleet.host(name)))
        self.refit()

    def close(self) -> None:
        self._reset(None)

    def preview(self, **changes: Any) -> None:
        """Follow a slider that is being dragged, from the current fit."""
        if fitted := self._fitted:
            settings = self.settings = replace(self.settings, **changes)
            self._jobs.drop("regimes")
            self._jobs.submit("preview", lambda: _preview(fitted, settings), self._show, interrupt=False)

    def refit(self, **changes: Any) -> None:
        """Fit afresh, so that the result depends on the settings alone."""
        frame, earlier = self.host.frame, self._fitted
        settings = self.settings = replace(self.settings, **changes)
        self._jobs.submit(
            "regimes",
            lambda: _fit(frame, settings, earlier),
            self._settle,
            title="Finding regimes",
            abandoned=lambda: self._settle(earlier),
        )

    def _reset(self, host: Host | None) -> None:
        self._jobs.drop("regimes", "preview")
        self._fitted = None
        self.param.update(host=host, regimes=None, settings=RegimeSettings())

    def _show(self, regimes: Regimes) -> None:
        self.regimes = regimes

    def _settle(self, regimes: Regimes | None) -> None:
        self._jobs.drop("preview")
        self._fitted = regimes
        self.param.update(regimes=regimes, settings=regimes.settings if regimes else self.settings)


def _fit(frame: pd.DataFrame, settings: RegimeSettings, earlier: Regimes | None) -> Regimes:
    def unpenalised(settings: RegimeSettings) -> RegimeSettings:
        return replace(settings, sparsity="auto", switch_penalty="auto")

    if earlier and unpenalised(earlier.settings) == unpenalised(settings):
        automatic = earlier.automatic
    else:
        automatic = fl.Ticc(**vars(unpenalised(settings))).fit(frame)
    model = automatic
    if settings != unpenalised(settings):
        # The sliders shape the regimes; they do not reopen the choice of how many there are.
        n_regimes = automatic.n_regimes_ if settings.n_regimes == "auto" else settings.n_regimes
        model = fl.Ticc(**vars(replace(settings, n_regimes=n_regimes))).fit(frame)
    numbers = list(range(model.n_regimes_))
    if earlier:
        numbers = carry_over(model.labels_, earlier.labels, earlier.numbers)
    return Regimes(settings, automatic, model, model.labels_, numbers, _graphs(model))


def _preview(fitted: Regimes, settings: RegimeSettings) -> Regimes:
    switch_penalty = fitted.value("switch_penalty", settings)
    if settings.sparsity == fitted.settings.sparsity:
        labels, graphs = fitted.model.resegment(switch_penalty=switch_penalty), fitted.graphs
    else:
        model = fitted.model.preview(
            sparsity=fitted.value("sparsity", settings), switch_penalty=switch_penalty
        )
        labels, graphs = model.labels_, _graphs(model)
    return replace(fitted, settings=settings, labels=labels, graphs=graphs, preview=True)


def _graphs(model: fl.Ticc) -> list[Graph]:
    return [Graph(model.graph(regime), model.betweenness(regime)) for regime in range(model.n_regimes_)]
