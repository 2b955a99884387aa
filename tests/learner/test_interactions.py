"""Interaction terms of softmax CPDs: what is selected, and how each query uses them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bnlearn_map as bm
from tests.predictor.test_hybrid import compute_naive_density
from tests.support.fuzzing import load_damaged_models

EDGES = [("x", "class"), ("z", "class"), ("plan", "class")]


def generate_rows(row_count, seed=0, interaction=4.0, state_count=3):
    """The rows, and the true probability of each one's class."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, row_count))
    plan = rng.choice(["a", "b", "c"], row_count)
    logits = [0 * x, z + interaction * ((plan == "b") == (x > 0.3)) - 2, x / 2 - z / 2]
    probabilities = softmax(logits[:state_count], axis=0)
    codes = (probabilities.cumsum(axis=0) < rng.random(row_count)).sum(axis=0)
    frame = pd.DataFrame({"x": x, "z": z, "plan": plan, "class": np.array(list("pqr"))[codes]})
    return frame, probabilities[codes, np.arange(row_count)]


@pytest.fixture(scope="module")
def network():
    return bm.fit(generate_rows(3000)[0].assign(constant="same"), EDGES)


def compute_log_loss(model, rows):
    answers = model.predict_proba(rows, "class")
    return -np.log(
        answers.to_numpy()[range(len(rows)), answers.columns.get_indexer(rows["class"])]
    ).mean()


@pytest.mark.parametrize("state_count", [2, 3])
def test_terms_recover_most_of_an_interaction(state_count):
    train, _ = generate_rows(3000, state_count=state_count)
    test, truth = generate_rows(4000, seed=1, state_count=state_count)
    excess, linear_excess = (
        compute_log_loss(bm.fit(train, EDGES, cpd=cpd), test) + np.log(truth).mean()
        for cpd in ("auto", "linear")
    )
    assert linear_excess > 0.15 and excess < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_an_additive_table_loses_nothing(seed):
    train, _ = generate_rows(3000, seed, interaction=0)
    test, truth = generate_rows(4000, seed + 10, interaction=0)
    network = bm.fit(train, EDGES)
    assert len(network.get_cpd("class").interactions) <= 3
    assert compute_log_loss(network, test) + np.log(truth).mean() < 0.02


def test_complete_rows_have_the_product_of_their_cpds(network):
    rows = generate_rows(300, seed=1)[0].query("abs(x) < 2.5 and abs(z) < 2.5")
    rows = rows.assign(constant="same")
    expected = np.log(compute_naive_density(network, rows))
    assert network.log_likelihood(rows).to_numpy() == pytest.approx(expected, abs=1e-5)


def test_inference_and_interventions_use_the_terms(network):
    grid = pd.DataFrame({"x": np.linspace(-4, 4, 4001), "z": 0.5, "plan": "b", "class": "q"})
    weights = np.exp(network.log_likelihood(grid))
    expected = np.average(grid["x"], weights=weights)
    assert network.predict(grid[:1], "x").item() == pytest.approx(expected, abs=0.1)
    for x in (-0.5, 1.0):
        cells = {"x": x, "z": 0.0, "plan": "b"}
        observed = network.query("class", cells)
        assert network.query("class", do=cells).to_numpy() == pytest.approx(observed, abs=1e-3)
        sample = network.sample(4000, do=cells)
        assert (sample["class"] == "q").mean() == pytest.approx(observed["q"], abs=0.03)


def test_a_cpd_names_its_terms_in_the_users_units(network):
    cpd = network.get_cpd("class")
    strongest = cpd.interactions.abs().max(axis=1).idxmax()
    conditions = dict.fromkeys(strongest.split(" and "))
    [threshold] = [float(text[2:]) for text in conditions if text[:2] in ("x>", "x≤")]
    assert threshold == pytest.approx(0.3, abs=0.15)
    assert {"plan=b", "plan≠b"} & conditions.keys() and f"[{strongest}]" in repr(cpd)


def test_the_terms_of_a_categorical_network_enter_its_tables():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(6, size=(2500, 6)), columns=list("abcdef"))
    logits = frame.sum(axis=1) / 2 - 8 + 3 * ((frame["a"] > 2) & (frame["b"] < 2))
    frame["class"] = rng.logistic(size=len(frame)) < logits
    network = bm.fit(frame, [(parent, "class") for parent in "abcdef"])
    assert len(network.get_cpd("class").interactions)
    expected = np.log(compute_naive_density(network, frame[:200]))
    assert network.log_likelihood(frame[:200]).to_numpy() == pytest.approx(expected, abs=1e-9)


