"""What a network and a posterior have in common, beside their queries."""

from collections.abc import Hashable
from copy import deepcopy
from typing import Any, ClassVar

import pandas as pd

from bnlearn_map.api.analyses import Analyses
from bnlearn_map.api.forecasting import compute_forecast
from bnlearn_map.api.queries import Rows, compute_tail_levels
from bnlearn_map.formats.files import FilePath
from bnlearn_map.formats.labelled import get_column_names
from bnlearn_map.formats.libraries import to_networkx, to_pgmpy
from bnlearn_map.formats.saved import Kind
from bnlearn_map.report.notebook import render_notebook_html


class Learned(Analyses):
    _kind: ClassVar[Kind]

    @property
    def columns(self) -> list[Hashable]:
        """The columns in the model, in the table's order."""
        return get_column_names(self._model)

    @property
    def settings(self) -> dict[str, Any]:
        """The options as they were resolved."""
        return deepcopy(self._model.settings)

    @property
    def notes(self) -> list[str]:
        """What was done to the table and its columns, a sentence each."""
        return [note.text for note in self._model.notes]

    def forecast(
        self, history: Rows, steps: int, level: float = 0.9, *, seed: int = 0
    ) -> pd.DataFrame:
        """The `steps` steps after the last row of `history`: a row for each `step` and `column`.

        Numbers get their `mean`, and the `lower` and `upper` ends of the central `level`.
        Categorical columns add the most probable `state` and its `probability`; a panel, `group`.
        """
        frame, levels = self._load_rows(history), compute_tail_levels(level)
        return compute_forecast(self._model, frame, steps, levels, seed, self.n_jobs)

    def save(self, path: FilePath) -> None:
        """Write a file in one step, in the format that its extension names.

        .json is the whole model, which `load` reads; .html a report; .svg and .png the picture;
        .csv the table of edges. .bif, .xmlbif, .net, .dot and .graphml hold one network: of a
        posterior, its MAP network.
        """
        from bnlearn_map.report.saving import save_model

        save_model(self._model, self._kind, path)

    def to_networkx(self) -> Any:
        """The network, or a posterior's MAP network, as a `networkx.DiGraph`."""
        return to_networkx(self._model, self._model.schema.names)

    def to_pgmpy(self) -> Any:
        """The network, or a posterior's MAP network, as a pgmpy `DiscreteBayesianNetwork`."""
        return to_pgmpy(self._model)

    def _repr_html_(self) -> str:
        return render_notebook_html(self._model)
