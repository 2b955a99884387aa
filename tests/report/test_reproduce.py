"""The calls and commands in a report run as they are pasted."""

import html
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.cli.main import main
from bnlearn_map.report.reproduce import Invocation
from tests.support.models import make_binary_frame

PATH = "my table.csv"


@pytest.fixture(autouse=True)
def table_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = make_binary_frame(["a", "b", "c, d", "f"])
    frame.assign(x=range(60), e=frame["a"]).to_csv(PATH, index=False)


def read_snippets(kind):
    texts = re.findall(f'<pre class="{kind}">(.*?)</pre>', Path("r.html").read_text(), re.DOTALL)
    return list(map(html.unescape, texts))


def run_calls():
    scope = {}
    exec("\n".join(read_snippets("call")), scope)
    return scope


def test_the_call_and_the_command_repeat_a_run():
    knowledge = bm.Knowledge(
        forbidden=[("a", "e")], beliefs={("b", "c, d"): 0.9}, tiers=[["c, d", "a"], ["x"]]
    )
    options = {"bins": {"x": [20]}, "likelihood": "bdeu", "ignore": ["f"], "blanks": ["-1"]}
    posterior = bm.learn(PATH, knowledge=knowledge, header=True, target="e", **options)
    posterior.save("r.html")
    assert run_calls()["posterior"].edges.equals(posterior.edges)
    [command] = read_snippets("command")
    assert main([*shlex.split(command)[1:], "-o", "again.json"]) == 0
    assert bm.load("again.json").edges.equals(posterior.edges)


def test_the_call_repeats_a_fit():
    network = bm.fit(PATH, [("a", "x")], bins={"x": [20, 40]})
    network.save("r.html")
    assert run_calls()["network"].score == network.score


def test_the_call_and_the_command_repeat_a_study():
    flags = "--strengths 0,1 --likelihood bdeu --folds 2 --ignore x -o r.html -o first.csv"
    assert main(["compare-priors", PATH, *flags.split()]) == 0
    scope, expected = run_calls(), pd.read_csv("first.csv")
    assert scope["study"].table["heldout_map"].tolist() == pytest.approx(expected["heldout_map"])
    assert scope["posterior"].settings["prior_strength"] == scope["study"].best["prior_strength"]
    assert main([*shlex.split(read_snippets("command")[1])[1:], "-o", "second.csv"]) == 0
    assert pd.read_csv("second.csv").equals(expected)


def test_names_stay_text():
    name = "it's\n\"); raise SystemExit # $(x)"
    knowledge = {"first": [name], "required": [], "beliefs": [[name, "b", 0.9]]}
    invocation = Invocation("learn", name, {"target": name, "knowledge": knowledge})
    scope = {"bm": SimpleNamespace(learn=lambda *data, **x: (data, x), Knowledge=bm.Knowledge)}
    exec(invocation.format_call().removeprefix("import bnlearn_map as bm"), scope)
    expected = bm.Knowledge(first=[name], beliefs={(name, "b"): 0.9})
    assert scope["posterior"] == ((name,), {"target": name, "knowledge": expected})
    assert shlex.split(invocation.format_command())[1:4] == [name, "--target", name]
