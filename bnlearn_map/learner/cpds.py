"""Fitting each family's CPD, of the type whose local score is highest."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnlearn_map.core.arrays import Ints, compute_offsets
from bnlearn_map.graphs.dag import Dag, Family
from bnlearn_map.graphs.packed import pack_parents
from bnlearn_map.learner.local_scores import Representation
from bnlearn_map.options import Options
from bnlearn_map.predictor.cpds.fitting import fit_tables
from bnlearn_map.predictor.cpds.interactions import FIELD_COUNT, VARIABLE
from bnlearn_map.predictor.cpds.regression import Cpd, Features, GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.scoring.categorical.cell_prior import CellPrior, build_cell_prior
from bnlearn_map.scoring.categorical.score import TableScore
from bnlearn_map.scoring.dataset import Dataset, concatenate_datasets, count_states
from bnlearn_map.scoring.local_score import FAMILY_ONLY, LocalScore, allocate_family_scores

if TYPE_CHECKING:
    from bnlearn_map.learner.regressions import RegressionFitter


class CpdFitter:
    """Fits each family once, to all `completions` of a table together.

    Their rows lack the one-state variables, which come first in `n_states` and in the families.
    """

    def __init__(
        self,
        completions: Sequence[Dataset],
        n_states: Ints,
        options: Options,
        representation: Representation | None = None,
        local_scores: Sequence[LocalScore] = (),
        is_additive: bool = False,
    ) -> None:
        """`local_scores` select each family's type. With none, every family is a table.

        `is_additive` spares the search for interaction terms.
        """
        self._has_interactions = options.cpd == "auto" and not is_additive
        self._completions, self._n_states, self._options = completions, n_states, options
        self._representation, self._local_scores = representation, local_scores
        self.n_jobs = options.n_jobs
        self._constant_count = len(n_states) - len(completions[0].codes)
        self._tables: dict[Family, ConditionalTable] = {}
        self._regressions: dict[Family, GaussianCpd | SoftmaxCpd | None] = {}
        """By family without the constant variables; None if its CPD is a table."""

    def fit_networks(self, dags: Sequence[Dag]) -> dict[Family, Cpd]:
        regressions = self.fit_regressions(dags)
        families = [family for family in _list_families(dags) if family not in regressions]
        return {**self.fit_family_tables(families), **regressions}

    def fit_tables(self, dags: Sequence[Dag]) -> dict[Family, ConditionalTable]:
        """The CPDs that are tables, and a table for each other family of `dags[0]`."""
        families = [
            f for f, cpd in self.fit_networks(dags).items() if isinstance(cpd, ConditionalTable)
        ]
        return self.fit_family_tables([*families, *enumerate(dags[0])])

    def fit_family_tables(
        self, families: list[Family], is_cached: bool = True
    ) -> dict[Family, ConditionalTable]:
        """Unless `is_cached`, new tables are not kept for later calls."""
        tables = self._tables if is_cached else self._tables.copy()
        if new := [family for family in families if family not in tables]:
            copies = len(self._completions)
            tables |= fit_tables(self._padded_rows, new, self._prior, self.n_jobs, copies)
        return {family: tables[family] for family in families}

    def fit_regressions(self, dags: Sequence[Dag]) -> dict[Family, GaussianCpd | SoftmaxCpd]:
        """The most probable networks come first in `dags`."""
        families, shift = _list_families(dags), self._constant_count
        varying = [_shift_family(family, -shift) for family in families if family[0] >= shift]
        new = [family for family in varying if family not in self._regressions]
        selected = self._select_regressions(new)
        fitted = self._regression_fitter.fit_families(selected) if selected else {}
        self._regressions |= dict.fromkeys(new) | fitted
        cpds = {family: own for family in varying if (own := self._regressions[family])}
        softmaxes = [cpd for cpd in cpds.values() if isinstance(cpd, SoftmaxCpd)]
        if softmaxes and self._has_interactions:
            extended = self._regression_fitter.add_interactions(softmaxes)
            cpds |= {(cpd.child, cpd.parents): cpd for cpd in extended}
        if not (cpds and shift):
            return cpds
        features = _shift_features(self._regression_fitter.features, shift)
        return {
            _shift_family(f, shift): _shift_cpd(cpd, features, shift) for f, cpd in cpds.items()
        }

    def _select_regressions(self, families: list[Family]) -> list[Family]:
        if not families or all(isinstance(score, TableScore) for score in self._local_scores):
            return []
        rows, max_parents = self._completions[0], max(len(parents) for _, parents in families)
        first_numeric, selected = len(rows.codes) - len(rows.values), []
        kernels = [(score, *score.create_kernel(max_parents)) for score in self._local_scores]
        scores = allocate_family_scores(len(rows.codes), 0.0)
        for child, parents in families:
            is_table = max((child, *parents)) < first_numeric
            best = scores.log_likelihoods[child] = -math.inf
            for score, function, context in kernels if is_table and parents else ():
                function(
                    context, child, pack_parents([parents], len(parents))[0], FAMILY_ONLY, scores
                )
                if scores.log_likelihoods[child] > best:
                    best, is_table = scores.log_likelihoods[child], isinstance(score, TableScore)
            if not is_table:
                selected.append((child, parents))
        return selected

    @cached_property
    def _regression_fitter(self) -> "RegressionFitter":
        from bnlearn_map.learner.regressions import RegressionFitter  # it alone needs scipy

        assert self._representation is not None
        bases, copies = self._representation.bases, len(self._completions)
        return RegressionFitter(self._rows, bases, self._options, copies)

    @cached_property
    def _rows(self) -> Dataset:
        return concatenate_datasets(self._completions)

    @cached_property
    def _padded_rows(self) -> Dataset:
        rows, constants = self._rows, self._constant_count
        if constants == 0:
            return rows
        codes = np.pad(rows.codes, [(constants, 0), (0, 0)])
        mask_indices = np.pad(rows.mask_indices, (constants, 0))
        return replace(rows, codes=codes, n_states=self._n_states, mask_indices=mask_indices)

    @cached_property
    def _prior(self) -> CellPrior | None:
        if self._options.smoothing == "auto":
            return None
        offsets = compute_offsets(self._n_states)
        counts = count_states(self._padded_rows, offsets)[0] / len(self._completions)
        return build_cell_prior(self._options, counts, self._n_states)


def _list_families(dags: Iterable[Dag]) -> list[Family]:
    return list(dict.fromkeys(family for dag in dags for family in enumerate(dag)))


def _shift_family(family: Family, shift: int) -> Family:
    return family[0] + shift, tuple(parent + shift for parent in family[1])


def _shift_features(features: Features, shift: int) -> Features:
    return Features(
        {variable + shift: basis for variable, basis in features.bases.items()},
        {variable + shift: scale for variable, scale in features.scales.items()},
        {(u + shift, v + shift): block for (u, v), block in features.covariances.items()},
    )


def _shift_cpd(
    cpd: GaussianCpd | SoftmaxCpd, features: Features, shift: int
) -> GaussianCpd | SoftmaxCpd:
    """The CPD, renumbered to follow the constant variables."""
    (child, parents), terms = _shift_family((cpd.child, cpd.parents), shift), cpd.interactions
    if terms is not None:
        terms = replace(terms, conditions=terms.conditions + shift * np.eye(FIELD_COUNT)[VARIABLE])
    return replace(cpd, child=child, parents=parents, features=features, interactions=terms)
