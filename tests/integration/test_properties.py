"""What must hold for any table under any combination of options."""

from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from tests.support import naive

SEEDS = range(24)
NUMERIC_SEEDS = range(100, 110)


def make_mixed_table(rng):
    """Labels and numbers; perhaps a constant, missing values, weights and interventions."""
    n_rows = int(rng.choice([12, 60, 250]))
    table = naive.random_table(rng.integers(2**31), rng.integers(3, 6), n_rows)
    table["size"] = table["c00"].cat.codes + rng.normal(0, 0.4, n_rows)
    table = table.astype({"c01": object})
    if rng.random() < 0.5:
        is_missing = rng.random(table.shape) < rng.choice([0.002, 0.1, 0.4])
        is_missing[:3] = False
        table = table.mask(is_missing)
    roles = {}
    if rng.random() < 0.3:
        table["same"] = "x"
    if rng.random() < 0.5:
        roles["weights"] = "n"
        table["n"] = np.r_[1, 1, 1, rng.integers(0, 4, n_rows - 3)]
    if rng.random() < 0.3:
        roles["interventions"] = "set"
        table["set"] = rng.choice(["", "c00", "c00;c02"], n_rows)
    return table, roles


def make_random_options(rng):
    edges = list(permutations(["c00", "c02", "size"], 2))
    required, forbidden, believed = (edges[index] for index in rng.permutation(len(edges))[:3])
    knowledge = {
        "required": [required],
        "forbidden": [forbidden],
        "beliefs": {believed: 0.9},
        "last": ["c01"],
    }
    choices = {
        "likelihood": naive.LIKELIHOODS,
        "prior": naive.PRIORS,
        "prior_strength": [0, 0.5, 3],
        "smoothing": ["prior"],
        "search": ["exact", "hill-climb", "order"],
        "top": [1, 3],
        "draws": [0, 10],
        "max_parents": [1, 2],
        "missing": ["state"],
        "bins": [2, 5],
    }
    options = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    knowledge_option = bm.Knowledge(
        **{name: part for name, part in knowledge.items() if rng.random() < 0.5}
    )
    options = {name: value for name, value in options.items() if rng.random() < 0.5}
    return options | {"knowledge": knowledge_option, "effort": 0.01}


def make_numeric_case(rng, has_lags):
    """Regression CPDs on skewed, integer and zero-inflated columns, with every other option."""
    table, roles = make_mixed_table(rng)
    noise, size = rng.normal(size=(2, len(table))), table["size"].fillna(0)
    table["price"] = np.exp(size + noise[0] / 2).mask(table["c02"].isna())
    table["amount"] = np.maximum(np.rint(20 * (size + noise[1])), 0)
    if "interventions" in roles:
        table["set"] = rng.choice(["", "size", "c00;price"], len(table))
    options = make_random_options(rng) | roles | {"cpd": str(rng.choice(["auto", "linear"]))}
    options |= {"likelihood": str(rng.choice(["marginal", "max"])), "bins": None}
    if has_lags:
        table["step"], table["unit"] = np.divmod(np.arange(len(table)), 2)
        options |= {"lags": int(rng.integers(1, 3)), "time": "step", "group": "unit"}
        options |= {"search": "order", "top": 3, "draws": 10}
    return table, options


@pytest.fixture(scope="module", params=[*SEEDS, *NUMERIC_SEEDS])
def case(request):
    rng = np.random.default_rng(request.param)
    if request.param in NUMERIC_SEEDS:
        table, options = make_numeric_case(rng, has_lags=request.param % 2)
    else:
        table, roles = make_mixed_table(rng)
        options = make_random_options(rng) | roles
    return table, options, bm.learn(table, **options)


def test_every_network_is_allowed(case):
    _, options, posterior = case
    knowledge_option = options["knowledge"]
    assert sum(weight for _, weight in posterior.networks) == pytest.approx(1)
    for network, _ in posterior.networks:
        graph, edges = network.to_networkx(), set(network.edges)
        assert nx.is_directed_acyclic_graph(graph)
        assert set(knowledge_option.required) <= edges
        assert edges.isdisjoint(knowledge_option.forbidden)
        assert all(parent not in knowledge_option.last for parent, _ in edges)
        assert not any("[t-" in child for _, child in edges)
        assert max(count for _, count in graph.in_degree) <= options.get("max_parents", 99)
        assert network.score.total <= posterior.map.score.total + 1e-6


def test_supports_are_coherent(case):
    edges = case[2].edges.dropna()
    has_posterior = case[2].diagnostics["posterior"] != "none"
    assert len(edges) == (len(case[2].edges) if has_posterior else 0)
    assert (edges["compelled"] >= 0).all()
    assert (edges["compelled"] <= edges["probability"] + 1e-9).all()
    assert (edges["probability"] <= edges["linked"] + 1e-9).all()
    assert (edges["linked"] <= 1).all()


def test_a_prediction_is_a_ratio_of_likelihoods(case):
    table, options, posterior = case
    rows = table[:3]
    if "lags" in options:  # or assigning c00 would change its lagged copies too
        rows = table[2:4].assign(**{f"c00[t-{lag}]": table["c00"][0] for lag in (1, 2)})
    answers = posterior.predict_proba(rows, "c00")
    states = table["c00"].cat.categories
    joint = np.exp([posterior.log_likelihood(rows.assign(c00=state)) for state in states]).T
    probabilities = answers[list(states)].to_numpy()
    assert np.allclose(
        probabilities / probabilities.sum(1, keepdims=True), joint / joint.sum(1, keepdims=True)
    )


@pytest.mark.filterwarnings("ignore:Cells with a value")
def test_imputing_changes_only_missing_values(case):
    table, options, posterior = case
    filled = posterior.impute(table)
    assert filled.mask(table.isna()).astype(object).equals(table.astype(object))
    assert "missing" in options or filled.notna().all(axis=None)


def test_the_expanded_shuffled_table_gives_the_same_on_one_thread(case):
    table, options, posterior = case
    if "weights" in options and "lags" not in options:  # a time cannot repeat
        table = table.loc[table.index.repeat(table["n"])].drop(columns="n")
        options = options | {"weights": None}
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    again = bm.learn(shuffled, **options | {"n_jobs": 1})
    assert again.map.edges == posterior.map.edges
    pd.testing.assert_frame_equal(again.edges, posterior.edges)
    assert np.allclose(again.log_likelihood(table), posterior.log_likelihood(table))


@pytest.mark.filterwarnings("ignore:Cells with a value")
def test_the_saved_model_gives_the_same_answers(case, tmp_path):
    table, _, posterior = case
    posterior.save(tmp_path / "model.json")
    loaded = bm.load(tmp_path / "model.json")
    assert loaded.log_likelihood(table).equals(posterior.log_likelihood(table))
    assert loaded.sample(20).equals(posterior.sample(20))
    assert repr(loaded) == repr(posterior)
    if "lags" in case[1]:
        forecast = posterior.forecast(table, 2)
        assert loaded.forecast(table, 2).equals(forecast)
        numbers = forecast[forecast["column"].isin(["size", "price"])].dropna(subset="mean")
        assert len(numbers) == 8 or "missing" in case[1]
        assert (numbers["lower"] <= numbers["upper"]).all()


def test_samples_stay_inside_the_support(case):
    table, _, posterior = case
    sample = posterior.sample(200)
    for name in {"size", "price", "amount"}.intersection(sample):
        values, known = sample[name].dropna().astype(float), table[name].dropna()
        assert np.isfinite(values).all()
        assert known.min() < 0 or values.min() >= 0
        assert name != "amount" or (values % 1 == 0).all()
