"""The best equivalence classes: best-first search from known DAGs through single changes."""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import NamedTuple, TypeAlias

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats
from bnlearn_map.core.hypotheses import TIE_TOLERANCE
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.dag import Dag, Family, list_children, sort_topologically
from bnlearn_map.graphs.packed import get_dag
from bnlearn_map.graphs.pdag import Pdag, get_extension
from bnlearn_map.options import Options
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.result import DagPosterior

_Toggles: TypeAlias = tuple[tuple[int, int], ...]
"""Edges, as (parent, child), to add if absent and to drop if present."""

_MEMBER_VARIABLES = 160
"""Members of a class differ in their neighbours, so several are tried on small problems."""
_SPARE_STRUCTURES = 10
_MAX_MEMBER_LOSS = 0.1
_REPLACED_PARENTS = 4
"""Only a family's weakest parents are tried for replacement."""


class _Change(NamedTuple):
    gain: float
    added: int
    """-1 for none."""
    toggles: _Toggles


def sort_by_rank(scorer: Scorer, structures: Iterable[Pdag]) -> list[Pdag]:
    """Best first. Ties go to fewer parameters, then by variable index."""
    named = [_select_representative(scorer, structure) for structure in structures]
    scored = sorted(((scorer.score_dag(s.dag), s) for s in named), key=lambda pair: -pair[0])
    ranks, level = {}, math.inf
    for score, structure in scored:
        if level - score > max(TIE_TOLERANCE * abs(score), scorer.tolerance):
            level = score
        ranks[structure.key] = (
            -level,
            scorer.count_parameters(structure.dag),
            structure.dag,
        )
    return sorted(named, key=lambda structure: ranks[structure.key])


def _select_representative(scorer: Scorer, structure: Pdag) -> Pdag:
    """The first member, unless a CPD type that is only nearly equivalent lowers its score."""
    first = get_extension(structure, range(scorer.variable_count))
    if scorer.is_always_equivalent or first.dag == structure.dag:
        return first
    loss = scorer.score_dag(structure.dag) - scorer.score_dag(first.dag)
    return structure if loss > _MAX_MEMBER_LOSS else first


def select_best_sampled(posterior: DagPosterior, count_limit: int) -> list[Dag]:
    """One DAG for each of the best classes in `posterior`, and a few that tie with the last."""
    by_score = np.argsort(-posterior.scores, kind="stable")
    firsts = by_score[np.sort(np.unique(posterior.keys[by_score], return_index=True)[1])]
    last = posterior.scores[firsts[:count_limit][-1]]
    tied = firsts[posterior.scores[firsts] >= last - TIE_TOLERANCE * abs(last)]
    return [get_dag(posterior.dags, index) for index in tied[: count_limit + 1000]]


