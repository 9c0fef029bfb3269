"""The selected hosts, in a table that sorts, searches and turns pages on the server."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fleetlens.analysis.natural_order import natural_keys
from fleetlens.analysis.selection import Selection
from fleetlens.series.pixels import readable_range
from fleetlens.text.lists import capitalised
from fleetlens_app.rendering import render
from fleetlens_app.state.session import Session
from fleetlens_app.views.slots import PageSlots

_PAGE_ROWS = 25
_HOST, _ODDNESS, _FIRST_ATTRIBUTE = range(3)


@dataclass(frozen=True)
class _Query:
    search: str = ""
    column: int = _ODDNESS
    descending: bool = True
    page: int = 0


class MemberTable:
    def __init__(self, slots: PageSlots, session: Session) -> None:
        self._slots, self._session = slots, session
        self._query = _Query()
        session.fleet.param.watch(
            lambda event: self._ask() if session.refreshing else self._ask(page=0), "selection"
        )
        session.param.watch(self._reset, "dataset")
        slots.on("members-search", lambda text: self._ask(search=text, page=0))
        slots.on("members-page", lambda page: self._ask(page=max(page, 0)))
        slots.on("members-sort", self._sort)
        slots.on("open-host", self._open)
        slots.on("open-group", lambda _: session.fleet.with_selection(self._open_group))
        slots.on("find-host", lambda form: self._open(form["host"][0].strip()))

    def _open(self, name: str) -> None:
        self._session.host.open(self._session.dataset.holding(name), name)

    def _open_group(self, selection: Selection) -> None:
        self._session.fleet.stay()  # a link names the group by the selection
        self._session.host.open_group(selection)

    def _reset(self, *events: object) -> None:
        self._query = self._query if self._session.refreshing else _Query()

    def _sort(self, column: int) -> None:
        again = column == self._query.column
        self._ask(
            column=column, descending=not self._query.descending if again else column == _ODDNESS, page=0
        )

    def _ask(self, **changes: Any) -> None:
        query = self._query = replace(self._query, **changes)
        if selection := self._session.fleet.selection:
            jobs = self._session.jobs
            jobs.submit(
                "members", lambda: _page(selection, query), lambda html: self._slots.fill("members", html)
            )


def _page(selection: Selection, query: _Query) -> str:
    level = selection.level
    fleet, rows, scores = level.fleet, selection.rows, level.model.outlier_scores_[selection.mask]
    if search := query.search.strip():
        found = _matches(selection, search)
        rows, scores = rows[found], scores[found]
    if _FIRST_ATTRIBUTE <= query.column < _FIRST_ATTRIBUTE + fleet.attributes.shape[1]:
        keys = fleet.attributes.iloc[rows, query.column - _FIRST_ATTRIBUTE]
    else:
        keys = fleet.ids[rows] if query.column == _HOST else scores
    order = (
        pd.Series(keys)
        .reset_index(drop=True)
        .sort_values(ascending=not query.descending, kind="stable", key=natural_keys)
        .index
    )
    first = query.page * _PAGE_ROWS
    shown = order[first : first + _PAGE_ROWS]
    series = level.values[rows[shown]]
    attributes = fleet.attributes.iloc[rows[shown]].astype("str").fillna("").to_numpy().tolist()
    return render(
        "members.html",
        query=query,
        selection=selection,
        columns=[capitalised(fleet.member), "Oddness", *fleet.attributes],
        hosts=list(zip(fleet.ids[rows[shown]], scores[shown], series, attributes, strict=True)),
        scale=readable_range(series),
        first=first,
        total=len(rows),
    )


def _matches(selection: Selection, search: str) -> np.ndarray:
    """Which selected hosts have the text in their name or in an attribute."""
    analysis = selection.level.scope.analysis
    named = analysis.fleet.ids[selection.rows].str.contains(search, case=False, regex=False)
    return np.asarray(named, bool) | analysis.explainer.mentions(search, selection.rows)
