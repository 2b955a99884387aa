"""The labelled result, and its summaries."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import networkx
import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.core.lazy import Lazy
from bnlearn_map.predictor import mixture
from bnlearn_map.report import summary
from tests.support.models import build_model, make_binary_frame

BEST = [("a", "b"), ("c", "b"), ("d", "c")]
SECOND = [("a", "d"), ("b", "c"), ("d", "c")]


@pytest.fixture
def model():
    return build_model(
        make_binary_frame("dcba"), [(BEST, 0.75), (SECOND, 0.25)], undecided=[("d", "c")]
    )


def build_model_with_support(support, best=()):
    return build_model(make_binary_frame("abcde"), [(list(best), 1)], support=support)


def test_the_parts_of_a_posterior(model):
    posterior = bm.Posterior(model)
    assert posterior.columns == list("dcba")
    assert posterior.map.edges == BEST
    assert [(one.edges, weight) for one, weight in posterior.networks] == [
        (BEST, 0.75),
        (SECOND, 0.25),
    ]
    assert posterior.top.iloc[0].to_dict() == {
        "edges": BEST,
        "log_likelihood": -100,
        "log_prior": -3,
        "dags": 2,
        "probability": 0.375,
        "weight": 0.75,
        "dags_estimated": False,
    }
    assert posterior.edges.iloc[:, :5].to_numpy().tolist() == [
        ["d", "c", 1, 1, 0],
        ["c", "b", 0.75, 1, 0.75],
        ["b", "c", 0.25, 1, 0.25],
        ["a", "b", 0.75, 0.75, 0.75],
        ["a", "d", 0.25, 0.25, 0.25],
    ]
    assert "c → b" in repr(posterior)
    assert repr(posterior.map) == "<Network of 4 columns and 3 edges: a → b, c → b, d → c>"


def test_a_score_adds_up_with_and_without_the_normaliser(model):
    score = bm.Posterior(model).map.score
    assert (score.penalty, score.log_prior, score.total, score.normalised) == (1.5, -3, -103, True)
    score = bm.Posterior(replace(model, log_normaliser=Lazy(lambda: None))).map.score
    assert (score.log_prior, score.total, score.normalised) == (-1.5, -101.5, False)


def test_the_graph_needs_neither_tables_nor_the_normaliser(model):
    posterior = bm.Posterior(
        replace(model, tables=Lazy(pytest.fail), log_normaliser=Lazy(pytest.fail))
    )
    assert posterior.map.edges == BEST
    assert posterior.map.score.log_likelihood == -100
    assert len(posterior.consensus()) == 3
    assert len(posterior.networks) == 2


def test_importing_the_result_imports_no_heavy_library():
    heavy = {"jinja2", "matplotlib", "networkx", "pgmpy", "pygraphviz"}
    modules = "sys, bnlearn_map.api.loading, bnlearn_map.report.saving"
    check = f"import {modules}; assert not {heavy} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_table_is_labelled_with_the_users_values():
    frame = pd.DataFrame({"n": [1, 1, 2, 2] * 50, "flag": [True, False] * 100})
    frame["out"] = np.where((frame["n"] == 2) & ~frame["flag"], "rare", "usual")
    network = bm.Network(build_model(frame, [([("n", "out"), ("flag", "out"), ("n", "flag")], 1)]))
    table = network.table("out")
    assert (list(table.index.names), table.columns.name) == (["flag", "n"], "out")
    assert table.index[table["rare"] > 0.9].tolist() == [(False, 2)]
    assert network.table("flag").index.tolist() == [1, 2]
    assert network.table("n").to_numpy().tolist() == [pytest.approx([0.5, 0.5])]
    with pytest.raises(bm.InputError, match="nearest is 'out'"):
        network.table("outt")


def test_direction_comes_from_being_compelled_not_from_the_fraction_of_dags():
    support = {
        ("b", "a"): (0.95, 0.1),
        ("a", "b"): (0.05, 0),
        ("d", "c"): (0.6, 0.5),
        ("a", "e"): (0.5, 0.5),
        ("e", "a"): (0.5, 0.5),
        ("b", "e"): (0.002, 0),
    }
    assert summary.build_link_rows(build_model_with_support(support)) == [
        ("a — b", "0.00", "100%", "undecided"),
        ("a — e", "0.00", "100%", "undecided"),
        ("d → c", "0.00", "60%", "50%"),
        ("b — e", "0.00", "<1%", "undecided"),
    ]


def test_with_no_posterior_nothing_is_shown_as_certain():
    model = build_model(make_binary_frame(), [(BEST, 1)], undecided=[("d", "c")])
    assert summary.build_link_rows(model, 0.5) == [
        ("a → b", "0.00", "–", "decided"),
        ("c → b", "0.00", "–", "decided"),
        ("c — d", "0.00", "–", "undecided"),
    ]
    assert "No posterior" in summary.describe_top_mass(model)
    assert "%" not in repr(bm.Posterior(model))
    with pytest.raises(bm.InputError, match="no posterior"):
        bm.Posterior(model).consensus()
    data = json.loads(json.dumps(summary.encode_summary(model), allow_nan=False))
    assert {"columns", "rows", "notes", "settings", "map", "top", "edges"} <= data.keys()
    assert data["map"]["edges"] == [list(edge) for edge in BEST]
    assert data["edges"][0]["linked"] is data["top"][0]["probability"] is None


def test_a_draw_claims_only_the_directions_that_its_structure_compels(model):
    edges = model.edges._replace(compelled=model.edges.probability / 2)
    draw = bm.Posterior(replace(model, top=model.top[:1], edges=edges)).networks[1][0]
    decided = networkx.get_edge_attributes(draw.to_networkx(), "decided")
    assert decided == {("a", "d"): False, ("b", "c"): True, ("d", "c"): True}


def test_differences_and_the_top_mass(model):
    assert summary.describe_differences(model, 0) == []
    assert summary.describe_differences(model, 1) == ["+ a → d", "− a → b", "~ b → c"]
    assert "hold 50% of the posterior (exact)" in summary.describe_top_mass(model)
    sampled = replace(
        model,
        top=[model.top[0]._replace(dags=10**400)],
        diagnostics=model.diagnostics | {"posterior": "sampled"},
    )
    assert "about 50% of the posterior (estimated); 1 sampled" in summary.describe_top_mass(sampled)
    assert summary.build_top_rows(sampled, 5)[0].dags == "1.0e+400"


def test_an_empty_graph_is_explained(model):
    assert summary.explain_empty_graph(model) is None
    empty = build_model(make_binary_frame(), [([], 1)])
    assert "more than it costs" in summary.explain_empty_graph(empty)
    assert "allowed a parent" in summary.explain_empty_graph(
        replace(empty, settings={"max_parents": 0})
    )
    assert "two columns" in summary.explain_empty_graph(
        build_model(make_binary_frame("a"), [([], 1)])
    )
    assert bm.Posterior(empty).edges.empty


def test_a_consensus_reverses_or_drops_the_weakest_link_of_a_cycle():
    ring = {("a", "b"): (0.9, 0.9), ("b", "c"): (0.8, 0.8), ("c", "a"): (0.6, 0.6)}
    assert bm.Posterior(build_model_with_support(ring)).consensus() == [("a", "b"), ("b", "c")]
    reversible = bm.Posterior(build_model_with_support(ring | {("a", "c"): (0.1, 0)}))
    assert reversible.consensus() == [("a", "b"), ("b", "c"), ("a", "c")]
    assert reversible.consensus(0.85) == [("a", "b")]
    for wrong in (50, math.nan, "high"):
        with pytest.raises(bm.InputError, match="threshold"):
            reversible.consensus(wrong)


def test_a_consensus_invents_no_collider():
    chain = [("a", "c"), ("c", "b")]
    support = {edge: (0.5, 0) for one in chain for edge in (one, one[::-1])}
    assert bm.Posterior(build_model_with_support(support, chain)).consensus() == chain


def test_a_consensus_is_always_acyclic():
    rng = np.random.default_rng(0)
    for _ in range(30):
        support = {edge: tuple(rng.uniform(0.1, [0.5, 1])) for edge in permutations("abcde", 2)}
        edges = bm.Posterior(build_model_with_support(support)).consensus(0)
        assert len(edges) == 10
        assert networkx.is_directed_acyclic_graph(networkx.DiGraph(edges))


@pytest.mark.parametrize("reload", [False, True])
@pytest.mark.parametrize("search", ["exact", "order"])
def test_sampled_networks_keep_the_directions_that_knowledge_fixes(search, reload, tmp_path):
    frame = make_binary_frame("abcd", 30).assign(b=lambda frame: frame["a"])
    knowledge = bm.Knowledge(first=["a"])
    posterior = bm.learn(frame, knowledge=knowledge, top=1, prior_strength=0, search=search)
    if reload:
        posterior.save(tmp_path / "model.json")
        posterior = bm.load(tmp_path / "model.json")
    graphs = [network.to_networkx() for network, _ in posterior.networks[1:]]
    edges = [edge for graph in graphs for edge in graph.edges(data="decided")]
    assert {decided for parent, _, decided in edges if parent == "a"} == {True}
    assert {decided for parent, _, decided in edges if parent != "a"} == {True, False}


def test_the_warning_classes_are_exported():
    posterior = bm.Posterior(build_model(make_binary_frame(), [(BEST, 1)]))
    with pytest.warns(bm.UnseenWarning):
        posterior.log_likelihood({"a": "maybe"})
    assert bm.SamplingWarning is mixture.SamplingWarning
