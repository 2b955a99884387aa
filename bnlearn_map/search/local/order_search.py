"""Order search: workers improve one DAG in parallel, and merge their gains between rounds.

When that stops gaining, they restart from a random order. Rounds are measured in modelled cost,
so the result does not depend on the number of threads.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Bools, Floats, Ints
from bnlearn_map.graphs.dag import Dag, find_components, is_ancestor
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.context import SearchContext
from bnlearn_map.search.local.order_worker import OrderWorker, Outcome

_IDLE_PERTURBATIONS_PER_VARIABLE = 8
_IDLE_STARTS = 4
_PAIR_FRACTION = 0.3
_MIN_IDLE_FRACTION = 0.2


@dataclass
class _Solution:
    dag: Dag
    scores: Floats

    def merge_changes(self, other: "_Solution", base: Dag, tolerance: float) -> list[int]:
        """Take each connected group of `other`'s changes to `base` that gains and leaves a DAG.

        Returns the variables of the groups that would have gained but close a cycle.
        """
        changed = [
            variable for variable, parents in enumerate(base) if parents != other.dag[variable]
        ]
        links = [(parent, child) for child in changed for parent in other.dag[child]]
        dag, refused = list(self.dag), []
        for group in find_components(changed, links):
            if (other.scores[group] - self.scores[group]).sum() < -tolerance:
                continue
            before = {child: dag[child] for child in group}
            for child in group:
                dag[child] = other.dag[child]
            if any(is_ancestor(dag, c, set(dag[c]) - set(before[c])) for c in group):
                for child in group:
                    dag[child] = before[child]
                refused += group
            else:
                self.scores[group] = other.scores[group]
        self.dag = tuple(dag)
        return refused


def compute_density_factor(dag: Dag) -> float:
    """1 for a sparse graph, and up to 4 for a dense one, which has more local optima."""
    return min(max(sum(map(len, dag)) / (1.5 * len(dag)), 1), 4)


def estimate_search_cost(scorer: Scorer, start: Dag) -> float:
    """The cost budget of a search at effort 1."""
    n, density_factor = scorer.variable_count, compute_density_factor(start)
    scoring = min(costs.MAX_SEARCH, density_factor * 6 * n * min(n, 60) * scorer.family_cost)
    return min(
        costs.MAX_SEARCH, costs.BASE_SEARCH * density_factor**3 + scorer.budget_factor * scoring
    )


class OrderSearch:
    def __init__(self, context: SearchContext) -> None:
        self._context, self._scorer = context, context.scorer
        self._workers = [
            OrderWorker(worker, context.scorer.max_parents, context.rng)
            for worker in context.workers
        ]
        self._spent = self._budget = self._spent_at_gain = self._min_idle_cost = 0.0
        self._best_score = -math.inf
        self._pair_fraction = _PAIR_FRACTION
        self._optima: list[_Solution] = []

    def improve_dag(self, start: Dag, effort: float) -> list[Dag]:
        """The best DAG, then other local optima, best first."""
        scorer = self._scorer
        self._budget = effort * estimate_search_cost(scorer, start)
        self._min_idle_cost = effort * _MIN_IDLE_FRACTION * costs.MAX_SEARCH
        best = self._run_descent(start, None)
        idle_starts, max_idle_starts = 0, _IDLE_STARTS * effort * compute_density_factor(start)
        while self._has_budget() and idle_starts < max_idle_starts:
            found = self._run_descent(
                scorer.constraints.required, self._context.rng.permutation(len(start))
            )
            before = best.scores.sum()
            best = self._merge_solutions(best.dag, [best, found])[0]
            idle_starts = 0 if best.scores.sum() > before + scorer.tolerance else idle_starts + 1
        if not self._tried_all_pairs():
            self._pair_fraction = 1.0
            best = self._run_descent(best.dag, None)
        self._optima.sort(key=lambda optimum: -optimum.scores.sum())
        return list(dict.fromkeys(solution.dag for solution in [best, *self._optima]))

    def _has_budget(self) -> bool:
        """A long search also ends when its second half has gained nothing."""
        idle_limit = self._spent_at_gain + max(self._spent_at_gain, self._min_idle_cost)
        awaits_pairs = self._pair_fraction == 1 and not self._tried_all_pairs()
        is_spent = self._spent >= self._budget or (self._spent >= idle_limit and not awaits_pairs)
        return not (is_spent or self._context.monitor.is_past_deadline())

    def _run_descent(self, dag: Dag, priority: Ints | None) -> _Solution:
        """Run rounds from `dag` until the workers' perturbations stop gaining."""
        scorer = self._scorer
        current, dirty = _Solution(dag, scorer.score_variables(dag)), np.ones(len(dag), np.bool_)
        results, started_at, perturbations_at_gain = (
            [current],
            self._spent,
            self._count_perturbations(),
        )
        while (
            self._has_budget()
            and self._count_perturbations() - perturbations_at_gain
            < _IDLE_PERTURBATIONS_PER_VARIABLE * len(dag)
        ):
            outcomes = self._run_round(current, dirty, priority, self._spent - started_at)
            results = [_Solution(found, scores) for found, scores, _ in outcomes]
            before, priority = current.scores.sum(), None
            current, dirty = self._merge_solutions(current.dag, results)
            dirty |= np.any([queue for _, _, queue in outcomes], axis=0)
            if current.scores.sum() > before + scorer.tolerance:
                perturbations_at_gain = self._count_perturbations()
            if current.scores.sum() > self._best_score + scorer.tolerance:
                self._best_score, self._spent_at_gain = current.scores.sum(), self._spent
        self._optima += [current, *results] if not self._optima else [current]
        return current

    def _tried_all_pairs(self) -> bool:
        return all(worker.tried_all_pairs for worker in self._workers)

    def _count_perturbations(self) -> int:
        return sum(worker.perturbation_count for worker in self._workers)

    def _run_round(
        self, current: _Solution, dirty: Bools, priority: Ints | None, spent_on_descent: float
    ) -> list[Outcome]:
        """Rounds grow with the descent, so that short ones end soon and long ones sync rarely."""
        workers, scorer = self._workers, self._scorer
        shortest = max(costs.MIN_THREADED, scorer.variable_count * scorer.family_cost / 2)
        cost = min(2 * costs.ROUND, max(shortest, spent_on_descent / 50))
        before = self._context.cost
        # Pairs seldom gain, so they are deferred until after the first descent.
        late = bool(self._optima) or self._spent > self._budget / 2
        owners = self._context.rng.integers(len(workers), size=scorer.variable_count)

        def run_worker(worker: OrderWorker) -> Outcome:
            own = dirty & (owners == worker.worker.number)
            worker.load_dag(current.dag, current.scores, own, priority)
            return worker.run_round(cost, self._pair_fraction * late)

        outcomes = self._context.run_round(run_worker, workers)
        self._spent += self._context.cost - before
        self._context.monitor.report("Searching", self._spent / self._budget)
        return outcomes

    def _merge_solutions(self, base: Dag, results: list[_Solution]) -> tuple[_Solution, Bools]:
        """The best result with what it can take from the others, and the variables to retry."""
        first, *others = sorted(results, key=lambda result: -result.scores.sum())
        merged, retry = _Solution(first.dag, first.scores.copy()), np.zeros(len(base), np.bool_)
        for other in others:
            compared_to = merged.dag if other.dag == base else base
            retry[merged.merge_changes(other, compared_to, self._scorer.tolerance)] = True
        return merged, retry
