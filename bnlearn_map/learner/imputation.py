"""Imputing missing values several times, by stochastic structural EM.

Each round fits a network to the completed table and redraws the missing values from it, given the
observed cells of their rows. A drawn cell then carries only the dependence that the data showed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import MISSING
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.variable import Variable
from bnlearn_map.graphs.constraints import Constraints
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.learner.cpds import CpdFitter
from bnlearn_map.learner.local_scores import create_local_scores
from bnlearn_map.learner.observations import Observations
from bnlearn_map.learner.representation import select_representation
from bnlearn_map.options import Options
from bnlearn_map.predictor.evidence import Evidence, get_cuts
from bnlearn_map.predictor.predictor import create_predictor
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.methods import run_search

MAX_INCOMPLETE_ROWS = 50_000_000
_NEGLIGIBLE_FRACTION = 0.005
_MAX_ROWS_DRAWN_TWICE = 30_000
"""A second draw in each round speeds up EM, and costs little beside a short table's search."""
_PARTS, _REGRESSION_PARTS = 5, 2
_EFFORT_OF_ALL_ROUNDS = 0.6
_MIN_SUBSAMPLE_ROWS = 5000
_SUBSAMPLE_GROWTH = 1.5


class Completions(NamedTuple):
    tables: list[Dataset]
    dag: Dag
    """The structure that the last table was drawn from."""


