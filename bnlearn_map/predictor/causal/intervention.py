"""The mixture of networks that an intervention leaves: the truncated factorisation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnlearn_map.core.arrays import Ints
from bnlearn_map.graphs.dag import Dag, Edge, Family
from bnlearn_map.graphs.members import fix_edges, split_class
from bnlearn_map.graphs.pdag import Pdag
from bnlearn_map.predictor.causal.reversal import derive_cpd
from bnlearn_map.predictor.cpds.interpolation import interpolate
from bnlearn_map.predictor.cpds.regression import Cpd, Cpds, GaussianCpd, SoftmaxCpd
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.predictor.predictor import Predictor, create_predictor

_NEGLIGIBLE = 1e-18
_MIN_MEMBERS, _MAX_MEMBERS = 32, 256
"""The limit on the members that stand for a class grows with its weight."""


class WeightedClass(NamedTuple):
    dag: Dag
    undecided: frozenset[Edge]
    weight: float


class CausalMixture(NamedTuple):
    """DAGs whose arrows are read as causes."""

    dags: list[Dag]
    weights: list[float]
    cpds: dict[Family, Cpd]

    def create_predictor(
        self, n_states: Ints, cells: Mapping[int, float], n_jobs: int, is_constant: bool = False
    ) -> Predictor:
        """The variables in `cells` lose their parents, and get one CPD in all networks.

        With `is_constant`, that CPD always gives the cell. Otherwise it is diffuse, and the
        caller gives the cell as evidence, which then favours no network.
        """
        cpds = dict(self.cpds)
        for variable, cell in cells.items():
            template = self.cpds[variable, self.dags[0][variable]]
            cpds[variable, ()] = _create_root(template, n_states, cell if is_constant else None)
        dags = [cut_parents(dag, cells) for dag in self.dags]
        return create_predictor(n_states, dags, self.weights, cpds, n_jobs)


def expand_classes(
    classes: Sequence[WeightedClass], cpds: Cpds, variables: Collection[int]
) -> CausalMixture:
    """Spread each class's weight uniformly over its members, for interventions on `variables`."""
    mixture = CausalMixture([], [], dict(cpds))
    for dag, undecided, weight in classes:
        structure = Pdag(dag, undecided, 0)
        # With missing values, the fitted CPD type can differ from the scored one.
        if softmax_edges := [
            edge for edge in undecided if any(isinstance(cpds[v, dag[v]], SoftmaxCpd) for v in edge)
        ]:
            structure = fix_edges(structure, softmax_edges)
        max_count = max(_MIN_MEMBERS, round(weight * _MAX_MEMBERS))
        for member, fraction in split_class(structure, variables, max_count):
            for family in enumerate(member):
                if family not in mixture.cpds:
                    mixture.cpds[family] = derive_cpd(family, dag, cpds)
            mixture.dags.append(member)
            mixture.weights.append(weight * fraction)
    return mixture


def cut_parents(dag: Dag, variables: Collection[int]) -> Dag:
    return tuple(() if child in variables else parents for child, parents in enumerate(dag))


def _create_root(template: Cpd, n_states: Ints, cell: float | None) -> Cpd:
    if isinstance(template, GaussianCpd):
        scale = template.scale
        latent = interpolate(np.array([cell or 0.0]), scale.values, scale.latents)
        return replace(
            template,
            parents=(),
            intercepts=np.zeros(1) if cell is None else latent,
            coefficients=np.zeros((0, 1)),
            information=np.array([1 / _NEGLIGIBLE]),
            prior_precisions=np.zeros(0),
            noise=np.array([[1.0, 0.0, 1.0 if cell is None else _NEGLIGIBLE**0.5]]),
        )
    size = int(n_states[template.child])
    probabilities = np.full(size, 1 / size) if cell is None else np.arange(size) == cell
    return ConditionalTable(
        child=template.child,
        parents=(),
        shape=(size,),
        configurations=np.zeros((1, 0), np.int16),
        counts=probabilities[None] / _NEGLIGIBLE,
        concentration=_NEGLIGIBLE,
        marginal_exponent=0.0,
        parent_exponent=0.0,
        base_measure=np.ones(size),
    )
