"""One encoded table, and the models that can be learned from it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Bools, Floats
from bnlearn_map.core.errors import InputError
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.notes import Note
from bnlearn_map.data.table import Table
from bnlearn_map.graphs.constraints import build_checked_dag
from bnlearn_map.graphs.dag import Dag, list_edges
from bnlearn_map.graphs.knowledge import Knowledge, NamedEdge
from bnlearn_map.learner.averaging import Average, build_single_network
from bnlearn_map.learner.cpds import CpdFitter
from bnlearn_map.learner.diagnostics import build_diagnostics
from bnlearn_map.learner.lag_constraints import compute_persistence_costs, resolve_lag_constraints
from bnlearn_map.learner.local_scores import create_local_scores
from bnlearn_map.learner.observations import Observations
from bnlearn_map.learner.recodings import find_recodings, isolate_recodings
from bnlearn_map.learner.repeats import discount_copies
from bnlearn_map.learner.representation import may_use_regression, select_representation
from bnlearn_map.learner.top_classes import average_top_classes, find_top_classes
from bnlearn_map.model import Component, Diagnostics, Model, TopStructure, create_unknown_support
from bnlearn_map.options import Options
from bnlearn_map.scoring.dataset import Dataset
from bnlearn_map.scoring.local_score import LocalScore
from bnlearn_map.scoring.scorer import PooledScorer, Scorer
from bnlearn_map.scoring.subsets import count_table_parameters
from bnlearn_map.search.exact.normaliser import compute_log_normaliser
from bnlearn_map.search.methods import run_search
from bnlearn_map.search.result import DagPosterior, pool_posteriors
from bnlearn_map.search.selection import check_column_limit, select_method


class _SharedByPriors(NamedTuple):
    key: object
    local_scores: list[list[LocalScore]]
    """For each completion."""
    fitter: CpdFitter


class Problem:
    """Missing values are imputed once, for any number of likelihoods and priors.

    Scoring and search do not see the constant variables, which come first in the schema.
    """

    def __init__(
        self,
        table: Table,
        options: Options,
        monitor: Monitor,
        edges: Sequence[NamedEdge] | None = None,
        memoize: bool = False,
    ) -> None:
        """`edges` are those of a structure to fit. For `memoize`, see `TableScore`."""
        schema = self._schema = table.schema
        self._notes, self._row_count = list(table.notes), table.rows
        self._has_missing, self._memoize = table.has_missing, memoize
        self._constant_count = int(np.count_nonzero(schema.n_states == 1))
        self._names = schema.names[self._constant_count :]
        knowledge = options.knowledge and options.knowledge.rename_columns(self._resolve_name)
        limit = len(self._names) if options.max_parents is None else options.max_parents
        constraints = resolve_lag_constraints(knowledge, schema, self._names, limit)
        edge_costs = compute_persistence_costs(table, self._names)
        self._constraints = constraints._replace(edge_costs=edge_costs)
        if edges is None:
            check_column_limit(len(self._names), options.search)
        self._given = None if edges is None else self._build_given_dag(edges)
        self._start: Dag | None = None
        self._shared: _SharedByPriors | None = None
        observations = self._select_observations(table)
        variables = schema.columns[self._constant_count :]
        is_ordered = np.array([v.is_ordered for v in variables if not v.is_numeric], np.bool_)
        if options.likelihood == "marginal" and self._names:
            if "all different" not in schema.excluded.values():  # an identifier rules out copies
                observations = self._discount_copies(observations, monitor)
            if edges is None and options.needs_posterior:  # they split supports, not the optimum
                self._isolate_recodings(observations, knowledge)
        if table.has_missing and self._names:
            from bnlearn_map.learner.imputation import impute_missing  # it alone needs inference

            with monitor.limit_time(0.4):
                self._completions, self._start = impute_missing(
                    observations, variables, options, self._constraints, monitor, self._given
                )
        else:
            self._completions = [self._build_dataset(observations, is_ordered, options)]
        base_indices = schema.base_indices[self._constant_count :] - self._constant_count
        with monitor.limit_time(0.3):
            self._representation = select_representation(
                self._completions[-1], is_ordered, options, monitor, base_indices, self._given
            )

    def learn(self, options: Options, monitor: Monitor) -> Model:
        if not self._names:
            return self._build_constant_model(options)
        rng = np.random.default_rng(options.seed)
        scorers = self.create_scorers(options)
        each = options.scale_effort(1 / len(scorers))
        if len(scorers) > 1:  # pooled results are not exact anyway, so exactness is worth less
            method = select_method(scorers[0], each.scale_effort(1 / len(scorers)))
            each = replace(each, search=method)
        results = []
        for done, scorer in enumerate(scorers):
            with monitor.limit_time(1 / (len(scorers) - done)):
                results.append(run_search(scorer, each, rng, monitor, self._start))
            if len(scorers) > 1:
                scorer.release_workers()
        posteriors = [result.posterior for result in results if result.posterior is not None]
        posterior = posteriors[0] if posteriors else None
        if posteriors and self._has_missing:
            posterior = pool_posteriors(posteriors)
        scorer = scorers[0] if len(scorers) == 1 else PooledScorer(scorers, options)
        structures = find_top_classes(scorer, results, posterior, options, rng, monitor)
        average = average_top_classes(scorer, structures, posterior, options, rng)
        method, proven = results[0].method, results[0].proven
        # What is exact for a completion is not so for the table with missing values.
        label = "pooled" if proven and self._has_missing else method
        proven &= not self._has_missing
        diagnostics = build_diagnostics(
            label, proven, posterior, average.top_mass, monitor.timed_out
        )
        if method != options.search:
            options = replace(options, search=method)
        return self._build_model(scorer, options, average, diagnostics, posterior)

    def fit(self, options: Options) -> Model:
        """The model of the structure that was given."""
        dag = self._given
        if not dag:
            return self._build_constant_model(options)
        scorers = self.create_scorers(options, max(map(len, dag)))
        scorer = scorers[0] if len(scorers) == 1 else PooledScorer(scorers, options)
        lacking = set(list_edges(self._constraints.required)) - set(list_edges(dag))
        if lacking or not scorer.is_allowed(dag):
            raise InputError("The edges go against the knowledge, or against max_parents.")
        average = build_single_network(scorer, dag)
        diagnostics = build_diagnostics("given", False, None, math.nan, False)
        return self._build_model(scorer, options, average, diagnostics)

    def create_scorers(self, options: Options, min_capacity: int = 0) -> list[Scorer]:
        """One for each completion; none if all variables are constant."""
        sample_size = float(self._completions[0].weights.sum())
        return [
            Scorer(local_scores, sample_size, options, self._constraints, min_capacity)
            for local_scores in self._get_shared(options).local_scores
        ]

    def count_parameters(self, options: Options, dag: Dag) -> float:
        """Of a learned model's DAG, as the prior counts them."""
        shift = self._constant_count
        varying = tuple(tuple(parent - shift for parent in parents) for parents in dag[shift:])
        return self.create_scorers(options)[-1].count_parameters(varying) if varying else 0.0

    def get_fitter(self, options: Options) -> CpdFitter:
        return self._get_shared(options).fitter

    def _get_shared(self, options: Options) -> _SharedByPriors:
        """Only the last likelihood's is kept: a study takes them in turn."""
        key = options.likelihood, options.resolved_ess, options.smoothing
        if self._shared is None or self._shared.key != key:
            counted = self._completions if self._names else []
            scores = [
                create_local_scores(dataset, self._representation, options, self._memoize)
                for dataset in counted
            ]
            fitter = CpdFitter(
                self._completions,
                self._schema.n_states,
                options,
                self._representation,
                scores[-1] if scores else (),
            )
            self._shared = _SharedByPriors(key, scores, fitter)
        return self._shared

    def _resolve_name(self, name: Hashable) -> Hashable:
        return self._schema.names[self._schema.index(name)]

    def _build_given_dag(self, edges: Sequence[NamedEdge]) -> Dag:
        given_names = dict.fromkeys(name for edge in edges for name in edge)
        names = {name: self._resolve_name(name) for name in given_names}
        edges = [(names[parent], names[child]) for parent, child in edges]
        dag, varying = build_checked_dag(edges, self._schema.names, "The edges"), set(self._names)
        if not self._constant_count:
            return dag
        for name in dict.fromkeys(name for name in names.values() if name not in varying):
            text = f"The edges of {name} were left out, since it has one value."
            self._notes.append(Note(name, "constant", text, "edges left out"))
        return build_checked_dag(
            [e for e in edges if varying.issuperset(e)], self._names, "The edges"
        )

    def _select_observations(self, table: Table) -> Observations:
        variables, row_count = slice(self._constant_count, None), table.codes.shape[1]
        return Observations(
            table.codes[variables],
            table.schema.n_states[variables],
            np.ones(row_count, np.int64) if table.weights is None else table.weights,
            None if table.intervened is None else table.intervened[variables],
            table.values,
        )

    def _build_dataset(
        self, observations: Observations, is_ordered: Bools, options: Options
    ) -> Dataset:
        """Merging equal rows costs more than counting the tables of one given structure."""
        if self._given and observations.weights.max() == 1:
            dataset = observations.to_unmerged_dataset()
            if not may_use_regression(dataset, is_ordered, options, self._given):
                return dataset
        return observations.to_dataset()

    def _discount_copies(self, observations: Observations, monitor: Monitor) -> Observations:
        discounted = discount_copies(observations, monitor)
        if count := int(observations.weights.sum() - discounted.weights.sum()):
            text = (
                f"{count:,} rows repeat others more often than a network of the table can explain, "
                "so they were taken as copies and not counted."
            )
            self._notes.append(Note(None, "copies", text, f"{count:,} rows"))
        return discounted

    def _isolate_recodings(self, observations: Observations, knowledge: Knowledge | None) -> None:
        named = set(knowledge.columns if knowledge else ())
        protected = {variable for variable, name in enumerate(self._names) if name in named}
        if observations.intervened is not None:
            protected |= set(np.flatnonzero(observations.intervened.any(axis=1)).tolist())
        groups = find_recodings(observations, protected)
        self._constraints = isolate_recodings(self._constraints, groups)
        for first, *others in ([self._names[variable] for variable in group] for group in groups):
            for name in others:
                text = f"{name} is a recoding of {first}, so {first} carries the links of both."
                self._notes.append(Note(name, "recoding", text, f"of {first}"))

    def _build_constant_model(self, options: Options) -> Model:
        """No variable varies, so there is one DAG, and it is certain."""
        top = [TopStructure(1, False, 1.0, frozenset())]
        result = Average(
            [Component((), 1.0, Lazy.from_value((0.0, 0.0)))], top, 1.0, create_unknown_support(())
        )
        diagnostics = build_diagnostics("exact", True, None, 1.0, False)
        return self._build_model(None, options, result, diagnostics)

    def _get_parameter_counter(self, scorer: Scorer) -> Callable[[int], Floats] | None:
        if scorer.subset_scorer is not None:
            return partial(count_table_parameters, self._completions[0].n_states)
        return (
            [table.parameter_counts for table in scorer.tables].__getitem__
            if scorer.tables
            else None
        )

    def _build_model(
        self,
        scorer: Scorer | None,
        options: Options,
        result: Average,
        diagnostics: Diagnostics,
        posterior: DagPosterior | None = None,
    ) -> Model:
        members, top, _, edges = result.insert_constants(self._constant_count)
        log_z: Lazy[float | None] = Lazy(
            float
            if scorer is None
            else partial(
                compute_log_normaliser,
                scorer.prior,
                self._get_parameter_counter(scorer),
                options.n_jobs,
            )
        )
        log_total = None if posterior is None else posterior.log_total
        fitter, dags = self.get_fitter(options), [member.dag for member in members]
        return Model(
            schema=self._schema,
            rows=self._row_count,
            settings=options.to_settings(),
            notes=self._notes,
            components=members,
            top=top,
            edges=edges,
            log_evidence=None if log_total is None else log_total - (log_z() or 0.0),
            diagnostics=diagnostics,
            tables=Lazy(partial(fitter.fit_tables, dags)),
            regressions=Lazy(partial(fitter.fit_regressions, dags)),
            log_normaliser=log_z,
        )
