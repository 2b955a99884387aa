"""The usual faults of structure learners, on columns that are modelled as numbers."""

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm

QUICK = {"top": 2, "draws": 20, "effort": 0.05}


def make_chain(row_count=600):
    """a → b → c, and d alone."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, row_count))
    return pd.DataFrame({"a": a, "b": a + b, "c": a + b + c, "d": d})


def list_links(edges):
    return sorted("".join(sorted(edge)) for edge in edges)


CHAIN = make_chain()


@pytest.fixture(scope="module")
def posterior():
    return bm.learn(CHAIN, **QUICK)


def test_independent_columns_of_any_shape_have_no_likely_link():
    rng = np.random.default_rng(0)
    draws = [rng.normal, rng.lognormal, rng.standard_cauchy, rng.uniform]
    frame = pd.DataFrame({f"x{index}": draw(size=300) for index, draw in enumerate(draws * 2)})
    frame["sparse"] = rng.exponential(size=300) * (rng.random(300) < 0.2)
    frame["rare"] = rng.random(300) < 0.02
    result = bm.learn(frame, **QUICK)
    assert result.consensus() == []
    assert result.columns == list(frame)


def test_a_gaussian_pair_is_undecided_and_a_sum_is_a_collider():
    assert bm.learn(CHAIN[["a", "b"]]).edges["compelled"].max() == 0
    frame = CHAIN[["a", "d"]].assign(total=CHAIN["b"] + CHAIN["d"])
    assert set(bm.learn(frame, **QUICK).map.edges) == {("a", "total"), ("d", "total")}


def test_a_forbidden_direction_leaves_the_other_decided():
    edges = bm.learn(CHAIN[["a", "b"]], knowledge=bm.Knowledge(forbidden=[("a", "b")])).edges
    assert edges.query("source == 'a'")["probability"].sum() == 0
    assert edges.query("source == 'b'")["compelled"].item() > 0.99


def test_unusable_columns_are_noted_and_the_rest_are_learned():
    frame = CHAIN.assign(same=1.5, empty=np.nan, row=np.arange(len(CHAIN)))
    result = bm.learn(frame, **QUICK)
    assert list_links(result.map.edges) == ["ab", "bc"]
    assert all(any(note.startswith(name) for note in result.notes) for name in list(frame)[4:])
    assert list(result.sample(2)) == [*"abcd", "same"]


@pytest.mark.parametrize("shape", [(1, 4), (2, 4), (5, 4), (600, 1)])
def test_a_tiny_table_has_finite_likelihoods(shape):
    frame = CHAIN.iloc[: shape[0], : shape[1]]
    assert np.isfinite(bm.learn(frame, **QUICK).log_likelihood(frame)).all()


def test_new_rows_are_matched_by_name_and_the_target_does_not_leak(posterior):
    rows = CHAIN[:5].set_axis(list("vwxyz"))
    shuffled = rows.iloc[:, ::-1].assign(b=1e6, extra="text")
    assert posterior.predict(shuffled, "b").equals(posterior.predict(rows.drop(columns="b"), "b"))
    assert list(posterior.predict(shuffled, "b").index) == list("vwxyz")


def test_a_number_beyond_the_training_range_is_evidence(posterior):
    assert posterior.predict({"a": 8}, "b").item() == pytest.approx(8, rel=0.15)
    assert posterior.query("b", {"a": 1e300}).iloc[-1] == pytest.approx(1)


def test_the_likelihood_of_an_incomplete_row_is_its_marginal(posterior):
    grid = np.linspace(-8, 8, 401)
    joint = np.exp(posterior.log_likelihood(pd.DataFrame({"a": 0.5, "b": grid, "c": 1, "d": 0})))
    marginal = posterior.log_likelihood({"a": 0.5, "c": 1, "d": 0}).item()
    assert marginal == pytest.approx(np.log(joint.sum() * (grid[1] - grid[0])), abs=0.01)


def test_a_few_missing_cells_leave_the_links(posterior):
    frame = CHAIN.mask(np.eye(len(CHAIN), 4, dtype=bool))
    assert list_links(bm.learn(frame, **QUICK).map.edges) == list_links(posterior.map.edges)


def test_a_regression_with_many_parents_is_exported_with_the_strongest(tmp_path):
    rng, names = np.random.default_rng(0), [f"x{index:02}" for index in range(13)]
    frame = pd.DataFrame(rng.normal(size=(1000, 13)), columns=names)
    frame["y"] = frame @ np.repeat([1.0, 0.3], [8, 5]) + rng.normal(0, 0.3, 1000)
    knowledge = bm.Knowledge(required=[(name, "y") for name in names])
    network = bm.learn(frame, knowledge=knowledge, search="hill-climb", top=1, draws=0).map
    with pytest.warns(UserWarning, match="weakest parents|discretised") as caught:
        table = network.table("y")
        network.save(tmp_path / "network.net")
    assert sum("weakest" in str(warning.message) for warning in caught) == 2
    assert table.index.names == names[:8]
    assert np.allclose(table.sum(axis=1), 1)
    assert table.iloc[0, 0] > 0.5 < table.iloc[-1, -1]
    assert f"potential (y | {' '.join(names[:8])})" in (tmp_path / "network.net").read_text()
