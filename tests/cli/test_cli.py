"""The command line, run in this process except where the process itself is under test."""

import io
import json
import os
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.cli import model_commands, terminal
from bnlearn_map.cli.compiling import announce_compiling
from bnlearn_map.cli.main import main
from bnlearn_map.options import Options
from bnlearn_map.readers import reader

DATASETS = Path(__file__).parents[2] / "datasets"
WEATHER, PENGUINS = DATASETS / "weather.csv", DATASETS / "penguins.csv"
COMMAND = [sys.executable, "-m", "bnlearn_map"]
QUICK_STUDY = ["--strengths", "0,1,500", "--likelihoods", "max", "--folds", "2"]


class Run(NamedTuple):
    status: int
    out: str
    err: list[str]

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def csv(self, **options):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), **options)


@pytest.fixture
def run(capsys):
    def command(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Run(status, out, [line for line in err.splitlines() if "compiling" not in line])

    return command


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "penguins.json"
    bm.learn(PENGUINS, top=3, draws=5, effort=0.1).save(path)
    return path


def test_predict_prints_a_numeric_targets_mean_and_interval(run, model):
    answer = run("predict", model, PENGUINS, "--target", "body_mass_g", "--level", 0.8).csv()
    truth = pd.read_csv(PENGUINS)["body_mass_g"]
    assert answer.columns.tolist() == ["body_mass_g", "lower", "upper"]
    assert (answer["body_mass_g"] - truth).std() < 350
    assert 0.74 < truth.between(answer["lower"], answer["upper"]).mean() < 0.88


def write_renamed_weather(directory, *names):
    """The weather table with new names for cloudy, sprinkler, rain and wet_grass."""
    frame = pd.read_csv(WEATHER)[["cloudy", "sprinkler", "rain", "wet_grass"]]
    frame.set_axis(names, axis=1).to_csv(directory / "my table.csv", index=False)
    return directory / "my table.csv"


def test_the_first_screen_shows_adjacencies_and_structures(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(WEATHER)
    rows = [line.split() for line in out.splitlines()]
    assert (status, err) == (0, [])
    assert out.startswith("1,000 rows, 4 columns\n")
    links = {" ".join(row[:3]): row[3:] for row in rows if row[1:2] in (["→"], ["—"])}
    assert links["cloudy — rain"][1:] == ["100%", "undecided"]
    assert links["rain → wet_grass"][0].startswith("+0.")
    assert "Top structures" in out and "proven" in out
    assert not list(tmp_path.iterdir())


def test_the_first_screen_ranks_likely_links_by_strength_and_then_the_others(run):
    _, out, _ = run(Path(WEATHER).with_name("asia.csv"))
    rows = [line.split() for line in out.split("Top structures")[0].splitlines()]
    ranks = [
        (int(row[4].rstrip("%")) >= 50, float(row[3].lstrip("+−")))
        for row in rows
        if row[1:2] in (["→"], ["—"])
    ]
    assert ranks == sorted(ranks, reverse=True)
    assert ranks != sorted(ranks, key=lambda rank: -rank[1])


def test_the_first_screen_says_what_was_done_to_columns(run):
    out = run(PENGUINS, "--ignore", "year", "--top", 1, "--draws", 0).out
    assert "7 of 8 columns" in out
    assert "year (ignored)" in out and "sex (11)" in out and "--categorical" in out


def test_an_empty_graph_is_explained(run):
    assert "has no edges" in run(WEATHER, "--prior-strength", 1e6).out


def test_json_is_what_python_learns(run):
    result = run(WEATHER, "--json", "--likelihood", "bdeu", "--ess", 3, "--max-parents", 1).json()
    expected = bm.learn(WEATHER, likelihood="bdeu", ess=3, max_parents=1)
    assert {"columns", "rows", "notes", "settings", "map", "top", "edges"} <= set(result)
    assert [tuple(edge) for edge in result["map"]["edges"]] == expected.map.edges
    assert result["map"]["score"]["total"] == expected.map.score.total


def test_every_option_has_a_flag(run):
    words = run("--help").out.split()
    for option in fields(Options):
        assert option.name == "knowledge" or f"--{option.name.replace('_', '-')}" in words


@pytest.mark.parametrize(
    ("flags", "bins"),
    [
        (["3"], 3),
        (
            ["body_mass_g=4000,5000", "bill_depth_mm=2", "bill_length_mm=45,"],
            {"body_mass_g": [4000, 5000], "bill_depth_mm": 2, "bill_length_mm": [45]},
        ),
    ],
)
def test_bins_are_counts_or_cut_points(run, flags, bins):
    words = [f"--bins={flag}" for flag in flags]
    result = run(PENGUINS, *words, "--top", 1, "--draws", 0, "--json").json()
    assert result["notes"] == bm.learn(PENGUINS, bins=bins, top=1, draws=0).notes


def test_knowledge_takes_awkward_names(run, tmp_path):
    data = write_renamed_weather(tmp_path, "sky, today", "a->b", "None", "wet = grass")
    result = run(
        *(data, "--json", "--first", "sky, today", "--require", "a->b -> None"),
        *("--forbid", "None→sky, today", "--belief", "None->wet = grass=0.9"),
        *("--tier", "a->b", "--tier", "None", "--last", "wet = grass"),
    ).json()
    knowledge = result["settings"]["knowledge"]
    assert knowledge["first"] == ["sky, today"]
    assert knowledge["forbidden"] == [["None", "sky, today"]]
    assert knowledge["tiers"] == [["a->b"], ["None"]]
    assert knowledge["beliefs"] == [["None", "wet = grass", 0.9]]
    assert ["a->b", "None"] in result["map"]["edges"]
    listed = run(data, "--json", "--ignore", '"sky, today", None').json()
    assert listed["columns"] == ["a->b", "wet = grass"]


def test_names_are_neither_markup_nor_escapes(run, tmp_path):
    data = write_renamed_weather(tmp_path, "[bold]a[/x]", "\x1b[2Jb", ":smile:", "d")
    out = run(data).out
    assert "[bold]a[/x]" in out and "\\x1b[2Jb" in out and ":smile:" in out
    assert "\x1b" not in out + run(tmp_path / "\x1b[2J.csv").err[0]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "--help"),
        (["absent.csv"], "absent.csv"),
        ([WEATHER, "--serch", "exact"], "--serch"),
        ([WEATHER, "--search", "best"], "best"),
        ([WEATHER, "--top", "many"], "--top"),
        ([WEATHER, "--prior-strength", "-1"], "--prior-strength"),
        ([WEATHER, "--require", "rain-"], "quotes"),
        ([WEATHER, "--require", "rian->cloudy"], "'rain'"),
        ([WEATHER, "--belief", "rain->cloudy"], "A->B=0.9"),
        ([WEATHER, "--bins", "few"], "--bins"),
        (["compare-priors", WEATHER, "--strengths", "1,x"], "--strengths"),
        (["compare-priors", WEATHER, "--truth", WEATHER], "two columns"),
        (["predict", WEATHER, WEATHER], "--target"),
        (["sample", WEATHER, "--rows", "1"], "weather.csv"),
        (["sample", WEATHER, "--rows", "-1"], "--rows"),
    ],
)
def test_bad_input_is_one_plain_line(run, arguments, named):
    status, out, (line,) = run(*arguments)
    assert (status, out) == (2, "")
    assert line.startswith("error: ") and named in line


