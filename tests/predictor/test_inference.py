"""The mixture's answers against the full joint table, on column numbers."""

import itertools
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest

from bnlearn_map.core.arrays import MISSING, UNSEEN
from bnlearn_map.predictor.cpds.fitting import fit_tables
from bnlearn_map.predictor.inference import messages, missing, solver
from bnlearn_map.predictor.mixture import Mixture, SamplingWarning
from bnlearn_map.scoring.categorical.cell_prior import CellPrior
from bnlearn_map.scoring.dataset import build_dataset


def make_random_dag(rng, n_columns, density):
    order = rng.permutation(n_columns).tolist()
    parents = {
        child: tuple(sorted(p for p in order[:index] if rng.random() < density))
        for index, child in enumerate(order)
    }
    return tuple(parents[child] for child in range(n_columns))


def fit_test_tables(codes, n_states, dags, tuned=False, ess=3.0):
    prior = CellPrior(ess, [np.full(size, 1 / size) for size in n_states])
    families = [family for dag in dags for family in enumerate(dag)]
    rows = build_dataset(np.ascontiguousarray(codes, np.int16), n_states, None, None)
    return fit_tables(rows, families, None if tuned else prior)


class Example:
    """A random small mixture, its joint table, and rows with missing values."""

    def __init__(self, seed, n_networks, n_columns=7, density=0.4, n_rows=40, n_jobs=1):
        rng = np.random.default_rng(seed)
        self.n_states = rng.integers(1 if seed % 3 == 2 else 2, 4, n_columns)
        common = rng.random(60)
        noise = rng.random((n_columns, 60))
        make_training_codes = (
            np.where(noise < 0.5, common, rng.random(noise.shape)).T * self.n_states
        ).T
        self.dags = [make_random_dag(rng, n_columns, density)]
        for _ in range(n_networks - 1):
            near = list(self.dags[-1])
            child = rng.integers(n_columns)
            near[child] = near[child][1:]
            far = make_random_dag(rng, n_columns, density)
            self.dags.append(tuple(near) if rng.random() < 0.6 else far)
        self.weights = rng.dirichlet(np.ones(n_networks))
        self.tables = fit_test_tables(
            make_training_codes, self.n_states, self.dags, tuned=seed % 2 == 1
        )
        self.mixture = Mixture(self.n_states, self.dags, self.weights, self.tables, n_jobs)
        self.joint = sum(
            w * self.compute_joint(d) for d, w in zip(self.dags, self.weights, strict=True)
        )
        self.rows = (rng.random((n_rows, n_columns)) * self.n_states).T.astype(np.int16)
        self.rows[rng.random(self.rows.shape) < np.linspace(-0.2, 1.05, n_rows)] = MISSING

    def compute_joint(self, dag):
        operands = []
        for child, parents in enumerate(dag):
            operands += [self.tables[child, parents].to_dense(), [*parents, child]]
        return np.einsum(*operands, list(range(len(dag))))

    def mask_joint(self, row):
        """The joint table, with 0 wherever it disagrees with the row."""
        cells = tuple(slice(None) if state < 0 else state for state in row)
        table = np.zeros_like(self.joint)
        table[cells] = self.joint[cells]
        return table

    def compute_conditional(self, row, target):
        row = row.copy()
        row[target] = MISSING
        table = np.moveaxis(self.mask_joint(row), target, 0).reshape(self.n_states[target], -1)
        return table.sum(axis=1) / table.sum()

    def compute_conditionals(self, target):
        return np.array([self.compute_conditional(row, target) for row in self.rows.T])

    def compute_log_likelihoods(self):
        return np.log([self.mask_joint(row).sum() for row in self.rows.T])


