import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.core.progress import Monitor
from bnlearn_map.data.table import encode_table
from bnlearn_map.learner.problem import Problem
from bnlearn_map.options import Options
from bnlearn_map.scoring.categorical.terms import DIRICHLET, MAXIMUM, add_terms
from bnlearn_map.scoring.tabulation import tabulate_subsets
from tests.support import naive

R_SCORES = pd.read_csv(Path(__file__).parents[1] / "fixtures" / "r_scores.csv")


def scored_order(table):
    """Scoring numbers the columns by their states, then by name."""
    return sorted(table, key=lambda name: (len(table[name].cat.categories), name))


def scorer_for(table, **keywords):
    options = Options(**keywords)
    return Problem(encode_table(table, options), options, Monitor()).create_scorers(options)[0]


@pytest.mark.parametrize(("rows", "likelihood", "ess", "expected"), R_SCORES.values.tolist())
def test_likelihoods_match_r_bnlearn(rows, likelihood, ess, expected):
    i = np.arange(rows)
    a = i * i % 7 % 3
    b, c = (a + (i % 5 == 0)) % 4, (i * 3 + a) % 11
    d = (a + b + c % 2 + (i % 13 == 0)) % 2
    columns = {"a": (a, 4), "b": (b, 5), "c": (c, 12), "d": (d, 2)}
    table = pd.DataFrame({name: pd.Categorical(x, range(r)) for name, (x, r) in columns.items()})
    edges = [("a", "b"), ("a", "c"), ("a", "d"), ("b", "d"), ("c", "d")]
    score = bm.fit(table, edges, likelihood=likelihood, ess=ess).score
    if likelihood == "bdj":
        # For a column with no parents, R has r where the r pseudo-counts of ½ add up to r / 2.
        expected += math.lgamma(2) - math.lgamma(2 + rows) - math.lgamma(4) + math.lgamma(4 + rows)
    assert score.log_likelihood == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("likelihood", naive.LIKELIHOODS)
@pytest.mark.parametrize(("n_rows", "max_states"), [(30, 3), (700, 3), (400, 30), (500, 200)])
def test_every_way_of_counting_matches_the_plain_score(likelihood, n_rows, max_states):
    table = naive.random_table(n_rows, 4, n_rows, max_states)
    names = scored_order(table)
    intervened = {names[1]: set(range(0, n_rows, 3))}
    plain = naive.Score(table, likelihood, intervened=intervened)
    table["set"] = np.where(np.arange(n_rows) % 3, None, names[1])
    options = {"likelihood": likelihood, "prior": "uniform", "interventions": "set", "cpd": "table"}
    counted, tabulated = (scorer_for(table, categorical=names, **options) for _ in range(2))
    tabulate_subsets(tabulated, 1, Monitor())

    def expected(child, parents):
        return plain.family(names[child], tuple(names[parent] for parent in sorted(parents)))

    for child in range(4):
        others = [column for column in range(4) if column != child]
        for parents in (p for size in range(4) for p in combinations(others, size)):
            toggled = [expected(child, {*parents} ^ {other}) for other in others]
            for scorer in (counted, tabulated):
                [(own, *_)] = scorer.score_families([(child, parents)])
                assert own == pytest.approx(expected(child, parents), rel=1e-9, abs=1e-9)
                gains = scorer.compute_toggle_gains((child, parents))[others]
                assert own + gains == pytest.approx(toggled, rel=1e-9, abs=1e-9)


def test_fit_counts_a_long_table_without_merging_its_rows():
    table = naive.random_table(0, 4, 5000, 9)
    names = scored_order(table)
    plain = naive.Score(table, "marginal", intervened={names[1]: set(range(0, 5000, 3))})
    table["set"] = np.where(np.arange(5000) % 3, None, names[1])
    network = bm.fit(table, list(combinations(names[:3], 2)), interventions="set", cpd="table")
    parent_sets = [(), tuple(names[:1]), tuple(names[:2]), ()]
    expected = sum(map(plain.family, names, parent_sets))
    assert network.score.log_likelihood == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("likelihood", ["marginal", "max", "bds"])
