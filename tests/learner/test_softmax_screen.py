"""Softmax CPDs on tables with no numeric column: when they are used, and exact search with them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnlearn_map as bm
from bnlearn_map.core.progress import Monitor
from bnlearn_map.scoring.tabulation import score_subsets
from tests.support import naive
from tests.support.scorers import create_scorer


def simulate_votes(cause_count, noise_count, row_count, seed=0):
    """`result` is logistic in all the causes, which no table could afford."""
    rng = np.random.default_rng(seed)
    causes = rng.random((row_count, cause_count + noise_count)) < 0.5
    log_odds = 1.5 * (causes[:, :cause_count] - 0.5).sum(axis=1)
    table = pd.DataFrame(causes).add_prefix("x")
    return table.assign(result=rng.random(row_count) < expit(log_odds))


@pytest.mark.parametrize("noise_count", [0, 4])
def test_a_narrow_table_gets_a_softmax_and_keeps_its_exact_posterior(noise_count):
    table, test = (simulate_votes(7, noise_count, 700, seed) for seed in (0, 1))
    posterior = bm.learn(table)
    assert set(posterior.map.edges) == {(f"x{index}", "result") for index in range(7)}
    assert posterior.map.get_cpd("result").type == "softmax"
    assert posterior.diagnostics["posterior"] == "exact"
    baseline = bm.learn(table, cpd="table").log_likelihood(test).mean()
    assert posterior.log_likelihood(test).mean() > baseline + 0.02
    assert bm.fit(table, posterior.map.edges).score.total == pytest.approx(
        posterior.map.score.total
    )


def test_a_softmax_is_found_that_beats_tables_only_with_many_parents():
    scores = np.random.default_rng(0).integers(3, size=(1500, 8))
    table = pd.DataFrame(scores).astype(str).radd("level ").add_prefix("x")
    table["grade"] = np.array(list("abcd"))[np.digitize(scores.sum(axis=1), [7, 9, 10])]
    assert len(bm.learn(table).map.get_cpd("grade").parents) == 8


def test_a_table_too_long_for_exact_search_with_a_softmax_keeps_its_tables():
    table = simulate_votes(7, 7, 15_000)
    options = {"search": "exact", "top": 1, "draws": 0}
    expected = bm.learn(table, cpd="table", **options).map.score.log_likelihood
    assert bm.learn(table, **options).map.score.log_likelihood == pytest.approx(expected)


def test_independent_columns_keep_their_tables():
    table = simulate_votes(0, 11, 300)
    assert bm.learn(table).log_evidence == bm.learn(table, cpd="table").log_evidence


def test_subset_scores_match_single_families_where_parents_are_restricted():
    table = simulate_votes(7, 4, 700)
    (scorer, names), (reference, _) = create_scorer(table), create_scorer(table)
    child, candidates = names.index("result"), scorer.local_scores[-1].candidates
    assert candidates.sum(axis=1).tolist() == [9] * 12
    others = [variable for variable in range(12) if variable != child]
    subsets = score_subsets(scorer, child, 1, Monitor())
    parent_sets = [parents for size in (0, 1, 3, 8, 11) for parents in combinations(others, size)]
    indices = [sum(1 << others.index(parent) for parent in parents) for parents in parent_sets]
    expected = reference.score_families([(child, parents) for parents in parent_sets])
    assert subsets.likelihoods[indices] == pytest.approx([s.log_likelihood for s in expected])
    is_outside = [not candidates[child, list(parents)].all() for parents in parent_sets]
    assert subsets.is_equivalent[indices][is_outside].all()
    assert not subsets.is_equivalent[indices].all()


def test_the_sampler_matches_exact_search_where_parents_are_restricted():
    table = simulate_votes(7, 4, 500)
    exact, sampled = (naive.by_edge(bm.learn(table, search=s)) for s in ("exact", "order"))
    assert naive.largest_gap(exact, sampled) < 0.05


def test_a_given_family_may_have_more_parents_than_a_search_considers():
    table = simulate_votes(12, 0, 700)
    network = bm.fit(table, [(cause, "result") for cause in table.columns[:-1]])
    assert network.get_cpd("result").type == "softmax"
    assert network.score.total > bm.fit(table, network.edges, cpd="table").score.total + 50
