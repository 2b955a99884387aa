"""The posterior distribution of a treatment's average effect on an outcome."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnlearn_map.core.arrays import Floats
from bnlearn_map.graphs.dag import Dag, Family, is_ancestor
from bnlearn_map.predictor.causal.intervention import CausalMixture
from bnlearn_map.predictor.causal.simulation import Simulator
from bnlearn_map.predictor.cpds.regression import GaussianCpd
from bnlearn_map.predictor.evidence_sets import Condition
from bnlearn_map.predictor.resampling import resample_indices

_PARAMETER_DRAWS = 400
_MEAN_POINTS = 2**14
"""The networks share both numbers in proportion to their weights."""
_MIN_POINTS = 128
_MAX_NETWORKS = 40
_MAX_CELLS_PER_BATCH = 2**21

_Network: TypeAlias = tuple[tuple[Family, ...], bool]
"""The families that bear on the effect, and whether they hold a directed path."""


class EffectQuestion(NamedTuple):
    treatment: int
    cells: tuple[float, float]
    """The control and the treated state, or number."""
    outcome: int
    given: Mapping[int, Condition]


class EffectPosterior(NamedTuple):
    """An output is a numeric outcome's mean, or the probability of a state."""

    mean: Floats
    draws: Floats
    """(draws, outputs)"""
    weights: Floats
    path_probability: float

    def compute_quantiles(self, levels: Floats) -> Floats:
        """Shaped (levels, outputs)."""
        return np.quantile(self.draws, levels, axis=0, weights=self.weights, method="inverted_cdf")

    def shift_mean(self, mean: Floats) -> "EffectPosterior":
        """The same with an exact `mean`. Networks with no effect have no error to remove."""
        has_effect = np.asarray(self.draws.any(axis=1))
        if not has_effect.any():
            return self
        shift = (mean - self.mean) / max(self.weights[has_effect].sum(), 1e-9)
        return self._replace(mean=mean, draws=self.draws + has_effect[:, None] * shift)


def simulate_effect(
    mixture: CausalMixture, question: EffectQuestion, output_count: int, seed: int
) -> EffectPosterior:
    treatment, _, outcome, given = question
    weights_by_network: dict[_Network, float] = defaultdict(float)
    for dag, weight in zip(mixture.dags, mixture.weights, strict=True):
        has_path = is_ancestor(dag, treatment, [outcome])
        families = _list_relevant_families(dag, question) if has_path or given else ()
        weights_by_network[families, has_path] += weight
    networks = _thin_networks(weights_by_network, False) | _thin_networks(weights_by_network, True)

    cpd, cells = mixture.cpds[treatment, mixture.dags[0][treatment]], np.array(question.cells)
    positions = cpd.scale.compute_positions(cells) if isinstance(cpd, GaussianCpd) else cells
    estimator = _Estimator(Simulator(mixture.cpds, seed), question, positions, output_count)
    results = [estimator.estimate_network(families, w) for (families, _), w in networks.items()]
    means, draws, log_likelihoods = zip(*results, strict=True)
    logs = np.log(list(networks.values())) + log_likelihoods
    weights = np.exp(logs - np.logaddexp.reduce(logs))
    counts = np.array([len(own) for own in draws])
    return EffectPosterior(
        weights @ np.array(means),
        np.concatenate(draws),
        np.repeat(weights / counts, counts),
        min(float(weights @ [has_path for _, has_path in networks]), 1.0),
    )


def _list_relevant_families(dag: Dag, question: EffectQuestion) -> tuple[Family, ...]:
    """Those of the outcome, the given variables and their ancestors, in topological order."""
    families: dict[int, tuple[int, ...]] = {}
    stack = [question.outcome, *question.given]
    while stack:
        parents = dag[stack[-1]]
        if pending := [p for p in parents if p not in families and p != question.treatment]:
            stack += pending
        else:
            families.setdefault(stack.pop(), parents)
    return tuple(families.items())


def _thin_networks(weights: Mapping[_Network, float], has_path: bool) -> dict[_Network, float]:
    """Those with a path, or those without. Systematic resampling keeps their total weight."""
    networks = [network for network, w in weights.items() if network[1] == has_path and w > 0]
    own = np.array([weights[network] for network in networks])
    if len(own) > _MAX_NETWORKS:
        chosen = resample_indices(own, _MAX_NETWORKS)
        own = own.sum() / _MAX_NETWORKS * np.bincount(chosen, minlength=len(own))
    return {network: w for network, w in zip(networks, own.tolist(), strict=True) if w > 0}


class _Estimator(NamedTuple):
    simulator: Simulator
    question: EffectQuestion
    positions: Any
    output_count: int

    def estimate_network(
        self, families: tuple[Family, ...], weight: float
    ) -> tuple[Floats, Floats, float]:
        """The effect under the fitted parameters and under drawn ones, and log P(given)."""
        if not families:
            return np.zeros(self.output_count), np.zeros((1, self.output_count)), 0.0
        draw_count = int(np.ceil(weight * _PARAMETER_DRAWS))
        step = max(1, _MAX_CELLS_PER_BATCH // (_MIN_POINTS * (self.output_count + len(families))))
        deviations = []
        for start in range(0, draw_count, step):
            count = min(step, draw_count - start)
            effects, log_likelihood = self._simulate_effects(families, _MIN_POINTS, count)
            deviations.append(effects[1:] - effects[0] if len(effects) > 1 else 0 * effects)
        if (point_count := int(weight * _MEAN_POINTS)) > 4 * _MIN_POINTS:
            effects, log_likelihood = self._simulate_effects(families, point_count, 0)
        return effects[0], effects[0] + np.concatenate(deviations), log_likelihood

    def _simulate_effects(
        self, families: tuple[Family, ...], point_count: int, draw_count: int
    ) -> tuple[Floats, float]:
        """Effects shaped (1 + draws, outputs), and the log likelihood of the given cells."""
        treatment, _, outcome, given = self.question
        affected = {treatment}
        for child, parents in families:
            if not affected.isdisjoint(parents):
                affected.add(child)
        inputs = {treatment: self.positions[:, None, None]}
        result = self.simulator.simulate_network(
            families, [outcome], point_count, inputs, given, affected, draw_count
        )
        logs, outputs = result.log_weights, result.outputs[outcome]
        peaks = logs.max(axis=2, keepdims=True)
        weights = np.exp(logs - peaks)
        totals = weights.mean(axis=2, keepdims=True)
        means = (outputs * (weights / totals)[..., None]).mean(axis=2)
        return means[-1] - means[0], float((peaks + np.log(totals))[:, 0].mean())
