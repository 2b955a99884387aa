"""The queries that every mixture answers, and the choice of the engine that answers them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bnlearn_map.core.arrays import Floats, Ints
from bnlearn_map.graphs.dag import Dag
from bnlearn_map.predictor.cpds.regression import Cpd, Cpds, GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.mixture import Mixture


class Predictor(Protocol):
    """`cuts` divide a numeric target into bins. Only `log_likelihood` tells UNSEEN from MISSING."""

    n_jobs: int

    def log_likelihood(self, evidence: Evidence) -> Floats:
        """The log density, or probability, of each row's known cells."""

    def predict_proba(
        self, evidence: Evidence, target: int, cuts: Floats, is_precise: bool = False
    ) -> Floats:
        """Shaped (rows, states or bins). `is_precise` spends far more on each sampled row."""

    def impute(self, evidence: Evidence, variables: Sequence[int]) -> Evidence:
        """The rows, with the best estimate in each unknown cell of `variables`."""

    def sample_missing(self, evidence: Evidence, seed: int) -> Evidence:
        """The rows, with each one's unknown cells drawn jointly given the rest."""

    def sample(self, row_count: int, seed: int) -> Evidence: ...

    def draw_answers(
        self, evidence: Evidence, target: int, cuts: Floats, draws: int, seed: int
    ) -> Floats:
        """`predict_proba` of one row, under networks and parameters drawn given the row."""


def create_predictor(
    n_states: Ints,
    dags: Sequence[Dag],
    weights: Sequence[float] | Floats,
    cpds: Cpds,
    n_jobs: int = -1,
) -> Predictor:
    if any(isinstance(cpds[family], GaussianCpd) for family in enumerate(dags[0])):
        from bnlearn_map.predictor.hybrid.mixture import HybridMixture  # it alone needs scipy

        return HybridMixture(n_states, dags, weights, cpds, n_jobs)
    families = {family for dag in dags for family in enumerate(dag)}
    tables = {family: convert_to_table(cpds[family]) for family in families}
    return _CategoricalPredictor(Mixture(n_states, dags, weights, tables, n_jobs))


def convert_to_table(cpd: Cpd) -> ConditionalTable:
    """The family's variables must all be categorical."""
    assert not isinstance(cpd, GaussianCpd)
    return cpd.to_table() if isinstance(cpd, SoftmaxCpd) else cpd


class _CategoricalPredictor:
    def __init__(self, mixture: Mixture) -> None:
        self._mixture = mixture

    @property
    def n_jobs(self) -> int:
        return self._mixture.n_jobs

    @n_jobs.setter
    def n_jobs(self, n_jobs: int) -> None:
        self._mixture.n_jobs = n_jobs

    def log_likelihood(self, evidence: Evidence) -> Floats:
        return self._mixture.log_likelihood(evidence.codes)

    def predict_proba(
        self, evidence: Evidence, target: int, cuts: Floats, is_precise: bool = False
    ) -> Floats:
        return self._mixture.predict_proba(evidence.codes, target)

    def impute(self, evidence: Evidence, variables: Sequence[int]) -> Evidence:
        return evidence._replace(
            codes=self._mixture.impute_most_probable(evidence.codes, variables)
        )

    def sample_missing(self, evidence: Evidence, seed: int) -> Evidence:
        return evidence._replace(codes=self._mixture.sample_missing(evidence.codes, seed))

    def sample(self, row_count: int, seed: int) -> Evidence:
        return Evidence(self._mixture.sample(row_count, seed), np.empty((0, row_count)))

    def draw_answers(
        self, evidence: Evidence, target: int, cuts: Floats, draws: int, seed: int
    ) -> Floats:
        return self._mixture.draw_answers(evidence.codes, target, draws, seed)
