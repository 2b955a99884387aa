"""Cuts that move to where a column of labels changes."""

import math
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.data.discretization import cuts
from bnlearn_map.data.table import encode_table
from bnlearn_map.options import Options


def get_cuts(table, **options):
    schema = encode_table(table, Options(**options)).schema
    return list(schema.columns[schema.index("x")].bins.cuts)


def generate_step_table(low, high, rows=600, seed=0):
    """The label's probability jumps from `low` to `high` where x passes 30."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, rows)
    return pd.DataFrame({"x": x, "label": rng.random(rows) < np.where(x < 30, low, high)})


def test_a_strong_dependence_moves_one_cut_and_keeps_the_rest():
    table = generate_step_table(0.02, 0.98)
    moved, default_cuts = get_cuts(table), get_cuts(table[["x"]])
    (new,) = set(moved) - set(default_cuts)
    assert len(moved) == len(default_cuts)
    assert new == pytest.approx(30, abs=3)


def test_a_weak_dependence_gets_one_cut():
    assert get_cuts(generate_step_table(0.25, 0.65)) == [pytest.approx(30, abs=5)]


def test_a_strong_dependence_to_another_number_keeps_the_bins():
    table = generate_step_table(0.25, 0.65).assign(twin=lambda t: t["x"] ** 2)
    assert len(get_cuts(table)) == len(get_cuts(table[["x"]]))


@pytest.mark.parametrize("seed", range(30))
def test_independent_columns_keep_their_quantiles(seed):
    table = generate_step_table(0.5, 0.5, rows=200, seed=seed)
    assert get_cuts(table) == get_cuts(table[["x"]])


def test_moved_cuts_make_no_edge_to_an_independent_column():
    supports = []
    for seed in range(10):
        table = generate_step_table(0.25, 0.65, seed=seed)
        table["other"] = np.random.default_rng([seed, 1]).choice(["a", "b", "c"], len(table))
        supports.append(bm.learn(table).edges.query("source == 'other'")["linked"].max())
    assert max(supports) < 0.5


def test_bins_that_the_user_chose_and_point_masses_stay():
    table = generate_step_table(0.02, 0.98)
    assert get_cuts(table, bins=4) == get_cuts(table[["x"]], bins=4)
    table.loc[table["x"] > 60, "x"] = 100
    assert get_cuts(table) == get_cuts(table[["x"]])


@pytest.mark.filterwarnings("error")
def test_informative_missingness_moves_no_cut():
    table = generate_step_table(0.5, 0.5)
    table["x"] = table["x"].mask(table["label"])
    table["apart"] = np.where(table["label"], np.resize(["a", "b"], len(table)), None)
    assert get_cuts(table) == get_cuts(table, missing="state") == get_cuts(table[["x"]])


def test_the_unit_and_a_missing_state_change_nothing():
    table = generate_step_table(0.02, 0.98)
    table.loc[::7, "x"] = np.nan
    rescaled = table.assign(x=table["x"] * 2.54 + 9)
    assert np.array_equal(*(encode_table(each, Options()).codes for each in (table, rescaled)))
    assert get_cuts(table, missing="state") == get_cuts(table)


@pytest.mark.parametrize("seed", range(5))
def test_the_cuts_are_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": np.repeat(np.arange(14.0), 40)})
    table["label"] = rng.random(len(table)) < np.repeat(np.sort(rng.beta(0.3, 0.3, 14)), 40)
    default_cuts, totals = get_cuts(table[["x"]]), table["label"].value_counts()
    alphas = 2 * np.sqrt(totals + 1) / np.sqrt(totals + 1).sum()

    def score_cuts(points):
        total = -(cuts._CUT_COST + cuts._MOVE_COST_PER_ROW * len(table)) * len(
            {*points} - {*default_cuts}
        )
        for start, stop in pairwise([0, *points, 14]):
            labels = table["label"][int(40 * start) : int(40 * stop)]
            total += math.lgamma(2) - math.lgamma(2 + len(labels))
            for label, alpha in alphas.items():
                total += math.lgamma(alpha + (labels == label).sum()) - math.lgamma(alpha)
        return total

    best = max(map(score_cuts, combinations(range(1, 14), len(default_cuts))))
    assert score_cuts(get_cuts(table)) == pytest.approx(best)