def impute_missing(
    observations: Observations,
    variables: Sequence[Variable],
    options: Options,
    constraints: Constraints,
    monitor: Monitor,
    structure: Dag | None = None,
) -> Completions:
    """The default score selects the structure, unless one is given.

    Every likelihood and prior is then evaluated on the same completions.
    """
    rows = _separate_incomplete_rows(observations)
    is_ordered = np.array([v.is_ordered for v in variables if not v.is_numeric], np.bool_)
    is_missing = rows.codes == MISSING
    missing_fraction = float((is_missing @ rows.weights).max() / rows.weights.sum())
    table_count, warm_up_count = _plan_rounds(missing_fraction, options.effort, structure is None)
    options = _get_round_options(options, missing_fraction, warm_up_count + table_count)
    rng = np.random.default_rng([options.seed, 1])
    dag = structure or constraints.required
    fractions = _plan_fractions(len(rows.weights), warm_up_count, table_count)
    last_selection = warm_up_count + 1 if fractions[0] < 1 else 0
    completed = _draw_from_marginals(rows, rng)
    tables, was_full_size = [dataset := completed.to_dataset()], True
    for finished, fraction in enumerate(fractions):
        monitor.report("Filling blanks", sum(fractions[:finished]) / sum(fractions))
        if finished and monitor.is_past_deadline():
            if was_full_size:
                break
            fraction = 1.0
        # The first completion shows weakened relations, and a subsample only part of each range.
        if finished in (0, warm_up_count // 2, last_selection):
            representation = select_representation(
                dataset, is_ordered, options, monitor, None, structure
            )
        local_scores = create_local_scores(dataset, representation, options)
        if structure is None:
            scorer = Scorer(local_scores, float(dataset.weights.sum()), options, constraints)
            with monitor.suppress_progress():
                dag = run_search(scorer, options, rng, monitor, dag if finished else None).dags[0]
        create_fitter = partial(
            CpdFitter,
            n_states=rows.state_counts,
            options=options,
            representation=representation,
            local_scores=local_scores,
            is_additive=True,
        )
        sample = rows if fraction == 1 else _thin_rows(rows, fraction, rng)
        if was_full_size and fraction == 1:
            completed = _redraw_missing(rows, completed, dag, create_fitter, rng)
        else:  # the last completion is of other rows
            completed = _draw_missing(sample, create_fitter([dataset]), dag, rng)
        _update_bins(completed, variables)
        if len(sample.weights) <= _MAX_ROWS_DRAWN_TWICE:
            completed = _redraw_missing(sample, completed, dag, create_fitter, rng)
            _update_bins(completed, variables)
        dataset, was_full_size = completed.to_dataset(), fraction == 1
        if was_full_size:
            tables = [*tables, dataset][-table_count:]
    return Completions(tables, dag)


def _get_round_options(options: Options, missing_fraction: float, round_count: int) -> Options:
    """The default score, and a search for one network."""
    return replace(
        options,
        cpd=options.cpd if options.uses_regression else "table",
        likelihood="marginal",
        prior=None,
        prior_strength=1.0,
        ess=None,
        smoothing="auto",
        search="hill-climb" if missing_fraction < _NEGLIGIBLE_FRACTION else "auto",
        top=1,
        draws=0,
    ).scale_effort(_EFFORT_OF_ALL_ROUNDS / round_count)


def _plan_rounds(missing_fraction: float, effort: float, has_search: bool) -> tuple[int, int]:
    """The number of completions to keep, and of warm-up rounds before them."""
    if missing_fraction < _NEGLIGIBLE_FRACTION:
        return 1, 0
    scale = min(max(math.sqrt(effort), 0.4 if has_search else 0.15), 4)
    table_count = max(2, round(scale * min(2 + 12 * missing_fraction, 8)))
    return table_count, math.ceil(scale * min(1 + 40 * missing_fraction, 20))


def _plan_fractions(row_count: int, warm_up_count: int, table_count: int) -> list[float]:
    """The fraction of the rows that each round completes.

    On a long table the warm-up uses subsamples. EM reduces one subsample's sampling error faster
    than the next ones grow, so that error does not become significant.
    """
    floor = min(_MIN_SUBSAMPLE_ROWS / row_count, 1.0)
    steps = range(-warm_up_count, table_count)
    return [min(max(_SUBSAMPLE_GROWTH**step, floor), 1.0) for step in steps]


def _thin_rows(rows: Observations, fraction: float, rng: np.random.Generator) -> Observations:
    weights = rng.binomial(rows.weights, fraction)
    return rows.take_rows(np.flatnonzero(weights), weights[weights > 0])


def _separate_incomplete_rows(observations: Observations) -> Observations:
    """Rows in a canonical order. Each incomplete one has weight 1, to get draws of its own."""
    rows = observations.merge_equal_rows()
    is_incomplete = (rows.codes == MISSING).any(axis=0)
    if (incomplete_count := rows.weights[is_incomplete].sum()) > MAX_INCOMPLETE_ROWS:
        raise InputError(
            f"The rows with missing values count {incomplete_count:,} times; the limit is "
            f'{MAX_INCOMPLETE_ROWS:,}. missing="state" (--missing state) has no such limit.'
        )
    copies = np.where(is_incomplete, rows.weights, 1)
    indices = np.repeat(np.arange(len(copies)), copies)
    return rows.take_rows(indices, (rows.weights // copies)[indices])


def _draw_from_marginals(rows: Observations, rng: np.random.Generator) -> Observations:
    """Each missing cell gets the value of a random row in which it is observed."""
    codes, values = rows.codes.copy(), rows.values.copy()
    for variable, own_codes in enumerate(codes, start=len(values) - len(codes)):
        is_missing = own_codes == MISSING
        weights = rows.weights * ~is_missing
        donors = rng.choice(len(weights), is_missing.sum(), p=weights / weights.sum())
        own_codes[is_missing] = own_codes[donors]
        if variable >= 0:
            values[variable, is_missing] = values[variable, donors]
    return rows._replace(codes=codes, values=values)


def _draw_missing(
    rows: Observations, fitter: CpdFitter, dag: Dag, rng: np.random.Generator
) -> Observations:
    """A drawn number has the first bin until `_update_bins` is called."""
    # A family with no missing cell does not affect the draws, so it is fitted with no parents.
    incomplete = set(np.flatnonzero((rows.codes == MISSING).any(axis=1)).tolist())
    dag = tuple(parents if incomplete & {v, *parents} else () for v, parents in enumerate(dag))
    cpds = fitter.fit_networks([dag])
    network = create_predictor(rows.state_counts, [dag], [1.0], cpds, fitter.n_jobs)
    drawn = network.sample_missing(Evidence(rows.codes, rows.values), int(rng.integers(2**63)))
    return rows._replace(codes=drawn.codes.clip(min=0), values=drawn.values)


def _redraw_missing(
    rows: Observations,
    completed: Observations,
    dag: Dag,
    create_fitter: Callable[[list[Dataset]], CpdFitter],
    rng: np.random.Generator,
) -> Observations:
    """Redraw a part of the rows at a time, from CPDs fitted to the other rows.

    CPDs that were fitted to a row's previous draws would reproduce them.
    """
    completed = completed._replace(codes=completed.codes.copy(), values=completed.values.copy())
    incomplete, row_count = np.flatnonzero((rows.codes == MISSING).any(axis=0)), len(rows.weights)
    part_count = min(_PARTS, math.ceil(8 * _PARTS * len(incomplete) / row_count), len(incomplete))
    if len(rows.values):  # regressions are slow to refit, and memorise little
        part_count = min(part_count, _REGRESSION_PARTS)
    for part in np.array_split(rng.permutation(incomplete), part_count) if part_count else ():
        rest = completed.take_rows(np.delete(np.arange(row_count), part)).to_dataset()
        drawn = _draw_missing(rows.take_rows(part), create_fitter([rest]), dag, rng)
        completed.codes[:, part], completed.values[:, part] = drawn.codes, drawn.values
    return completed


def _update_bins(rows: Observations, variables: Sequence[Variable]) -> None:
    """Set each numeric variable's codes to the bins of its values."""
    for index, values in enumerate(rows.values, start=len(rows.codes) - len(rows.values)):
        rows.codes[index] = np.searchsorted(get_cuts(variables[index]), values, side="right")
