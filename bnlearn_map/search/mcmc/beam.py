"""A beam search over each variable's parent sets, which ignores the rest of the graph.

On a short table, several parents can fit well together though each subset of them fits badly.
Chains do not reach such a mode one parent at a time. Once it is cached, block moves propose it.
"""

import math

import numpy as np

from bnlearn_map.core import costs
from bnlearn_map.core.arrays import Floats, Int32s
from bnlearn_map.graphs.packed import pack_parents
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.scoring.cache import get_candidate_range
from bnlearn_map.scoring.local_score import ALL_CHANGES
from bnlearn_map.scoring.worker import Worker, get_cache_entry
from bnlearn_map.search.context import SearchContext

_DEPTH = 6
_SHORT_TABLE_ROWS = 1000
"""With more rows such modes are rarer, so the budget falls in proportion."""
_MIN_WIDTH, _MAX_WIDTH = 32, 100
"""A narrower beam finds little that order search has not."""


def explore_parent_sets(context: SearchContext, effort: float) -> None:
    """Cache the best parent sets of each size, if the budget allows a wide enough beam."""
    scorer, n = context.scorer, context.scorer.variable_count
    budget = effort * costs.BEAM_SEARCH / n * min(1.0, _SHORT_TABLE_ROWS / scorer.sample_size)
    width = min(int(budget / (_DEPTH * scorer.family_cost)), _MAX_WIDTH)
    if width < _MIN_WIDTH:
        return

    def search_children(worker: Worker) -> None:
        for child in range(worker.number, n, len(context.workers)):
            beam = pack_parents([scorer.constraints.required[child]], scorer.max_parents)
            cost_limit = worker.cost[0] + budget
            for _ in range(_DEPTH + 1):
                if worker.cost[0] > cost_limit:  # large families cost more, the more rows there are
                    break
                scores = np.full((len(beam), n), -math.inf)
                _score_additions(worker, child, beam, scores)
                beam = _select_extensions(beam, scores, width)

    context.run_round(search_children, context.workers)


def _select_extensions(beam: Int32s, scores: Floats, width: int) -> Int32s:
    """The `width` best distinct sets that add a variable to one of `beam`, packed like it."""
    best = np.argsort(-scores, axis=None, kind="stable")[: _DEPTH * width]
    rows, added = np.divmod(best[scores.flat[best] > -math.inf], scores.shape[1])
    if not len(rows):
        return beam[:0]
    extended, size = beam[rows], beam[0, 0] + 1
    extended[:, 0], extended[:, size] = size, added
    extended[:, 1 : size + 1].sort(axis=1)
    keys = extended.view(f"V{extended.strides[0]}").ravel()
    return extended[np.sort(np.unique(keys, return_index=True)[1])[:width]]


@kernel
def _score_additions(worker: Worker, child: int, beam: Int32s, scores: Floats) -> None:
    """Set `scores[i, v]` to the score of `beam[i]` with v added, where that is allowed."""
    variables, values = worker.cache.variables, worker.cache.values
    for index in range(len(beam)):
        offset = get_cache_entry(worker, child, beam[index], ALL_CHANGES)
        start, stop = get_candidate_range(variables, offset)
        for entry in range(start, stop):
            scores[index, variables[entry]] = values[offset] + values[entry]