def test_outputs_go_by_extension(run, tmp_path):
    saved, edges = tmp_path / "model.json", tmp_path / "edges.csv"
    assert run(WEATHER, "--output", saved, "-o", edges).status == 0
    assert len(pd.read_csv(edges)) == len(bm.load(saved).edges)


@pytest.mark.parametrize("output", ["model.pickle", "absent/model.json"])
def test_outputs_are_checked_before_the_data_is_read(run, tmp_path, output):
    assert "Cannot write" in run("absent.csv", "--output", tmp_path / output).err[0]


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_overwritten(run, tmp_path, link):
    data = output = write_renamed_weather(tmp_path, *"abcd")
    before = data.read_bytes()
    if link:
        link(output := tmp_path / "other.csv", data)
    for command in ([data], ["compare-priors", WEATHER, "--truth", data]):
        status, _, (line,) = run(*command, "--output", output)
        assert status == 2 and "is an input" in line
    assert data.read_bytes() == before


def test_output_is_not_appended_to_the_rows_being_read(model, tmp_path, monkeypatch):
    rows = tmp_path / "rows.csv"
    rows.write_bytes(PENGUINS.read_bytes())
    with rows.open("a") as appended:
        monkeypatch.setattr(sys, "stdout", appended)
        assert main(["impute", str(model), str(rows)]) == 2
    assert rows.read_bytes() == PENGUINS.read_bytes()


