"""Learning a posterior from a table, and scoring a structure that is given."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from bnlearn_map.api.network import Network
from bnlearn_map.api.posterior import Posterior
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.progress import Monitor, Progress
from bnlearn_map.data.lag_selection import (
    build_autocorrelation_notes,
    get_largest_named_lag,
    resolve_lags,
)
from bnlearn_map.data.notes import Note
from bnlearn_map.data.table import encode_table
from bnlearn_map.graphs.knowledge import parse_edges
from bnlearn_map.learner.heldout import defer_evaluation
from bnlearn_map.learner.problem import Problem
from bnlearn_map.model import Model
from bnlearn_map.options import Options
from bnlearn_map.readers.loading import Data, get_source_path, load_frame


def learn(
    data: Data,
    *,
    target: Hashable | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Posterior:
    """Learn the posterior over belief networks of a table.

    Args:
        data: A pandas, Polars or Arrow table, a NumPy array, or the path of
            a CSV, TSV, Excel or Parquet file.
        target: A column that will be predicted. It is never excluded, and
            `prior_strength="auto"` optimises its prediction.
        progress: Called with the name of a stage and the fraction of it that is done.
        **options: Those of `bnlearn_map.options.Options`, such as `likelihood`, `prior`,
            `prior_strength`, `search`, `top`, `draws`, `knowledge` and `effort`.
    """
    settings = Options.from_keywords(options)
    monitor = Monitor(progress, settings.time_limit)
    frame, notes = load_frame(data, settings, settings.n_jobs)
    series_options, series_notes = resolve_lags(frame, settings, settings.named_columns, target)
    if series_options:
        settings, options = replace(settings, **series_options), options | series_options
    table = encode_table(
        frame,
        settings,
        keep=settings.named_columns,
        target=target,
        numeric=settings.uses_regression,
    )
    if settings.lags == "auto":
        series_notes += build_autocorrelation_notes(table)
    study = None
    if settings.prior_strength == "auto":
        from bnlearn_map.study.sweep import (
            Design,
            get_reduced_options,
            run_study,
        )  # it alone needs joblib

        with monitor.limit_time(0.7):
            design = Design(likelihoods=[settings.likelihood], target=target)
            study = run_study(frame, design, options | get_reduced_options(settings), monitor)
        settings = replace(settings, prior_strength=study.best["prior_strength"])
    model = Problem(table, settings, monitor).learn(settings, monitor)
    resolved = model.settings | {"target": target}
    model = replace(model, settings=resolved, study=study)
    if target is not None and (index := table.schema.find(target)) is not None:
        heldout = defer_evaluation(table, settings, model.components[0].dag, index)
        model = replace(model, heldout=heldout)
    return Posterior(attach_source(model, data, [*notes, *series_notes]), settings.n_jobs)


def fit(data: Data, edges: Iterable[Sequence[Hashable]], **options: Any) -> Network:
    """Score the structure of `edges`, each (parent, child), and fit its tables.

    A `Network` stands for its edges. It takes `learn`'s options on the table and the score.
    """
    settings, pairs = Options.from_keywords(options), parse_edges(edges, "edges")
    if settings.prior_strength == "auto":
        raise InputError('fit needs a number for prior_strength; "auto" is for learn.')
    frame, notes = load_frame(data, settings, settings.n_jobs)
    keep = dict.fromkeys([*settings.named_columns, *(name for edge in pairs for name in edge)])
    if settings.lags == "auto" and (lag := get_largest_named_lag(frame, keep)):
        found, _ = resolve_lags(frame, settings, keep)
        settings = replace(settings, **(found and found | {"lags": lag}))
    table = encode_table(frame, settings, keep=keep, numeric=settings.uses_regression)
    model = Problem(table, settings, Monitor(), pairs).fit(settings)
    return Network(attach_source(model, data, notes), settings.n_jobs)


def attach_source(model: Model, data: Data, notes: Sequence[Note]) -> Model:
    """`model` with the path of `data`, for the report, and the `notes` on reading it."""
    schema = replace(model.schema, source_path=get_source_path(data))
    return replace(model, schema=schema, notes=[*notes, *model.notes])
