"""Counting and smoothing against plain loops."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest

from bnlearn_map.core.errors import InputError
from bnlearn_map.predictor.cpds import smoothing
from bnlearn_map.predictor.cpds.fitting import fit_tables
from bnlearn_map.predictor.cpds.tables import ConditionalTable
from bnlearn_map.scoring.categorical.cell_prior import CellPrior
from bnlearn_map.scoring.dataset import build_dataset

N_STATES = np.array([2, 3, 4, 1] + [20] * 24)
NARROW = [(0, ()), (1, (0,)), (2, (0, 1, 3)), (3, (2,)), (0, (4, 5))]
WIDE = [(4, (5, 6, 7, 8, 9)), (1, tuple(range(4, 28)))]
UNIFORM_PRIOR = CellPrior(2.0, [np.full(size, 1 / size) for size in N_STATES])


def make_training_codes(n_rows=300):
    rng = np.random.default_rng(0)
    codes = (rng.random((n_rows // 2, len(N_STATES))) ** 2 * N_STATES).T.astype(np.int16)
    codes = np.tile(codes, 2)
    codes[1] = codes[0] + (rng.random(n_rows) < 0.2)
    return codes


def fit_test_tables(
    codes, families, prior=UNIFORM_PRIOR, tuned=False, weights=None, intervened=None, **options
):
    rows = build_dataset(np.ascontiguousarray(codes), N_STATES, weights, intervened)
    return fit_tables(rows, families, None if tuned else prior, **options)


def get_dense_counts(table):
    counts = np.zeros(table.shape)
    for configuration, row in zip(table.configurations, table.counts, strict=True):
        counts[tuple(configuration)] = row
    return counts


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("has_interventions", [False, True])
def test_counts_equal_a_reference_count(weighted, has_interventions):
    codes, rng = make_training_codes(5000), np.random.default_rng(1)
    weights = rng.integers(1, 5, 5000) if weighted else None
    intervened = rng.random(codes.shape) < 0.3 if has_interventions else None
    tables = fit_test_tables(
        codes, NARROW + WIDE, weights=weights, intervened=intervened, imputation_count=2
    )
    for (child, parents), table in tables.items():
        expected_counts = Counter()
        for row, states in enumerate(codes[[*parents, child]].T.tolist()):
            if not (has_interventions and intervened[child, row]):
                expected_counts[tuple(states)] += (weights[row] if weighted else 1) / 2
        actual_counts = {
            (*table.configurations[row].tolist(), state): table.counts[row, state]
            for row, state in zip(*table.counts.nonzero(), strict=True)
        }
        assert actual_counts == +expected_counts
        assert table.configurations.tolist() == sorted(
            map(list, {cell[:-1] for cell in actual_counts})
        )


@pytest.mark.parametrize("observed_only", [False, True])
def test_untuned_tables_are_posterior_means(observed_only):
    rng = np.random.default_rng(2)
    prior = CellPrior(5.0, [rng.dirichlet(np.ones(size)) for size in N_STATES], observed_only)
    for (child, parents), table in fit_test_tables(make_training_codes(), NARROW, prior).items():
        cells = get_dense_counts(table)
        for cell in np.ndindex(table.shape):
            base_measure = math.prod(
                prior.base_measures[p][s] for p, s in zip(parents, cell, strict=False)
            )
            base_measure = 1 / len(table.counts) if observed_only else base_measure
            cells[cell] += 5.0 * base_measure * prior.base_measures[child][cell[-1]]
        assert np.allclose(table.to_dense(), cells / cells.sum(axis=-1, keepdims=True), 1e-12, 0)


def compute_reference_row(counts, configuration, concentration, marginal_exponent, parent_exponent):
    by_state = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + smoothing._STATE_PSEUDO_COUNT
    marginal = by_state / by_state.sum()
    base = marginal**marginal_exponent
    for axis, state in enumerate(configuration):
        pairs = counts.take(state, axis).reshape(-1, len(base)).sum(axis=0)
        base *= (pairs / marginal + smoothing._PARENT_PSEUDO_COUNT) ** parent_exponent
    base = (1 - smoothing.UNIFORM_FRACTION) * base / base.sum() + smoothing.UNIFORM_FRACTION / len(
        base
    )
    row = counts[configuration] + concentration * base
    return row / row.sum()


def test_tuned_tables_follow_their_formula():
    for table in fit_test_tables(make_training_codes(), NARROW, tuned=True).values():
        counts, dense = get_dense_counts(table), table.to_dense()
        assert (dense > 0).all()
        for configuration in np.ndindex(table.shape[:-1]):
            expected = compute_reference_row(
                counts,
                configuration,
                table.concentration,
                table.marginal_exponent,
                table.parent_exponent,
            )
            assert np.allclose(dense[configuration], expected, 1e-10, 0)


def test_tuning_matches_refitting_without_each_row():
    for table in fit_test_tables(make_training_codes(), NARROW[:3], tuned=True).values():
        counts = get_dense_counts(table)
        candidates = list(itertools.product(smoothing._CONCENTRATIONS, smoothing._EXPONENTS))
        logs = np.zeros(len(candidates))
        for cell in zip(*counts.nonzero(), strict=True):
            others = counts.copy()
            others[cell] -= 1
            rows = np.array(
                [compute_reference_row(others, cell[:-1], a, *b) for a, b in candidates]
            )
            logs += smoothing._LIKELIHOOD_EXPONENT * counts[cell] * np.log(rows[:, cell[-1]])
        points = np.array([(math.log(a), *b) for a, b in candidates])
        gaps = points[:, 0] - math.log(smoothing._PRIOR_CONCENTRATION)
        logs -= (gaps / smoothing._LOG_CONCENTRATION_SD) ** 2 / 2
        expected = np.average(points, axis=0, weights=np.exp(logs - logs.max()))
        concentration = table.concentration / smoothing._SELECTION_CORRECTION
        assert [
            math.log(concentration),
            table.marginal_exponent,
            table.parent_exponent,
        ] == pytest.approx(expected, abs=0.02)


def test_tuning_smooths_noise_more_than_a_rule():
    codes = make_training_codes(2000)
    codes[0] = np.random.default_rng(3).integers(0, 2, 2000)
    codes[1] = (codes[4] + codes[5]) % 3
    noise, rule = fit_test_tables(codes, [(0, (4, 5)), (1, (4, 5))], tuned=True).values()
    assert noise.concentration > 10 > 0.5 > rule.concentration


def test_a_table_depends_on_its_own_counts_alone():
    codes, rng = make_training_codes(), np.random.default_rng(4)
    weights, order = rng.integers(1, 9, 300), rng.permutation(300)
    together = fit_test_tables(
        codes, NARROW + WIDE, tuned=True, weights=weights, imputation_count=3, n_jobs=2
    )
    for family, table in together.items():
        alone = fit_test_tables(
            codes[:, order], [family], tuned=True, weights=weights[order], imputation_count=3
        )
        assert alone[family].to_json() == table.to_json()


@pytest.mark.parametrize("tuned", [False, True])
def test_a_column_always_intervened_on_has_a_uniform_table(tuned):
    codes = make_training_codes()
    table = fit_test_tables(codes, [(1, (0,))], tuned=tuned, intervened=np.ones(codes.shape, bool))[
        1, (0,)
    ]
    assert np.allclose(ConditionalTable.from_json(table.to_json(), N_STATES).to_dense(), 1 / 3)


@pytest.mark.parametrize("tuned", [False, True])
def test_json_keeps_every_digit(tuned):
    for table in fit_test_tables(make_training_codes(), NARROW, tuned=tuned).values():
        loaded = ConditionalTable.from_json(json.loads(json.dumps(table.to_json())), N_STATES)
        assert np.array_equal(loaded.to_dense(), table.to_dense())


@pytest.mark.parametrize(
    "edit",
    [
        {"child": 99},
        {"parents": [-1]},
        {"configurations": [[0], [2]]},
        {"configurations": [[1], [0]]},
        {"configurations": [[0]]},
        {"counts": [[1, 2, 3], [1, 2]]},
        {"counts": [[1, 2, 3], [1, 2, -1]]},
        {"counts": None},
        {"strength": 0},
        {"strength": float("nan")},
        {"shares": [0.5]},
    ],
)
def test_a_damaged_table_is_rejected(edit):
    saved = fit_test_tables(make_training_codes(), [(1, (0,))])[1, (0,)].to_json()
    with pytest.raises(InputError, match="A table is damaged"):
        ConditionalTable.from_json(saved | edit, N_STATES)


def test_a_huge_table_holds_only_what_occurred():
    table = fit_test_tables(make_training_codes(), WIDE)[WIDE[1]]
    assert table.counts.size <= 3 * 300
    assert table.n_cells == 3 * 20**24
