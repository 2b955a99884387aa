"""Tables on which a naive score or a naive reading of the rows gives false links."""

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from tests.support import naive


def sample_independent(state_count, row_count, variable_count=10, skew=0):
    probabilities = np.arange(1.0, state_count + 1) ** -skew
    rng = np.random.default_rng([state_count, row_count])
    codes = rng.choice(
        state_count, (row_count, variable_count), p=probabilities / probabilities.sum()
    )
    return pd.DataFrame(codes).astype("category")


@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize(("state_count", "row_count"), [(8, 60), (10, 100), (20, 300), (100, 2000)])
def test_independent_columns_with_many_states_have_no_edges(state_count, row_count, skew):
    posterior = bm.learn(sample_independent(state_count, row_count, skew=skew))
    assert posterior.map.edges == []
    assert (posterior.edges["linked"] < 0.95).all()


@pytest.mark.parametrize("copied_count", [50, 500])
def test_copied_rows_count_once(copied_count):
    table = sample_independent(3, 500, 12).drop_duplicates()
    posterior = bm.learn(pd.concat([table, table[:copied_count]]))
    assert naive.largest_gap(naive.by_edge(posterior), naive.by_edge(bm.learn(table))) < 1e-9
    assert any("copies" in note for note in posterior.notes)


def test_rows_that_an_identifier_tells_apart_are_no_copies():
    table = pd.concat([sample_independent(3, 500, 12)] * 2).assign(
        name=[f"n{k}" for k in range(1000)]
    )
    assert not any("copies" in note for note in bm.fit(table, []).notes)


def test_copied_rows_still_count_under_other_likelihoods():
    table = sample_independent(3, 500, 12)
    once, twice = (bm.fit(pd.concat([table] * k), [], likelihood="max") for k in (1, 2))
    assert twice.score.log_likelihood == pytest.approx(2 * once.score.log_likelihood)


def test_repeats_that_the_network_explains_count():
    table = naive.random_table(0, 14, 5000, max_states=2, noise=0.3)
    assert table.duplicated().mean() > 0.5
    network = bm.fit(table, [])
    assert network.notes == []
    assert network.score.log_likelihood == pytest.approx(naive.Score(table).log_likelihood([]))


def test_counts_of_a_sparse_pair_are_no_copies():
    rng = np.random.default_rng(0)
    table = sample_independent(200, 400, 2).assign(count=rng.integers(1, 50, 400))
    assert len(bm.learn(table, weights="count", categorical=[0, 1]).map.edges) == 1


def test_recodings_do_not_split_the_support_of_a_link():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=1000)
    table = pd.DataFrame({f"a{k}": np.array([*"pqrstuv"])[(codes + k) % 3 + k] for k in range(5)})
    table["b"] = np.array([*"xyz"])[
        np.where(rng.random(1000) < 0.9, codes, rng.integers(3, size=1000))
    ]
    posterior = bm.learn(table)
    assert naive.by_edge(posterior, "linked")["a0", "b"] > 0.99
    assert sum("recoding of a0" in note for note in posterior.notes) == 4
