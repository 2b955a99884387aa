"""A local score from outside the package, through every search."""

import numpy as np
import pytest

from bnlearn_map.core.arrays import Floats
from bnlearn_map.core.progress import Monitor
from bnlearn_map.graphs.constraints import resolve_constraints
from bnlearn_map.graphs.dag import build_dag, list_edges
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.structs import struct
from bnlearn_map.options import Options
from bnlearn_map.scoring.local_score import LocalScore, ScoreKernel, offer_score
from bnlearn_map.scoring.scorer import Scorer
from bnlearn_map.search.methods import run_search
from tests.support import naive

VARIABLE_COUNT = 4
SCORES, ERRORS = np.random.default_rng(3).normal(0, 1.5, (2, VARIABLE_COUNT, 2**VARIABLE_COUNT))


@struct
class LookupContext:
    scores: Floats
    errors: Floats


@kernel
def look_up_scores(context, child, parents, scope, scores):
    mask = 0
    for index in range(1, parents[0] + 1):
        mask |= 1 << parents[index]
    offer_score(scores, child, context.scores[child, mask], 1.0, True)
    for other in range(len(context.scores)):
        if other != child:
            changed = mask ^ 1 << other
            estimate = context.scores[child, changed] + context.errors[child, changed]
            offer_score(scores, other, estimate, 1.0, True)
    return 100


class LookupScore(LocalScore):
    """A random number for each family. With `error_scale`, changes are only estimated."""

    def __init__(self, error_scale):
        self.error_scale = error_scale

    def create_kernel(self, max_parents):
        return ScoreKernel(look_up_scores, LookupContext(SCORES, self.error_scale * ERRORS))

    def estimate_cost(self, scope):
        return 100.0

    def find_fixed_pairs(self):
        return np.ones((VARIABLE_COUNT, VARIABLE_COUNT), bool)

    def list_estimated_children(self):
        return list(range(VARIABLE_COUNT)) if self.error_scale else []


def score_edges(edges):
    dag = build_dag(edges, VARIABLE_COUNT)
    return sum(SCORES[child, sum(1 << p for p in parents)] for child, parents in enumerate(dag))


def search_with(method, error_scale, **keywords):
    options = Options(search=method, prior="uniform", **keywords)
    constraints = resolve_constraints(None, range(VARIABLE_COUNT), VARIABLE_COUNT)
    scorer = Scorer([LookupScore(error_scale)], 100.0, options, constraints)
    return run_search(scorer, options, np.random.default_rng(0), Monitor())


@pytest.mark.parametrize("error_scale", [0.0, 0.5])
@pytest.mark.parametrize(("method", "tolerance"), [("exact", 1e-9), ("order", 0.02)])
def test_the_optimum_and_the_posterior_match_brute_force(method, tolerance, error_scale):
    dags = naive.all_dags(tuple(range(VARIABLE_COUNT)))
    scores = np.array([score_edges(edges) for edges in dags])
    expected = np.zeros((VARIABLE_COUNT, VARIABLE_COUNT))
    for edges, weight in zip(dags, np.exp(scores - np.logaddexp.reduce(scores)), strict=True):
        for parent, child in edges:
            expected[child, parent] += weight
    result = search_with(method, error_scale)
    assert score_edges(list_edges(result.dags[0])) == pytest.approx(scores.max())
    assert result.posterior.edges == pytest.approx(expected, abs=tolerance)


def test_hill_climbing_ends_at_a_local_optimum():
    edges = list_edges(search_with("hill-climb", 0.0, top=1, draws=0).dags[0])
    neighbours = naive.single_moves(edges, range(VARIABLE_COUNT))
    assert edges
    assert score_edges(edges) >= max(map(score_edges, neighbours))
