"""`do` and `estimate_effect`, against brute force, pgmpy and known effects."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm

EXACT = {"cpd": "table", "likelihood": "bdeu", "smoothing": "prior", "top": 1000}


def make_binary_chain(names="abcd", row_count=80):
    rng = np.random.default_rng(0)
    flips = rng.random((row_count, len(names))) < [0.4, *[0.2] * (len(names) - 1)]
    return pd.DataFrame(np.where(flips.cumsum(axis=1) % 2, "yes", "no"), columns=list(names))


def make_linear_frame(row_count=600):
    """z confounds x and y, and the effect of x on y is 2."""
    rng = np.random.default_rng(0)
    z = rng.normal(10, 2, row_count)
    x = z + rng.normal(0, 2, row_count)
    return pd.DataFrame({"z": z, "x": x, "y": 2 * x - 3 * z + rng.normal(0, 2, row_count)})


def fit_all_networks(frame, **options):
    pairs = list(combinations(frame, 2))
    for steps in product((0, 1, -1), repeat=len(pairs)):
        edges = [pair[::step] for pair, step in zip(pairs, steps, strict=True) if step]
        try:
            yield bm.fit(frame, edges, **options)
        except bm.InputError:  # a cycle, or against the knowledge
            continue


def compute_truncated_probability(network, do, cells):
    probability = float(all(cells[name] == value for name, value in do.items()))
    for column in cells.keys() - do.keys():
        table = network.table(column)
        key = tuple(cells[name] for name in table.index.names if name)
        probability *= table.loc[key if len(key) > 1 else key[0] if key else 0, cells[column]]
    return probability


@pytest.mark.parametrize("knowledge", [None, bm.Knowledge(forbidden=[("b", "a")])])
def test_do_equals_brute_force_over_all_dags(knowledge, tmp_path):
    frame, options = make_binary_chain("abc"), EXACT | {"knowledge": knowledge}
    networks = list(fit_all_networks(frame, **options))
    weights = np.exp([network.score.total for network in networks])
    bm.learn(frame, **options).save(tmp_path / "model.json")
    loaded = bm.load(tmp_path / "model.json")
    for do in ({"a": "yes"}, {"b": "no"}, {"a": "no", "b": "yes"}):
        rows = [{"a": a, "b": b, "c": "yes"} for a, b in product(["no", "yes"], repeat=2)]
        answers = [sum(compute_truncated_probability(n, do, r) for r in rows) for n in networks]
        assert loaded.query("c", do=do)["yes"] == pytest.approx(
            np.average(answers, weights=weights)
        )


def test_do_equals_pgmpy_on_a_loaded_network(tmp_path):
    from pgmpy.inference import VariableElimination

    edges = [("a", "b"), ("a", "d"), ("b", "c"), ("c", "d")]
    bm.fit(make_binary_chain(), edges).save(tmp_path / "network.bif")
    network = bm.load(tmp_path / "network.bif")
    inference = VariableElimination(network.to_pgmpy().do(["b"]))
    control, treated = (inference.query(["d"], {"b": b}).values for b in ("no", "yes"))
    assert network.query("d", do={"b": "yes"}).to_numpy() == pytest.approx(treated)
    effect = network.estimate_effect("b", "d")
    for name in ("mean", "lower", "upper"):
        assert effect[name].to_numpy() == pytest.approx(treated - control, abs=1e-6)


def test_an_undecided_direction_gives_half_the_association():
    posterior = bm.learn(make_binary_chain("ab", 400))
    effect = posterior.estimate_effect("a", "b")
    association = posterior.query("b", {"a": "yes"}) - posterior.query("b", {"a": "no"})
    assert effect["path_probability"].tolist() == pytest.approx([0.5, 0.5])
    assert effect["mean"].to_numpy() == pytest.approx(association.to_numpy() / 2, abs=0.01)
    assert "unmeasured confounder" in repr(effect)
    assert "Knowledge(tiers=[['a'], ['b']])" in repr(effect)


def test_derived_regressions_equal_those_fitted_to_each_member():
    frame = make_linear_frame()
    effects = [
        network.estimate_effect("y", "x")["mean"]
        for network in fit_all_networks(frame, cpd="linear")
        if len(network.edges) == 3
    ]
    effect = bm.learn(frame, cpd="linear").estimate_effect("y", "x")
    assert effect["mean"] == pytest.approx(np.mean(effects), rel=0.01)
    assert effect["path_probability"] == pytest.approx(0.5)


@pytest.fixture(scope="module")
def ordered_posterior():
    return bm.learn(make_linear_frame(), knowledge=bm.Knowledge(tiers=[["z"], ["x"], ["y"]]))


def test_knowledge_identifies_a_confounded_effect(ordered_posterior):
    effect = ordered_posterior.estimate_effect("x", "y")
    assert 1.7 < effect["lower"] < 2 < effect["upper"] < 2.3
    assert "undecided" not in repr(effect)
    assert ordered_posterior.estimate_effect("y", "x").tolist() == [0, 0, 0, 0]
    subgroup = ordered_posterior.estimate_effect("x", "y", (8, 12), given={"z": (9, 11)})
    assert subgroup["mean"] == pytest.approx(8, abs=0.5)


def test_sample_under_do_leaves_the_causes_alone(ordered_posterior):
    intervened = ordered_posterior.sample(2000, do={"x": 13.5}).mean()
    observed = ordered_posterior.sample(2000, given={"x": 13.5}).mean()
    assert intervened.tolist() == pytest.approx([10, 13.5, -3], abs=0.5)
    assert observed.tolist() == pytest.approx([11.75, 13.5, -8.25], abs=0.7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.estimate_effect("x", "x"), "must all differ"),
        (lambda model: model.estimate_effect("x", "y", values=[1]), "control, treated"),
        (lambda model: model.estimate_effect("x", "y", level=95), "level"),
        (lambda model: model.query("y", do={"x": (1, 2)}), "one value"),
        (lambda model: model.query("y", do={"x": None}), "one value"),
        (lambda model: model.query("y", do={"y": 1}), "is a target"),
        (lambda model: model.query("y", {"x": 1}, {"x": 2}), "cannot also be given"),
        (lambda model: model.query("y", {"x": (2, 1)}), "is empty"),
        (lambda model: model.query("y", {"x": [1, 2]}), "not a list"),
        (lambda model: model.query(["y", "y"]), "each column once"),
    ],
)
def test_bad_questions_are_refused(ordered_posterior, call, message):
    with pytest.raises(bm.InputError, match=message):
        call(ordered_posterior)
