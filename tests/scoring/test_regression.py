"""The Gaussian and softmax scores, against plain regressions."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bnlearn_map as bm
from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.functions import compute_exp32, compute_log32
from tests.support import naive
from tests.support.numeric import simulate_table
from tests.support.scorers import create_scorer


def build_regressors(table, parents):
    dummies = [pd.get_dummies(table[[parent]], drop_first=True) for parent in parents]
    return np.column_stack([np.ones(len(table)), *dummies]).astype(float)


def compute_gaussian_fit(table, child, parents):
    regressors = build_regressors(table, parents)
    residuals = table[child] - regressors @ np.linalg.lstsq(regressors, table[child])[0]
    return stats.norm.logpdf(residuals, scale=residuals.std(ddof=0)).sum(), regressors.shape[1] + 1


def compute_softmax_fit(table, child, parents):
    regressors, targets = build_regressors(table, parents), pd.get_dummies(table[child]).to_numpy()

    def compute_loss(coefficients):
        logs = special.log_softmax(regressors @ coefficients.reshape(regressors.shape[1], -1), 1)
        return -logs[targets].sum(), (regressors.T @ (np.exp(logs) - targets)).ravel()

    start = np.zeros(regressors.shape[1] * targets.shape[1])
    best = optimize.minimize(compute_loss, start, jac=True)
    return -best.fun, regressors.shape[1] * (targets.shape[1] - 1)


@pytest.fixture(scope="module")
def mixed():
    table, _ = simulate_table(0, 6, 700, categorical=[1, 3])
    table["v5"] = pd.qcut(table["v5"] + table["v0"], 4, labels=False).map(dict(enumerate("wxyz")))
    table["v2"] = 1e4 + 30 * table["v2"]
    return table


def test_linear_scores_are_the_maximum_likelihoods(mixed):
    scorer, names = create_scorer(mixed, cpd="linear", likelihood="max")
    for child, name in enumerate(names):
        is_numeric = mixed[name].dtype.kind == "f"
        others = [v for v in range(len(names)) if v != child]
        for parents in (p for size in (0, 1, 2, 5) for p in combinations(others, size)):
            fit = compute_gaussian_fit if is_numeric else compute_softmax_fit
            expected, parameter_count = fit(mixed, name, [names[p] for p in parents])
            [score] = scorer.score_families([(child, parents)])
            assert score.log_likelihood == pytest.approx(expected, abs=1e-6 if is_numeric else 0.03)
            assert score.penalty == pytest.approx(parameter_count * math.log(len(mixed)) / 2)


def test_the_marginal_score_is_a_normal_inverse_gamma_evidence():
    table, _ = simulate_table(1, 3, 40)
    scorer, _ = create_scorer(table, cpd="linear")
    # Helmert contrasts remove the mean, whose prior is flat.
    rows = np.linalg.svd(np.ones((1, 40)))[2][1:] @ table.to_numpy()
    for parents in [(), (0,), (0, 1)]:
        regressors, degrees = rows[:, parents], 3 + len(parents)
        shape = (np.eye(39) + regressors @ regressors.T) / degrees
        expected = stats.multivariate_t(shape=shape, df=degrees).logpdf(rows[:, 2])
        [score] = scorer.score_families([(2, parents)])
        assert score.log_likelihood == pytest.approx(expected - math.log(40 * math.pi) / 2)


@pytest.mark.parametrize("likelihood", ["marginal", "max"])
@pytest.mark.parametrize("cpd", ["auto", "linear"])
def test_gains_are_differences_of_scores(cpd, likelihood):
    table, _ = simulate_table(2, 6, 600, categorical=[1, 4], effect=np.abs)
    table["noise"] = np.random.default_rng(0).normal(size=600)
    scorer, names = create_scorer(table, cpd=cpd, likelihood=likelihood)
    for child in range(7):
        others = [v for v in range(7) if v != child]
        for parents in [(), tuple(others[1:3]), tuple(others[::2])]:
            changed = [(child, tuple(sorted({*parents} ^ {other}))) for other in others]
            scores = scorer.score_families([(child, parents), *changed])
            own, *totals = (score.log_likelihood - score.penalty for score in scores)
            expected = dict(zip(others, np.subtract(totals, own), strict=True))
            gains = scorer.compute_toggle_gains((child, parents))
            if scorer.has_estimated_gains[child]:  # the expansion holds for small effects
                noise = names.index("noise")
                assert gains[noise] == pytest.approx(expected[noise], abs=0.7)
            else:
                assert gains[others] == pytest.approx(list(expected.values()), abs=1e-7)


def test_equivalent_linear_dags_tie():
    table, _ = simulate_table(3, 4, 300)
    edges = [("v0", "v1"), ("v0", "v2"), ("v1", "v2"), ("v2", "v3")]
    scores = [bm.fit(table, dag, cpd="linear").score.total for dag in naive.members(edges)]
    assert len(scores) > 5
    assert np.ptp(scores) < 1e-8


@pytest.mark.parametrize("cpd", ["auto", "linear", "table"])
@pytest.mark.parametrize("likelihood", ["marginal", "max"])
def test_the_posterior_matches_brute_force(cpd, likelihood):
    table, _ = simulate_table(4, 4, 60, categorical=[1, 2], effect=np.tanh)
    options = {"cpd": cpd, "likelihood": likelihood}
    scorer, names = create_scorer(table, **options)
    dags = naive.all_dags(tuple(names))
    parent_sets = [
        tuple(tuple(sorted(names.index(p) for p, c in edges if c == name)) for name in names)
        for edges in dags
    ]
    weights = special.softmax([scorer.score_dag(dag) for dag in parent_sets])
    expected = naive.Counter()
    for edges, weight in zip(dags, weights, strict=True):
        expected.update(dict.fromkeys(edges, weight))
    for search, tolerance in [("exact", 1e-9), ("enumerate", 1e-9), ("order", 0.03)]:
        posterior = bm.learn(table, search=search, **options)
        assert naive.largest_gap(naive.by_edge(posterior), expected) < tolerance


def test_weights_and_interventions_select_rows(mixed):
    rng, options = np.random.default_rng(0), {"cpd": "linear", "likelihood": "max"}
    counts, is_set = rng.integers(0, 4, len(mixed)), rng.random(len(mixed)) < 0.3
    table = mixed.assign(count=counts, set=np.where(is_set, "v2;v3", None))
    scorer, names = create_scorer(table, weights="count", interventions="set", **options)
    for child, fit in [
        ("v2", compute_gaussian_fit),
        ("v3", compute_softmax_fit),
        ("v4", compute_gaussian_fit),
    ]:
        rows = mixed.loc[mixed.index.repeat(counts * (~is_set | (child == "v4")))]
        [score] = scorer.score_families(
            [(names.index(child), tuple(sorted(map(names.index, ["v0", "v1"]))))]
        )
        assert score.log_likelihood == pytest.approx(fit(rows, child, ["v0", "v1"])[0], abs=0.03)


@kernel
def apply_exp32(values):
    for index in range(len(values)):
        values[index] = compute_exp32(values[index])


def test_the_vectorised_exponential_matches_numpy():
    values = -np.geomspace(1e-6, 60, 1000, dtype=np.float32)
    expected = np.exp(values.astype(float))
    apply_exp32(values)
    assert values == pytest.approx(expected, rel=1e-5, abs=0)


@kernel
def apply_log32(values):
    for index in range(len(values)):
        values[index] = compute_log32(values[index])


def test_the_vectorised_logarithm_matches_numpy():
    values = np.geomspace(1, 1000, 5000, dtype=np.float32)
    expected = np.log(values.astype(float))
    apply_log32(values)
    assert values == pytest.approx(expected, rel=3e-7, abs=1e-8)
