"""Strengths, set evidence, joint targets, explanations and anomalies."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm


def make_frame(row_count, seed):
    rng = np.random.default_rng(seed)
    kind, x = rng.choice(["p", "q", "r"], row_count), rng.normal(50, 10, row_count)
    return pd.DataFrame(
        {
            "kind": kind,
            "flag": (kind == "q") ^ (rng.random(row_count) < 0.1),
            "x": x,
            "y": 200 - 2 * x + 30 * (kind == "r") + rng.normal(0, 5, row_count),
            "u": (x - 50) ** 2 / 100 + rng.normal(0, 0.5, row_count),
        }
    )


@pytest.fixture(scope="module")
def posterior():
    return bm.learn(make_frame(600, 0), target="flag")


def test_strength_is_a_partial_r_squared_with_the_sign_of_the_trend(posterior):
    edges = posterior.edges.set_index(["source", "target"])
    assert edges.loc[("x", "y"), "strength"] == pytest.approx(400 / 425, abs=0.02)
    frame = make_frame(600, 0)
    r_squared = frame.groupby("kind")["flag"].transform("mean").var() / frame["flag"].var()
    assert edges.loc[("kind", "flag"), "strength"] == pytest.approx(r_squared, abs=0.03)
    assert edges.loc[[("x", "y"), ("x", "u"), ("kind", "flag")], "sign"].tolist() == [-1, 0, 0]
    assert edges["strength"].between(0, 1).all()


def test_a_list_of_states_conditions_the_joint_table(posterior):
    joint = posterior.query(["kind", "flag"])
    assert joint.index.names == ["kind", "flag"]
    expected = joint[["p", "q"]].groupby("flag").sum() / joint[["p", "q"]].sum()
    answer = posterior.query("flag", {"kind": ["p", "q"]})
    assert answer.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.005)


def test_an_interval_agrees_with_rejection_sampling(posterior):
    expected = posterior.sample(40_000).query("120 <= y <= 140")["kind"].value_counts(True)
    answer = posterior.query("kind", {"y": (120, 140)})
    assert answer.to_numpy() == pytest.approx(expected[answer.index].to_numpy(), abs=0.02)
    rows = posterior.sample(200, given={"y": pd.Interval(120, 140), "kind": ["p", "r"]})
    assert rows["y"].between(120, 140).all()
    assert set(rows["kind"]) == {"p", "r"}


def test_contributions_add_up_to_the_change_in_the_prediction(posterior):
    row = {"kind": "r", "x": 30.0, "flag": False, "u": None}
    shares = posterior.explain_prediction(row, "y")
    change = posterior.predict(row, "y")[0] - posterior.predict({}, "y")[0]
    assert shares.sum() == pytest.approx(change)
    assert shares.index.tolist() == ["x", "kind", "flag"]
    assert shares["x"] == pytest.approx(40, abs=3)
    assert posterior.explain_prediction({}, "flag").empty


def test_sampled_orders_credit_the_one_informative_cell():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 13)) < 0.5)
    network = bm.fit(frame.assign(copy=frame[5]), [(5, "copy")])
    shares = network.explain_prediction(frame.iloc[0], "copy")
    assert shares[5] == pytest.approx(shares.attrs["prediction"] - shares.attrs["baseline"])
    assert shares[5] > 0.4
    assert shares.drop(5).abs().max() < 1e-9


def test_anomalies_name_the_planted_cells(posterior):
    rows = make_frame(40, 1)
    original = rows.loc[7, "y"]
    rows.loc[7, "y"] *= 1000
    rows.loc[9, "x"] = np.nan
    found = posterior.find_anomalies(rows)
    assert (found.index[0], *found.iloc[0, 1:3]) == (7, "y", 1000 * original)
    assert found["expected"].iloc[0] == pytest.approx(original, abs=15)
    assert found["log_likelihood"].is_monotonic_increasing
    rows = make_frame(40, 2)
    rows["x"] -= 30 * np.sign(rows["x"] - 50)
    assert (posterior.find_anomalies(rows)["column"] == "x").mean() >= 0.8
    assert posterior.find_anomalies({"x": None})["column"].tolist() == [None]


def test_heldout_accuracy_is_near_the_best_possible_and_is_not_pickled(posterior):
    score, baseline, row_count = posterior._model.heldout()
    assert (score, baseline, row_count) == pytest.approx((0.9, 0.63, 600), abs=0.04)
    assert pickle.loads(pickle.dumps(posterior))._model.heldout() is None
