"""Graphs from numeric and mixed tables, under the default options."""

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from tests.support import naive
from tests.support.numeric import simulate_table

GENERATORS = {
    "skewed": lambda rng, shape: rng.lognormal(0, 2, shape),
    "zero-inflated": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.4),
    "mostly zero": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.05),
    "outliers": lambda rng, shape: rng.normal(size=shape) * 1000.0 ** (rng.random(shape) < 0.01),
}


def simulate_chain(row_count):
    values = np.random.default_rng(0).normal(size=(row_count, 3)).cumsum(axis=1)
    return pd.DataFrame(values, columns=["x", "y", "z"])


@pytest.mark.parametrize("row_count", [200, 30_000])
@pytest.mark.parametrize("transform", [np.positive, np.exp])
def test_a_chain_has_no_shortcut_and_no_direction(row_count, transform):
    table = simulate_chain(row_count)
    posterior = bm.learn(table.assign(y=transform(table["y"])))
    linked = naive.by_edge(posterior, "linked")
    assert linked["x", "z"] < 0.2
    assert min(linked["x", "y"], linked["y", "z"]) > 0.99
    assert posterior.edges["compelled"].max() < 0.1


@pytest.mark.parametrize("name", GENERATORS)
def test_independent_numbers_have_no_links(name):
    table = pd.DataFrame(GENERATORS[name](np.random.default_rng(0), (1000, 6)))
    assert bm.learn(table).edges["linked"].max() < 0.5


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"categorical": [1, 4, 6]},
        {"effect": lambda x: np.sin(1.5 * x)},
        {"noise": np.random.Generator.exponential},
    ],
)
def test_the_true_class_is_recovered(design):
    dag = [(), (), (0, 1), (2,), (), (3, 4), (2,), (5, 6)]
    table, edges = simulate_table(0, 8, 3000, dag=dag, **design)
    assert bm.compare(bm.learn(table, effort=0.3).map.edges, edges).shd == 0


def test_a_nonlinear_effect_decides_its_direction():
    table = simulate_chain(1000)[["x", "y"]]
    table["y"] += table["x"] ** 2 - table["x"]
    assert naive.by_edge(bm.learn(table), "compelled")["x", "y"] > 0.95


def test_units_origins_and_row_order_change_nothing():
    table, _ = simulate_table(1, 5, 300, categorical=[2], effect=np.abs)
    changed = table.assign(v0=1e6 + table["v0"] * 1e3, v3=table["v3"] * 1e-9).iloc[::-1]
    assert naive.largest_gap(*(naive.by_edge(bm.learn(each)) for each in (table, changed))) < 1e-3


@pytest.mark.parametrize("likelihood", ["marginal", "max"])
def test_a_total_and_its_parts_form_a_collider(likelihood):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(500, 4)), columns=[*"abcd"])
    posterior = bm.learn(
        table.assign(total=table.eval("a + b + c"), one=1.0), likelihood=likelihood
    )
    assert np.isfinite(posterior.map.score.total)
    assert set(posterior.map.edges) == {(part, "total") for part in "abc"}


def test_more_columns_than_rows_give_a_sparse_graph():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(25, 40)))
    table[1] = table[0] + 0.1 * table[1]
    links = bm.learn(table, effort=0.05).consensus(0.9)
    assert [set(link) for link in links] == [{0, 1}]


def test_ordinal_scales_keep_their_links():
    table, edges = simulate_table(0, 12, 600)
    learned = bm.learn((table + 2).round().clip(0, 4).astype(int), effort=0.1).map.edges
    assert bm.compare(learned, edges).true_links >= 0.85 * len(edges)


def test_missing_numbers_invent_no_shortcut():
    table = simulate_chain(3000)
    posterior = bm.learn(table.mask(np.random.default_rng(1).random(table.shape) < 0.25))
    assert {frozenset(link) for link in posterior.consensus()} == {frozenset("xy"), frozenset("yz")}


def test_knowledge_holds_for_numbers():
    knowledge = bm.Knowledge(required=[("z", "x")], forbidden=[("x", "y")])
    posterior = bm.learn(simulate_chain(500), knowledge=knowledge)
    assert all(
        ("z", "x") in network.edges and ("x", "y") not in network.edges
        for network, _ in posterior.networks
    )
