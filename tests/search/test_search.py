import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from tests.support import naive

MAP_ONLY = {"top": 1, "draws": 0}
SEARCHES = ["enumerate", "exact", "hill-climb", "order"]
KNOWLEDGE = bm.Knowledge(
    required=[("c00", "c01")], forbidden=[("c02", "c03")], beliefs={("c03", "c00"): 0.8}
)


def fit_of(posterior):
    return posterior.map.score.log_likelihood - posterior.map.score.penalty


@pytest.mark.parametrize("likelihood", naive.LIKELIHOODS)
@pytest.mark.parametrize("prior", naive.PRIORS)
@pytest.mark.parametrize("knowledge", [None, KNOWLEDGE])
def test_exact_search_equals_enumeration(likelihood, prior, knowledge):
    table = naive.random_table([len(likelihood), len(prior)], 5, 120)
    options = {"likelihood": likelihood, "prior": prior, "knowledge": knowledge, **MAP_ONLY}
    exact, listed = (bm.learn(table, search=s, **options) for s in ("exact", "enumerate"))
    assert fit_of(exact) == pytest.approx(fit_of(listed), rel=1e-11)
    assert exact.diagnostics["proven"]
    plain = naive.Score(table, **options)
    assert plain.total(exact.map.edges) == pytest.approx(fit_of(exact), rel=1e-9)


@pytest.mark.parametrize("likelihood", ["max", "marginal", "k2"])
@pytest.mark.parametrize("seed", range(4))
def test_hill_climbing_ends_where_no_move_gains(likelihood, seed):
    table = naive.random_table(seed, 9, 400)
    options = {"likelihood": likelihood, "max_parents": 2 + seed}
    found = bm.learn(table, search="hill-climb", **options, **MAP_ONLY)
    plain = naive.Score(table, **options)
    moves = naive.single_moves(found.map.edges, plain.names)
    assert max(map(plain.total, moves)) <= plain.total(found.map.edges) + 1e-7
    assert not found.diagnostics["proven"]


def test_hill_climbing_on_many_states_passes_over_no_gaining_parent():
    table = naive.random_table(1, 7, 1500, max_states=25, noise=0.03)
    found, plain = (
        bm.learn(table, likelihood="max", search="hill-climb", **MAP_ONLY),
        naive.Score(table, "max"),
    )
    assert found.map.edges
    moves = naive.single_moves(found.map.edges, plain.names)
    assert max(map(plain.total, moves)) <= plain.total(found.map.edges) + 1e-7


def test_hill_climbing_takes_the_best_move_each_time():
    table = naive.random_table(5, 7, 300)
    plain, edges = naive.Score(table, "k2"), frozenset()  # K2 has no ties between directions
    while True:
        best = max(naive.single_moves(edges, plain.names), key=plain.total)
        if plain.total(best) <= plain.total(edges):
            break
        edges = best
    found = bm.learn(table, likelihood="k2", search="hill-climb", **MAP_ONLY)
    assert set(found.map.edges) == edges


def test_restarts_only_help():
    gains = []
    for seed in range(5):
        table = naive.random_table(seed, 20, 2000)
        once, often = (
            fit_of(bm.learn(table, search="hill-climb", restarts=r, **MAP_ONLY)) for r in (0, 30)
        )
        gains.append(often - once)
    assert min(gains) >= 0 < max(gains)


def test_order_search_reaches_the_optimum():
    reached = 0
    for seed in range(20):
        table = naive.random_table(seed, 10 + seed % 5, (100, 1000)[seed % 2])
        options = {"likelihood": naive.LIKELIHOODS[seed % 7], **MAP_ONLY}
        options["knowledge"] = KNOWLEDGE if seed % 3 == 0 else None
        found, best = (fit_of(bm.learn(table, search=s, **options)) for s in ("order", "exact"))
        assert found <= best + 1e-7
        reached += found > best - 1e-7
    assert reached >= 19


def test_order_search_finds_parents_that_only_help_together():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(500, 40)))
    table[7] = table[21] ^ table[33]
    edges = bm.learn(table, **MAP_ONLY).map.edges
    assert {7, 21, 33} in [{child, *(p for p, c in edges if c == child)} for child in table]


def test_ties_go_to_fewer_parameters():
    table = pd.DataFrame({"a": [0, 0, 1, 1] * 5, "b": [0, 1, 0, 1] * 5})
    table["c"] = table["a"]
    for search in SEARCHES:
        found = bm.learn(table, likelihood="max", prior="uniform", search=search, **MAP_ONLY)
        assert list(map(set, found.map.edges)) == [{"a", "c"}]