def test_a_wide_table_with_many_parents_matches_the_plain_score(likelihood):
    table = naive.random_table(1, 70, 300)
    names, plain = scored_order(table), naive.Score(table, likelihood)
    scorer, parents = scorer_for(table, likelihood=likelihood, prior="uniform"), range(3, 60, 4)
    [(own, *_)] = scorer.score_families([(0, tuple(parents))])
    toggled = [tuple(names[p] for p in sorted({*parents} ^ {x})) for x in range(1, 70)]
    expected = [plain.family(names[0], each) for each in toggled]
    assert own + scorer.compute_toggle_gains((0, tuple(parents)))[1:] == pytest.approx(
        expected, rel=1e-9
    )


def test_cell_terms_match_their_formulas():
    import numba

    run = numba.njit(
        lambda kind, counts, alphas, out: add_terms(kind, counts, alphas, 1.0, 1.0, out)
    )
    counts, alphas = np.meshgrid([0, 1, 2, 3, 17, 1e3, 1e7, 1e12], np.logspace(-40, 3, 44))
    counts, alphas = counts.ravel(), alphas.ravel()
    dirichlet, maximum = np.zeros((2, len(counts)))
    run(DIRICHLET, counts, alphas, dirichlet)
    run(MAXIMUM, counts, alphas, maximum)
    expected = [
        math.lgamma(a + n) - math.lgamma(a) - n * math.log(a)
        for n, a in zip(counts, alphas, strict=True)
    ]
    assert dirichlet == pytest.approx(expected, rel=1e-12, abs=1e-11)
    assert maximum == pytest.approx(counts * np.log(counts.clip(1)), rel=1e-14)


@pytest.mark.parametrize("prior", naive.PRIORS)
@pytest.mark.parametrize("variable_count", [1, 2, 4, 5])
def test_each_prior_adds_up_to_one(prior, variable_count):
    table = naive.random_table(variable_count, variable_count, 40, max_states=4)
    plain = naive.Score(table, prior=prior, prior_strength=0.7)
    dags = naive.all_dags(tuple(plain.names))
    for dag in dags[:: len(dags) // 3 + 1]:
        score = bm.fit(table, dag, prior=prior, prior_strength=0.7).score
        assert score.normalised
        assert score.penalty == pytest.approx(plain.penalty(dag))
    log_z = -score.log_prior - score.penalty
    assert math.fsum(math.exp(-plain.penalty(dag) - log_z) for dag in dags) == pytest.approx(1)


def count_dags(variable_count, **options):
    table = pd.DataFrame({column: [0, 1] for column in range(variable_count)})
    return -bm.fit(table, [], prior="uniform", **options).score.log_prior


def test_the_uniform_prior_counts_dags():
    assert math.exp(count_dags(6)) == pytest.approx(3781503)
    assert math.exp(count_dags(6, max_parents=2)) == pytest.approx(695902)
    counts = [1]
    for n in range(1, 121):
        terms = (math.comb(n, k) * 2 ** (k * (n - k)) * counts[n - k] for k in range(1, n + 1))
        counts.append(sum(term * (-1) ** k for k, term in enumerate(terms)))
    assert count_dags(120) == pytest.approx(math.log(counts[120]), rel=1e-12)


def test_both_sums_for_the_normaliser_agree():
    table = naive.random_table(0, 14, 20)
    neutral = bm.Knowledge(beliefs={("c00", "c01"): 1 / 15 + 1e-13})  # odds of 1 in 14
    by_sizes, by_sets = (bm.fit(table, [], knowledge=k).score.log_prior for k in (None, neutral))
    assert by_sets == pytest.approx(by_sizes, rel=1e-9)


def test_a_normaliser_out_of_reach_is_left_out():
    score = bm.fit(naive.random_table(0, 19, 20), [], likelihood="max").score
    assert not score.normalised
    assert score.log_prior == -score.penalty


def test_fit_refuses_what_is_no_allowed_dag():
    table = naive.random_table(0, 3, 20)
    with pytest.raises(bm.InputError, match="cycle"):
        bm.fit(table, [("c00", "c01"), ("c01", "c00")])
    with pytest.raises(bm.InputError, match="c01"):
        bm.fit(table, [("c00", "c001")])
    with pytest.raises(bm.InputError, match="max_parents"):
        bm.fit(table, [("c00", "c01")], max_parents=0)
