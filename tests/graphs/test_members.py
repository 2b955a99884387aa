"""Splitting a class by parent sets, against an enumeration of its members."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest

from bnlearn_map.graphs.dag import build_dag
from bnlearn_map.graphs.members import split_class
from bnlearn_map.graphs.pdag import build_pdag


@pytest.mark.parametrize("seed", range(25))
def test_fractions_equal_those_of_the_enumerated_members(seed):
    rng = np.random.default_rng(seed)
    edges = [pair for pair in combinations(rng.permutation(5).tolist(), 2) if rng.random() < 0.75]
    is_fixed = np.triu(rng.random((5, 5)) < 0.15)
    is_fixed |= is_fixed.T
    structure = build_pdag(build_dag(edges, 5), is_fixed)
    dags = {
        build_dag([sorted(edge, key=order.index) for edge in edges], 5)
        for order in permutations(range(5))
    }
    members = [dag for dag in dags if build_pdag(dag, is_fixed).key == structure.key]
    counts = Counter(dag[:2] for dag in members)
    parts = split_class(structure, [0, 1], 1000)
    assert all(dag in members for dag, _ in parts)
    assert {dag[:2]: fraction * len(members) for dag, fraction in parts} == pytest.approx(counts)


def test_a_large_class_is_sampled_evenly():
    parts = split_class(build_pdag(build_dag(combinations(range(8), 2), 8)), [3], 32)
    assert len(parts) <= 32
    assert sum(len(dag[3]) * fraction for dag, fraction in parts) == pytest.approx(3.5, abs=0.25)
