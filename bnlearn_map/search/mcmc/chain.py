"""One Markov chain over DAGs."""

import math
from typing import NamedTuple

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats, Int32s
from bnlearn_map.graphs.packed import allocate_bit_matrix, build_child_bits, copy_parents
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.random import create_stream, draw_integer
from bnlearn_map.jit.structs import struct
from bnlearn_map.scoring.worker import Worker
from bnlearn_map.search.mcmc.block_move import Block, allocate_block, redraw_block
from bnlearn_map.search.mcmc.candidates import CandidateParentSets
from bnlearn_map.search.mcmc.edge_moves import (
    UNKNOWN_ENTRY,
    ChainState,
    redraw_one_parent,
    reverse_one_edge,
)


class MoveSchedule(NamedTuple):
    """A step is so many moves of each kind."""

    singles: int
    reversals: int
    blocks: int


@struct
class _Snapshots:
    """Evenly spaced states. When they fill up, every other one goes and the spacing doubles."""

    dags: Int32s
    scores: Floats
    spacing: Int32s


class Chain:
    def __init__(
        self,
        worker: Worker,
        dag: Int32s,
        scores: Floats,
        capacity: int,
        rng: np.random.Generator,
        inverse_temperature: float = 1.0,
    ) -> None:
        """`capacity` is the number of snapshots; between half and all of it gets used."""
        n, self.worker = len(dag), worker
        self.state = ChainState(
            dag.copy(),
            build_child_bits(dag),
            scores.copy(),
            np.full(n, UNKNOWN_ENTRY),
            np.zeros(n + 1, np.int64),
            np.zeros((n, n)),
            create_stream(rng),
            allocate_bit_matrix(2, n),
            np.zeros(dag.shape[1], np.int32),
            np.zeros(n + 1),
            inverse_temperature,
        )
        self._block: Block | None = None
        capacity += capacity % 2
        self._snapshots = _Snapshots(
            np.zeros((capacity, *dag.shape), np.int32), np.zeros(capacity), np.ones(1, np.int32)
        )

    def run_round(
        self,
        candidates: CandidateParentSets,
        schedule: MoveSchedule,
        cost: float = math.inf,
        max_steps: float = math.inf,
    ) -> None:
        """The `candidates` is the same at every call."""
        self._block = self._block or allocate_block(candidates)
        limits = float(self.worker.cost[0] + cost), float(self.steps + max_steps)
        _run_chain(
            self.worker, self.state, candidates, self._block, schedule, self._snapshots, limits
        )

    @property
    def steps(self) -> int:
        return int(self.state.since[-1])

    def get_snapshots(self) -> tuple[Int32s, Floats]:
        count = self.steps // self._snapshots.spacing[0]
        return self._snapshots.dags[:count], self._snapshots.scores[:count]

    def compute_edge_frequencies(self) -> Floats:
        """The fraction of all steps in which each edge was present, by [child, parent]."""
        dag, since, held = self.state.dag, self.state.since, self.state.held.copy()
        children, indices = np.nonzero(np.arange(dag.shape[1] - 1) < dag[:, :1])
        held[children, dag[children, indices + 1]] += self.steps - since[children]
        held /= self.steps
        return held


@kernel
def _run_chain(
    worker: Worker,
    state: ChainState,
    candidates: CandidateParentSets,
    block: Block,
    schedule: MoveSchedule,
    snapshots: _Snapshots,
    limits: tuple[float, float],
) -> None:
    """Run until the cost or the number of steps reaches its limit."""
    dags, scores, spacing = snapshots.dags, snapshots.scores, snapshots.spacing
    # On a very long table, one whole step could overrun the time limit by seconds.
    n, hard_limit = len(state.dag), limits[0] + costs.ROUND
    while worker.cost[0] < limits[0] and state.since[-1] < limits[1]:
        for _ in range(schedule.singles):
            if worker.cost[0] < hard_limit:
                redraw_one_parent(worker, state, draw_integer(state.stream, n))
        for _ in range(schedule.reversals):
            if worker.cost[0] < hard_limit:
                reverse_one_edge(worker, state, draw_integer(state.stream, n))
        for _ in range(schedule.blocks):
            worker.cost[0] += redraw_block(state, candidates, block)
        state.since[-1] += 1
        if state.since[-1] % spacing[0] == 0:
            taken = state.since[-1] // spacing[0]
            scores[taken - 1] = 0
            for child in range(n):
                copy_parents(state.dag[child], dags[taken - 1, child])
                scores[taken - 1] += state.scores[child]
            if taken == len(dags):
                spacing[0] *= 2
                for kept in range(len(dags) // 2):
                    scores[kept] = scores[2 * kept + 1]
                    for child in range(n):
                        copy_parents(dags[2 * kept + 1, child], dags[kept, child])
