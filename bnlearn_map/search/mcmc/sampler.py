"""Sampling the posterior with several chains that start from different optima.

The candidates of block moves are rebuilt between the stages of a warm-up, which is discarded.
They are then fixed, so every move leaves the posterior invariant.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.graphs.packed import pack_parents, stack_dags
from bnlearn_map.scoring.worker import Worker
from bnlearn_map.search.context import SearchContext
from bnlearn_map.search.local.order_search import compute_density_factor
from bnlearn_map.search.mcmc.beam import explore_parent_sets
from bnlearn_map.search.mcmc.candidates import CandidateParentSets, build_candidates
from bnlearn_map.search.mcmc.chain import Chain, MoveSchedule
from bnlearn_map.search.mcmc.tempering import INVERSE_TEMPERATURES, run_replicas, temper_candidates
from bnlearn_map.search.result import ChainSummary, DagPosterior, build_posterior

_WARM_UP = (0.02, 0.04, 0.08, 0.12)
"""The fraction of the cost budget that each stage takes."""
_FIRST_RUN = 0.74
_LONGER_RUNS = ((2.0, 25, 0.009), (6.0, 18, 0.009), (18.0, 18, 0.016))
"""(budget, max variables, standard error): a small problem gets a longer, tempered run if some
edge's error is above that. The shorter run then counts as warm-up."""
_SCHEDULE = MoveSchedule(singles=12, reversals=8, blocks=1)
_FAMILIES_PER_VARIABLE = 250
_SNAPSHOT_VARIABLES = 80_000
_WARM_UP_SNAPSHOTS = 64


