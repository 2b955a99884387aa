"""Quick searches, whose graphs inform decisions that the main search then depends on."""

from collections.abc import Sequence

import numpy as np

from bnlearn_map.core.arrays import Bools
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.constraints import Constraints
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.options import Options, Search
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.local_score import LocalScore
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.methods import run_search

MAX_EXACT_PILOT = 10


def select_pilot_method(variable_count: int) -> Search:
    """A small problem's main search is exact, and need not wait for hill climbing to compile."""
    return "exact" if variable_count <= MAX_EXACT_PILOT else "hill-climb"


def create_pilot_scorer(
    local_scores: Sequence[LocalScore],
    dataset: Dataset,
    options: Options,
    forbidden: Bools | None = None,
) -> Scorer:
    constraints = Constraints(((),) * len(dataset.codes), forbidden, {})
    return Scorer(local_scores, float(dataset.weights.sum()), options, constraints)


def run_pilot(
    local_scores: Sequence[LocalScore],
    dataset: Dataset,
    options: Options,
    monitor: Monitor,
    forbidden: Bools | None = None,
    start: Dag | None = None,
) -> tuple[Dag, Scorer]:
    """It ignores the user's knowledge and seed, so that a family's score depends on neither."""
    scorer = create_pilot_scorer(local_scores, dataset, options, forbidden)
    with monitor.suppress_progress():
        return run_search(scorer, options, np.random.default_rng(0), monitor, start).dags[0], scorer
