"""From what a search found to the mixture: top classes at their weight, draws for the rest."""

import math
from collections import Counter
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Ints
from bnlearn_map.core.hypotheses import normalize_log_weights
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.graphs.class_size import count_extensions
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.graphs.packed import get_dag
from bnlearn_map.graphs.pdag import Pdag
from bnlearn_map.model import Component, EdgeSupport, TopStructure, create_unknown_support
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.result import DagPosterior

_VARIABLES_WITH_FULL_EDGE_LIST = 100
_MIN_LISTED_SUPPORT = 0.002


class Average(NamedTuple):
    members: list[Component]
    top: list[TopStructure]
    top_mass: float
    edges: EdgeSupport

    def insert_constants(self, count: int) -> "Average":
        """The same, renumbered to follow `count` variables that have no edges."""
        if count == 0:
            return self

        @cache
        def shift_variables(columns: tuple[int, ...]) -> Any:
            return tuple(column + count for column in columns)

        source, target, *support = self.edges
        return Average(
            [
                m._replace(dag=((),) * count + tuple(map(shift_variables, m.dag)))
                for m in self.members
            ],
            [s._replace(undecided=frozenset(map(shift_variables, s.undecided))) for s in self.top],
            self.top_mass,
            EdgeSupport(source + count, target + count, *support),
        )


def build_average(
    scorer: Scorer,
    structures: list[Pdag],
    posterior: DagPosterior | None,
    draws: int,
    rng: np.random.Generator,
) -> Average:
    sizes = [count_extensions(structure) for structure in structures]
    log_weights = [
        math.log(size) + scorer.score_dag(structure.dag)
        for structure, (size, _) in zip(structures, sizes, strict=True)
    ]
    fractions, mass, drawn = normalize_log_weights(log_weights), math.nan, Counter[Dag]()
    if posterior is not None:
        on_top = np.isin(
            posterior.keys, np.array([s.key for s in structures], np.uint64), kind="sort"
        )
        if posterior.log_total is None:
            mass = min(1.0, float(posterior.weights[on_top].sum()))
        else:
            mass = min(1.0, math.fsum(math.exp(w - posterior.log_total) for w in log_weights))
        if draws and mass < 1:
            drawn = _draw_other_dags(posterior, np.flatnonzero(~on_top), draws, rng)
    weights = [fraction * (mass if drawn else 1) for fraction in fractions]
    weights += [(1 - mass) * count / draws for count in drawn.values()]
    dags = [*(structure.dag for structure in structures), *drawn]
    scorer.score_families(family for dag in dags for family in enumerate(dag))
    return Average(
        [
            Component(dag, w, Lazy.from_value(scorer.split_score(dag)))
            for dag, w in zip(dags, weights, strict=True)
        ],
        [
            TopStructure(*size, fraction * mass, structure.undecided)
            for structure, size, fraction in zip(structures, sizes, fractions, strict=True)
        ],
        mass,
        create_unknown_support(dags[0])
        if posterior is None
        else _build_edge_support(posterior, dags),
    )


def build_single_network(scorer: Scorer, dag: Dag) -> Average:
    """Its score is computed on first use, since that costs as much as fitting its tables."""
    structure = scorer.build_pdag(dag)
    top = TopStructure(*count_extensions(structure), math.nan, structure.undecided)
    member = Component(dag, 1.0, Lazy(partial(scorer.split_score, dag)))
    return Average([member], [top], math.nan, create_unknown_support(dag))


def _draw_other_dags(
    posterior: DagPosterior, outside: Ints, draws: int, rng: np.random.Generator
) -> Counter[Dag]:
    """Evenly spaced through the weights, which spreads them over the chains and the run."""
    cumulative = np.cumsum(posterior.weights[outside])
    if not len(outside) or cumulative[-1] == 0:
        return Counter()
    points = (np.arange(draws) + rng.random()) / draws * cumulative[-1]
    return Counter(get_dag(posterior.dags, i) for i in outside[np.searchsorted(cumulative, points)])


def _build_edge_support(posterior: DagPosterior, dags: list[Dag]) -> EdgeSupport:
    linked = posterior.edges + posterior.edges.T
    min_support = 0 if len(linked) <= _VARIABLES_WITH_FULL_EDGE_LIST else _MIN_LISTED_SUPPORT
    is_listed = linked > min_support
    for child, parents in (
        {family for dag in dags for family in enumerate(dag)} if min_support else ()
    ):
        is_listed[child, parents] = is_listed[parents, child] = True  # components draw their edges
    source, target = np.nonzero(is_listed)
    probability, compelled = posterior.edges[target, source], posterior.compelled[target, source]
    return EdgeSupport(source, target, probability, linked[source, target].clip(0, 1), compelled)
