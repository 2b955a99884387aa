"""One belief network, under the user's own names."""

from collections.abc import Hashable
from functools import cached_property

import pandas as pd

from bnlearn_map.api.cpd import RegressionDescription, TableDescription, describe_regression
from bnlearn_map.api.learned import Learned
from bnlearn_map.formats.dense import compute_dense_tables, get_export_tables
from bnlearn_map.formats.labelled import Score, name_edges
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.graphs.knowledge import NamedEdge
from bnlearn_map.report.graph_plot import plot_graph
from bnlearn_map.report.picture import Picture
from bnlearn_map.report.summary import format_count


class Network(Learned):
    """A DAG with a conditional probability distribution (CPD) for each column."""

    _kind = "network"

    @property
    def edges(self) -> list[NamedEdge]:
        """(parent, child) pairs."""
        return name_edges(self._model, list_edges(self._model.components[0].dag))

    @cached_property
    def score(self) -> Score:
        """`log_likelihood`, `penalty`, `log_prior`, `normalised` and `total`."""
        return Score(self._model, self._model.components[0])

    def table(self, column: Hashable) -> pd.DataFrame:
        """P(column | parents): a row for each parent configuration, a column for each state.

        Numeric columns are discretised into bins.
        """
        model, child = self._model, self._model.schema.index(column)
        [table] = get_export_tables(model, [child])
        [probabilities] = compute_dense_tables(model, [table])
        configurations = self._get_joint_index(table.parents) if table.parents else None
        return pd.DataFrame(probabilities, configurations, self._get_state_index(child))

    def get_cpd(self, column: Hashable) -> TableDescription | RegressionDescription:
        """The column's distribution given its parents. It prints as a table or as equations."""
        schema, child = self._model.schema, self._model.schema.index(column)
        parents = self._model.components[0].dag[child]
        if regression := self._model.regressions().get((child, parents)):
            return describe_regression(regression, schema, self._get_state_index)
        names = [schema.names[parent] for parent in parents]
        return TableDescription(schema.names[child], names, self.table(column))

    def plot(self) -> Picture:
        """The graph in layers. An edge whose direction is undecided has no arrowhead."""
        return plot_graph(self._model)

    def __repr__(self) -> str:
        edges = self.edges
        listed = [f"{parent} → {child}" for parent, child in edges[:8]] + ["…"] * (len(edges) > 8)
        size = f"{format_count(len(self.columns), 'column')} and {format_count(len(edges), 'edge')}"
        return f"<Network of {size}{': ' * bool(edges)}{', '.join(listed)}>"