def test_a_file_that_fails_loses_no_other_output(run, tmp_path, monkeypatch):
    def save(_, path):
        if path.endswith(".bif"):
            raise bm.InputError("Too large.")
        Path(path).touch()

    monkeypatch.setattr(bm.Posterior, "save", save)
    status, out, err = run(WEATHER, "-o", tmp_path / "a.bif", "-o", tmp_path / "b.json")
    assert (status, err) == (2, ["error: Too large."])
    assert "Top structures" in out and (tmp_path / "b.json").exists()


def test_predict_prints_what_python_predicts(run, model):
    printed = run("predict", model, PENGUINS, "--target", "sex").csv()
    loaded = bm.load(model)
    assert list(printed) == ["sex", "P(sex=female)", "P(sex=male)"]
    assert printed["sex"].tolist() == loaded.predict(PENGUINS, "sex").tolist()
    np.testing.assert_allclose(printed.iloc[:, 1:], loaded.predict_proba(PENGUINS, "sex"))


def test_unseen_values_get_one_warning_for_the_whole_file(run, model, tmp_path, monkeypatch):
    rows = tmp_path / "rows.csv"
    rows.write_text("island,sex,note\n" + f"Mars,?!,{'x' * 5000}\nDream,male,y\n" * 3000)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 1)
    assert len(list(reader.read_chunks(rows, Options()))) > 1
    result = run("predict", model, rows, "--target", "sex")
    assert len(result.csv()) == 6000
    assert result.err == ["warning: Cells with a value not seen in training: 3,000 in 'island'."]


def test_impute_changes_only_missing_values(run, model):
    as_text = {"dtype": str, "keep_default_na": False}
    before, after = pd.read_csv(PENGUINS, **as_text), run("impute", model, PENGUINS).csv(**as_text)
    assert ((before != after) == (before == "NA")).all(axis=None)
    assert set(after["sex"]) == {"female", "male"}


def test_impute_keeps_the_decimal_mark_and_escapes_formulas(run, model, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text("species;bill_depth_mm;note\nAdelie;18,70;=1+1\nGentoo;;-5\n")
    filled = run("impute", model, rows).csv(dtype=str, sep=";")
    assert filled["bill_depth_mm"][0] == "18,70" and "," in filled["bill_depth_mm"][1]
    assert filled["note"].tolist() == ["'=1+1", "-5"]


def test_sample_is_seeded_and_its_chunks_differ(run, model, monkeypatch):
    whole = run("sample", model, "--rows", 20, "--seed", 4).csv()
    pd.testing.assert_frame_equal(whole, bm.load(model).sample(20, seed=4), check_dtype=False)
    assert run("sample", model, "--rows", 0).csv().shape == (0, 8)
    monkeypatch.setattr(model_commands, "CELLS_PER_SAMPLE_CHUNK", 80)
    chunked = run("sample", model, "--rows", 35).csv()
    assert len(chunked.drop_duplicates()) == len(chunked) == 35


def test_query_gives_an_interval(run, model):
    question = ["query", model, "species", "island=Dream", "body_mass_g=3700", "--level", 0.8]
    expected = bm.load(model).query_interval(
        "species", {"island": "Dream", "body_mass_g": 3700}, 0.8
    )
    states = pd.DataFrame(run(*question, "--json").json()["states"]).set_index("state")
    np.testing.assert_allclose(states, expected)
    assert "80% credible interval" in run(*question).out


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (["island=Draem"], "'Dream'"),
        (["island"], "COLUMN=VALUE"),
        (["island=Dream", "island=Biscoe"], "twice"),
        (["species=Adelie"], "target"),
    ],
)
def test_a_bad_query_is_refused(run, model, given, named):
    status, _, (line,) = run("query", model, "species", *given)
    assert status == 2 and named in line


