"""Queries as users ask them: by name, with the user's values."""

import gzip
import pickle
import warnings
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm


def generate_weather(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    rain = rng.random(n_rows) < 0.4
    wet = np.where(rng.random(n_rows) < 0.9, rain, ~rain)
    return pd.DataFrame(
        {
            "sky": np.where(rain, "grey", rng.choice(["blue", "white"], n_rows, p=[0.8, 0.2])),
            "wet": wet,
            "umbrellas": np.where(wet, rng.choice([1, 2], n_rows, p=[0.2, 0.8]), 0),
            "degrees": rng.normal(np.where(rain, 10, 22), 3),
            "grade": pd.Categorical(rng.choice(["low", "high"], n_rows), ["low", "high", "none"]),
            "ticket": [f"T{number}" for number in range(n_rows)],
        }
    )


@pytest.fixture(scope="module")
def posterior():
    return bm.learn(generate_weather())


@pytest.fixture
def rows():
    return generate_weather(12, seed=1).set_axis(list("lkjihgfedcba"))


def test_answers_are_labelled_and_agree(posterior, rows):
    table = posterior.predict_proba(rows, "umbrellas")
    assert table.index.equals(rows.index) and table.columns.tolist() == [0, 1, 2]
    assert np.allclose(table.sum(axis=1), 1)
    for name in ("umbrellas", "wet", "sky", "grade"):
        best = posterior.predict(rows, name)
        assert best.tolist() == posterior.predict_proba(rows, name).idxmax(axis=1).tolist()
        assert best.name == name and best.index.equals(rows.index)
        assert best.dtype == rows[name].dtype
    assert (posterior.predict(rows, "degrees") - rows["degrees"]).abs().mean() < 4
    given = rows.iloc[0].drop("ticket")
    assert np.allclose(posterior.query("umbrellas", given), table.iloc[0])
    assert np.allclose(posterior.predict_proba(given.to_dict(), "umbrellas"), table.iloc[:1])


def test_the_mixture_is_its_networks_reweighted_by_the_row(rows):
    posterior = bm.learn(generate_weather(), cpd="table")
    rows = rows.assign(wet=rows.wet.where(np.arange(12) % 2 == 0)).drop(columns="sky")
    joint = sum(
        network.predict_proba(rows, "sky").mul(
            weight * np.exp(network.log_likelihood(rows)), axis=0
        )
        for network, weight in posterior.networks
    )
    assert np.allclose(posterior.log_likelihood(rows), np.log(joint.sum(axis=1)))
    assert np.allclose(posterior.predict_proba(rows, "sky"), joint.div(joint.sum(axis=1), axis=0))


def test_columns_are_matched_by_name_and_the_target_never_leaks(posterior, rows):
    expected = posterior.predict_proba(rows.drop(columns="sky"), "sky")
    with warnings.catch_warnings(action="error"):
        for variant in (rows, rows.assign(sky="green", extra=1), rows[rows.columns[::-1]]):
            pd.testing.assert_frame_equal(posterior.predict_proba(variant, "sky"), expected)
    absent = posterior.predict_proba(rows.drop(columns="wet"), "sky")
    pd.testing.assert_frame_equal(posterior.predict_proba(rows.assign(wet=None), "sky"), absent)


def test_rows_may_be_a_file_or_empty(posterior, rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert np.allclose(
        posterior.log_likelihood(tmp_path / "rows.csv"), posterior.log_likelihood(rows)
    )
    assert posterior.predict_proba(rows[:0], "sky").shape == (0, 3)
    assert posterior.predict(rows[:0], "sky").empty and posterior.impute(rows[:0]).empty
    assert posterior.log_likelihood({}).tolist() == pytest.approx([0])
    with pytest.warns(UserWarning, match="No column of the rows is in the model"):
        posterior.log_likelihood(pd.DataFrame({"other": [1]}))


def test_a_new_category_is_unknown_evidence_and_unlikely(posterior, rows):
    with pytest.warns(UserWarning, match="12 in 'sky'") as caught:
        answer = posterior.predict_proba(rows.assign(sky="green"), "wet")
    assert len(caught) == 1
    pd.testing.assert_frame_equal(answer, posterior.predict_proba(rows.drop(columns="sky"), "wet"))
    with pytest.warns(UserWarning, match="not seen"):
        garbage = posterior.log_likelihood(rows.assign(sky="green", umbrellas=77))
    assert garbage.max() < posterior.log_likelihood(rows).min()
    assert 0 < posterior.query("grade")["none"] < 0.02


def test_a_number_falls_in_its_bin():
    posterior = bm.learn(generate_weather(), cpd="table")
    coldest = posterior.query("degrees").index[0]
    by_label = posterior.query("sky", {"degrees": coldest})
    assert by_label["grey"] > 0.9
    pd.testing.assert_series_equal(posterior.query("sky", {"degrees": -400}), by_label)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.query("skye"), "nearest is 'sky'"),
        (lambda model: model.query("wet", {"sky": "gray"}), "nearest is 'grey'"),
        (lambda model: model.query("wet", {"ticket": "T1"}), "excluded"),
        (lambda model: model.query("wet", ["sky"]), "must be a dict"),
        (lambda model: model.predict({"sky": ["grey", "blue"]}, "wet"), "several for 'sky'"),
        (lambda model: model.predict([1, 2], "wet"), "must be a DataFrame"),
        (lambda model: model.query_interval("wet", level=90), "level"),
        (lambda model: model.query_interval("wet", draws=0), "draws"),
        (lambda model: model.sample(-1), "number of rows"),
        (lambda model: model.sample(10**12), "limit"),
        (lambda model: model.sample(1, seed=0.5), "seed"),
    ],
)
def test_invalid_queries_are_refused(posterior, ask, message):
    with pytest.raises(bm.InputError, match=message):
        ask(posterior)


