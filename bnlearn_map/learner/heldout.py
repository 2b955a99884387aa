"""How well the MAP network predicts the target, with its CPDs refitted without the test rows."""

from dataclasses import replace

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.table import Table
from bnlearn_map.graphs.dag import Dag, list_edges
from bnlearn_map.learner.problem import Problem
from bnlearn_map.model import Heldout
from bnlearn_map.options import Options
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.predictor import create_predictor

_FOLD_COUNT = 5
_IMPUTATION_EFFORT = 0.02
_MIN_ROWS = 25
_MAX_CELLS = 300_000
_MAX_ROWS_FLOOR = 2500
_ENOUGH_TEST_ROWS = 2000


class LazyHeldout(Lazy[Heldout | None]):
    """A pickle holds neither the rows nor the result, so pickling never refits."""

    def __getstate__(self) -> dict[str, object]:
        return {"_value": None, "_factory": None}


def defer_evaluation(table: Table, options: Options, dag: Dag, target: int) -> LazyHeldout:
    """Until it is called, this keeps a bounded sample of the rows, in their order."""
    variable_count, row_count = table.codes.shape
    counts = np.ones(row_count, np.int64) if table.weights is None else table.weights
    if row_count > (limit := max(_MAX_CELLS // variable_count, _MAX_ROWS_FLOOR)):
        rows = np.random.default_rng(options.seed).choice(row_count, limit, replace=False)
        counts = counts * np.bincount(rows, minlength=row_count)
    sample = _select_rows(table, counts)
    return LazyHeldout(lambda: _evaluate_target(sample, options, dag, target))


def _evaluate_target(table: Table, options: Options, dag: Dag, target: int) -> Heldout | None:
    """None if too few rows have the target."""
    schema, counts = table.schema, table.weights
    is_scored = table.codes[target] >= 0
    if table.intervened is not None:
        is_scored &= ~table.intervened[target]
    assert counts is not None
    if counts @ is_scored < _MIN_ROWS:
        return None
    if schema.lags.any():  # adjacent rows are dependent, so the last ones are held out together
        folds = counts[None] * (np.arange(len(counts)) >= len(counts) * (1 - 1 / _FOLD_COUNT))
    else:
        rng = np.random.default_rng(options.seed)
        folds = rng.multinomial(counts, np.full(_FOLD_COUNT, 1 / _FOLD_COUNT)).T
    totals, tested = np.zeros(2), 0
    for held in folds:
        if tested < _ENOUGH_TEST_ROWS and held @ is_scored and (counts - held) @ is_scored:
            train, test = _select_rows(table, counts - held), _select_rows(table, held * is_scored)
            totals += _score_fold(train, test, options, dag, target) @ np.asarray(test.weights)
            tested += test.rows
    if not tested:
        return None
    scores = np.sqrt(totals / tested) if schema.columns[target].is_numeric else totals / tested
    return Heldout(float(scores[0]), float(scores[1]), tested)


def _score_fold(train: Table, test: Table, options: Options, dag: Dag, target: int) -> Floats:
    """Shaped (2, rows): the network's and the baseline's hits, or their squared errors."""
    schema = train.schema
    edges = [(schema.names[parent], schema.names[child]) for parent, child in list_edges(dag)]
    options = options.scale_effort(_IMPUTATION_EFFORT)
    model = Problem(train, options, Monitor(), edges).fit(options)
    predictor = create_predictor(schema.n_states, [dag], [1.0], model.get_cpds(), options.n_jobs)
    rows, is_known = Evidence(test.codes, test.values), train.codes[target] >= 0
    weights = np.asarray(train.weights)[is_known]
    estimates = predictor.impute(rows.hide_variables([target]), [target])
    if (index := target - rows.first_numeric) >= 0:
        mean = np.average(train.values[index, is_known], weights=weights)
        return np.square([estimates.values[index] - test.values[index], mean - test.values[index]])
    mode = np.bincount(train.codes[target, is_known], weights).argmax()
    truth = test.codes[target]
    return np.array([estimates.codes[target] == truth, mode == truth], np.float64)


def _select_rows(table: Table, counts: Ints) -> Table:
    rows = np.flatnonzero(counts)
    codes = table.codes.take(rows, axis=1)
    return replace(
        table,
        codes=codes,
        weights=counts[rows],
        intervened=None if table.intervened is None else table.intervened.take(rows, axis=1),
        has_missing=bool((codes < 0).any()),
        values=table.values.take(rows, axis=1),
    )
