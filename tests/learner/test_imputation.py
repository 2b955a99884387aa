import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from tests.support import naive


def hide(table, share, seed=0):
    return table.mask(np.random.default_rng([seed, 1]).random(table.shape) < share)


def chain(n_rows, variable_count):
    flips = np.random.default_rng(0).random((n_rows, variable_count)) < [0.5] + [0.1] * (
        variable_count - 1
    )
    return pd.DataFrame(np.cumsum(flips, axis=1) % 2).astype("category")


def test_blanks_do_not_invent_shortcuts_or_weaken_links():
    posterior = bm.learn(hide(chain(3000, 8), 0.3))
    assert bm.compare(posterior.consensus(), [(k, k + 1) for k in range(7)]).false_links == 0
    assert len(posterior.consensus()) == 7
    assert posterior.query(4, given={3: 1})[1] == pytest.approx(0.9, abs=0.03)


def test_nothing_is_exact_or_proven_with_blanks():
    posterior = bm.learn(hide(chain(300, 4), 0.1), search="exact")
    assert posterior.log_evidence is None
    assert not posterior.diagnostics["proven"]
    assert posterior.diagnostics["posterior"] == "sampled"


@pytest.mark.parametrize("seed", range(3))
def test_guessed_cells_are_no_evidence(seed):
    table = pd.DataFrame(np.random.default_rng(seed).integers(3, size=(1500, 6))).astype("category")
    assert bm.learn(hide(table, 0.6, seed)).edges["linked"].max() < 0.5


def test_eleven_blanks_change_next_to_nothing():
    table = naive.random_table(0, 10, 7000)
    incomplete = table.copy()
    incomplete.iloc[:11, 3] = None
    linked = (naive.by_edge(bm.learn(each), "linked") for each in (table, incomplete))
    assert naive.largest_gap(*linked) < 0.1


def test_a_blank_can_be_a_state_that_informs():
    table = pd.DataFrame({"a": ["x", "y"] * 100, "b": ["p", None, "q", None] * 50})
    assert len(bm.learn(table, missing="state").map.edges) == 1
    assert bm.learn(table).map.edges == []


def test_fit_takes_blanks():
    table = hide(chain(3000, 3), 0.4)
    where_both_are_known = pd.crosstab(table[1], table[2], normalize="index").loc[0, 0]
    network = bm.fit(table, [(0, 1), (1, 2)])
    assert network.query(2, given={1: 0})[0] == pytest.approx(where_both_are_known, abs=0.02)


@pytest.mark.parametrize("time_limit", [None, 1e-6])
def test_a_warm_up_on_subsamples_ends_on_the_whole_table(monkeypatch, time_limit):
    monkeypatch.setattr("bnlearn_map.learner.imputation._MIN_SUBSAMPLE_ROWS", 300)
    rng = np.random.default_rng(0)
    chain = np.logical_xor.accumulate(rng.random((6000, 5)) < [0.5, 0.1, 0.1, 0.1, 0.1], axis=1)
    frame = pd.DataFrame(chain, columns=list("abcde")).astype("category")
    posterior = bm.learn(frame.mask(rng.random(frame.shape) < 0.4), time_limit=time_limit)
    assert all(
        table.counts.sum() == pytest.approx(6000) for table in posterior._model.tables().values()
    )
    if time_limit is None:
        assert {frozenset(edge) for edge in posterior.map.edges} == set(
            map(frozenset, ["ab", "bc", "cd", "de"])
        )
        assert posterior.query("b", {"a": True})[True] == pytest.approx(0.9, abs=0.02)
