"""Local scores and a prior, ready for the search."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Int32s
from bnlearn_map.core.hypotheses import TIE_TOLERANCE
from bnlearn_map.graphs.constraints import Constraints
from bnlearn_map.graphs.dag import Dag, Family
from bnlearn_map.graphs.packed import DagSet, pack_parents, unpack_parents
from bnlearn_map.graphs.pdag import Pdag, build_pdag
from bnlearn_map.jit.compiler import get_address
from bnlearn_map.jit.structs import get_struct_address
from bnlearn_map.options import Options
from bnlearn_map.scoring.cache import HEADER, allocate_cache
from bnlearn_map.scoring.local_score import (
    ALL_CHANGES,
    FAMILY_ONLY,
    LocalScore,
    ScoreKernel,
    allocate_family_scores,
)
from bnlearn_map.scoring.prior import build_prior, compute_family_penalties
from bnlearn_map.scoring.subsets import (
    SubsetScores,
)
from bnlearn_map.scoring.worker import Worker, score_families, write_cache_entry

MAX_SEARCHED_PARENTS = 32


class FamilyScore(NamedTuple):
    log_likelihood: float
    parameter_count: float
    is_equivalent: float
    penalty: float


class Scorer:
    def __init__(
        self,
        local_scores: Sequence[LocalScore],
        sample_size: float,
        options: Options,
        constraints: Constraints,
        min_capacity: int = 0,
    ) -> None:
        """`min_capacity` allows a family of more parents than a search would give it."""
        self.local_scores, self.constraints = local_scores, constraints
        self.variable_count, self.sample_size = len(constraints.required), sample_size
        self.prior = build_prior(options, constraints, sample_size)
        allowed = self.variable_count if options.max_parents is None else options.max_parents
        searched = min(allowed, self.variable_count - 1, MAX_SEARCHED_PARENTS)
        self.max_parents = max(searched, min_capacity, *map(len, constraints.required))
        # The magnitude of a family's terms sets the size of its rounding errors.
        self.tolerance = TIE_TOLERANCE * (sample_size * math.log(sample_size) / 16 + 1)
        self.family_cost = sum(score.estimate_cost(ALL_CHANGES) for score in local_scores)
        self.has_estimated_gains = np.zeros(self.variable_count, np.bool_)
        for score in local_scores:
            self.has_estimated_gains[score.list_estimated_children()] = True
        self.budget_factor = costs.ESTIMATED_BUDGET if self.has_estimated_gains.any() else 1.0
        """Multiplies the part of a budget that is for scoring families."""
        self.is_always_equivalent = all(score.is_always_equivalent for score in local_scores)
        self.subset_scorer = local_scores[0].subset_scorer if len(local_scores) == 1 else None
        self.tables: list[SubsetScores] = []
        """Every family's score, once `tabulate_subsets` has set it."""
        self._scores: dict[Family, FamilyScore] = {}
        self._workers: list[Worker] = []
        self._kernels: list[list[ScoreKernel]] = []
        """Workers hold only addresses, so this keeps their contexts alive."""

    @property
    def cost(self) -> float:
        """The cost of the worker that this scorer's own methods use."""
        return float(self._workers[0].cost[0]) if self._workers and not self.tables else 0.0

    def create_workers(self, worker_count: int, entry_capacity: int) -> list[Worker]:
        """Workers that share a cache. They replace earlier ones, and serve the methods below."""
        n, prior, parents = self.variable_count, self.prior, np.zeros(1, np.int32)
        cache = allocate_cache(worker_count, entry_capacity, HEADER + n)
        while len(self._kernels) < worker_count:
            self._kernels.append([s.create_kernel(self.max_parents) for s in self.local_scores])
        # A belief can make an edge's penalty negative.
        parameter_penalty = 0.0 if self.constraints.beliefs else prior.parameter_cost

        def create_worker(number: int, writer: int) -> Worker:
            scores = allocate_family_scores(n, parameter_penalty)
            addresses = [
                (get_address(function, context, 0, parents, 0, scores), get_struct_address(context))
                for function, context in self._kernels[number]
            ]
            return Worker(
                np.array(addresses, np.int64),
                scores,
                self.has_estimated_gains,
                prior,
                cache,
                writer,
                number,
                self.tolerance,
                np.zeros(self.max_parents + 1, np.int32),
                np.zeros(8),  # a cache line of its own
            )

        writer = get_address(write_cache_entry, create_worker(0, 0), 0, parents, 0)
        self._workers = [create_worker(number, writer) for number in range(worker_count)]
        return self._workers

    def release_workers(self) -> None:
        self._workers, self._kernels = [], []

    def pack_families(self, families: Sequence[Family]) -> tuple[Int32s, Int32s]:
        children = np.array([child for child, _ in families], np.int32)
        return children, pack_parents([parents for _, parents in families], self.max_parents)

    def score_families(self, families: Iterable[Family]) -> list[FamilyScore]:
        families = list(families)
        new = [family for family in dict.fromkeys(families) if family not in self._scores]
        step = max(1, int(costs.ROUND / self.family_cost))
        for start in range(0, len(new), step):
            batch = new[start : start + step]
            results = self._compute_scores(batch)
            penalties = compute_family_penalties(
                self.prior, *self.pack_families(batch), results[:, 1]
            )
            rows = np.column_stack([results, penalties]).tolist()
            self._scores.update(zip(batch, map(FamilyScore._make, rows), strict=True))
        return [self._scores[family] for family in families]

    def compute_toggle_gains(self, family: Family) -> Floats:
        """The gain from adding each variable to the parents, or removing it from them."""
        if self.tables:
            table, index = self.tables[family[0]], _get_subset_index(*family)
            toggled = index ^ np.append(1 << np.arange(self.variable_count - 1), 0)
            scores = table.likelihoods[toggled] - table.penalties[toggled]
            return np.insert(scores[:-1] - scores[-1], family[0], -np.inf)
        worker = self.get_workers(1)[0]
        variables, values = worker.cache.variables, worker.cache.values
        offset = score_families(
            worker, *self.pack_families([family]), ALL_CHANGES, np.empty((1, 3))
        )
        start = offset + HEADER
        changes = slice(start, start + variables[offset + 1] + variables[offset + 2])
        gains = np.full(self.variable_count, -np.inf)
        gains[variables[changes]] = values[changes]
        return gains

    def split_score(self, dag: Dag) -> tuple[float, float]:
        """A DAG's log likelihood and penalty."""
        likelihoods, _, _, penalties = zip(*self.score_families(enumerate(dag)), strict=True)
        return math.fsum(likelihoods), math.fsum(penalties)

    def score_variables(self, dag: Dag) -> Floats:
        return np.array([s.log_likelihood - s.penalty for s in self.score_families(enumerate(dag))])

    def score_dag(self, dag: Dag) -> float:
        likelihood, penalty = self.split_score(dag)
        return likelihood - penalty

    def is_allowed(self, dag: Dag) -> bool:
        """Whether its score is finite. Tables support every family, so they need no counting."""
        if self.subset_scorer is None:
            return self.score_dag(dag) > -math.inf
        families = self.pack_families(list(enumerate(dag)))
        return bool(
            compute_family_penalties(self.prior, *families, np.zeros(len(dag))).sum() < np.inf
        )

    def count_parameters(self, dag: Dag) -> float:
        return sum(score.parameter_count for score in self.score_families(enumerate(dag)))

    @cached_property
    def fixed_pairs(self) -> Bools:
        """The pairs whose edge cannot be reversed without changing the score, or at all."""
        fixed_pairs = np.zeros((self.variable_count, self.variable_count), np.bool_)
        for score in self.local_scores:
            own = score.find_fixed_pairs()
            fixed_pairs[: len(own), : len(own)] |= own
        if self.constraints.forbidden is not None:
            edge_costs, required = self.prior.edge_costs, self.prior.required
            fixed_pairs |= (edge_costs != edge_costs.T) | required | required.T
        return fixed_pairs

    def find_fixed_variables(self, dags: DagSet) -> Bools:
        """(DAGs, variables): whose CPD is not score-equivalent, so that its edges are all fixed."""
        is_fixed = np.zeros(dags.choices.shape, np.bool_)
        if self.is_always_equivalent:
            return is_fixed
        for child, choices in enumerate(dags.choices.T):
            distinct, inverse = np.unique(choices, return_inverse=True)
            families = [(child, parents) for parents in unpack_parents(dags.parent_sets[distinct])]
            scores = self.score_families(families)
            is_fixed[:, child] = np.array([score.is_equivalent < 0.5 for score in scores])[inverse]
        return is_fixed

    def build_pdag(self, dag: Dag) -> Pdag:
        if self.is_always_equivalent:
            return build_pdag(dag, self.fixed_pairs)
        is_fixed = [score.is_equivalent < 0.5 for score in self.score_families(enumerate(dag))]
        return build_pdag(dag, self.fixed_pairs, np.array(is_fixed))

    def get_workers(self, count: int) -> list[Worker]:
        return self._workers if len(self._workers) >= count else self.create_workers(count, 0)

    def _compute_scores(self, families: list[Family]) -> Floats:
        """The first three fields of each family's `FamilyScore`."""
        results = np.empty((len(families), 3))
        if not self.tables:
            score_families(
                self.get_workers(1)[0], *self.pack_families(families), FAMILY_ONLY, results
            )
        for row, family in enumerate(families if self.tables else ()):
            likelihoods, _, counts, is_equivalent = self.tables[family[0]]
            index = _get_subset_index(*family)
            results[row] = likelihoods[index], counts[index], is_equivalent[index]
        return results


class PooledScorer(Scorer):
    """The mean score over several completions of one table."""

    def __init__(self, scorers: Sequence[Scorer], options: Options) -> None:
        first = scorers[0]
        super().__init__(first.local_scores, first.sample_size, options, first.constraints)
        self._scorers = scorers

    @property
    def cost(self) -> float:
        return sum(scorer.cost for scorer in self._scorers)

    def compute_toggle_gains(self, family: Family) -> Floats:
        gains: Floats = np.mean([s.compute_toggle_gains(family) for s in self._scorers], axis=0)
        return gains

    def _compute_scores(self, families: list[Family]) -> Floats:
        means: Floats = np.mean([s.score_families(families) for s in self._scorers], axis=0)
        return means[:, :3]


def _get_subset_index(child: int, parents: tuple[int, ...]) -> int:
    return sum(1 << (parent - (parent > child)) for parent in parents)
