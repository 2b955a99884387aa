"""A weighted mixture of networks, and the queries on its joint distribution."""

import warnings
from collections.abc import Sequence

import numpy as np

from bnlearn_map.core.arrays import MISSING, Codes, Floats, Int32s, Ints
from bnlearn_map.predictor.inference.distributions import compute_log_sum_exp
from bnlearn_map.predictor.inference.observed import compute_observed_logs
from bnlearn_map.predictor.inference.solver import Solver, take_rows
from bnlearn_map.predictor.inference.task import AVERAGE, DRAW_MISSING, DRAW_TABLES, Block
from bnlearn_map.scoring.dataset import group_equal_rows

_MAX_SAMPLED_ANSWERS = 100


class SamplingWarning(UserWarning):
    """An answer was estimated, because exact variable elimination would need too many cells."""


class Mixture(Solver):
    """P(row) = Σ weight · P(row | network).

    Codes may be MISSING, and UNSEEN, which only `log_likelihood` distinguishes from MISSING.
    """

    def log_likelihood(self, codes: Codes) -> Floats:
        """The log probability of each row's observed cells."""
        codes, group_indices = self._deduplicate_rows(codes)
        result, variances = np.zeros((2, codes.shape[1]))
        has_missing = (codes == MISSING).any(axis=0)

        def process_observed_rows(rows: Ints) -> int:
            result[rows] = compute_log_sum_exp(self._compute_log_joint(take_rows(codes, rows)))
            return len(rows)

        def store_block(rows: Ints, block: Block) -> None:
            result[rows], variances[rows] = compute_log_sum_exp(block.logs), block.variances

        self._map_blocks(process_observed_rows, np.flatnonzero(~has_missing))
        if has_missing.any():
            self._run_task(
                self._create_task(AVERAGE), codes, np.flatnonzero(has_missing), store_block
            )
        _warn_if_sampled(variances[group_indices], "log likelihood", 1.0)
        return result[group_indices]

    def predict_proba(self, codes: Codes, target: int) -> Floats:
        """Shaped (rows, states): the target's distribution given each row's other cells."""
        codes = _mask_unseen(codes)
        codes[target] = MISSING
        codes, group_indices = self._deduplicate_rows(codes, target)
        result = np.empty((codes.shape[1], self._n_states[target]))
        variances = np.zeros(codes.shape[1])
        has_missing = (codes == MISSING).sum(axis=0) > 1
        sparse = self._tables.sparse
        has_target = np.logical_or.reduceat(sparse.scopes == target, sparse.scope_offsets[:-1])
        target_families, other_families = np.flatnonzero(has_target), np.flatnonzero(~has_target)

        def process_observed_rows(rows: Ints) -> int:
            block = take_rows(codes, rows)
            rest = self._compute_log_joint(
                block, other_families if len(self._dags) > 1 else other_families[:0]
            )
            logs: Floats = np.empty((self._n_states[target], len(rows)))
            for state in range(len(logs)):
                block[target] = state
                logs[state] = compute_log_sum_exp(
                    rest
                    + compute_observed_logs(
                        self._tables, self._runs, target_families, block, len(self._dags)
                    )
                )
            result[rows] = np.exp(logs - compute_log_sum_exp(logs)).T
            return len(rows)

        def store_block(rows: Ints, block: Block) -> None:
            result[rows], variances[rows] = block.answers, block.variances

        self._map_blocks(process_observed_rows, np.flatnonzero(~has_missing))
        if has_missing.any():
            self._run_task(
                self._create_task(AVERAGE, [target]),
                codes,
                np.flatnonzero(has_missing),
                store_block,
            )
        _warn_if_sampled(variances[group_indices], "probability", 0.5)
        return result[group_indices]

    def impute_most_probable(self, codes: Codes, columns: Sequence[int]) -> Codes:
        """The rows, with each missing cell of `columns` at its most probable state."""
        codes, group_indices = self._deduplicate_rows(_mask_unseen(codes))
        result, variances = codes.copy(), np.zeros(codes.shape[1])
        task = self._create_task(AVERAGE, columns)

        def store_block(rows: Ints, block: Block) -> None:
            variances[rows] = block.variances
            for column in columns:
                start = task.query_offsets[column]
                best = find_most_probable_state(
                    block.answers[:, start : start + self._n_states[column]]
                )
                result[column, rows] = np.where(block.codes[column] < 0, best, block.codes[column])

        self._run_task(
            task, codes, np.flatnonzero((codes[list(columns)] < 0).any(axis=0)), store_block
        )
        _warn_if_sampled(variances[group_indices], "probability", 0.5)
        return result[:, group_indices]

    def sample_missing(self, codes: Codes, seed: int) -> Codes:
        """The rows, with each one's missing values drawn jointly given the rest.

        A row's draw depends on the seed, its cells and its position. Where elimination would be
        slow, the draw comes from a few Gibbs sweeps and is approximate.
        """
        codes = _mask_unseen(codes)
        rows = np.flatnonzero((codes == MISSING).any(axis=0))
        network_indices = np.zeros(codes.shape[1], np.int64)
        if len(self._dags) > 1:
            uniform_variates = np.random.default_rng(seed).random(len(network_indices))

            def store_networks(rows: Ints, block: Block) -> None:
                network_indices[rows] = _sample_networks(block.logs, uniform_variates[rows])

            self._run_task(self._create_task(AVERAGE), codes, rows, store_networks)
        return self._draw_missing(codes, rows, network_indices, seed)

    def sample(self, n_rows: int, seed: int) -> Codes:
        network_indices = np.random.default_rng(seed).choice(
            len(self._dags), n_rows, p=self._weights
        )
        codes = np.full((len(self._n_states), n_rows), MISSING, np.int16)
        return self._draw_missing(codes, np.arange(n_rows), network_indices, seed)

    def draw_answers(self, row: Codes, target: int, draws: int, seed: int) -> Floats:
        """Shaped (draws, states): P(target | row) under networks and tables drawn given the row.

        Given a completion of the row, the tables' posterior is again Dirichlet. So a network is
        drawn, then a completion, then tables, and the draws need no weights. Where each
        answer has to be sampled, which is slow, fewer are returned.
        """
        row = _mask_unseen(row)
        row[target] = MISSING
        uniform_variates = np.random.default_rng(seed).random(draws)
        network_indices, rows = np.zeros(draws, np.int64), np.arange(draws)
        answers: Floats = np.empty((draws, self._n_states[target]))
        mean, variances = np.empty(answers.shape[1:]), np.zeros(draws)

        def store_networks(_: Ints, block: Block) -> None:
            network_indices[:], mean[:] = (
                _sample_networks(block.logs, uniform_variates),
                block.answers[0],
            )

        def store_block(rows: Ints, block: Block) -> None:
            answers[rows], variances[rows] = block.answers, block.variances

        self._run_task(self._create_task(AVERAGE, [target]), row, rows[:1], store_networks)
        codes = np.repeat(row, draws, axis=1)
        task = self._create_task(DRAW_TABLES, [target], seed)
        for part in np.split(rows, [_MAX_SAMPLED_ANSWERS]):
            self._run_task(
                task,
                codes,
                part,
                store_block,
                network_indices,
                self._draw_missing(codes, part, network_indices, seed),
            )
            if variances.any():  # the draws share their few particles, and so much of their error
                done = answers[: part[-1] + 1]
                return np.asarray(done - done.mean(axis=0) + mean).clip(0, 1)
        return answers

    def _deduplicate_rows(
        self, codes: Codes, target: int = MISSING
    ) -> tuple[Codes, Int32s | slice]:
        """The distinct rows and each row's index among them, where deduplication saves time."""
        missing_count = np.count_nonzero(codes == MISSING) - (target != MISSING) * codes.shape[1]
        if len(self._dags) > 1 or missing_count:
            start_indices, _, _, group_indices = group_equal_rows(np.ascontiguousarray(codes))
            if len(start_indices) < len(group_indices):
                return take_rows(codes, start_indices), group_indices
        return codes, slice(None)

    def _draw_missing(self, codes: Codes, rows: Ints, network_indices: Ints, seed: int) -> Codes:
        result = codes.copy()

        def store_block(rows: Ints, block: Block) -> None:
            result[:, rows] = block.imputed

        self._run_task(
            self._create_task(DRAW_MISSING, seed=seed), codes, rows, store_block, network_indices
        )
        return result


def find_most_probable_state(probabilities: Floats) -> Ints:
    """For each row. States that differ only by rounding tie, and the first of them wins."""
    tied = probabilities >= probabilities.max(axis=1, keepdims=True) * (1 - 1e-10)
    return np.asarray(tied.argmax(axis=1))


def _mask_unseen(codes: Codes) -> Codes:
    return np.asarray(np.maximum(codes, MISSING), np.int16)


def _sample_networks(logs: Floats, uniform_variates: Floats) -> Ints:
    """For each uniform variate, a network in proportion to exp(logs)."""
    cumulative = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
    return np.asarray((cumulative < uniform_variates * cumulative[-1]).sum(axis=0))


def _warn_if_sampled(variances: Floats, quantity: str, scale: float) -> None:
    sampled = variances[variances > 0]
    if len(sampled):
        errors = scale * np.sqrt(sampled)
        warnings.warn(
            f"{len(sampled):,} of {len(variances):,} rows have too many missing values for "
            f"exact inference, so they were sampled. The standard error of a {quantity} is about "
            f"{np.median(errors):.2g}, and {errors.max():.2g} in the worst row.",
            SamplingWarning,
            stacklevel=5,
        )