def find_best_classes(
    scorer: Scorer, seeds: list[Dag], options: Options, rng: np.random.Generator, monitor: Monitor
) -> list[Pdag]:
    count_limit, n, sequence_numbers = options.top, scorer.variable_count, count()
    changes = _Neighbourhood(scorer, count_limit, _estimate_ranking_cost(scorer, options))
    queue = [(-scorer.score_dag(dag), next(sequence_numbers), dag, _Toggles()) for dag in seeds]
    heapq.heapify(queue)
    found: dict[int, Pdag] = {}
    best_scores: list[float] = []
    max_found = 2 * count_limit + _SPARE_STRUCTURES

    def is_finished() -> bool:
        return (changes.spent or monitor.is_past_deadline()) and len(found) + len(
            queue
        ) >= count_limit

    while queue and len(found) < max_found:
        loss, _, dag, toggles = heapq.heappop(queue)
        if len(best_scores) == count_limit and -loss < best_scores[0] - scorer.tolerance:
            break
        structure = scorer.build_pdag(_apply_toggles(dag, toggles))
        if structure.key in found:
            continue
        found[structure.key] = structure
        (heapq.heappush if len(best_scores) < count_limit else heapq.heappushpop)(
            best_scores, -loss
        )
        if is_finished():
            continue
        others = [
            get_extension(structure, rng.permutation(n).tolist())
            for _ in range(_MEMBER_VARIABLES // n)
        ]
        for member in dict.fromkeys(each.dag for each in [structure, *others]):
            for gain, _, toggles in changes.list_best_changes(member):
                heapq.heappush(queue, (loss - gain, next(sequence_numbers), member, toggles))
            if is_finished():
                break
    return sort_by_rank(scorer, found.values())[:count_limit]


def _estimate_ranking_cost(scorer: Scorer, options: Options) -> float:
    scoring = min(costs.MAX_RANKING, 60 * scorer.variable_count * scorer.family_cost)
    return options.effort * (costs.BASE_RANKING + scorer.budget_factor * scoring)


def _apply_toggles(dag: Dag, toggles: _Toggles) -> Dag:
    changed = list(dag)
    for parent, child in toggles:
        changed[child] = tuple(sorted({*changed[child]} ^ {parent}))
    return tuple(changed)


class _Neighbourhood:
    """Adding, dropping, replacing or reversing one edge."""

    def __init__(self, scorer: Scorer, count_limit: int, budget: float) -> None:
        self._scorer, self._how_many = scorer, count_limit
        self._cost_limit = scorer.cost + budget
        self._gains: dict[Family, Floats] = {}
        self._sorted: dict[Family, list[_Change]] = {}
        self._python_cost = 0.0
        """Roughly the nanoseconds spent outside kernels."""

    @property
    def spent(self) -> bool:
        return self._scorer.cost + self._python_cost > self._cost_limit

    def list_best_changes(self, dag: Dag) -> list[_Change]:
        children, below, distant = list_children(dag), [0] * len(dag), [0] * len(dag)
        for variable in reversed(sort_topologically(dag)):
            for child in children[variable]:
                distant[variable] |= below[child]
                below[variable] |= below[child] | 1 << child
        self._python_cost += costs.RANKING_PER_VARIABLE * len(dag)
        legal = list(self._iterate_reversals(dag, distant))
        for child, parents in enumerate(dag):
            changes = self._list_family_changes((child, parents))
            acyclic = (c for c in changes if c.added < 0 or not below[child] >> c.added & 1)
            legal += islice(acyclic, min(self._how_many, 4 + 2000 // len(dag)))
        return heapq.nlargest(self._how_many, legal, key=lambda change: change.gain)

    def _get_toggle_gains(self, family: Family) -> Floats:
        if family not in self._gains:
            self._gains[family] = self._scorer.compute_toggle_gains(family)
        return self._gains[family]

    def _iterate_reversals(self, dag: Dag, distant: list[int]) -> Iterator[_Change]:
        undecided = self._scorer.build_pdag(dag).undecided
        for child, parents in enumerate(dag):
            for parent in parents:
                covered = {*parents} == {*dag[parent], parent}
                if distant[parent] >> child & 1 or (covered and (parent, child) in undecided):
                    continue
                gain = self._get_toggle_gains((child, parents))[parent]
                gain += self._get_toggle_gains((parent, dag[parent]))[child]
                if gain > -math.inf:
                    yield _Change(gain, -1, ((parent, child), (child, parent)))

    def _list_family_changes(self, family: Family) -> list[_Change]:
        if family not in self._sorted:
            child, parents = family
            gains = self._get_toggle_gains(family)
            droppable = [parent for parent in parents if gains[parent] > -math.inf]
            changes = [_Change(gains[parent], -1, ((parent, child),)) for parent in droppable]
            replaced = 0 if self.spent else _REPLACED_PARENTS
            droppable = sorted(droppable, key=lambda parent: -gains[parent])[:replaced]
            self._python_cost += costs.RANKING_PER_FAMILY * (1 + len(droppable))
            table = np.array(
                [gains]
                + [
                    gains[parent]
                    + self._scorer.compute_toggle_gains((child, _remove_parent(parents, parent)))
                    for parent in droppable
                ]
            )
            table[:, parents] = -np.inf
            flat = table.ravel()
            kept = min((flat > -np.inf).sum(), min((flat > 0).sum(), 200) + 2 * self._how_many)
            for index in np.argsort(-flat, kind="stable")[:kept].tolist():
                row, added = divmod(index, len(gains))
                dropped = ((droppable[row - 1], child),) if row else ()
                changes.append(_Change(flat[index], added, (*dropped, (added, child))))
            self._sorted[family] = sorted(changes, key=lambda change: -change.gain)
        return self._sorted[family]


def _remove_parent(parents: tuple[int, ...], dropped: int) -> tuple[int, ...]:
    return tuple(parent for parent in parents if parent != dropped)
