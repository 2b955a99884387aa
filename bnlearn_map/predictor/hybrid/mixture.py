"""The queries on a mixture of networks that have numeric variables."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from bnlearn_map.core.arrays import MISSING, Floats
from bnlearn_map.predictor.evidence import Evidence
from bnlearn_map.predictor.hybrid.solver import Budget, Draws, HybridSolver
from bnlearn_map.predictor.mixture import find_most_probable_state
from bnlearn_map.predictor.resampling import resample_indices

DEFAULT_BUDGET = Budget(32, 256, 16)
"""For likelihoods, the probabilities of states, and imputed cells."""
MEAN_BUDGET = Budget(32, 128, 8, 64)
"""For a target's mean, whose error need only be small beside the target's own noise."""
QUANTILE_BUDGET = Budget(256, 1024, 32)
QUERY_BUDGET = Budget(4096, 2**15, 1024)
_IMPUTATION_BUDGET = Budget(128, 32, 8)
"""For one random draw a row."""
_PARAMETER_DRAW_BUDGET = Budget(256, 256, 1)
_MAX_PARAMETER_DRAWS = 400
_CELLS_PER_SAMPLE_BLOCK = 2**20
_ENUMERATED_CELLS = 2**21
_MIN_BIN_PROBABILITY = 1e-12


class HybridMixture(HybridSolver):
    """It implements `Predictor`, and adds the means and quantiles of numeric variables."""

    def log_likelihood(self, evidence: Evidence, budget: Budget = DEFAULT_BUDGET) -> Floats:
        return self._summarize_draws(evidence, [], budget, 1, lambda d: d.log_likelihoods[:, None])[
            :, 0
        ]

    def predict_proba(
        self, evidence: Evidence, target: int, cuts: Floats, is_precise: bool = False
    ) -> Floats:
        budget = QUANTILE_BUDGET if target in self.scales else DEFAULT_BUDGET
        return self._predict_jointly(
            evidence, target, cuts, QUERY_BUDGET if is_precise else budget
        )[0]

    def predict_mean(self, evidence: Evidence, target: int, budget: Budget = MEAN_BUDGET) -> Floats:
        scale, evidence = self.scales[target], evidence.hide_unseen().hide_variables([target])

        def compute_means(draws: Draws) -> Floats:
            values = scale.clip_predictions(scale.compute_values(draws.latents[:, 0]))
            return np.asarray(np.vecdot(values, draws.weights))[:, None]

        return self._summarize_draws(evidence, [target], budget, 1, compute_means)[:, 0]

    def predict_quantiles(
        self, evidence: Evidence, target: int, levels: Floats, budget: Budget = QUANTILE_BUDGET
    ) -> Floats:
        """Shaped (rows, levels)."""
        scale, evidence = self.scales[target], evidence.hide_unseen().hide_variables([target])

        def compute_quantiles(draws: Draws) -> Floats:
            pairs = zip(*_compute_cdfs(draws), strict=True)
            return np.array([np.interp(levels, cdf, latents) for latents, cdf in pairs])

        latents = self._summarize_draws(evidence, [target], budget, len(levels), compute_quantiles)
        return scale.clip_predictions(scale.compute_values(latents))

    def impute(self, evidence: Evidence, variables: Sequence[int]) -> Evidence:
        """A numeric cell gets its mean, or a point mass that is more probable than not."""

        def select_cells(draws: Draws) -> Floats:
            cells = np.zeros(draws.latents.shape[:2])
            for index, rows in enumerate(map(np.flatnonzero, draws.is_unknown.T)):
                latents, weights = draws.latents[rows, index], draws.weights[rows]
                cells[rows, index] = self._estimate_cells(variables[index], latents, weights)
            return cells

        return self._fill_cells(evidence, variables, DEFAULT_BUDGET, select_cells)

    def sample_missing(self, evidence: Evidence, seed: int) -> Evidence:
        variables = range(len(self._n_states))
        uniform_variates = np.random.default_rng(seed).random(len(evidence.codes.T))

        def select_cells(draws: Draws) -> Floats:
            rows, cumulative = np.arange(len(draws.weights)), draws.weights.cumsum(axis=1)
            levels = uniform_variates[draws.rows, None] * cumulative[:, -1:]
            latents = draws.latents[rows, :, (cumulative < levels).sum(axis=1)]
            return self._convert_latents(latents.T).T

        return self._fill_cells(evidence, variables, _IMPUTATION_BUDGET, select_cells, seed)

    def sample(self, row_count: int, seed: int) -> Evidence:
        rng, cells = np.random.default_rng(seed), np.empty((len(self._n_states), row_count))
        step = max(1, _CELLS_PER_SAMPLE_BLOCK // max(len(cells), self._n_states.max()))
        # A network's rows are drawn together, which fills the SIMD lanes, and are then shuffled.
        networks = np.repeat(np.arange(len(self._dags)), rng.multinomial(row_count, self._weights))
        rows = rng.permutation(row_count)
        for start in range(0, row_count, step):
            latents = self.draw_forward(networks[start : start + step], rng)
            cells[:, rows[start : start + step]] = self._convert_latents(latents)
        first_numeric = len(cells) - len(self.scales)
        codes = np.full(cells.shape, MISSING, np.int16)
        codes[:first_numeric] = cells[:first_numeric]
        return Evidence(codes, cells[first_numeric:])

    def draw_answers(
        self, evidence: Evidence, target: int, cuts: Floats, draws: int, seed: int
    ) -> Floats:
        """Networks and parameters are drawn, and then resampled by the evidence's likelihood."""
        rng, count = np.random.default_rng(seed), min(draws, _MAX_PARAMETER_DRAWS)
        # The marginal of a known variable that never has parents, such as a lagged copy, affects
        # neither the answer nor the networks' weights. Drawing it would only perturb the latter.
        is_known = ~evidence.hide_unseen().find_unknown_cells()
        roots = {v for v in np.flatnonzero(is_known).tolist() if not any(d[v] for d in self._dags)}
        results = [
            network._predict_jointly(evidence, target, cuts, _PARAMETER_DRAW_BUDGET)
            for network in (self.draw_network(rng, roots) for _ in range(count))
        ]
        answers, logs = (np.concatenate(parts) for parts in zip(*results, strict=True))
        return np.asarray(answers[resample_indices(np.exp(logs - logs.max()), draws)])

    def draw_network(
        self, rng: np.random.Generator, fixed: Collection[int] = ()
    ) -> "HybridMixture":
        """One network by its weight, with parameters drawn for the children not in `fixed`."""
        dag = self._dags[rng.choice(len(self._dags), p=self._weights)]
        cpds = {family: self._cpds[family] for family in enumerate(dag)}
        cpds |= {f: cpd.draw_parameters(rng) for f, cpd in cpds.items() if f[0] not in fixed}
        network = HybridMixture(self._n_states, [dag], [1.0], cpds, n_jobs=1)
        network._variates = self._variates
        return network

    def _predict_jointly(
        self, evidence: Evidence, target: int, cuts: Floats, budget: Budget
    ) -> tuple[Floats, Floats]:
        """The target's probabilities, and the log likelihood of the other cells."""
        evidence = evidence.hide_unseen().hide_variables([target])
        if target in self.scales:
            thresholds = self.scales[target].compute_thresholds(cuts)

            def compute_bins(draws: Draws) -> Floats:
                pairs = zip(*_compute_cdfs(draws), strict=True)
                below = [np.interp(thresholds, latents, cdf, 0, 1) for latents, cdf in pairs]
                bins = np.diff(below, prepend=0, append=1).clip(min=_MIN_BIN_PROBABILITY)
                return np.column_stack([bins / bins.sum(axis=1)[:, None], draws.log_likelihoods])

            results = self._summarize_draws(evidence, [target], budget, len(cuts) + 2, compute_bins)
            return results[:, :-1], results[:, -1]
        # Enumerating the target leaves no state at probability 0, and one unknown fewer.
        row_count, size = evidence.codes.shape[1], self._n_states[target]
        logs = np.empty((row_count, size))
        step = _ENUMERATED_CELLS // len(self._n_states)
        for start in range(0, logs.size, step):
            cells = np.arange(start, min(start + step, logs.size))
            completed = evidence.take_rows(cells // size)
            completed.codes[target] = cells % size
            logs.flat[cells] = self.log_likelihood(completed, budget)
        totals = np.logaddexp.reduce(logs, axis=1)
        probabilities = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(min=-700))
        return probabilities / probabilities.sum(axis=1, keepdims=True), totals

    def _summarize_draws(
        self,
        evidence: Evidence,
        variables: Sequence[int],
        budget: Budget,
        width: int,
        summarize: Callable[[Draws], Floats],
        seed: int | None = None,
    ) -> Floats:
        results = np.empty((evidence.codes.shape[1], width))

        def store_block(draws: Draws) -> None:
            results[draws.rows] = summarize(draws)

        self.map_draws(evidence, variables, budget, store_block, seed)
        return results

    def _fill_cells(
        self,
        evidence: Evidence,
        variables: Sequence[int],
        budget: Budget,
        select_cells: Callable[[Draws], Floats],
        seed: int | None = None,
    ) -> Evidence:
        evidence, first = evidence.hide_unseen(), evidence.first_numeric
        codes, values = evidence.codes.copy(), evidence.values.copy()
        is_unknown = evidence.find_unknown_cells()[list(variables)]
        rows = np.flatnonzero(is_unknown.any(axis=0))
        cells = self._summarize_draws(
            evidence.take_rows(rows), variables, budget, len(variables), select_cells, seed
        )
        for variable, own, is_filled in zip(variables, cells.T, is_unknown[:, rows], strict=True):
            column = codes[variable] if variable < first else values[variable - first]
            column[rows[is_filled]] = own[is_filled]
        return Evidence(codes, values)

    def _estimate_cells(self, variable: int, latents: Floats, weights: Floats) -> Floats:
        if variable not in self.scales:
            size, row_count = self._n_states[variable], len(latents)
            cells = latents.astype(np.int64) + size * np.arange(row_count)[:, None]
            totals = np.bincount(cells.ravel(), weights.ravel(), row_count * size)
            return find_most_probable_state(totals.reshape(-1, size).astype(float)).astype(
                np.float64
            )
        scale = self.scales[variable]
        values = scale.clip_predictions(scale.compute_values(latents))
        estimates = np.vecdot(values, weights)
        for mass in scale.point_masses:
            estimates[np.vecdot(values == mass, weights) > 0.5] = mass
        return scale.restrict_to_support(estimates)

    def _convert_latents(self, latents: Floats) -> Floats:
        """Shaped (variables, rows): states, and the values that would be recorded."""
        for variable, scale in self.scales.items():
            latents[variable] = scale.compute_observations(latents[variable])
        return latents


def _compute_cdfs(draws: Draws) -> tuple[Floats, Floats]:
    """The first variable's sorted latent values, and the cumulative weight at their middles."""
    order = np.argsort(draws.latents[:, 0], axis=1, kind="stable")
    weights = np.take_along_axis(draws.weights, order, axis=1)
    latents = np.take_along_axis(draws.latents[:, 0], order, axis=1)
    return latents, weights.cumsum(axis=1) - weights / 2