@pytest.fixture(params=["dense", "sparse"])
def layout(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(solver, "count_dense_cells", lambda table: 0)


@pytest.fixture
def no_shared_messages(monkeypatch):
    monkeypatch.setattr(solver, "_MIN_SHARING_NETWORKS", 10**9)


@pytest.fixture
def always_sample(monkeypatch, no_shared_messages):
    def solve_block(tables, task, block):
        return missing.solve_block(tables, replace(task, max_cells=1), block)

    monkeypatch.setattr(solver, "solve_block", solve_block)


@pytest.mark.parametrize("n_networks", [1, 6])
@pytest.mark.parametrize("seed", range(6))
def test_every_answer_equals_the_joint_table(seed, n_networks, layout):
    example = Example(seed, n_networks)
    rows, columns = example.rows, range(len(example.n_states))
    assert example.joint.sum() == pytest.approx(1)
    assert np.allclose(
        example.mixture.log_likelihood(rows), example.compute_log_likelihoods(), 0, 1e-10
    )
    filled = example.mixture.impute_most_probable(rows, columns)
    assert (filled[rows >= 0] == rows[rows >= 0]).all()
    for target in columns:
        expected = example.compute_conditionals(target)
        assert np.allclose(example.mixture.predict_proba(rows, target), expected, 1e-9, 0)
        is_missing = rows[target] == MISSING
        assert np.allclose(
            expected[is_missing, filled[target, is_missing]], expected[is_missing].max(axis=1)
        )


def assert_drawn_from(codes, table):
    counts = np.bincount(np.ravel_multi_index(codes, table.shape), minlength=table.size)
    expected = table.ravel() / table.sum() * codes.shape[1]
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 2 * (expected > 0)).all()


@pytest.mark.parametrize("n_networks", [1, 4])
def test_draws_follow_the_joint_table(n_networks, layout):
    example = Example(0, n_networks, n_columns=5, density=0.6, n_rows=8)
    assert_drawn_from(example.mixture.sample(40_000, seed=1), example.joint)
    for row in example.rows.T:
        drawn = example.mixture.sample_missing(np.repeat(row[:, None], 10_000, axis=1), seed=2)
        assert_drawn_from(drawn, example.mask_joint(row))


def test_a_row_does_not_depend_on_threads_or_other_rows():
    one, three = (Example(1, 60, n_rows=3000, n_jobs=n_jobs) for n_jobs in (1, 3))
    for run_query in (Mixture.log_likelihood, lambda model, rows: model.predict_proba(rows, 2)):
        together = run_query(one.mixture, one.rows)
        assert np.array_equal(together, run_query(three.mixture, one.rows))
        for row in (0, 1500, 2999):
            assert np.array_equal(together[[row]], run_query(one.mixture, one.rows[:, [row]]))
    drawn = one.mixture.sample_missing(one.rows, 5)
    assert np.array_equal(drawn, three.mixture.sample_missing(one.rows, 5))
    assert not np.array_equal(drawn, one.mixture.sample_missing(one.rows, 6))


def test_rows_unfinished_by_the_kernel_are_retried(monkeypatch, no_shared_messages):
    example = Example(0, 3)
    monkeypatch.setattr(solver, "solve_block", lambda *args: min(missing.solve_block(*args), 3))
    assert np.allclose(
        example.mixture.log_likelihood(example.rows), example.compute_log_likelihoods()
    )


@pytest.mark.parametrize("n_networks", [1, 5])
def test_sampling_is_within_the_error_that_it_reports(n_networks, layout, always_sample):
    example = Example(0, n_networks, n_rows=15)
    with pytest.warns(SamplingWarning, match=r"error of a probability is about 0\.0") as caught:
        sampled = example.mixture.predict_proba(example.rows, 1)
    assert len(caught) == 1
    assert np.abs(sampled - example.compute_conditionals(1)).max() < 0.05
    with pytest.warns(SamplingWarning, match="log likelihood"):
        logs = example.mixture.log_likelihood(example.rows)
        alone = example.mixture.log_likelihood(example.rows[:, [9]])
    assert np.abs(logs - example.compute_log_likelihoods()).max() < 0.12
    assert alone[0] == logs[9]


