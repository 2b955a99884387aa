"""The saved model: round trips and invalid files."""

import datetime
import json
import pickle
import random
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.formats.saved import encode_with_checksum
from bnlearn_map.report.page import render_report
from tests.support.fuzzing import load_damaged_models
from tests.support.models import (
    build_model,
    make_binary_frame,
    make_special_character_frame,
    make_special_character_model,
    make_study_result,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"
GRAPHS = [([("a", "b"), ("c", "b")], 0.75), ([("a", "b"), ("c", "d")], 0.25)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def content(path):
    frame = make_binary_frame("abc").assign(d=np.arange(60.0) ** 0.5)
    bm.Posterior(build_model(frame, GRAPHS, undecided=[("c", "d")])).save(path)
    content = json.loads(path.read_text())
    del content["checksum"]
    return content


def test_a_posterior_round_trips(path):
    model = make_special_character_model()
    top = [model.top[0]._replace(dags=3**500, dags_estimated=True)]
    saved = bm.Posterior(replace(model, top=top, study=make_study_result()))
    saved.save(path)
    loaded, rows = bm.load(path), make_special_character_frame(40).mask(np.eye(40, 26, dtype=bool))
    assert type(loaded) is bm.Posterior
    for part in ("columns", "settings", "notes", "log_evidence"):
        assert getattr(loaded, part) == getattr(saved, part)
    np.testing.assert_equal(loaded.diagnostics, saved.diagnostics)
    assert loaded.map.score == saved.map.score
    assert loaded.top["dags"][0] == 3**500
    assert loaded.top.equals(saved.top)
    assert loaded.edges.equals(saved.edges)
    assert loaded.predict_proba(rows, "<b>").equals(saved.predict_proba(rows, "<b>"))
    assert loaded.log_likelihood(rows).equals(saved.log_likelihood(rows))
    assert loaded.sample(20).equals(saved.sample(20))
    pd.testing.assert_frame_equal(loaded._model.study.sizes, make_study_result().sizes)
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first


def test_a_version_1_file_opens_whole_and_saves_as_version_2(path):
    original = json.loads((FIXTURES / "model-version-1.json").read_text())["model"]
    bm.load(FIXTURES / "model-version-1.json").save(path)
    saved = json.loads(path.read_text())
    model = saved["model"]
    assert saved["version"] == 2
    assert model["settings"] == original["settings"] | {"cpd": "table"}
    assert [n["cpds"] for n in model["networks"]] == [n["tables"] for n in original["networks"]]
    assert [n["text"] for n in model["notes"]] == [n["text"] for n in original["notes"]]
    for member in ("rows", "top", "edges", "log_evidence", "log_normaliser", "diagnostics"):
        assert model[member] == original[member]
    assert [t["counts"] for t in model["tables"]] == [t["counts"] for t in original["tables"]]


def test_a_version_2_file_still_gives_the_answers_it_gave_when_saved():
    posterior = bm.load(FIXTURES / "model-version-2.json")
    row = {"species": "Gentoo", "sex": "male", "flipper_length_mm": 220, "body_mass_g": 5300}
    assert posterior.log_likelihood(row).item() == pytest.approx(-10.95134027767285, abs=1e-5)
    assert posterior.predict(row, "body_mass_g").item() == pytest.approx(5403.058548446548, abs=0.5)
    assert posterior.query("sex", row)["male"] == pytest.approx(0.8422544773416902, abs=1e-6)


def test_regressions_round_trip(path):
    frame = pd.read_csv(Path(__file__).parents[2] / "datasets" / "penguins.csv").dropna()
    saved = bm.learn(frame.assign(constant=1), top=2, draws=3, effort=0.05)
    saved.save(path)
    loaded, rows = bm.load(path), frame[:20].mask(np.eye(20, frame.shape[1], dtype=bool))
    assert loaded._model.notes == saved._model.notes
    assert loaded.predict(rows, "body_mass_g").equals(saved.predict(rows, "body_mass_g"))
    assert loaded.log_likelihood(rows).equals(saved.log_likelihood(rows))
    assert loaded.sample(20).equals(saved.sample(20))
    arguments = "sex", {"body_mass_g": 4000}
    assert loaded.query_interval(*arguments, draws=9).equals(
        saved.query_interval(*arguments, draws=9)
    )
    for index in (0, -1):
        with pytest.warns(UserWarning, match="discretised.*body_mass_g"):
            tables = [model.networks[index][0].table("body_mass_g") for model in (loaded, saved)]
        assert tables[0].equals(tables[1])
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first


def test_fuzzed_regressions_are_rejected_or_work(path):
    def select_part(model, rng):
        return model[rng.choice(["features", "regressions", "networks"])]

    content = json.loads((FIXTURES / "model-version-2.json").read_text())
    for loaded in load_damaged_models(content, path, 150, select_part):
        assert np.isfinite(loaded.predict({"species": "Adelie"}, "body_mass_g")).all()
        assert len(loaded.sample(3)) == 3


def test_a_version_1_file_still_gives_the_answers_it_gave_when_saved():
    posterior = bm.load(FIXTURES / "model-version-1.json")
    answer = posterior.query("species", {"island": "Biscoe", "body_mass_g": 4100, "year": 2008})
    expected = {
        "Adelie": 0.5073809603841941,
        "Chinstrap": 0.0014198017659872216,
        "Gentoo": 0.4911992378498186,
    }
    assert answer.to_dict() == pytest.approx(expected, rel=1e-9)
    row = {"species": "Adelie", "island": "Dream", "sex": "male"}
    assert posterior.log_likelihood(row).item() == pytest.approx(-2.5032347136728603, rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [{}, {"top": 1, "draws": 0}, {"search": "hill-climb", "effort": 0.05, "smoothing": "prior"}],
)
def test_a_learned_posterior_predicts_the_same_after_loading(path, options):
    rows = make_binary_frame().assign(e=lambda frame: frame["a"], x=np.arange(60) % 20 / 3)
    saved = bm.learn(rows.mask(np.eye(60, 6, dtype=bool)), bins=3, **options)
    saved.save(path)
    loaded = bm.load(path)
    assert loaded.settings == saved.settings
    assert loaded.edges.equals(saved.edges)
    assert loaded.predict_proba(rows, "x").equals(saved.predict_proba(rows, "x"))
    assert loaded.query_interval("a", {"e": "no"}).equals(saved.query_interval("a", {"e": "no"}))


def test_a_network_reloads_as_a_network_with_only_its_tables(path):
    network = bm.Posterior(build_model(make_binary_frame(), GRAPHS)).networks[1][0]
    network.save(path)
    loaded = bm.load(path)
    assert type(loaded) is bm.Network
    assert loaded.edges == GRAPHS[1][0]
    assert loaded.table("d").equals(network.table("d"))
    assert len(json.loads(path.read_text())["model"]["tables"]) == 4
    assert pickle.loads(pickle.dumps(loaded)).score == network.score


def test_shared_tables_are_stored_once(content):
    assert len(content["model"]["tables"]) == 6


def test_values_keep_their_types(path):
    columns = {
        0: [1, 2],
        "flag": [True, False],
        "text": ["1", "007"],
        "half": [0.5, 1.0],
        "day": [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        "level": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
    }
    saved = bm.Network(build_model(pd.concat([pd.DataFrame(columns)] * 10), [([(0, "flag")], 1)]))
    saved.save(path)
    loaded = bm.load(path)
    assert loaded.columns == list(columns)
    for name in columns:
        assert repr(list(loaded.table(name))) == repr(list(saved.table(name)))
    pd.testing.assert_frame_equal(loaded.sample(30), saved.sample(30))


def test_an_edit_is_noticed_but_indentation_is_not_an_edit(path, content):
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text), indent=2))
    assert bm.load(path).map.edges == [("a", "b"), ("c", "b")]
    path.write_text(text.replace('"rows":60', '"rows":61'))
    with pytest.raises(bm.InputError, match=r"model\.json is damaged.*changed since it was saved"):
        bm.load(path)


