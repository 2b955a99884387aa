"""Exported networks, read back by the programs that they are meant for."""

import sys
from itertools import pairwise
from xml.etree import ElementTree

import networkx
import numpy as np
import pandas as pd
import pyagrum
import pygraphviz
import pytest
from pgmpy import readwrite

import bnlearn_map as bm
from bnlearn_map.formats.names import (
    make_unique_identifiers,
    make_unique_names,
    replace_unprintable,
    to_state_token,
    to_xml_text,
)
from tests.support.models import (
    SPECIAL_NAMES,
    build_model,
    make_binary_frame,
    make_special_character_model,
)


@pytest.fixture(scope="module")
def posterior():
    return bm.Posterior(make_special_character_model())


def read_with_pgmpy(path):
    readers = {".bif": "BIFReader", ".net": "NETReader"}
    network = getattr(readwrite, readers.get(path.suffix, "XMLBIFReader"))(str(path)).get_model()
    network.check_model()
    return {cpd.variable: (cpd.variables, cpd.values) for cpd in network.get_cpds()}


def read_with_pyagrum(path):
    network = pyagrum.loadBN(str(path))
    tables = {name: network.cpt(name) for name in network.names()}
    return {name: (list(table.names), table.toarray().T) for name, table in tables.items()}


def assert_same_tables(model, tables, escaped, tolerance):
    assert sorted(tables, key=str) == sorted(escaped, key=str)
    for child, parents in enumerate(model.components[0].dag):
        axes, values = tables[escaped[child]]
        found = values.transpose([axes.index(escaped[column]) for column in (*parents, child)])
        expected = model.tables()[child, parents].to_dense()
        found = found[tuple(map(slice, expected.shape))]  # without a one-state column's filler
        np.testing.assert_allclose(found, expected, rtol=tolerance)


@pytest.mark.parametrize("extension", ["bif", "net", "bifxml"])
@pytest.mark.parametrize("read", [read_with_pgmpy, read_with_pyagrum])
def test_other_programs_read_the_same_probabilities(tmp_path, posterior, extension, read):
    model, path = posterior._model, tmp_path / f"network.{extension}"
    posterior.save(path)
    names = model.schema.names
    escaped = (
        make_unique_names(names, to_xml_text)
        if extension == "bifxml"
        else make_unique_identifiers(names)
    )
    single_precision = read is read_with_pyagrum and extension != "bifxml"
    assert_same_tables(model, read(path), escaped, 1e-6 if single_precision else 0)


@pytest.mark.parametrize("extension", ["bif", "net", "bifxml"])
def test_random_names_and_states_survive_both_readers(tmp_path, extension):
    pieces = [*"ae1E0 _-.,;|(){}\"'\\/*%<&=é", "table", "default", "node", "net", "data", "type"]
    pieces += ["variable", "probability", "potential", "states", "property", "network"]
    rng = np.random.default_rng(2)
    words = list(dict.fromkeys("".join(rng.choice(pieces, rng.integers(1, 4))) for _ in range(150)))
    words = [word for word in words if word.strip()]
    frame = pd.DataFrame({name: words[20 + 4 * at :][:4] * 5 for at, name in enumerate(words[:20])})
    edges = [*pairwise(words[:20]), *pairwise(words[:20:6])]  # pgmpy parses large tables slowly
    model, path = build_model(frame, [(edges, 1)]), tmp_path / f"random.{extension}"
    bm.Network(model).save(path)
    names = model.schema.names
    escaped = (
        make_unique_names(names, to_xml_text)
        if extension == "bifxml"
        else make_unique_identifiers(names)
    )
    for read in (read_with_pgmpy, read_with_pyagrum):
        assert_same_tables(model, read(path), escaped, 1e-6)


def test_a_one_state_column_may_have_edges(tmp_path):
    model = build_model(make_binary_frame("ac").assign(b="same"), [([("a", "b"), ("b", "c")], 1)])
    bm.Network(model).save(tmp_path / "a.bif")
    assert_same_tables(model, read_with_pyagrum(tmp_path / "a.bif"), model.schema.names, 1e-6)


