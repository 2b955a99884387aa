"""Untidy tables, through the whole of learning and prediction."""

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm

MAP_ONLY = {"search": "hill-climb", "top": 1, "draws": 0}


def generate_patients(n=300):
    rng = np.random.default_rng(0)
    age = rng.uniform(1, 80, n).round(1)
    return pd.DataFrame(
        {
            "id": [f"P{number}" for number in range(n)],
            "remark": [f"seen on day {number}, well" for number in rng.permutation(n)],
            "age": age,
            "pain": np.where((age > 40) ^ (rng.random(n) < 0.1), "Severe", "None"),
            "ward": rng.integers(0, 3, n),
            "site": "north",
            "unused": None,
        }
    )


def test_an_irregular_file_is_learned_and_queried_in_its_own_terms(tmp_path):
    generate_patients().to_csv(path := tmp_path / "patients.csv", sep=";", decimal=",")
    network = bm.learn(path, **MAP_ONLY).map
    assert [set(edge) for edge in network.edges] == [{"age", "pain"}]
    assert network.query("pain", given={"age": 8, "ward": 1})["None"] > 0.8
    assert network.query("pain", given={"age": 500})["Severe"] > 0.8
    with pytest.raises(bm.InputError, match="nearest is 'Severe'"):
        network.query("ward", given={"pain": "Sever"})


def test_independent_columns_of_fifteen_states_get_no_edges():
    labels = np.array(list("abcdefghijklmno"))
    frame = pd.DataFrame(np.random.default_rng(0).choice(labels, (25_000, 30)))
    network = bm.learn(frame, **MAP_ONLY).map
    assert network.edges == []
    assert len(network.query(0)) == 15


def test_a_declared_but_absent_state_has_a_positive_probability():
    frame = pd.DataFrame({"a": pd.Categorical(["x", "y"] * 20, ["x", "y", "z"]), "b": [0, 1] * 20})
    assert bm.learn(frame, **MAP_ONLY).query("a", given={"b": 0})["z"] > 0


def test_counts_give_the_result_of_the_expanded_table():
    frame = generate_patients()[["age", "pain", "ward"]]
    counts = np.random.default_rng(1).integers(0, 4, len(frame))
    weighted = bm.learn(frame.assign(n=counts), weights="n", **MAP_ONLY).map
    expanded = bm.learn(frame.loc[frame.index.repeat(counts)], **MAP_ONLY).map
    assert weighted.edges == expanded.edges
    assert weighted.score.total == pytest.approx(expanded.score.total, rel=1e-12)