def test_a_newer_version_is_rejected(path, content):
    path.write_bytes(encode_with_checksum(content | {"version": 3}))
    with pytest.raises(bm.InputError, match="version 3, newer"):
        bm.load(path)


@pytest.mark.parametrize("other", [b"", b"a,b\n1,2\n", b"{}", b'["bnlearn_map"]', pickle.dumps(1)])
def test_other_files_are_not_models(path, other):
    with pytest.raises(bm.InputError, match="Cannot read"):
        bm.load(path)
    path.write_bytes(other)
    with pytest.raises(bm.InputError, match="not a saved model"):
        bm.load(path)


def test_truncated_or_corrupted_bytes_are_rejected(path, content):
    original, rng = path.read_bytes().rstrip(), random.Random(0)
    for index in rng.sample(range(len(original)), 150):
        path.write_bytes(original[:index])
        with pytest.raises(bm.InputError, match=r"truncated|not a saved model"):
            bm.load(path)
        path.write_bytes(original[:index] + bytes([original[index] ^ 0x40]) + original[index + 1 :])
        with pytest.raises(bm.InputError):
            bm.load(path)
    path.write_bytes(b'{"format":"bnlearn_map","model":' + b"[" * 100_000)
    with pytest.raises(bm.InputError, match="damaged"):
        bm.load(path)


def test_a_cycle_is_rejected_even_with_a_right_checksum(path, content):
    model = content["model"]
    model["tables"].append(model["tables"][0] | {"parents": [1], "configurations": [[0]]})
    model["networks"][0]["cpds"][0] = len(model["tables"]) - 1
    path.write_bytes(encode_with_checksum(content))
    with pytest.raises(bm.InputError, match="cycle"):
        bm.load(path)


def test_fuzzed_content_with_a_right_checksum_is_rejected_or_works(path, content):
    rows = make_binary_frame("abc", 5).assign(d=np.nan)
    for loaded in load_damaged_models(content, path, 600, lambda model, _: model):
        with warnings.catch_warnings(action="ignore"):  # a renamed state is an unseen one
            assert np.isfinite(loaded.log_likelihood(rows)).all()
            assert np.allclose(loaded.predict_proba(rows, loaded.columns[1]).sum(axis=1), 1)
            assert len(loaded.sample(3)) == 3
        assert repr(loaded)
        assert render_report(loaded._model, None)


def test_integer_keys_of_bins_reload_as_integers(path):
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=[0, "1", 2])
    bm.learn(frame, bins={0: 3, "1": 2}).save(path)
    assert bm.load(path).settings["bins"] == {0: 3, "1": 2}
