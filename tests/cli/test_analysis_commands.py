"""The commands `query --do`, `effect`, `explain` and `anomalies`, and the target's screen."""

import json

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.cli.main import main


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("analysis"), np.random.default_rng(0)
    dose = rng.choice(["high", "low", "none"], 400)
    level = 5 * (dose == "high") + rng.normal(20, 1, 400)
    frame = pd.DataFrame(
        {"dose": dose, "level": level, "cured": level + rng.normal(0, 1, 400) > 23}
    )
    frame.to_csv(path / "rows.csv", index=False)
    knowledge = bm.Knowledge(tiers=[["dose"], ["level"], ["cured"]])
    bm.learn(path / "rows.csv", knowledge=knowledge).save(path / "model.json")
    frame.loc[41, "level"] *= 1000
    frame.to_csv(path / "damaged.csv", index=False)
    return path


@pytest.fixture
def run(directory, monkeypatch, capsys):
    monkeypatch.chdir(directory)

    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()[bool(status)]

    return run


def test_effect(run):
    result = json.loads(run("effect model.json dose level --values none,high --json"))
    assert result["effect"]["lower"] < 5 < result["effect"]["upper"]
    screen = run("effect model.json dose cured --values none,high")
    assert "points" in screen
    assert "unmeasured confounder" in screen
    assert "--values" in run("effect model.json dose cured", 2)


def test_query_and_sample_take_interventions_lists_and_intervals(run):
    result = json.loads(run("query model.json dose --do level=26 --json"))
    assert [row["probability"] for row in result["states"]] == pytest.approx([1 / 3] * 3, abs=0.06)
    result = json.loads(run("query model.json dose,cured level=24.. --json"))
    assert max(result["states"], key=lambda row: row["probability"])["state"][0] == "high"
    assert "Probability" in run("query model.json cured dose=low,none")
    assert "20..30" in run("query model.json cured level=a..b", 2)
    rows = run("sample model.json dose=low --do level=26.5 --rows 3").splitlines()[1:]
    assert [row.split(",")[:2] for row in rows] == [["low", "26.5"]] * 3


def test_explain(run):
    result = json.loads(run("explain model.json level dose=high --json"))
    assert result["prediction"] == pytest.approx(25, abs=0.3)
    assert "dose=high" in run("explain model.json cured dose=high level=25")
    assert "high" in run("explain model.json cured dose=hihg", 2)


def test_anomalies(run):
    header, first, _ = run("anomalies model.json damaged.csv --top 2").splitlines()
    assert header == "row,log_likelihood,column,value,expected"
    assert first.split(",")[:3:2] == ["42", "level"]


def test_the_screen_opens_on_the_target(run):
    screen = run("rows.csv --target level")
    assert screen.startswith("What goes with level\n")
    assert "The mean of level is highest for dose = high" in screen
    assert "Held-out error (RMSE) is 0.9" in screen or "Held-out error (RMSE) is 1" in screen