@pytest.mark.parametrize("search", SEARCHES)
def test_knowledge_holds_in_every_graph(search):
    table = naive.random_table(3, 5, 300)
    banned = bm.learn(table).map.edges[0]
    first, last = sorted(set(table) - set(banned))[:2]
    knowledge = bm.Knowledge(forbidden=[banned], required=[(first, last)], first=first, last=last)
    posterior = bm.learn(table, search=search, knowledge=knowledge, max_parents=2, effort=0.1)
    for network, _ in posterior.networks:
        parents, children = zip(*network.edges, strict=True)
        assert banned not in network.edges
        assert (first, last) in network.edges
        assert first not in children
        assert last not in parents
        assert max(map(children.count, children)) <= 2
    assert naive.by_edge(posterior)[banned] == 0
    assert naive.by_edge(posterior, "compelled")[first, last] == pytest.approx(1)


def test_tiers_allow_edges_inside_a_tier_and_none_backwards():
    table = pd.DataFrame(dict.fromkeys("abcd", [0, 1] * 20))
    edges = naive.by_edge(bm.learn(table, knowledge=bm.Knowledge(tiers=[["c", "d"], ["a"]])))
    assert edges["a", "c"] == edges["a", "d"] == 0
    assert min(edges["c", "d"], edges["d", "c"], edges["a", "b"], edges["b", "c"]) > 0


@pytest.mark.parametrize("search", SEARCHES)
def test_required_edges_that_leave_no_move(search):
    required = [("c00", "c01"), ("c00", "c02"), ("c01", "c02")]
    table, knowledge = naive.random_table(0, 3, 50), bm.Knowledge(required=required)
    posterior = bm.learn(table, search=search, knowledge=knowledge, effort=0.05)
    assert sorted(posterior.map.edges) == required
    assert posterior.top["probability"].tolist() == pytest.approx([1])


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"first": ["C00"]}, "C00.*c00"),
        ({"required": [("c00", "c01"), ("c01", "c00")]}, "cycle: c0"),
        ({"required": [("c00", "c01")], "forbidden": [("c00", "c01")]}, "c00 -> c01 is both"),
        ({"required": [("c00", "c01")], "last": ["c00"]}, "c00 -> c01 is required"),
        ({"first": ["c00"], "last": ["c00"]}, "c00 is in more than one"),
        ({"beliefs": {("c00", "c01"): 1}}, "between 0 and 1"),
        ({"required": ("c00", "c01")}, "pairs"),
    ],
)
def test_contradictory_knowledge_is_refused(knowledge, message):
    with pytest.raises(bm.InputError, match=message):
        bm.learn(naive.random_table(0, 3, 50), knowledge=bm.Knowledge(**knowledge))


@pytest.mark.parametrize(("search", "limit"), [("enumerate", 6), ("exact", 25)])
def test_too_many_columns_are_refused_with_advice(search, limit):
    with pytest.raises(bm.InputError, match=f'{limit} columns.*search="order"'):
        bm.learn(naive.random_table(0, limit + 1, 20), search=search)


def test_learning_has_a_limit_on_columns():
    with pytest.raises(bm.InputError, match="5,000 columns"):
        bm.learn(pd.DataFrame(np.eye(2, dtype=bool).repeat(2501, axis=1)))


def test_the_sum_over_dags_is_the_same_in_parts(monkeypatch):
    table = naive.random_table(0, 5, 80)
    expected = bm.learn(table, search="enumerate")
    monkeypatch.setattr("bnlearn_map.search.exact.dag_sum._MIN_THREADED_VARIABLES", 1)
    posterior = bm.learn(table, search="exact", n_jobs=2)
    assert posterior.log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)
    assert naive.largest_gap(naive.by_edge(posterior), naive.by_edge(expected)) < 1e-9


def test_exact_search_that_would_take_hours_is_refused():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400_000, 25)))
    with pytest.raises(bm.InputError, match="hours"):
        bm.learn(table, search="exact")


@pytest.mark.parametrize(("search", "variable_count"), [("order", 60), ("exact", 20)])
def test_a_time_limit_returns_the_best_so_far_and_says_so(search, variable_count):
    posterior = bm.learn(naive.random_table(0, variable_count, 300), search=search, time_limit=1e-6)
    assert posterior.diagnostics["timed_out"]
    assert not posterior.diagnostics["proven"]
    assert "time limit" in posterior.diagnostics["warnings"][0]
    assert sum(weight for _, weight in posterior.networks) == pytest.approx(1)


def test_many_state_noise_has_no_edges():
    codes = np.random.default_rng(0).integers(15, size=(25_000, 30))
    table = pd.DataFrame(codes).astype("category")
    assert bm.learn(table, effort=0.05).map.edges == []


def test_maximum_likelihood_overfits():
    table = naive.random_table(2, 6, 2060)
    train, test = table[:60], table[60:]
    ml, best = (
        bm.learn(train, likelihood="max", prior=prior, smoothing="prior", **MAP_ONLY).map
        for prior in ("uniform", "parameters")
    )
    joint = train.value_counts(normalize=True).loc[lambda base_measure: base_measure > 0]
    assert ml.score.log_likelihood == pytest.approx(60 * (joint * np.log(joint)).sum())
    assert ml.log_likelihood(train).mean() > best.log_likelihood(train).mean()
    assert ml.log_likelihood(test).mean() < best.log_likelihood(test).mean()
