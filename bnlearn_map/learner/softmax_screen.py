"""Whether softmax CPDs are worth their cost on a dataset with no numeric variable, and where.

A softmax family costs some thirty times as much to score as a table. So a pilot network of tables
comes first, and softmax CPDs are used only if they lead to a clearly more probable structure.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bnlearn_map.core.arrays import Bools, Ints
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.learner.local_scores import Representation, create_local_scores
from bnlearn_map.learner.pilot import create_pilot_scorer, run_pilot
from bnlearn_map.learner.residual_dependence import estimate_residual_gain
from bnlearn_map.options import Options
from bnlearn_map.scoring.categorical.score import TableScore
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.local_score import ALL_CHANGES, LocalScore
from bnlearn_map.scoring.scorer import MAX_SEARCHED_PARENTS, Scorer
from bnlearn_map.search.exact.dag_sum import MAX_SUMMED_VARIABLES
from bnlearn_map.search.exact.optimum import MAX_EXACT_VARIABLES
from bnlearn_map.search.selection import select_method

_MAX_SEARCHED_CELLS = 2**17
_MAX_SWEEP_COST = 1e8
"""Of one softmax for each child. Beyond either limit, a score test replaces the softmax pilot."""
_PILOT_OPTIONS = Options(search="order", effort=0.003, top=1, draws=0, workers=2, n_jobs=1)
_MIN_LOG_BAYES_FACTOR = 10.0
_MIN_GAIN = 1e-3
"""Nats for each row and variable."""
_MAX_MEAN_PARENTS = 2.75
"""Beyond this, the tables' size limits the network."""
_CANDIDATE_COUNTS = 9, 8, 7
_MIN_ROWS_PER_PARAMETER = 10
_MAX_SMOOTHED_PARENTS = 4


def may_use_softmax(
    dataset: Dataset, is_ordered: Bools, options: Options, structure: Dag | None
) -> bool:
    """False where the requested search is for speed or would be infeasible."""
    is_wide = len(is_ordered) > MAX_SUMMED_VARIABLES
    if options.likelihood != "marginal" or options.search == "hill-climb" or len(is_ordered) < 2:
        return False
    if is_wide and options.search == "exact":
        return False
    return not (
        is_wide and structure and not is_ordered.any() and _are_tables_adequate(dataset, structure)
    )


def needs_exact_search(is_ordered: Bools, options: Options) -> bool:
    """Whether exact search must stay affordable. Ordered variables give softmax CPDs priority."""
    if is_ordered.any():
        return options.search == "exact" and len(is_ordered) > max(_CANDIDATE_COUNTS) + 1
    return len(is_ordered) <= MAX_SUMMED_VARIABLES


def screen_softmax(
    dataset: Dataset,
    representation: Representation,
    structure: Dag | None,
    must_stay_exact: bool,
    n_jobs: int,
    monitor: Monitor,
) -> Representation | None:
    """`representation`, with any restriction on parents; or None if tables are to be used.

    A given `structure` is screened as for a search, so that both score a network alike. But it may
    have families that no search would reach, and that only an unrestricted softmax can fit.
    """
    screened = _screen_by_pilots(
        dataset, representation, structure, must_stay_exact, n_jobs, monitor
    )
    if not structure or screened is representation or _are_tables_adequate(dataset, structure):
        return screened
    restricted, unrestricted = (
        create_local_scores(dataset, own, _PILOT_OPTIONS) for own in (screened, representation)
    )
    gain = _compute_gain(restricted, unrestricted, dataset, structure, must_beat_roots=True)
    min_gain = max(_MIN_GAIN * dataset.weights.sum() * len(structure), _MIN_LOG_BAYES_FACTOR)
    return representation if gain > min_gain else screened


def _screen_by_pilots(
    dataset: Dataset,
    representation: Representation,
    structure: Dag | None,
    must_stay_exact: bool,
    n_jobs: int,
    monitor: Monitor,
) -> Representation | None:
    variable_count, sample_size = len(dataset.codes), float(dataset.weights.sum())
    scores = Lazy(partial(create_local_scores, dataset, representation, _PILOT_OPTIONS))
    is_small = (
        dataset.codes.size <= _MAX_SEARCHED_CELLS
        and variable_count * scores()[-1].estimate_cost(ALL_CHANGES) <= _MAX_SWEEP_COST
    )
    if structure and is_small and _compute_gain(scores()[:1], scores(), dataset, structure) <= 0:
        return None  # no softmax beats a table, so the screen would change nothing
    candidate_count = _count_affordable_candidates(dataset, representation) if is_small else 0
    if must_stay_exact and not candidate_count:
        return None
    options = (
        _PILOT_OPTIONS if is_small else replace(_PILOT_OPTIONS, search="hill-climb", n_jobs=n_jobs)
    )
    dag, _ = run_pilot([TableScore(dataset, options)], dataset, options, monitor)
    is_dense = sum(map(len, dag)) > _MAX_MEAN_PARENTS * variable_count
    if not is_small:
        is_worthwhile = (is_dense and variable_count > MAX_EXACT_VARIABLES) or (
            estimate_residual_gain(dataset, representation.bases, dag) > _MIN_GAIN * sample_size
        )
        return representation if is_worthwhile else None
    improved, scorer = _run_softmax_pilots(scores(), dataset, dag, monitor)
    # With the structure fixed, a table's tuned smoothing predicts as well as a softmax.
    gain = scorer.score_dag(improved) - scorer.score_dag(dag)
    min_gain = 0.0 if is_dense else _MIN_GAIN * sample_size * variable_count
    if gain <= max(min_gain, _MIN_LOG_BAYES_FACTOR):
        return None
    if not 0 < candidate_count < variable_count - 1:
        return representation
    return representation._replace(candidates=_rank_parents(scorer, improved) < candidate_count)


