"""Drawing missing variables that have no observed descendant: each in turn, given its parents."""

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.random import extend_hash
from bnlearn_map.predictor.cpds.packed import PackedTables, compute_cell_index, fill_row
from bnlearn_map.predictor.inference.distributions import draw_state
from bnlearn_map.predictor.inference.state import InferenceState, get_child
from bnlearn_map.predictor.inference.task import Block, Task


@kernel
def draw_forward(
    tables: PackedTables, probabilities: Floats, task: Task, block: Block, inference: InferenceState
) -> None:
    """Draw the values still missing in `block.imputed`. `probabilities` is exp(`tables.dense`)."""
    states, stream = inference.states, inference.stream
    for row in range(block.imputed.shape[1]):
        stream[0] = extend_hash(~np.uint64(task.seed), block.positions[row])
        for family in task.networks[block.network_indices[row]]:
            child = np.uint64(get_child(tables, family))
            state, size = block.imputed[child, row], inference.n_states[child]
            if state == MISSING and tables.dense_offsets[family + 1] > tables.dense_offsets[family]:
                states[child] = 0
                state = draw_state(
                    probabilities, compute_cell_index(tables, family, states), size, stream
                )
            elif state == MISSING:
                fill_row(tables, family, states, inference.row)
                state = draw_state(inference.row, 0, size, stream)
            states[child] = block.imputed[child, row] = state