def test_gibbs_draws_are_close_and_silent(always_sample):
    example = Example(0, 1, n_columns=5, density=0.6)
    row = np.array([MISSING, 0, MISSING, MISSING, 1], np.int16)
    with warnings.catch_warnings(action="error"):
        drawn = example.mixture.sample_missing(np.repeat(row[:, None], 5000, axis=1), 0)
    for column in (0, 2, 3):
        frequencies = np.bincount(drawn[column]) / 5000
        assert np.abs(frequencies - example.compute_conditional(row, column)).max() < 0.04


def test_a_dense_graph_is_sampled():
    rng = np.random.default_rng(0)
    pairs = list(itertools.combinations(range(24), 2))
    dag = ((),) * 24 + tuple(pairs)
    n_states = np.full(len(dag), 2)
    tables = fit_test_tables(rng.integers(0, 2, (len(dag), 400)), n_states, [dag])
    row = np.array([MISSING] * 24 + [0] * len(pairs), np.int16)[:, None]
    with pytest.warns(SamplingWarning, match="1 of 1 rows"):
        answer = Mixture(n_states, [dag], [1], tables).predict_proba(row, 0)
    assert answer.sum() == pytest.approx(1)


def test_a_thousand_columns_do_not_underflow():
    n_states = np.full(1001, 2)
    star, chain = ((),) + ((0,),) * 1000, ((), *((column,) for column in range(1000)))
    tables = fit_test_tables(np.tile(np.arange(200) % 2, (1001, 1)), n_states, [star, chain])
    agree = tables[1, (0,)].to_dense()[0, 0]
    # Half the leaves favour one state by a factor of 1e1000, and the rest undo that.
    row = np.array([MISSING, MISSING] + [0] * 500 + [1] * 499, np.int16)[:, None]
    stars = Mixture(n_states, [star], [1], tables)
    assert stars.predict_proba(row, 0)[0] == pytest.approx([agree, 1 - agree])
    expected = 499 * np.log(agree * (1 - agree)) + np.log(0.5)
    assert stars.log_likelihood(row)[0] == pytest.approx(expected)
    both = Mixture(n_states, [star, chain], [0.5, 0.5], tables)
    with warnings.catch_warnings(action="error"):
        assert both.predict_proba(np.full_like(row, MISSING), 1000)[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("seed", [0, 1])
def test_an_unseen_state_is_unknown_evidence_but_unlikely(seed):
    example = Example(seed, 1)
    dag = example.dags[0]
    for column in range(len(dag)):
        unseen, masked = example.rows.copy(), example.rows.copy()
        unseen[column], masked[column] = UNSEEN, MISSING
        target = (column + 1) % len(dag)
        assert np.array_equal(*(example.mixture.predict_proba(r, target) for r in (unseen, masked)))
        unseen_logs = example.mixture.log_likelihood(unseen)
        assert np.isfinite(unseen_logs).all()
        if not any(column in parents for parents in dag):
            for state in range(example.n_states[column]):
                masked[column] = state
                assert (unseen_logs <= example.mixture.log_likelihood(masked) + 1e-12).all()


def test_an_unseen_state_has_the_probability_of_a_zero_count_cell():
    n_states, dag = np.array([2, 3]), ((), (0,))
    tables = fit_test_tables(np.array([[0, 0, 0, 1, 1], [0, 1, 1, 0, 0]]), n_states, [dag])
    model = Mixture(n_states, [dag], [1], tables)
    logs = model.log_likelihood(
        np.array([[0, 0, MISSING, MISSING], [UNSEEN, 2, UNSEEN, 2]], np.int16)
    )
    assert logs[0::2] == pytest.approx(logs[1::2])


def test_drawn_answers_follow_the_tables_posterior():
    """Against importance sampling of whole tables, for a cause given its effect."""
    rng = np.random.default_rng(0)
    n_states, dag = np.array([2, 2]), ((), (0,))
    tables = fit_test_tables(np.array([[0, 0, 0, 1, 1], [0, 0, 1, 1, 1]]), n_states, [dag], ess=2.0)
    model = Mixture(n_states, [dag], [1], tables)
    drawn = model.draw_answers(np.array([[MISSING], [0]], np.int16), 0, 20_000, seed=0)[:, 0]
    cause = rng.beta(4, 3, 200_000)
    first, second = cause * rng.beta(2.5, 1.5, 200_000), (1 - cause) * rng.beta(0.5, 2.5, 200_000)
    for bound in (0.4, 0.7, 0.9, 0.99):
        expected = np.average(first / (first + second) < bound, weights=first + second)
        assert (drawn < bound).mean() == pytest.approx(expected, abs=0.012)


def test_sampled_answers_are_fewer_and_centred(always_sample):
    example = Example(0, 2)
    drawn = example.mixture.draw_answers(example.rows[:, [25]], 3, 2000, seed=0)
    assert len(drawn) == 100
    assert (
        np.abs(drawn.mean(axis=0) - example.compute_conditional(example.rows[:, 25], 3)).max()
        < 0.05
    )


def test_drawn_answers_average_to_the_answer():
    example = Example(0, 5, n_rows=6)
    for row in example.rows.T:
        drawn = example.mixture.draw_answers(row[:, None], 3, 4000, seed=0)
        assert np.abs(drawn.mean(axis=0) - example.compute_conditional(row, 3)).max() < 0.02


def test_buffers_are_sized_by_the_job():
    example = Example(0, 3)
    example.mixture.log_likelihood(example.rows)  # compiles outside the measurement
    tracemalloc.start()
    example.mixture.log_likelihood(example.rows)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 1_000_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_networks", [1, 4])
def test_growing_the_buffers_changes_no_result(n_networks, monkeypatch, no_shared_messages):
    example = Example(0, n_networks, density=0.7)
    expected_draws = example.mixture.sample_missing(example.rows, 1)
    monkeypatch.setattr(missing, "_INITIAL_CAPACITY", 1)
    assert np.allclose(
        example.mixture.log_likelihood(example.rows), example.compute_log_likelihoods()
    )
    assert np.allclose(
        example.mixture.predict_proba(example.rows, 2), example.compute_conditionals(2)
    )
    assert np.array_equal(example.mixture.sample_missing(example.rows, 1), expected_draws)


def record_solved_rows(monkeypatch):
    solve, solved = solver.solve_with_shared_messages, []

    def solve_and_record(*arguments):
        solved.append(solve(*arguments))
        return solved[-1]

    monkeypatch.setattr(solver, "solve_with_shared_messages", solve_and_record)
    return solved


@pytest.mark.parametrize("is_store_small", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_shared_messages_give_the_joint_tables_answers(seed, is_store_small, monkeypatch):
    if is_store_small:  # so that it is cleared between networks
        allocate = messages.allocate_messages

        def allocate_few(n_states, family_count):
            store = allocate(n_states, family_count)
            return replace(store, keys=store.keys[: 3 * len(n_states)])

        monkeypatch.setattr(
            "bnlearn_map.predictor.inference.buckets.allocate_messages", allocate_few
        )
    example, solved = Example(seed, 40, density=0.3), record_solved_rows(monkeypatch)
    assert np.allclose(
        example.mixture.log_likelihood(example.rows), example.compute_log_likelihoods()
    )
    for target in (0, 6):
        answers = example.mixture.predict_proba(example.rows, target)
        assert np.allclose(answers, example.compute_conditionals(target), rtol=1e-9)
    assert np.concatenate(solved).mean() > 0.8


def test_a_message_that_would_underflow_is_computed_in_logs(monkeypatch):
    """Half of 1,200 children all but rule out one state of the hub, and half the other."""
    codes, n_states = np.tile([0, 1], (1201, 30)), np.full(1201, 2)
    star = ((), *[(0,)] * 1200)
    dags = [(*star[: len(star) - count], *[()] * count) for count in (0, 2, 4, 6)]
    mixture = Mixture(n_states, dags, np.ones(4), fit_test_tables(codes, n_states, dags))
    row, solved = np.append(MISSING, np.tile([0, 1], 600)), record_solved_rows(monkeypatch)
    row[1:3] = MISSING
    assert np.allclose(mixture.predict_proba(row[:, None].astype(np.int16), 0), 0.5)
    assert np.concatenate(solved).tolist() == [False]