class Sampler:
    def __init__(self, context: SearchContext, starts: list[Dag], effort: float) -> None:
        self._context, self._effort, scorer = context, effort, context.scorer
        # More than four chains divide the budget, so it grows to keep each one long enough.
        chain_factor = max(1, len(context.workers) / 4)
        size = scorer.variable_count * math.sqrt(compute_density_factor(starts[0]) * chain_factor)
        scoring = min(costs.MAX_SAMPLING, size * _FAMILIES_PER_VARIABLE * scorer.family_cost)
        cost = size * costs.MOVES_PER_VARIABLE + scorer.budget_factor * scoring
        self._cost = effort * min(costs.MAX_SAMPLING, cost)
        """For the warm-up and the first run."""
        self._move_cost = 1.5 * effort * size * costs.MOVES_PER_VARIABLE
        """What a long table does not need for counting is not all spent on more moves."""
        self._chains = [
            self._start_chain(worker, starts[worker.number % len(starts)])
            for worker in context.workers
        ]
        self._edges = [_get_current_edges(chain) for chain in self._chains]
        self._best_chain, self._stuck = self._chains[0], list[Chain]()
        self._n_restarted, self._done = 0, 0.0

    def sample_posterior(self, draws: int) -> DagPosterior:
        context, monitor = self._context, self._context.monitor
        if not monitor.is_past_deadline():
            explore_parent_sets(context, self._effort)
        n, cost_before = context.scorer.variable_count, context.cost
        for fraction in _WARM_UP:
            # On a very dense graph a single step may use up several stages.
            is_due = context.cost - cost_before <= (self._done + fraction) * self._cost
            if is_due and not monitor.is_past_deadline():
                with monitor.limit_time(2 * fraction):
                    self._run_stage(fraction, _WARM_UP_SNAPSHOTS)
        capacity = max(min(2048, _SNAPSHOT_VARIABLES // n), draws)
        seconds = monitor.get_remaining_seconds()
        self._run_stage(_FIRST_RUN, capacity)
        max_cost = self._effort * costs.MAX_SAMPLING * context.scorer.budget_factor
        for fraction, max_variables, error in _LONGER_RUNS:
            # A run three times as long must not be cut short by the time limit.
            short_of_time = monitor.timed_out or monitor.get_remaining_seconds() < 0.8 * seconds
            is_affordable = n <= max_variables and fraction * self._cost <= max_cost
            if not is_affordable or short_of_time or self._check_agreement(error):
                break
            seconds = monitor.get_remaining_seconds()
            self._run_stage(fraction, capacity, INVERSE_TEMPERATURES)
        return self._pool_chains()

    def _start_chain(self, worker: Worker, dag: Dag) -> Chain:
        scorer = self._context.scorer
        packed = pack_parents(dag, scorer.max_parents)
        return Chain(worker, packed, scorer.score_variables(dag), 2, self._context.rng)

    def _run_stage(
        self, fraction: float, capacity: int, inverse_temperatures: Sequence[float] = (1.0,)
    ) -> None:
        """Each chain continues with no history: from its own state or, if stuck, the best's."""
        context = self._context
        states = [(self._best_chain if c in self._stuck else c).state for c in self._chains]
        replica_sets = [
            [
                Chain(worker, state.dag, state.scores, capacity if p == 1 else 2, context.rng, p)
                for p in inverse_temperatures
            ]
            for worker, state in zip(context.workers, states, strict=True)
        ]
        self._chains = [replicas[0] for replicas in replica_sets]
        self._n_restarted += len(self._stuck)
        candidates = build_candidates(
            context.workers[0], states[0].scores, np.mean(self._edges, axis=0)
        )
        self._run_rounds(
            replica_sets, temper_candidates(candidates, inverse_temperatures), fraction
        )
        self._best_chain, self._stuck = _find_stuck_chains(self._chains, context.scorer.tolerance)
        self._edges = [chain.compute_edge_frequencies() for chain in self._chains]

    def _run_rounds(
        self,
        replica_sets: list[list[Chain]],
        candidate_sets: list[CandidateParentSets],
        fraction: float,
    ) -> None:
        context, cost = self._context, self._cost / len(self._chains)
        n_rounds = math.ceil(
            cost * fraction / min(2 * costs.ROUND, max(cost / 25, costs.MIN_SAMPLING_ROUND))
        )
        run_chains = partial(
            run_replicas,
            candidate_sets=candidate_sets,
            schedule=_SCHEDULE,
            cost=cost * fraction / n_rounds,
        )
        move_cost_limit = context.move_cost + fraction * self._move_cost
        cost_limit = context.cost + 1.2 * fraction * self._cost  # rounds may overrun
        for finished in range(n_rounds):
            is_spent = context.move_cost > move_cost_limit or context.cost > cost_limit
            if finished and (is_spent or context.monitor.is_past_deadline()):
                break
            context.run_round(run_chains, replica_sets)
            context.monitor.report("Sampling", self._done + fraction * (finished + 1) / n_rounds)
        self._done += fraction

    def _check_agreement(self, good_error: float) -> bool:
        errors = np.std(self._edges, axis=0, ddof=1) / math.sqrt(len(self._edges))
        return bool(errors.max() <= good_error / min(self._effort, math.sqrt(self._effort)))

    def _pool_chains(self) -> DagPosterior:
        kept = [index for index, chain in enumerate(self._chains) if chain not in self._stuck]
        dags, scores = zip(*(self._chains[index].get_snapshots() for index in kept), strict=True)
        width = max(int(part[:, :, 0].max()) for part in dags) + 1
        weights = np.concatenate([np.full(len(part), 1 / len(part)) for part in scores])
        each = [self._edges[index] for index in kept]
        halves = [np.mean(half, axis=0) for half in (each[::2], each[1::2]) if half]
        gap = float(np.abs(halves[0] - halves[1]).max()) if len(halves) == 2 else math.nan
        return build_posterior(
            stack_dags(np.concatenate([part[:, :, :width] for part in dags])),
            weights / len(kept),
            np.concatenate(scores),
            self._context.scorer,
            np.mean(each, axis=0),
        )._replace(chains=ChainSummary(len(self._chains), self._n_restarted, len(self._stuck), gap))


def _get_current_edges(chain: Chain) -> Floats:
    bits = np.unpackbits(chain.state.children.view(np.uint8), axis=1, bitorder="little")
    return bits[:, : len(bits)].T.astype(np.float64)


def _find_stuck_chains(chains: list[Chain], tolerance: float) -> tuple[Chain, list[Chain]]:
    """The chain that scores best, and those whose scores never reach its lowest."""
    scores = [chain.get_snapshots()[1] for chain in chains]
    settled = [part[len(part) // 2 :] for part in scores]
    best_chain = int(np.argmax([part.mean() for part in settled]))
    floor = settled[best_chain].min() - tolerance
    stuck = [chain for chain, part in zip(chains, scores, strict=True) if part.max() < floor]
    return chains[best_chain], stuck
