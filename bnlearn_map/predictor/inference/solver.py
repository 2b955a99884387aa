"""Running the kernels of inference over blocks of rows, in threads."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from bnlearn_map.core.arrays import MISSING, Codes, Floats, Ints, UInt32s, compute_offsets
from bnlearn_map.core.threads import get_thread_count, map_in_threads
from bnlearn_map.graphs.dag import Dag, Family, sort_topologically
from bnlearn_map.predictor.cpds.tables import ConditionalTable, count_dense_cells, pack_tables
from bnlearn_map.predictor.inference.buckets import solve_with_shared_messages
from bnlearn_map.predictor.inference.forward import draw_forward
from bnlearn_map.predictor.inference.missing import solve_block
from bnlearn_map.predictor.inference.observed import compute_observed_logs, find_runs
from bnlearn_map.predictor.inference.state import allocate_state
from bnlearn_map.predictor.inference.task import AVERAGE, DRAW_MISSING, DRAW_TABLES, Block, Task
from bnlearn_map.predictor.networks import index_networks

MAX_CELLS = 2**21
"""A component whose cliques need more cells is sampled. Networks divide it, down to an eighth."""
PARTICLES = 1024

_MIN_SHARING_NETWORKS = 4
_MAX_CELLS_TO_DRAW = 2**12
_PARTICLES_PER_DRAWN_TABLE = 8


class Solver:
    """Networks laid out for the kernels. Equal ones are merged, and those of weight 0 dropped."""

    def __init__(
        self,
        n_states: Ints,
        dags: Sequence[Dag],
        weights: Sequence[float] | Floats,
        tables: Mapping[Family, ConditionalTable],
        n_jobs: int = -1,
    ) -> None:
        self._dags, self._weights, families, self._family_indices = index_networks(dags, weights)
        used = [tables[family] for family in families]
        self._tables = pack_tables(used, [count_dense_cells(table) for table in used])
        self._runs = find_runs(self._family_indices, len(used))
        self._n_states = np.array(n_states, np.int64)
        self.n_jobs = n_jobs

    @cached_property
    def _networks(self) -> UInt32s:
        """Each network's families in topological order."""
        reference = sort_topologically(self._dags[0])
        orders = [_sort_depth_first(dag, reference) for dag in self._dags]
        return np.take_along_axis(self._family_indices, np.array(orders), axis=1).astype(np.uint32)

    @cached_property
    def _dense_probabilities(self) -> Floats:
        return np.exp(self._tables.dense)

    def _compute_log_joint(self, codes: Codes, families: Ints | None = None) -> Floats:
        """Each network's log weight plus the logs of its fully observed families."""
        families = np.arange(len(self._tables.smoothing)) if families is None else families
        logs = compute_observed_logs(self._tables, self._runs, families, codes, len(self._dags))
        logs += np.log(self._weights)[:, None]
        return logs

    def _create_task(self, mode: int, query_variables: Sequence[int] = (), seed: int = 0) -> Task:
        query_offsets = np.full(len(self._n_states), -1, np.int64)
        query_offsets[list(query_variables)] = compute_offsets(
            self._n_states[list(query_variables)]
        )[:-1]
        capacity = 16 * int(self._n_states.sum())  # what a sparse network needs however long it is
        if mode == AVERAGE:
            capacity += MAX_CELLS // min(len(self._dags), 8)
            particles = np.ceil(PARTICLES * self._weights).astype(np.int64).clip(min=4)
        elif mode == DRAW_TABLES:
            capacity += MAX_CELLS // 8
            particles = np.array([_PARTICLES_PER_DRAWN_TABLE])
        else:
            capacity += _MAX_CELLS_TO_DRAW
            particles = np.array([1])
        seed_words = np.random.SeedSequence([seed, mode]).generate_state(1)
        return Task(
            mode,
            self._n_states,
            self._networks,
            query_offsets,
            capacity,
            particles,
            int(seed_words[0]),
        )

    def _run_task(
        self,
        task: Task,
        codes: Codes,
        rows: Ints,
        store_block: Callable[[Ints, Block], None],
        network_indices: Ints | None = None,
        imputed: Codes | None = None,
    ) -> None:
        """Run `task` on `rows`, passing each block to `store_block`."""
        n_answers = int(self._n_states[task.query_offsets >= 0].sum())
        needs_weights = task.mode == AVERAGE and (len(self._dags) > 1 or n_answers == 0)

        def create_block(rows: Ints) -> Block:
            part = take_rows(codes, rows)
            return Block(
                part,
                rows,
                rows if network_indices is None else network_indices[rows],
                take_rows(codes if imputed is None else imputed, rows),
                self._compute_log_joint(part) if needs_weights else np.zeros((1, len(rows))),
                np.zeros((len(rows), n_answers)),
                np.zeros(len(rows)),
            )

        def share_messages(rows: Ints) -> int:
            block = create_block(rows)
            is_solved[rows] = solve_with_shared_messages(self._tables, task, block)
            store_block(rows, block)
            return len(rows)

        def process_rows(rows: Ints) -> int:
            block = create_block(rows)
            has_no_evidence = task.mode == DRAW_MISSING and block.codes.max() == MISSING
            done = len(rows) if has_no_evidence else solve_block(self._tables, task, block)
            if task.mode == DRAW_MISSING:
                inference = allocate_state(task.n_states, task.query_offsets)
                draw_forward(self._tables, self._dense_probabilities, task, block, inference)
            store_block(rows, block)  # unfinished rows are stored again when they are retried
            return done

        is_solved, has_one_query = (
            np.zeros(codes.shape[1], np.bool_),
            (task.query_offsets >= 0).sum() <= 1,
        )
        if task.mode == AVERAGE and has_one_query and len(self._dags) >= _MIN_SHARING_NETWORKS:
            self._map_blocks(share_messages, rows)
        self._map_blocks(process_rows, rows[~is_solved[rows]])

    def _map_blocks(self, process_rows: Callable[[Ints], int], rows: Ints) -> None:
        """`process_rows` returns its finished row count. The rest are retried in smaller blocks."""
        n_networks, n_columns = self._family_indices.shape
        max_rows = min(2048, 2**16 // n_networks, 2**22 // int(self._n_states.sum()))
        min_rows_per_thread = 2**16 // (n_networks * n_columns)
        rows_per_thread = math.ceil(len(rows) / get_thread_count(self.n_jobs))
        size = max(1, min(max_rows, max(rows_per_thread, min_rows_per_thread)))
        while len(rows):
            blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
            finished = map_in_threads(process_rows, blocks, self.n_jobs)
            rows = np.concatenate([b[done:] for b, done in zip(blocks, finished, strict=True)])
            size = max(sum(finished) // len(blocks) // 2, 1)


def _sort_depth_first(dag: Dag, reference: list[int]) -> list[int]:
    # Orders close to one `reference` make the kernel's branches predictable. Seeded draws from
    # saved models depend on this exact order.
    order: dict[int, None] = {}
    stack = reference[::-1]
    while stack:
        if unvisited := [parent for parent in dag[stack[-1]] if parent not in order]:
            stack += unvisited
        else:
            order[stack.pop()] = None
    return list(order)


def take_rows(codes: Codes, rows: Ints) -> Codes:
    return np.ascontiguousarray(codes.take(rows, axis=1), np.int16)
