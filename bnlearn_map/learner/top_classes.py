"""The top classes among all that the searches and the samplers found."""

import numpy as np

from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.pdag import Pdag
from bnlearn_map.learner.averaging import Average, build_average
from bnlearn_map.options import Options
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.methods import SearchResult
from bnlearn_map.search.ranking import find_best_classes, select_best_sampled, sort_by_rank
from bnlearn_map.search.result import DagPosterior


def find_top_classes(
    scorer: Scorer,
    found: list[SearchResult],
    posterior: DagPosterior | None,
    options: Options,
    rng: np.random.Generator,
    monitor: Monitor,
) -> list[Pdag]:
    count_limit = options.top
    seeds = [dag for one in found for dag in one.dags]
    if posterior is None and len(found) == 1:
        best = scorer.build_pdag(seeds[0])
        return sort_by_rank(scorer, [best]) if found[0].proven else [best]
    seeds += [] if posterior is None else select_best_sampled(posterior, count_limit)
    if found[0].method == "enumerate" and len(found) == 1:
        return sort_by_rank(scorer, [scorer.build_pdag(dag) for dag in seeds])[:count_limit]
    return find_best_classes(scorer, seeds, options, rng, monitor)


def average_top_classes(
    scorer: Scorer,
    structures: list[Pdag],
    posterior: DagPosterior | None,
    options: Options,
    rng: np.random.Generator,
) -> Average:
    """A draw from one completion's posterior can beat the top on average. It then joins the top."""
    while True:
        average = build_average(scorer, structures, posterior, options.draws, rng)
        best = max(average.members, key=lambda member: member.log_likelihood - member.penalty)
        if scorer.score_dag(best.dag) <= scorer.score_dag(structures[0].dag) + scorer.tolerance:
            return average
        first = scorer.build_pdag(best.dag)
        structures = [first, *(s for s in structures if s.key != first.key)][: options.top]
