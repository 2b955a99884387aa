"""The posterior over structures, under the user's own names."""

import math
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bnlearn_map.api.learned import Learned
from bnlearn_map.api.network import Network
from bnlearn_map.core.checks import check_number
from bnlearn_map.core.errors import InputError
from bnlearn_map.formats.consensus import build_consensus
from bnlearn_map.formats.labelled import build_edge_frame, build_top_frame, name_edges
from bnlearn_map.formats.links import DEFAULT_THRESHOLD, list_links
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.graphs.knowledge import NamedEdge
from bnlearn_map.graphs.pdag import build_pdag
from bnlearn_map.model import Diagnostics, EdgeSupport, Model, TopStructure, create_unknown_support
from bnlearn_map.report import summary
from bnlearn_map.report.graph_plot import plot_graph
from bnlearn_map.report.picture import Picture

_MAX_LINKS_IN_REPR = 10


class Posterior(Learned):
    """The posterior over structures. Its queries average over a mixture of networks."""

    _kind = "posterior"

    @cached_property
    def map(self) -> Network:
        """The network with the highest score."""
        return Network(_extract_component(self._model, 0), self.n_jobs)

    @cached_property
    def top(self) -> pd.DataFrame:
        """The best structures, each shown by one of its `dags` equivalent DAGs.

        `probability` is the structure's posterior, and `weight` its fraction of the mixture.
        """
        return build_top_frame(self._model)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """The support of each edge from `source` to `target`, likeliest first.

        `probability` is for this direction, `linked` for either, and `compelled` for the
        structure forcing this direction. They are NaN where no posterior was computed.
        `strength` is the link's partial R², from 0 to 1, and `sign` that of its trend, or 0.
        """
        return build_edge_frame(self._model)

    @cached_property
    def networks(self) -> list[tuple[Network, float]]:
        """The mixture, as (network, weight): the top structures, then the draws."""
        return [
            (
                Network(_extract_component(self._model, index), self.n_jobs) if index else self.map,
                member.weight,
            )
            for index, member in enumerate(self._model.components)
        ]

    @property
    def log_evidence(self) -> float | None:
        """log P(D) where it is exact, else None."""
        return self._model.log_evidence

    @property
    def diagnostics(self) -> Diagnostics:
        """Whether the optimum is proven, how the posterior was found and how well chains agree."""
        return deepcopy(self._model.diagnostics)

    def consensus(self, threshold: float = DEFAULT_THRESHOLD) -> list[NamedEdge]:
        """An acyclic list of (parent, child) for the links with at least this support."""
        if self._model.diagnostics["posterior"] == "none":
            raise InputError(
                "A consensus needs the support of each link, and no posterior was computed. "
                "Learn with draws above 0, or use .map.edges."
            )
        links = list_links(self._model, _check_threshold(threshold))
        return name_edges(self._model, build_consensus(self._model, links))

    def plot(self, threshold: float = DEFAULT_THRESHOLD) -> Picture:
        """The links with at least this support, in layers.

        Heavier lines are stronger, paler ones have less support, and an undecided direction has
        no arrowhead.
        """
        return plot_graph(self._model, _check_threshold(threshold))

    def __repr__(self) -> str:
        model = self._model
        rows = summary.build_link_rows(model, DEFAULT_THRESHOLD)
        shown = [summary.LINK_HEADINGS, *rows[:_MAX_LINKS_IN_REPR]]
        width = max(len(row.link) for row in shown)
        lines = [
            f"Posterior from {summary.format_size(model)}",
            *(
                f"  {row[0]:{width}}  {row[1]:>8}  {row[2]:>7}  {row[3]:>15}"
                for row in shown
                if rows
            ),
            len(rows) > _MAX_LINKS_IN_REPR
            and f"  and {len(rows) - _MAX_LINKS_IN_REPR:,} more in .edges",
            summary.explain_empty_graph(model),
            summary.describe_top_mass(model),
            *model.diagnostics["warnings"],
        ]
        return "\n".join(line for line in lines if line)


def _check_threshold(threshold: float) -> float:
    # A certain link's support may be a rounding error short of 1.
    return min(check_number("threshold", threshold, 0, 1), 1 - 1e-9)


def _extract_component(model: Model, position: int) -> Model:
    """One network of the mixture as a model of its own. The tables stay shared, and lazy."""
    member = model.components[position]
    is_proven = model.diagnostics["proven"] and position == 0
    return replace(
        model,
        components=[member._replace(weight=1.0)],
        top=model.top[position : position + 1] or [_classify_draw(member.dag, model.edges)],
        edges=create_unknown_support(member.dag),
        log_evidence=None,
        heldout=None if position else model.heldout,
        diagnostics={
            **model.diagnostics,
            "proven": is_proven,
            "posterior": "none",
            "top_mass": math.nan,
        },
    )


def _classify_draw(dag: Dag, edges: EdgeSupport) -> TopStructure:
    """The equivalence class of a sampled DAG. Its DAGs are not counted: 1 is a lower bound.

    An edge whose direction is fixed by knowledge, interventions or the score is compelled
    wherever it occurs, which `edges` records in saved models too.
    """
    is_fixed = np.zeros((len(dag), len(dag)), np.bool_)
    is_fixed[edges.target, edges.source] = edges.compelled > edges.probability * (1 - 1e-9)
    reversible_edges = build_pdag(dag, is_fixed).undecided
    return TopStructure(1, bool(reversible_edges), math.nan, reversible_edges)
