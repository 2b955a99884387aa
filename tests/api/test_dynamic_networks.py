"""Learning from time series and panels."""

import re

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.cli.main import main
from bnlearn_map.data.options import TableOptions
from bnlearn_map.readers import reader

TRUE_EDGES = {("a[t-1]", "a"), ("a[t-1]", "b"), ("b", "c")}


def make_panel(group_count=200, step_count=10):
    rng, shape = np.random.default_rng(0), (group_count, step_count + 1)
    a = (
        np.logical_xor.accumulate(rng.random(shape) < 0.2, axis=1)
        ^ (rng.random(shape) < 0.5)[:, :1]
    )
    b = np.roll(a, 1, axis=1) ^ (rng.random(shape) < 0.15)
    c = b ^ (rng.random(shape) < 0.15)
    columns = {"a": a, "b": b, "c": c}
    return pd.DataFrame(
        {
            "unit": np.repeat([f"u{number}" for number in range(group_count)], step_count),
            "year": np.tile(2000 + np.arange(step_count), group_count),
            **{name: np.where(x[:, 1:], "yes", "no").ravel() for name, x in columns.items()},
        }
    )


PANEL = make_panel()


@pytest.fixture(scope="module")
def posterior():
    return bm.learn(PANEL)


def test_a_categorical_panel_is_recovered_in_any_row_order(posterior):
    assert set(posterior.map.edges) == TRUE_EDGES
    assert [posterior.settings[name] for name in ("lags", "time", "group")] == [1, "year", "unit"]
    assert posterior.settings["knowledge"] is None
    assert bm.learn(PANEL.sample(frac=1, random_state=0)).edges.equals(posterior.edges)


def test_lagged_copies_are_parents_only(posterior):
    edges = posterior.edges
    assert edges["lag"].tolist() == edges["source"].str.endswith("[t-1]").astype(int).tolist()
    assert {child for network, _ in posterior.networks for _, child in network.edges} <= set("abc")
    titles = re.findall("<title>(.*?)</title>", posterior.plot(0).svg)
    assert not [title for title in titles if "[t-1]" in title and "—" in title]
    with pytest.raises(bm.InputError, match="has no parents"):
        bm.learn(PANEL, knowledge=bm.Knowledge(required=[("a", "b[t-1]")]))


def test_knowledge_of_a_column_covers_its_copies():
    for knowledge in (bm.Knowledge(forbidden=[("a", "b")]), bm.Knowledge(last=["a"])):
        edges = bm.learn(PANEL, knowledge=knowledge).map.edges
        assert ("a[t-1]", "a") in edges
        assert ("a[t-1]", "b") not in edges


def test_a_panel_of_independent_random_walks_has_no_links_between_columns():
    walks = np.random.default_rng(0).normal(size=(200, 10, 3)).cumsum(axis=1).reshape(-1, 3)
    frame = PANEL.assign(a=walks[:, 0], b=walks[:, 1], c=walks[:, 2])
    assert set(bm.learn(frame).consensus()) == {(f"{name}[t-1]", name) for name in "abc"}


@pytest.mark.parametrize("seed", [6, 10, 13])
def test_long_independent_random_walks_have_no_certain_links_between_columns(seed):
    walks = np.random.default_rng(seed).normal(size=(500, 6)).cumsum(axis=0)
    frame = pd.DataFrame(walks, columns=list("abcdef"))
    posterior = bm.learn(frame.assign(date=pd.date_range("2020", periods=500)), top=2, draws=20)
    assert set(posterior.consensus(0.7)) == {(f"{name}[t-1]", name) for name in "abcdef"}


def test_a_file_of_new_rows_is_not_cut_between_a_row_and_its_history(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_CELLS", 100)
    PANEL.to_parquet(path := tmp_path / "rows.parquet")
    assert len(list(reader.read_chunks(path, TableOptions(), {"lags": 0}))) > 1
    assert len(list(reader.read_chunks(path, TableOptions(), {"lags": 1}))) == 1


def test_new_rows_get_their_lags_after_loading_too(posterior, tmp_path):
    posterior.save(tmp_path / "model.json")
    loaded, rows = bm.load(tmp_path / "model.json"), PANEL[:30]
    previous = rows.groupby("unit")[list("abc")].shift().add_suffix("[t-1]")
    expected = posterior.predict_proba(rows[list("abc")].join(previous), "a")
    assert loaded.predict_proba(rows[::-1], "a").sort_index().equals(expected)
    assert not np.allclose(loaded.predict_proba(rows.drop(columns="year"), "a"), expected)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert loaded.predict_proba(tmp_path / "rows.csv", "a").equals(expected)


def test_fit_takes_the_lags_that_the_edges_name(posterior):
    assert bm.fit(PANEL, posterior.map).score.total == pytest.approx(posterior.map.score.total)
    assert bm.fit(PANEL, [("a[t-2]", "b")]).settings["lags"] == 2


def test_folds_train_on_the_past_and_test_on_the_future():
    study = bm.compare_priors(PANEL, [1, 1000], ["marginal"], folds=2)
    assert study.best["prior_strength"] == 1
    years = [[sorted(set(part["year"] - 2000)) for part in study.split(fold)] for fold in (0, 1)]
    assert years == [[[0, 1, 2, 3], [4, 5, 6]], [[0, 1, 2, 3, 4, 5, 6], [7, 8, 9]]]


def test_a_picture_has_one_node_a_column_and_the_lag_on_the_edge(posterior):
    picture = posterior.plot()
    assert (picture.svg.count('class="node"'), picture.svg.count('class="lag"')) == (3, 2)
    assert picture.png.startswith(b"\x89PNG")


def test_the_first_screen_says_that_the_rows_are_a_series(tmp_path, capsys):
    PANEL.to_csv(path := tmp_path / "panel.csv", index=False)
    for flags in ([], ["--lags", "1", "--time", "year", "--group", "unit"]):
        assert main([str(path), *flags, "-o", str(tmp_path / "report.html")]) == 0
        assert "time series by year within each unit" in capsys.readouterr().out
    assert main([str(path), "--lags", "0"]) == 0
    assert "[t-1]" not in capsys.readouterr().out