def test_escaped_names_are_readable_and_never_merge():
    names = ["a b", "a_b", "A_B", "a_b_2", "Größe", "2nd", "table", 1, "1"]
    assert make_unique_identifiers(names) == [
        "a_b_4", "a_b", "A_B_3", "a_b_2", "Grosse", "_2nd", "table_", "_1", "_1_2",
    ]  # fmt: skip
    states = ["<5", "[5, 7.5)", ">=7.5", -3, "007", True]
    assert make_unique_names(states, to_state_token) == [
        "lt_5",
        "_5_7.5",
        "ge_7.5",
        "-3",
        "007",
        "True",
    ]


def test_to_pgmpy_keeps_names_states_and_tables(posterior):
    network, model = posterior.to_pgmpy(), posterior._model
    assert network.check_model()
    assert set(network.edges) == set(posterior.map.edges)
    assert network.get_cpds("alone").state_names == {"alone": [False, True]}
    tables = {cpd.variable: (cpd.variables, cpd.values) for cpd in network.get_cpds()}
    assert_same_tables(model, tables, model.schema.names, 0)


def test_only_to_pgmpy_needs_pgmpy(tmp_path, posterior, monkeypatch):
    for module in ("pgmpy", "pgmpy.factors.discrete", "pgmpy.models"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match="pip install"):
        posterior.to_pgmpy()
    posterior.save(tmp_path / "a.bif")


def test_networkx_and_graphml_hold_every_column(tmp_path, posterior):
    graph = posterior.to_networkx()
    assert list(graph) == [*SPECIAL_NAMES, "constant", "alone"]
    assert set(graph.edges) == set(posterior.map.edges)
    assert graph.edges["<script>", SPECIAL_NAMES[1]] == {"decided": True, "support": 0.8}
    posterior.save(tmp_path / "a.graphml")
    expected = networkx.relabel_nodes(graph, lambda name: replace_unprintable(str(name)))
    assert networkx.utils.graphs_equal(
        networkx.DiGraph(networkx.read_graphml(tmp_path / "a.graphml").edges(data=True)),
        networkx.DiGraph(expected.edges(data=True)),
    )
    assert list(networkx.read_graphml(tmp_path / "a.graphml")) == list(expected)


def test_graphviz_shows_each_name_in_a_dot_file_as_typed(tmp_path, posterior):
    posterior.save(tmp_path / "a.dot")
    graph = pygraphviz.AGraph(tmp_path / "a.dot")
    assert graph.number_of_edges() == len(posterior.map.edges)
    svg = ElementTree.fromstring(graph.draw(format="svg", prog="dot"))
    shown = [text.text.replace("\xa0", " ") for text in svg.iterfind(".//{*}text")]
    assert sorted(shown) == sorted(replace_unprintable(str(name)) for name in posterior.columns)


def test_the_edge_table_as_csv(tmp_path):
    posterior = bm.Posterior(
        build_model(make_binary_frame(["=a", "b"]), [([("=a", "b")], 0.75), ([], 0.25)])
    )
    posterior.save(tmp_path / "edges.csv")
    expected = (
        "source,target,probability,linked,compelled,strength,sign\n'=a,b,0.75,0.75,0.75,0,0\n"
    )
    assert (tmp_path / "edges.csv").read_text() == expected


def test_an_export_that_needs_a_huge_table_says_how_large(tmp_path):
    codes = np.random.default_rng(0).integers(20, size=(5000, 6))
    frame = pd.DataFrame(codes, columns=list("abcdef")).astype("category")
    network = bm.Network(build_model(frame, [([(parent, "f") for parent in "abcde"], 1)]))
    for extension in ("bif", "xmlbif", "net"):
        with pytest.raises(bm.InputError, match="'f' would have 64,000,000 cells"):
            network.save(tmp_path / f"a.{extension}")
    with pytest.raises(bm.InputError, match="64,000,000"):
        network.table("f")
    assert not list(tmp_path.iterdir())
    for extension in ("json", "html", "dot"):
        network.save(tmp_path / f"a.{extension}")
        assert (tmp_path / f"a.{extension}").stat().st_size < 500_000