def test_impute_fills_missing_values_and_nothing_else(posterior, rows):
    incomplete = rows.astype({"wet": "boolean", "umbrellas": "Int64"}).assign(extra=np.nan)
    incomplete = incomplete.mask(np.random.default_rng(0).random(incomplete.shape) < 0.3)
    before = incomplete.copy()
    filled = posterior.impute(incomplete)
    pd.testing.assert_frame_equal(incomplete, before)
    pd.testing.assert_frame_equal(filled.mask(incomplete.isna()), incomplete)
    assert filled.columns[filled.isna().any()].tolist() == ["ticket", "extra"]
    for name in ("sky", "wet", "umbrellas", "grade"):
        blank = incomplete[name].isna()
        assert filled[name][blank].tolist() == posterior.predict(incomplete, name)[blank].tolist()


def test_impute_widens_a_dtype_only_when_it_must():
    network = bm.fit(pd.DataFrame({"code": ["007"] * 9 + ["12", "x"], "count": [3] * 10 + [4]}), [])
    for incomplete in ([np.nan, np.nan], [np.nan, 12.0], pd.Categorical([None, "x"])):
        assert network.impute(pd.DataFrame({"code": incomplete}))["code"][0] == "007"
    counts = network.impute(pd.DataFrame({"count": [np.nan, 4.0]}))
    pd.testing.assert_frame_equal(counts, pd.DataFrame({"count": [3.0, 4.0]}))
    with pytest.warns(UserWarning, match="not seen"):
        assert network.impute(pd.DataFrame({"code": ["new", None]})).code.tolist() == ["new", "007"]


def test_samples_look_like_the_table(posterior):
    table, drawn = generate_weather().drop(columns="ticket"), posterior.sample(20_000, seed=1)
    assert drawn.dtypes.equals(table.dtypes)
    assert drawn.degrees.mean() == pytest.approx(table.degrees.mean(), abs=0.3)
    assert drawn.degrees.nunique() > 100
    expected = posterior.query("wet", {"sky": "grey"})[True]
    assert drawn.wet[drawn.sky == "grey"].mean() == pytest.approx(expected, abs=0.015)
    assert posterior.sample(50, seed=1).equals(posterior.sample(50, seed=1))
    assert not posterior.sample(50, seed=1).equals(posterior.sample(50, seed=2))
    assert posterior.sample(0).shape == (0, 5)


@pytest.mark.parametrize("smoothing", ["auto", "prior"])
def test_an_interval_from_two_rows_is_wide(smoothing):
    cases = [("a", "no")] * 1000 + [("b", "yes")] * 1000 + [("rare", "yes")] * 2
    posterior = bm.learn(pd.DataFrame(cases, columns=["kind", "ill"]), smoothing=smoothing)
    common, rare = (posterior.query_interval("ill", {"kind": kind}) for kind in ("b", "rare"))
    assert common.columns.tolist() == ["probability", "lower", "upper"]
    assert np.allclose(rare.probability, posterior.query("ill", {"kind": "rare"}))
    assert (rare.lower <= rare.probability).all() and (rare.probability <= rare.upper).all()
    assert common.lower["yes"] > 0.98 and rare.lower["yes"] < 0.7
    narrower = posterior.query_interval("ill", {"kind": "rare"}, level=0.5)
    assert narrower.lower["yes"] > rare.lower["yes"]


def test_memory_follows_the_observed_cells():
    frame = pd.DataFrame(
        np.random.default_rng(0).integers(0, 20, (5000, 6)), columns=list("abcdef")
    )
    edges = [(parent, "f") for parent in "abcde"]
    network = bm.fit(frame, edges, categorical=list(frame), smoothing="prior")
    assert (network.predict(frame[:200], "f") == frame.f[:200]).mean() > 0.98
    assert (network.predict(frame[:20].drop(columns="b"), "a") == frame.a[:20]).mean() > 0.5
    assert len(pickle.dumps(network)) < 2_000_000


@pytest.mark.parametrize("name", ["alarm", "insurance"])
def test_one_network_equals_pgmpy(name):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    text = gzip.decompress((files("pgmpy") / f"utils/example_models/{name}.bif.gz").read_bytes())
    published = BIFReader(string=text.decode()).get_model()
    frame = published.simulate(1000, seed=0, show_progress=False).sort_index(axis=1)
    network = bm.fit(frame, list(published.edges()))
    peer, rng = VariableElimination(network.to_pgmpy()), np.random.default_rng(0)
    for row, known_fraction in enumerate(np.linspace(0, 1, 15)):
        target = str(rng.choice(frame.columns))
        given = {
            c: v for c, v in frame.iloc[row].drop(target).items() if rng.random() < known_fraction
        }
        expected = peer.query([target], given, show_progress=False)
        answer = network.query(target, given)[expected.state_names[target]]
        assert np.allclose(answer, expected.values, 1e-9, 0)
