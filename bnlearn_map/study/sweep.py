"""The sweep over likelihoods, strengths, folds and training sizes."""

import math
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from bnlearn_map.core.checks import check_integer, is_integer_between, to_plain_name
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.table import Table, encode_table
from bnlearn_map.graphs.knowledge import NamedEdge
from bnlearn_map.learner.problem import Problem
from bnlearn_map.model import StudyResult
from bnlearn_map.options import Likelihood, Options
from bnlearn_map.study import selection
from bnlearn_map.study.folds import Folds, assign_folds
from bnlearn_map.study.metrics import FoldPlan, evaluate_fold

_STUDY_DEFAULTS = {"effort": 0.02, "top": 3, "draws": 40}
"""A study makes about a hundred fits, so each has a lower default effort."""
_WEAK_STRENGTHS = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0)
_N_STRONG_STRENGTHS = 3
_MIN_TRAINING_SIZE = 20


@dataclass(frozen=True)
class Design:
    likelihoods: Sequence[Likelihood]
    strengths: Sequence[float] | None = None
    target: Hashable | None = None
    folds: int = 5
    truth: list[NamedEdge] | None = None
    sizes: Sequence[int] | bool | None = None

    def __post_init__(self) -> None:
        check_integer("folds", self.folds, 2, 1000)
        sizes = self.sizes if isinstance(self.sizes, Iterable) else []
        if not all(is_integer_between(size, 1) for size in sizes):
            raise InputError(f"sizes takes numbers of training rows, not {self.sizes!r}.")
        if not len(self.likelihoods) or (self.strengths is not None and not len(self.strengths)):
            raise InputError("A study needs at least one likelihood and one strength.")


def resolve_study_options(keywords: Mapping[str, Any]) -> Options:
    options = Options.from_keywords({**_STUDY_DEFAULTS, **keywords, "prior_strength": 1.0})
    if options.prior == "uniform":
        raise InputError("The uniform prior has no strength to choose; it is any prior at 0.")
    return options


def get_reduced_options(options: Options) -> dict[str, Any]:
    """The options that a study lowers relative to one full run of `learn`."""
    sizes = {name: min(getattr(options, name), _STUDY_DEFAULTS[name]) for name in ("top", "draws")}
    return {"effort": options.scale_effort(_STUDY_DEFAULTS["effort"]).effort, **sizes}


def run_study(
    frame: pd.DataFrame, design: Design, keywords: Mapping[str, Any], monitor: Monitor
) -> StudyResult:
    """`keywords` are options of `learn`."""
    options = resolve_study_options(keywords)
    variants = [replace(options, likelihood=likelihood) for likelihood in design.likelihoods]
    if not all(variant.uses_regression for variant in variants):
        options = replace(options, cpd="table")  # densities and bins' probabilities do not compare
    table = encode_table(
        frame,
        options,
        keep=options.named_columns,
        target=design.target,
        numeric=options.uses_regression,
    )
    for name in {name for edge in design.truth or () for name in edge} - {*frame.columns}:
        table.schema.index(name)
    with monitor.limit_time(0.25), monitor.suppress_progress():
        cells = _list_cells(table, design, options, monitor)
    folds = assign_folds(frame, design.folds, options)
    sizes = [None, *_list_smaller_sizes(design, folds)]
    plan = FoldPlan(frame.take(folds.rows), cells, options, design.target, design.truth)
    full, *smaller = _evaluate_folds(plan, folds, sizes, monitor)
    completed, planned = sum(map(len, [full, *smaller])), len(sizes) * design.folds * len(cells)
    monitor.timed_out |= completed < planned or any(r["timed_out"].any() for r in [full, *smaller])
    timeout_notice = (
        f" time_limit={options.time_limit} stopped the study early: it uses {completed:,} of "
        f"{planned:,} fits, and their searches may be incomplete."
    )
    likelihood, strength = selection.select_best_cell(full, len(table.schema.names))
    best_options = {
        name: keywords[name] for name in ("prior", "ess") if keywords.get(name) is not None
    }
    if (
        options.cpd != "auto"
        and replace(options, cpd="auto", likelihood=likelihood).uses_regression
    ):
        best_options["cpd"] = options.cpd
    by_size = [selection.summarise_folds(each) for each in [*smaller, full]]
    settings = options.to_settings() | {"prior": options.prior, "ess": options.ess}
    settings["target"] = to_plain_name(design.target)
    return StudyResult(
        by_size[-1].assign(fit=selection.classify_cells(full, likelihood, strength)),
        pd.concat(by_size, ignore_index=True) if design.sizes else None,
        {"likelihood": likelihood, "prior_strength": strength, **best_options},
        selection.format_summary(full, likelihood, strength) + timeout_notice * monitor.timed_out,
        {k: v for k, v in settings.items() if k not in ("likelihood", "prior_strength")},
    )


