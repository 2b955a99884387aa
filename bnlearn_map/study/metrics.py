"""Learning at each strength on one fold, and measuring the results."""

import time
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pandas as pd

from bnlearn_map.core.arrays import Ints
from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.rows import build_intervention_mask
from bnlearn_map.data.table import encode_table
from bnlearn_map.graphs.dag import list_edges
from bnlearn_map.graphs.distance import compare
from bnlearn_map.graphs.knowledge import NamedEdge
from bnlearn_map.learner.problem import Problem
from bnlearn_map.model import Model
from bnlearn_map.options import Likelihood, Options
from bnlearn_map.predictor.evidence import Evidence, encode_evidence
from bnlearn_map.predictor.mixture import find_most_probable_state
from bnlearn_map.predictor.predictor import Predictor
from bnlearn_map.study.evaluation import Evaluator

if TYPE_CHECKING:
    from bnlearn_map.predictor.hybrid.mixture import HybridMixture


class FoldPlan(NamedTuple):
    """The inputs that all folds share. Plain data only, since it is sent to other processes."""

    frame: pd.DataFrame
    cells: list[tuple[Likelihood, float]]
    """The grid, as (likelihood, prior strength)."""
    options: Options
    target: Hashable | None
    truth: list[NamedEdge] | None


def evaluate_fold(
    plan: FoldPlan, training: Ints, heldout: Ints, deadline: float, is_required: bool
) -> list[dict[str, Any]]:
    """A record for each grid cell that starts before `deadline`, a `time.time()` value.

    If `is_required`, the first cell runs regardless. Only the training rows are learned from.
    """
    if time.time() > deadline and not is_required:
        return []
    options, frame = replace(plan.options, n_jobs=1), plan.frame
    table = encode_table(
        frame,
        options,
        keep=options.named_columns,
        target=plan.target,
        counts=training,
        numeric=options.uses_regression,
    )
    schema, monitor = table.schema, Monitor(None, max(1e-6, deadline - time.time()))
    evidence = encode_evidence(schema, frame, warn=False)
    is_given = build_intervention_mask(frame, schema, options)
    if schema.lags.any():
        is_lagged = np.broadcast_to(schema.lags[:, None] > 0, evidence.codes.shape)
        is_given = is_lagged if is_given is None else is_lagged | is_given
    problem = Problem(table, options, monitor, memoize=True)
    records: list[dict[str, Any]] = []
    # Cells nearest to the default options come first, since the deadline drops the last ones.
    cells = sorted(plan.cells, key=lambda cell: (cell[0] != "marginal", cell[0], abs(cell[1] - 1)))
    for likelihood, strength in cells:
        if records and monitor.is_past_deadline():
            break
        cell = replace(options, likelihood=likelihood, prior_strength=strength)
        with monitor.limit_time(1 / (len(cells) - len(records))):
            model = problem.learn(cell, monitor)
        evaluator = Evaluator(evidence, is_given, problem.get_fitter(cell), schema.n_states)
        names = {"likelihood": likelihood, "strength": strength, "rows": table.rows}
        parameter_count = problem.count_parameters(cell, model.components[0].dag)
        metrics = _compute_metrics(model, evaluator, plan, (training, heldout), parameter_count)
        records.append(names | metrics | {"timed_out": monitor.timed_out})
    return sorted(records, key=lambda row: plan.cells.index((row["likelihood"], row["strength"])))


def _compute_metrics(
    model: Model,
    evaluator: Evaluator,
    plan: FoldPlan,
    counts: tuple[Ints, Ints],
    parameter_count: float,
) -> dict[str, Any]:
    training, heldout = counts
    dags, weights = [m.dag for m in model.components], [m.weight for m in model.components]
    best, mixed = evaluator.compute_log_likelihoods(dags, weights)
    edges, names = list_edges(dags[0]), model.schema.names
    record: dict[str, Any] = {
        "train_map": np.average(best, weights=training),
        "heldout_map": np.average(best, weights=heldout),
        "train_average": np.average(mixed, weights=training),
        "heldout_average": np.average(mixed, weights=heldout),
        "edges": len(edges),
        "parameters": parameter_count,
    }
    if plan.target is not None:
        target = model.schema.index(plan.target)
        is_numeric = model.schema.columns[target].is_numeric
        compute = _compute_numeric_metrics if is_numeric else _compute_categorical_metrics
        record |= compute(
            evaluator.build_mixture(dags, weights), evaluator.evidence, target, heldout
        )
    if plan.truth is not None:
        record["shd"] = compare([(names[a], names[b]) for a, b in edges], plan.truth).shd
    return record


def _compute_numeric_metrics(
    mixture: Predictor, evidence: Evidence, target: int, counts: Ints
) -> dict[str, Any]:
    """Over the held-out rows whose target is known. The log loss is that of its density."""
    values = evidence.values[target - evidence.first_numeric]
    rows = np.flatnonzero((counts > 0) & ~np.isnan(values))
    if not len(rows):
        return {"log_loss": np.nan, "rmse": np.nan}
    known = evidence.take_rows(rows).hide_unseen()
    losses = mixture.log_likelihood(known.hide_variables([target])) - mixture.log_likelihood(known)
    errors = cast("HybridMixture", mixture).predict_mean(known, target) - values[rows]
    return {
        "log_loss": np.average(losses, weights=counts[rows]),
        "rmse": np.sqrt(np.average(errors**2, weights=counts[rows])),
    }


def _compute_categorical_metrics(
    mixture: Predictor, evidence: Evidence, target: int, counts: Ints
) -> dict[str, Any]:
    """Over the held-out rows whose target is a state that training had."""
    rows = np.flatnonzero((counts > 0) & (evidence.codes[target] >= 0))
    if not len(rows):
        return {"log_loss": np.nan, "accuracy": np.nan}
    probabilities = mixture.predict_proba(evidence.take_rows(rows), target, np.empty(0))
    truth = evidence.codes[target, rows]
    losses = -np.log(probabilities[np.arange(len(rows)), truth].clip(min=1e-300))
    is_correct = find_most_probable_state(probabilities) == truth
    return {
        "log_loss": np.average(losses, weights=counts[rows]),
        "accuracy": np.average(is_correct, weights=counts[rows]),
    }
