"""All that learning produced, on column numbers: what is saved, drawn and wrapped for users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.data.notes import Note
from bnlearn_map.data.schema import Schema
from bnlearn_map.graphs.dag import Dag, Edge, Family
from bnlearn_map.predictor.causal.strength import LinkStrength, compute_link_strengths
from bnlearn_map.predictor.cpds.regression import Cpds, GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.cpds.tables import ConditionalTable


class Component(NamedTuple):
    """One network of the mixture."""

    dag: Dag
    weight: float
    score: Lazy[tuple[float, float]]
    """The log likelihood and the penalty."""

    @property
    def log_likelihood(self) -> float:
        return self.score()[0]

    @property
    def penalty(self) -> float:
        return self.score()[1]


class TopStructure(NamedTuple):
    """An equivalence class, shown by the mixture component at the same index."""

    dags: int
    dags_estimated: bool
    probability: float
    undecided: frozenset[Edge]
    """The component's edges that point the other way in some DAG of the class."""


class EdgeSupport(NamedTuple):
    """Parallel arrays with an entry for each direction of each link that has any support.

    With no posterior, they list the MAP network's edges and the probabilities are NaN.
    """

    source: Ints
    target: Ints
    probability: Floats
    linked: Floats
    compelled: Floats


def create_unknown_support(dag: Dag) -> EdgeSupport:
    source = np.array([parent for parents in dag for parent in parents], np.int64)
    target = np.repeat(np.arange(len(dag)), [len(parents) for parents in dag])
    unknown = np.full(len(source), np.nan)
    return EdgeSupport(source, target, unknown, unknown, unknown)


class Diagnostics(TypedDict):
    search: str
    """The method that ran; "given" for a structure that was fitted."""
    proven: bool
    """Whether the MAP network is proven to be the optimum."""
    posterior: Literal["exact", "sampled", "none"]
    top_mass: float
    """The fraction of the posterior that the top structures hold."""
    chains: int
    chains_restarted: int
    disagreement: float
    """The largest gap in any edge's probability between two halves of the chains."""
    timed_out: bool
    warnings: list[str]


class Heldout(NamedTuple):
    """The accuracy for a categorical target, or the root mean squared error for a numeric one."""

    score: float
    baseline: float
    """The score of the training rows' most frequent state, or of their mean."""
    row_count: int


@dataclass(frozen=True)
class StudyResult:
    table: pd.DataFrame
    """A row for each likelihood and strength."""
    sizes: pd.DataFrame | None
    """The same for several training sizes, where they were asked for."""
    best: dict[str, Any]
    """The options to pass to `learn`."""
    summary: str
    settings: dict[str, Any]
    """The options with which `learn` reproduces a cell."""


@dataclass(frozen=True)
class Model:
    """`components` starts with the top structures, the MAP network first; the draws follow."""

    schema: Schema
    rows: int
    settings: dict[str, Any]
    notes: Sequence[Note]
    components: Sequence[Component]
    top: Sequence[TopStructure]
    edges: EdgeSupport
    log_evidence: float | None
    diagnostics: Diagnostics
    tables: Lazy[Mapping[Family, ConditionalTable]]
    """Each CPD that is a table, and the counts over bins of the MAP network's other families."""
    log_normaliser: Lazy[float | None]
    """log Z, or None where it is out of reach."""
    study: StudyResult | None = None
    """The study that chose the prior strength, where one did."""
    regressions: Lazy[Mapping[Family, GaussianCpd | SoftmaxCpd]] = field(
        default_factory=lambda: Lazy(dict)
    )
    """Each CPD that is not a table."""
    heldout: Lazy[Heldout | None] | None = None
    """How well the target is predicted. It needs the training rows, so it is not saved."""

    @cached_property
    def link_strengths(self) -> dict[Edge, LinkStrength]:
        """By sorted pair, for the links that some component holds. This fits the CPDs."""
        networks = [(member.dag, member.weight) for member in self.components]
        return compute_link_strengths(self.schema, networks, self.get_cpds())

    def get_cpds(self) -> Cpds:
        """The CPD of each family of the components."""
        return {**self.tables(), **self.regressions()}
