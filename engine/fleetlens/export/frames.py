"""Results that are tables: they convert to DataFrames, and a notebook shows them so."""

from typing import Any

import pandas as pd


class Tabular:
    """Shown in a notebook as its `to_frame`, once it has one."""

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _shown(self) -> pd.DataFrame | None:
        return self.to_frame()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if (table := self._shown()) is None:
            return {"text/plain": repr(self)}
        with pd.option_context("display.max_colwidth", None):
            return {"text/plain": repr(table), "text/html": table._repr_html_()}

    def _repr_html_(self) -> str | None:
        return self._repr_mimebundle_().get("text/html")
