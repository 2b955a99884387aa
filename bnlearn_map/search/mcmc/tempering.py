"""Parallel tempering, for chains that keep to their own modes (Geyer 1991).

A chain gets replicas that sample the posterior at lower inverse temperatures, where the barriers
between modes are lower. Adjacent replicas swap their DAGs by a Metropolis step, which leaves
each one's distribution unchanged. Only the chain itself is recorded.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from bnlearn_map.graphs.packed import copy_parents, flip_edges
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.random import draw_uniform
from bnlearn_map.search.mcmc.candidates import CandidateParentSets
from bnlearn_map.search.mcmc.chain import Chain, MoveSchedule
from bnlearn_map.search.mcmc.edge_moves import ChainState, set_parents
from bnlearn_map.search.scaled import scale_log_weights

INVERSE_TEMPERATURES = (1.0, 0.85, 0.7)
_STEPS_BETWEEN_SWAPS = 40
"""Swapping after a fixed cost would favour the DAGs that are expensive to leave."""


def temper_candidates(
    candidates: CandidateParentSets, inverse_temperatures: Sequence[float]
) -> list[CandidateParentSets]:
    return [
        replace(candidates, weights=scale_log_weights(inverse_temperature * candidates.scores))
        for inverse_temperature in inverse_temperatures
    ]


def run_replicas(
    replicas: list[Chain],
    candidate_sets: list[CandidateParentSets],
    schedule: MoveSchedule,
    cost: float,
) -> None:
    """`replicas` share one worker. Each has the candidates for its inverse temperature."""
    if len(replicas) == 1:
        replicas[0].run_round(candidate_sets[0], schedule, cost)
        return
    spent = replicas[0].worker.cost
    limit = spent[0] + cost
    while spent[0] < limit:
        for chain, candidates in zip(replicas, candidate_sets, strict=True):
            chain.run_round(candidates, schedule, max_steps=_STEPS_BETWEEN_SWAPS)
        for cold, hot in pairwise(replicas):
            _propose_swap(cold.state, hot.state)


@kernel
def _propose_swap(cold: ChainState, hot: ChainState) -> None:
    gain = 0.0
    for child in range(len(cold.dag)):
        gain += hot.scores[child] - cold.scores[child]
    if draw_uniform(cold.stream) < math.exp(
        (cold.inverse_temperature - hot.inverse_temperature) * gain
    ):
        for child in range(len(cold.dag)):
            score, entry = cold.scores[child], cold.entries[child]
            copy_parents(cold.dag[child], cold.trial)
            flip_edges(cold.children, child, cold.dag[child])
            flip_edges(hot.children, child, hot.dag[child])
            set_parents(cold, child, hot.dag[child], hot.scores[child], hot.entries[child])
            set_parents(hot, child, cold.trial, score, entry)