def _run_softmax_pilots(
    scores: list[LocalScore], dataset: Dataset, start: Dag, monitor: Monitor
) -> tuple[Dag, Scorer]:
    dag, scorer = run_pilot(scores, dataset, _PILOT_OPTIONS, monitor, start=start)
    # Adding one parent at a time misses a softmax that beats tables only with many parents.
    if len(dag) <= MAX_SUMMED_VARIABLES and (rivals := _list_sink_dags(scorer, dataset, start)):
        rival = max(rivals, key=scorer.score_dag)
        rival, _ = run_pilot(scores, dataset, _PILOT_OPTIONS, monitor, start=rival)
        dag = max(dag, rival, key=scorer.score_dag)
    return dag, scorer


def _list_sink_dags(scorer: Scorer, dataset: Dataset, dag: Dag) -> list[Dag]:
    """Copies of `dag` in which one variable has no child, and gains from all others as parents."""
    contrasts, dags = dataset.n_states - 1, []
    for sink, score in enumerate(scorer.score_variables(dag)):
        if 2 * contrasts[sink] * contrasts.sum() > scorer.sample_size:
            continue  # so many coefficients are slow to fit, and seldom gain
        changed = tuple(
            tuple(v for v in (range(len(dag)) if child == sink else parents) if v != sink)
            for child, parents in enumerate(dag)
        )
        if scorer.score_variables(changed)[sink] > score:
            dags.append(changed)
    return dags


def _compute_gain(
    old: list[LocalScore],
    new: list[LocalScore],
    dataset: Dataset,
    dag: Dag,
    must_beat_roots: bool = False,
) -> float:
    """In the score of `dag`; infinite if it has too many parents for a pilot to score.

    With `must_beat_roots`, a family gains only what it scores above its child with no parents.
    """
    if max(map(len, dag)) > MAX_SEARCHED_PARENTS:
        return math.inf
    before, after = (create_pilot_scorer(own, dataset, _PILOT_OPTIONS) for own in (old, new))
    floors = before.score_variables(dag)
    if must_beat_roots:
        floors = np.maximum(floors, before.score_variables(((),) * len(dag)))
    return float((after.score_variables(dag) - floors).clip(min=0).sum())


def _are_tables_adequate(dataset: Dataset, dag: Dag) -> bool:
    """Whether a given structure needs no screen.

    On a large dataset softmax CPDs take a hundred times as long to fit. With few parents they gain
    little over a table's smoothing.
    """
    sample_size, sizes = int(dataset.weights.sum()), dataset.n_states.tolist()
    if sample_size * len(dag) > _MAX_SEARCHED_CELLS and max(map(len, dag)) <= _MAX_SMOOTHED_PARENTS:
        return True
    limit = sample_size / _MIN_ROWS_PER_PARAMETER
    return all(
        (sizes[child] - 1) * math.prod([sizes[parent] for parent in parents]) <= limit
        for child, parents in enumerate(dag)
    )


def _count_affordable_candidates(dataset: Dataset, representation: Representation) -> int:
    """The most candidate parents of a softmax that keep the posterior exact, or 0."""
    n = len(dataset.codes)
    for count in _CANDIDATE_COUNTS if n <= MAX_SUMMED_VARIABLES else ():
        # The cost depends on the number of candidates only.
        candidates = np.tile(np.arange(n) < count, (n, 1)) if count < n - 1 else None
        scores = create_local_scores(
            dataset, representation._replace(candidates=candidates), Options()
        )
        if select_method(create_pilot_scorer(scores, dataset, Options()), Options()) == "exact":
            return count
    return 0


def _rank_parents(scorer: Scorer, dag: Dag) -> Ints:
    """[child, parent]: its parents in `dag` first, and then by their gain in either direction."""
    gains = np.array([scorer.compute_toggle_gains(family) for family in enumerate(dag)])
    is_parent = np.zeros(gains.shape, np.bool_)
    for child, parents in enumerate(dag):
        is_parent[child, parents] = True
    gains[is_parent] *= -1
    order = np.lexsort((-np.maximum(gains, gains.T).round(2), ~is_parent))
    return np.argsort(order, axis=1)
