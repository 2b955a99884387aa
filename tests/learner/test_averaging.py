import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from tests.search.test_search import KNOWLEDGE
from tests.support import naive

SETTINGS = [
    {},
    {"likelihood": "max"},
    {"likelihood": "k2", "prior": "uniform"},
    {"likelihood": "bdeu", "prior": "fair", "max_parents": 2},
    {"knowledge": KNOWLEDGE},
    {"likelihood": "bds", "prior": "parameters", "prior_strength": 0.2, "knowledge": KNOWLEDGE},
]


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize(("variable_count", "n_rows"), [(4, 30), (4, 3000), (5, 100)])
def test_the_exact_posterior_equals_brute_force(options, variable_count, n_rows):
    table = naive.random_table(n_rows, variable_count, n_rows)
    plain = naive.Posterior(naive.Score(table, **options))
    for search in ("exact", "enumerate"):
        posterior = bm.learn(table, search=search, **options)
        assert posterior.log_evidence == pytest.approx(plain.log_evidence, rel=1e-10)
        assert naive.largest_gap(naive.by_edge(posterior), plain.edges) < 1e-9
        assert naive.largest_gap(naive.by_edge(posterior, "compelled"), plain.compelled) < 1e-9
        structures = [plain.build_pdag[frozenset(edges)] for edges in posterior.top["edges"]]
        assert len(set(structures)) == len(structures)
        assert posterior.top["dags"].tolist() == list(map(len, structures))
        masses = [sum(map(plain.of.get, structure)) for structure in structures]
        assert posterior.top["probability"].tolist() == pytest.approx(masses, abs=1e-9)
        assert posterior.diagnostics["top_mass"] == pytest.approx(sum(masses))
        assert sum(weight for _, weight in posterior.networks) == pytest.approx(1)
        for network, _ in posterior.networks[len(structures) :]:
            assert plain.build_pdag[frozenset(network.edges)] not in structures
    best = sorted({s: plain.of[next(iter(s))] for s in plain.build_pdag.values()}.values())
    listed = [plain.of[frozenset(edges)] for edges in posterior.top["edges"]]
    assert listed == pytest.approx(best[:-21:-1], rel=1e-6)


@pytest.mark.parametrize("likelihood", ["marginal", "bdeu", "k2"])
def test_averaged_predictions_equal_brute_force(likelihood):
    table = naive.random_table(1, 3, 25)
    score = naive.Score(table, likelihood)
    plain = naive.Posterior(score)
    posterior = bm.learn(table, likelihood=likelihood, smoothing="prior", top=25, draws=0)
    states = product(*(range(score.states[name]) for name in score.names))
    codes = pd.DataFrame(states, columns=score.names)
    joint = [
        sum(weight * score.probability(dag, row) for dag, weight in plain.of.items())
        for row in codes.to_dict("records")
    ]
    assert np.exp(posterior.log_likelihood("s" + codes.astype(str))).tolist() == pytest.approx(
        joint
    )


def test_interventions_direct_edges_as_brute_force_does():
    table = naive.random_table(4, 4, 200)
    plain = naive.Posterior(naive.Score(table, intervened={"c01": set(range(80))}))
    table["set"] = ["c01"] * 80 + [None] * 120
    posterior = bm.learn(table, interventions="set")
    assert naive.largest_gap(naive.by_edge(posterior), plain.edges) < 1e-9
    assert naive.largest_gap(naive.by_edge(posterior, "compelled"), plain.compelled) < 1e-9


@pytest.mark.parametrize("options", SETTINGS)
def test_exact_draws_follow_the_posterior(options):
    table = naive.random_table(7, 6, 60)
    options = options and {"max_parents": 2} | options  # enumerating all DAGs once is enough
    drawn, listed = (
        bm.learn(table, search=s, draws=4000, **options) for s in ("exact", "enumerate")
    )
    compelled = (naive.by_edge(posterior, "compelled") for posterior in (drawn, listed))
    assert naive.largest_gap(*compelled) < 0.02
    assert drawn.top["probability"][:5].tolist() == pytest.approx(listed.top["probability"][:5])
    rows = table[:20]
    assert drawn.log_likelihood(rows).tolist() == pytest.approx(
        listed.log_likelihood(rows), abs=0.1
    )


def test_what_was_not_computed_is_nan():
    posterior = bm.learn(naive.random_table(0, 8, 500), top=1, draws=0)
    assert math.isnan(posterior.top["probability"][0])
    assert posterior.top["weight"].tolist() == [1]
    assert posterior.edges["probability"].isna().all()
    assert posterior.log_evidence is None


def test_two_associated_columns_have_no_direction():
    edges = bm.learn(pd.DataFrame({"a": [0, 1] * 50, "b": [0, 1] * 45 + [1, 0] * 5})).edges
    assert edges["linked"].tolist() == pytest.approx([1, 1])
    assert edges["compelled"].tolist() == [0, 0]


def test_and_gives_the_collider_and_xor_any_of_three():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 2)), columns=["a", "b"])
    both = bm.learn(table.assign(c=table["a"] & table["b"]))
    assert sorted(both.map.edges) == [("a", "c"), ("b", "c")]
    either = bm.learn(table.assign(c=table["a"] ^ table["b"]))
    assert len({child for _, child in either.map.edges}) == 1
    assert len(either.map.edges) == 2
    assert either.edges["compelled"].max() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_independent_columns_with_rare_states_show_no_likely_link(seed):
    chances = [0.5] * 5 + [0.02] * 5
    table = pd.DataFrame(np.random.default_rng(seed).random((300, 10)) < chances)
    assert bm.learn(table).edges["linked"].mean() < 0.15


@pytest.mark.parametrize("search", ["exact", "order"])
@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_the_result_ignores_order_weights_and_threads(search, missing_fraction):
    table = naive.random_table(0, 7, 300)
    table = table.mask(np.random.default_rng(0).random(table.shape) < missing_fraction)
    options = {"search": search, "effort": 0.05}
    expected = bm.learn(table, n_jobs=1, **options)
    counted = table.groupby(list(table), observed=True, dropna=False).size().reset_index(name="n")
    for other in (
        bm.learn(table.sample(frac=1, random_state=0).iloc[:, ::-1], n_jobs=3, **options),
        bm.learn(counted, weights="n", **options),
    ):
        assert naive.by_edge(other) == naive.by_edge(expected)
        pd.testing.assert_frame_equal(other.top, expected.top, check_exact=True)
        assert other.log_likelihood(table).equals(expected.log_likelihood(table))


def test_a_constant_column_stays_alone_and_costs_nothing():
    table = naive.random_table(0, 4, 100)
    posterior, without = bm.learn(table.assign(c015="same")), bm.learn(table)
    assert naive.by_edge(posterior) == naive.by_edge(without)
    assert posterior.log_evidence == without.log_evidence
    assert posterior.sample(3)["c015"].tolist() == ["same"] * 3


@pytest.mark.parametrize("search", ["enumerate", "exact", "hill-climb", "order"])
def test_one_row_and_one_column(search):
    for table in (pd.DataFrame({"a": ["x"], "b": ["y"]}), pd.DataFrame({"a": ["x", "y", "x"]})):
        posterior = bm.learn(table, search=search, effort=0.01)
        assert posterior.map.edges == []
        assert posterior.top["probability"].tolist() == pytest.approx([1])
        assert posterior.query("a").idxmax() == "x"
