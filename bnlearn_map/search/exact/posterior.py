"""The exact posterior of few variables: by enumerating DAGs, or by summing over sets."""

import numpy as np

from bnlearn_map.core.arrays import Floats, Int32s
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.packed import unpack_masks
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.exact.dag_sum import compute_edge_probabilities, get_log_total, sum_dags
from bnlearn_map.search.exact.sampling import draw_dags
from bnlearn_map.search.result import DagPosterior, build_posterior

MAX_ENUMERATED_VARIABLES = 6
_QUICKLY_ENUMERATED_VARIABLES = 5
_MIN_DRAWS = 4096


def enumerate_dags(n: int) -> Int32s:
    """The parents of every DAG on n variables, as bit masks shaped (DAGs, variables)."""
    parents = np.zeros((1, 0), np.uint8)
    below = (1 << np.arange(n, dtype=np.uint8))[None]  # each variable with its descendants
    choices = np.arange(1 << n, dtype=np.uint8)
    for child in range(n):
        dags, chosen = np.nonzero((below[:, child, None] & choices) == 0)
        parents, below = np.column_stack([parents[dags], choices[chosen]]), below[dags]
        below |= below[:, child, None] * ((below & parents[:, -1:]) != 0)
    return parents.astype(np.int32)


def _score_masks(scorer: Scorer, masks: Int32s) -> Floats:
    scores = np.zeros(len(masks))
    for child, table in enumerate(scorer.tables):
        sets = np.arange(1 << scorer.variable_count)
        by_mask = np.full(len(sets), -np.inf)
        by_mask[sets >> child & 1 == 0] = table.likelihoods - table.penalties
        scores += by_mask[masks[:, child]]
    return scores


def _filter_allowed(scorer: Scorer, masks: Int32s) -> tuple[Int32s, Floats]:
    scores = _score_masks(scorer, masks)
    return masks[scores > -np.inf], scores[scores > -np.inf]


def enumerate_posterior(scorer: Scorer) -> DagPosterior:
    masks, scores = _filter_allowed(scorer, enumerate_dags(scorer.variable_count))
    weights = np.exp(scores - scores.max())
    total = float(np.log(weights.sum()) + scores.max())
    weights /= weights.sum()
    return build_posterior(unpack_masks(masks), weights, scores, scorer, log_total=total)


def compute_exact_posterior(
    scorer: Scorer, draws: int, rng: np.random.Generator, monitor: Monitor, n_jobs: int
) -> DagPosterior:
    """Edges and evidence are exact. Which edges are compelled comes from a set of DAGs."""
    sums = sum_dags(np.array([t.likelihoods - t.penalties for t in scorer.tables]), monitor, n_jobs)
    edges, total = compute_edge_probabilities(sums, monitor, n_jobs), get_log_total(sums)
    if scorer.variable_count <= _QUICKLY_ENUMERATED_VARIABLES:
        masks, scores = _filter_allowed(scorer, enumerate_dags(scorer.variable_count))
        weights = np.exp(scores - total)
    else:
        masks = draw_dags(sums, max(_MIN_DRAWS, 2 * draws), rng, monitor)
        masks, scores = _filter_allowed(scorer, masks)
        weights = np.full(len(masks), 1 / len(masks))
    return build_posterior(unpack_masks(masks), weights, scores, scorer, edges, total)