def test_evidence_may_hold_an_equals_sign(run, tmp_path):
    frame = pd.DataFrame({"a=b": ["<=50", ">50"] * 20, "c": ["x", "y"] * 20})
    bm.learn(frame).save(tmp_path / "model.json")
    answer = run("query", tmp_path / "model.json", "c", "a=b=<=50", "--json").json()
    assert answer["given"] == {"a=b": "<=50"} and answer["states"][0]["probability"] > 0.8


def test_a_study_takes_its_flags(run):
    truth = DATASETS / "weather.edges.csv"
    flags = [*QUICK_STUDY, "--target", "rain", "--truth", truth, "--sizes", "50,200", "--json"]
    study = run("compare-priors", WEATHER, *flags).json()
    table = pd.DataFrame(study["table"])
    assert table["strength"].tolist() == [0, 1, 500]
    assert table["shd"].tolist()[-1] == 4 and table["log_loss"].notna().all()
    assert {row["rows"] for row in study["sizes"]} == {50, 200, 500}


def test_a_study_suggests_a_command_that_runs(run, tmp_path):
    data = write_renamed_weather(tmp_path, "it's $x", "b", "c", "d")
    page = tmp_path / "study.html"
    status, out, _ = run("compare-priors", data, *QUICK_STUDY, "--forbid", "b->it's $x", "-o", page)
    program, *arguments = shlex.split(out.splitlines()[-1])
    settings = run(*arguments, "--json").json()["settings"]
    (best,) = (line.split() for line in out.splitlines() if line.endswith(" best"))
    assert (status, program) == (0, "learn-structure")
    assert (settings["likelihood"], settings["prior_strength"]) == (best[0], float(best[1]))
    assert settings["knowledge"]["forbidden"] == [["b", "it's $x"]]
    assert "$x" in page.read_text(encoding="utf-8")


def test_ctrl_c_ends_quietly(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(bm, "learn", interrupt)
    assert run(WEATHER) == (130, "", ["Interrupted."])


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_is_drawn_on_a_terminal_only(capsys, monkeypatch, on_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    with terminal.open_progress_bar() as progress:
        progress("searching", 0.5)
    out, err = capsys.readouterr()
    assert not out and ("searching" in err and "50%" in err) == on_terminal


def test_compiling_is_announced_once(capsys):
    with announce_compiling():
        numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
    assert capsys.readouterr().err.count("compiling") == 1


def test_help_loads_no_heavy_library():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr.split()
    assert "cyclopts" in imported and not {"numpy", "pandas", "numba"} & set(imported)


def test_another_process_prints_the_same_and_compiles_nothing(run):
    expected = run(WEATHER).out
    other = subprocess.run(
        [*COMMAND, "-"],
        input=WEATHER.read_bytes(),
        capture_output=True,
        env=os.environ | {"PYTHONHASHSEED": "7", "COLUMNS": "30", "PYTHONIOENCODING": "ascii"},
    )
    assert (other.returncode, other.stdout.decode(), other.stderr) == (0, expected, b"")


def test_a_closed_pipe_ends_quietly(model):
    command = [*COMMAND, "sample", model, "--rows", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        said = [line for line in process.stderr if b"compiling" not in line]
    assert (process.returncode, said) == (141, [])


def test_ordered_lists_the_labels_of_a_column(run, tmp_path):
    path = tmp_path / "model.json"
    assert run(PENGUINS, "--ordered", "island=Torgersen,Dream,Biscoe", "-o", path).status == 0
    assert bm.load(path).query("island").index.tolist() == ["Torgersen", "Dream", "Biscoe"]
    status, _, (line,) = run(PENGUINS, "--ordered", "island=Dream,Biscoe")
    assert status == 2 and "'Torgersen', which --ordered does not list" in line
