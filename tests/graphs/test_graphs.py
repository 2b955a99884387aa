from itertools import combinations

import numpy as np
import pytest

import bnlearn_map as bm
from bnlearn_map.graphs.class_size import count_extensions
from bnlearn_map.graphs.dag import build_dag, list_edges
from bnlearn_map.graphs.packed import unpack_masks
from bnlearn_map.graphs.pdag import build_pdag, classify_dags, get_extension
from bnlearn_map.search.exact.posterior import enumerate_dags
from tests.support import naive


@pytest.mark.parametrize(
    ("n", "dags", "classes"), [(1, 1, 1), (3, 25, 11), (5, 29281, 8782), (6, 3781503, 1067825)]
)
def test_the_known_numbers_of_dags_and_classes(n, dags, classes):
    masks = enumerate_dags(n)
    keys, _, _ = classify_dags(
        unpack_masks(masks),
        np.ones(len(masks)),
        np.zeros((n, n), bool),
        np.zeros(masks.shape, bool),
    )
    assert (len(masks), len(np.unique(keys))) == (dags, classes)


@pytest.mark.parametrize("fixed_fraction", [0, 0.1, 0.3])
def test_structures_are_what_covered_reversals_reach(fixed_fraction):
    rng = np.random.default_rng(0)
    for _ in range(300):
        n, density = rng.integers(2, 7), rng.choice([0.3, 0.6, 0.9])
        order = rng.permutation(n).tolist()
        edges = [edge for edge in combinations(order, 2) if rng.random() < density]
        fixed_pairs = np.triu(rng.random((n, n)) < fixed_fraction)
        fixed_pairs |= fixed_pairs.T
        members = naive.members(edges, lambda a, b, fixed_pairs=fixed_pairs: not fixed_pairs[a, b])
        structure = build_pdag(build_dag(edges, n), fixed_pairs)
        assert structure.undecided == set(edges) - frozenset.intersection(*members)
        assert count_extensions(structure) == (len(members), False)
        other = get_extension(structure, rng.random(n).tolist())
        assert frozenset(list_edges(other.dag)) in members
        assert build_pdag(other.dag, fixed_pairs) == other
        assert get_extension(other, range(n)) == get_extension(structure, range(n))


def test_large_classes_are_counted_or_marked_as_estimates():
    complete = build_dag(combinations(range(22), 2), 22)
    fixed_pairs = np.zeros((22, 22), bool)
    assert count_extensions(build_pdag(complete)) == (1124000727777607680000, False)
    fixed_pairs[0, 1] = fixed_pairs[1, 0] = True
    assert count_extensions(build_pdag(complete, fixed_pairs)) == (
        1124000727777607680000 // 2,
        True,
    )


def test_compare_sees_classes_and_not_dags():
    chain, collider = [("a", "b"), ("b", "c")], [("a", "b"), ("c", "b")]
    assert bm.compare([("c", "b"), ("b", "a")], chain).shd == 0
    assert bm.compare(collider, chain) == (2, 2, 0, 0, 2)
    assert bm.compare([("a", "b"), ("a", "d")], chain) == (2, 1, 1, 1, 0)
    assert bm.compare([], []).shd == 0
    with pytest.raises(bm.InputError, match="pairs"):
        bm.compare(["ab"], chain)