def _evaluate_folds(
    plan: FoldPlan, folds: Folds, sizes: list[int | None], monitor: Monitor
) -> list[pd.DataFrame]:
    """For each training size that ran, the records of the cells that all its folds completed."""
    labels = list(product(sizes, range(len(folds.counts))))
    backend, _ = get_active_backend(prefer="threads")
    worker_count = max(1, backend.effective_n_jobs(plan.options.n_jobs))
    # Each batch of concurrent folds gets an equal part of the remaining time. Deadlines are
    # wall-clock times, because monotonic clocks are not comparable between machines.
    start = time.time()
    batch_seconds = monitor.get_remaining_seconds() / math.ceil(len(labels) / worker_count)
    jobs = (
        delayed(evaluate_fold)(
            plan,
            folds.get_training_counts(fold, size, plan.options.seed),
            folds.counts[fold],
            deadline=start + batch_seconds * (index // worker_count + 1),
            is_required=index == 0,
        )
        for index, (size, fold) in enumerate(labels)
    )
    return_as = "generator" if backend.supports_return_generator else "list"
    pool = Parallel(plan.options.n_jobs, prefer="threads", return_as=return_as)
    records: dict[int | None, list[dict[str, Any]]] = {size: [] for size in sizes}
    for done, measured in enumerate(pool(jobs)):
        size, fold = labels[done]
        records[size] += [record | {"fold": fold} for record in measured]
        monitor.report("Cross-validating", (done + 1) / len(labels))
    return [_drop_incomplete_cells(pd.DataFrame(rows)) for rows in records.values() if rows]


def _drop_incomplete_cells(records: pd.DataFrame) -> pd.DataFrame:
    """Means over different folds would not be comparable."""
    fold_counts = records.groupby(["likelihood", "strength"])["fold"].transform("size")
    return records[fold_counts == records["fold"].nunique()]


def _list_smaller_sizes(design: Design, folds: Folds) -> list[int]:
    max_size = int(folds.get_training_counts(0).sum())
    if isinstance(design.sizes, Iterable):
        return sorted({int(size) for size in design.sizes if size < max_size})
    sizes = [max_size // 4**step for step in (3, 2, 1)] if design.sizes else []
    return [size for size in sizes if size >= _MIN_TRAINING_SIZE]


def _list_cells(
    table: Table, design: Design, options: Options, monitor: Monitor
) -> list[tuple[Likelihood, float]]:
    variants = [replace(options, likelihood=likelihood) for likelihood in design.likelihoods]
    if design.strengths is not None:
        checked = {replace(options, prior_strength=s).prior_strength for s in design.strengths}
        if "auto" in checked:
            raise InputError('strengths takes numbers, not "auto".')
        return list(product(design.likelihoods, sorted(map(float, checked))))
    problem, cells, weak = Problem(table, options, monitor), [], _WEAK_STRENGTHS[-1]
    for variant in variants:
        last = max(
            2**_N_STRONG_STRENGTHS * weak, 1.1 * _find_empty_graph_strength(problem, variant)
        )
        strong = np.geomspace(weak, min(last, 1e9), _N_STRONG_STRENGTHS + 1)[1:]
        cells += [
            (variant.likelihood, s)
            for s in (*_WEAK_STRENGTHS, *(float(f"{s:.2g}") for s in strong))
        ]
    return cells


def _find_empty_graph_strength(problem: Problem, options: Options) -> float:
    """The strength at which the best single edge no longer raises the score."""
    scorers = [problem.create_scorers(replace(options, prior_strength=s))[:1] for s in (0, 1)]
    strength = 0.0
    for unpenalised, penalised in zip(*scorers, strict=True):
        for family in enumerate(unpenalised.constraints.required):
            gains = unpenalised.compute_toggle_gains(family)
            allowed = np.flatnonzero(np.isfinite(gains))
            costs = gains[allowed] - penalised.compute_toggle_gains(family)[allowed]
            is_penalised = costs > math.log(1.01)
            strength = (gains[allowed][is_penalised] / costs[is_penalised]).max(initial=strength)
    return float(strength)
