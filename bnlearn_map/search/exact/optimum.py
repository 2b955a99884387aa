"""The proven best DAG, by dynamic programming over sets (Silander and Myllymäki 2006)."""

import numpy as np

from bnlearn_map.core.arrays import Codes, Floats
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.intrinsics import select_maximum
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.scoring.subsets import remove_bit
from bnlearn_map.scoring.tabulation import score_subsets

MAX_EXACT_VARIABLES = 25
_SETS_PER_CALL = 2**21
_MAX_DISTINGUISHED_PARAMETERS = 2000


def find_best_dag(scorer: Scorer, n_jobs: int, monitor: Monitor) -> Dag:
    n = scorer.variable_count
    best_family = np.empty((n, 1 << (n - 1)))
    for child, scores in enumerate(best_family):
        monitor.check_deadline()
        monitor.report("Finding the best parents", child / n)
        local = score_subsets(scorer, child, n_jobs, monitor)
        # A penalty just above rounding error breaks ties in favour of fewer parameters.
        tie_penalty = np.minimum(local.parameter_counts, _MAX_DISTINGUISHED_PARAMETERS, out=scores)
        tie_penalty *= scorer.tolerance / 8
        np.subtract(local.likelihoods, np.add(tie_penalty, local.penalties, out=scores), out=scores)
        _maximise_over_subsets(scores)
    best, last = np.zeros(1 << n), np.zeros(1 << n, np.int16)
    for start in range(1, 1 << n, _SETS_PER_CALL):
        monitor.check_deadline()
        _find_best_sinks(best_family, start, min(start + _SETS_PER_CALL, 1 << n), best, last)
    dag: list[tuple[int, ...]] = [()] * n
    members = (1 << n) - 1
    while members:
        child = int(last[members])
        members ^= 1 << child
        dag[child] = _trace_parents(best_family[child], child, members, n)
    return tuple(dag)


def _trace_parents(best_within: Floats, child: int, members: int, n: int) -> tuple[int, ...]:
    variables = [variable for variable in range(n) if variable != child]
    index = sum(1 << bit for bit, variable in enumerate(variables) if members >> variable & 1)
    for bit in reversed(range(n - 1)):
        if best_within[index & ~(1 << bit)] == best_within[index]:
            index &= ~(1 << bit)
    return tuple(variable for bit, variable in enumerate(variables) if index >> bit & 1)


@kernel
def _maximise_over_subsets(scores: Floats) -> None:
    bit = 1
    while bit < len(scores):
        for block in range(0, len(scores), 2 * bit):
            lower, upper = scores[block:], scores[block + bit :]
            for offset in range(bit):
                upper[offset] = select_maximum(upper[offset], lower[offset])
        bit *= 2


@kernel
def _find_best_sinks(best_family: Floats, start: int, stop: int, best: Floats, last: Codes) -> None:
    """For each set, the score of its best DAG, and that DAG's last variable."""
    for members in range(start, stop):
        best[members] = -np.inf
        for sink in range(len(best_family)):
            if members >> sink & 1:
                score = best[members ^ 1 << sink] + best_family[sink, remove_bit(members, sink)]
                if score >= best[members]:
                    best[members], last[members] = score, sink
