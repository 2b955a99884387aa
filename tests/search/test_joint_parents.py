"""Parents that gain only together, which no single step reaches."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.graphs.packed import pack_parents, unpack_parents
from bnlearn_map.search.mcmc.beam import _select_extensions
from tests.support import naive


def generate_parity_table(parent_count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(2, size=(120, 9)), columns=list("abcdefghi"))
    frame["parity"] = frame.iloc[:, :parent_count].sum(axis=1) % 2 ^ (rng.random(120) < 0.1)
    return frame.astype("category")


@pytest.mark.parametrize("seed", range(3))
def test_order_search_finds_a_pair_of_parents_whatever_the_order(seed):
    frame = generate_parity_table(2, seed)
    options = {"knowledge": bm.Knowledge(last=["parity"]), "top": 1, "draws": 0}
    found = bm.learn(frame, search="order", effort=0.1, seed=seed, **options)
    assert {("a", "parity"), ("b", "parity")} <= set(found.map.edges)


@pytest.mark.parametrize("seed", range(2))
def test_the_sampler_finds_four_parents_that_gain_only_together(seed):
    frame, knowledge = generate_parity_table(4, seed), bm.Knowledge(last=["parity"])
    sampled, exact = (
        bm.learn(frame, search=search, knowledge=knowledge).edges.set_index(["source", "target"])
        for search in ("order", "exact")
    )
    assert exact["probability"]["d", "parity"] > 0.9
    assert sampled["probability"].sub(exact["probability"], fill_value=0).abs().max() < 0.05


def test_a_beam_keeps_the_best_distinct_extensions():
    values = np.random.default_rng(0).normal(size=7)
    beam, scores = [(0, 3), (0, 5), (3, 5), (1, 2)], np.full((4, 7), -np.inf)
    for row, parents in zip(scores, beam, strict=True):
        for added in set(range(7)) - set(parents):
            row[added] = values[sorted([*parents, added])].sum()
    extensions = [s for s in combinations(range(7), 3) if any(set(b) < set(s) for b in beam)]
    expected = sorted(extensions, key=lambda parents: -values[list(parents)].sum())[:9]
    assert list(unpack_parents(_select_extensions(pack_parents(beam, 6), scores, 9))) == expected


def test_order_search_attains_the_maximum_likelihood_under_the_uniform_prior():
    table = naive.random_table(3, 7, 150)
    found = bm.learn(table, likelihood="max", prior="uniform", search="order", effort=0.05)
    counts = table.value_counts().loc[lambda counts: counts > 0]
    assert found.map.score.log_likelihood == pytest.approx(counts @ np.log(counts / len(table)))