def test_terms_round_trip_and_damaged_ones_are_rejected(network, tmp_path):
    network.save(path := tmp_path / "network.json")
    rows = generate_rows(50, seed=1)[0]
    assert bm.load(path).log_likelihood(rows).equals(network.log_likelihood(rows))

    def select_terms(model, _):
        return next(own["interactions"] for own in model["regressions"] if "interactions" in own)

    for loaded in load_damaged_models(json.loads(path.read_text()), path, 100, select_terms):
        assert np.isfinite(loaded.log_likelihood(rows)).all() and repr(loaded.get_cpd("class"))


def test_weights_give_the_terms_of_the_expanded_shuffled_table():
    frame, _ = generate_rows(800)
    counts = np.random.default_rng(0).integers(0, 4, len(frame))
    weighted = bm.fit(frame.assign(n=counts), EDGES, weights="n", likelihood="max")
    expanded = frame.loc[frame.index.repeat(counts)].sample(frac=1, random_state=0)
    expected = bm.fit(expanded, EDGES, likelihood="max").log_likelihood(frame)
    assert len(weighted.get_cpd("class").interactions)
    assert weighted.log_likelihood(frame).to_numpy() == pytest.approx(expected, abs=1e-4)


def test_terms_ignore_intervened_rows_and_survive_missing_values():
    frame, rng = generate_rows(4000)[0], np.random.default_rng(1)
    test, truth = generate_rows(3000, seed=1)
    is_set = rng.random(len(frame)) < 0.3
    frame.loc[is_set, "class"] = np.where(frame["z"][is_set] * frame["x"][is_set] > 0, "p", "r")
    frame = frame.mask(rng.random(frame.shape) < 0.03).assign(set=np.where(is_set, "class", ""))
    network = bm.fit(frame, EDGES, interventions="set")
    assert compute_log_loss(network, test) + np.log(truth).mean() < 0.04


def test_a_forecast_uses_terms_in_lagged_parents():
    frame, _ = generate_rows(3000, state_count=2)
    frame["class"] = np.roll(frame["class"], 1)
    network = bm.fit(frame, [(f"{parent}[t-1]", child) for parent, child in EDGES], lags=1)
    for x, plan, state in [(1.0, "b", "q"), (-1.0, "b", "p"), (1.0, "a", "p"), (-1.0, "a", "q")]:
        history = pd.DataFrame({"x": [x], "z": 0.0, "plan": plan, "class": "p"})
        forecast = network.forecast(history, 1).set_index("column").loc["class"]
        assert forecast["state"] == state and forecast["probability"] > 0.75


def test_terms_never_lower_the_training_likelihood(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=1500), "code": rng.integers(90, size=1500)})
    frame["flag"] = rng.random(1500) < 0.5
    frame["class"] = (frame["code"] + frame["flag"] * (frame["x"] > 0)) % 12
    frame = frame.astype({"code": "category", "class": "category"}).assign(n=10**6)
    edges, options = (
        [(p, "class") for p in ("x", "code", "flag")],
        {"weights": "n", "likelihood": "max"},
    )
    with_terms = compute_log_loss(bm.fit(frame, edges, **options), frame)
    monkeypatch.setattr("bnlearn_map.learner.interaction_search._MAX_ROUNDS", 0)
    assert with_terms < compute_log_loss(bm.fit(frame, edges, **options), frame)


def test_the_terms_of_a_noiseless_rule_are_shrunk_less(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).integers(4, size=(1600, 12))).add_prefix("x")
    edges, inputs = [(parent, "class") for parent in frame], frame.to_numpy() > 1
    frame["class"] = (inputs[:, ::3] & inputs[:, 1::3] & ~inputs[:, 2::3]).any(axis=1)
    estimated = compute_log_loss(bm.fit(frame[:800], edges), frame[800:])
    monkeypatch.setattr("bnlearn_map.learner.interaction_search._HYPERPRIOR_WEIGHT", 1e9)
    assert estimated < 0.8 * compute_log_loss(bm.fit(frame[:800], edges), frame[800:])
