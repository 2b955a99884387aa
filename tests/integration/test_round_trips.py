"""New rows are read as the training rows were, whatever way they came."""

import datetime
import html
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import bnlearn_map as bm
from bnlearn_map.cli.main import main
from bnlearn_map.data.options import TableOptions
from bnlearn_map.estimators import BeliefNetworkClassifier
from bnlearn_map.readers.loading import load_frame

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def build_labelled_table(values, copies=20):
    x = pd.concat([pd.Series(values)] * copies, ignore_index=True)
    return pd.DataFrame({"x": x, "y": np.arange(len(x)) % len(values) == 0})


def capture_output(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("n_values", [3, 30])
def test_a_number_listed_as_a_marker_is_missing_in_new_rows(n_values):
    table = build_labelled_table([*np.arange(n_values) + 0.5, -999])
    posterior, incomplete = bm.learn(table, blanks=[-999]), table.mask(table == -999)
    for rows in (table, table.astype({"x": str}), table[n_values : n_values + 1]):
        expected = posterior.predict_proba(incomplete.loc[rows.index], "y")
        assert posterior.predict_proba(rows, "y").equals(expected)
    assert posterior.impute(table)["x"].min() > 0


@pytest.mark.parametrize(
    "values",
    [
        pd.to_datetime(["2020-01-01", "2020-01-02", "2020-03-01"]),
        pd.to_timedelta([1, 2, 3], "D"),
        np.array([0.1, 0.2, 0.3], np.float32),
        ["-ve", "+ve", "=0"],
    ],
)
def test_states_are_found_in_the_csv_that_was_written_of_them(values, tmp_path, capsys):
    table = build_labelled_table(values)
    posterior = bm.learn(table)
    posterior.save(model := tmp_path / "model.json")
    table.to_csv(tmp_path / "rows.csv", index=False)
    expected = posterior.predict_proba(table, "y")
    assert posterior.predict_proba(tmp_path / "rows.csv", "y").equals(expected)
    (tmp_path / "drawn.csv").write_text(capture_output(capsys, "sample", model, "--rows", 30))
    drawn = posterior.predict_proba(posterior.sample(30), "y")
    assert posterior.predict_proba(tmp_path / "drawn.csv", "y").equals(drawn)


def test_a_date_finds_its_midnight():
    posterior = bm.learn(build_labelled_table(pd.to_datetime(["2020-01-01", "2020-01-02"])))
    assert posterior.query("y", {"x": datetime.date(2020, 1, 1)})[True] > 0.9


def test_a_float32_on_a_cut_goes_above_it():
    table = build_labelled_table(np.array([0.5, 0.6, 0.7, 0.8], np.float32))
    assert bm.learn(table, bins={"x": [0.7]}).query("x").tolist() == pytest.approx([0.5] * 2, 0.05)


def test_impute_keeps_long_integers_and_writes_integers_without_decimals(tmp_path, capsys):
    bm.learn(build_labelled_table([*np.arange(30.0), None])).save(model := tmp_path / "model.json")
    ids = [2**60 + 1, None, 2**60 + 2]
    pyarrow.parquet.write_table(pa.table({"id": ids, "y": [True] * 3}), tmp_path / "rows.parquet")
    text = capture_output(capsys, "impute", model, tmp_path / "rows.parquet")
    assert pd.read_csv(io.StringIO(text), dtype="Int64", usecols=["id"])["id"][2] == ids[2]
    (tmp_path / "rows.csv").write_text("x,y\n3,False\n,False\n")
    assert "." not in capture_output(capsys, "impute", model, tmp_path / "rows.csv")


@pytest.mark.parametrize(
    ("text", "options"),
    [("x;y\n" + "1.234;a\n2.345;b\n" * 9, {"decimal": ","}), ("1,a\n2,b\n" * 9, {"header": False})],
)
def test_an_ambiguous_file_of_rows_is_read_like_the_training_file(tmp_path, text, options):
    (path := tmp_path / "rows.csv").write_text(text)
    posterior = bm.learn(path, **options)
    assert posterior.predict(path, posterior.columns[1]).tolist() == ["a", "b"] * 9


def test_a_study_takes_lists_as_cells_and_single_values_as_lists():
    table = build_labelled_table(["a", "b"]).assign(tags=[[1], [2, 3]] * 20)
    study = bm.compare_priors(table, strengths=1, likelihoods="max", sizes=20)
    assert study.sizes["rows"].tolist() == [20, 32]
    with pytest.raises(bm.InputError, match="fold"):
        study.split(1.0)


def test_an_estimator_takes_none_for_one_thread():
    table = build_labelled_table(["a", "b"])
    classifier = BeliefNetworkClassifier(n_jobs=None).fit(table[["x"]], table["y"])
    assert classifier.score(table[["x"]], table["y"]) == 1


@pytest.mark.parametrize(
    "names", [[0, 1, 2], [("a", "x"), ("a", "y"), ("b", "x")], pd.date_range("2020", periods=3)]
)
def test_the_reports_call_repeats_the_run_whatever_the_names(names, tmp_path):
    first, second, third = names
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).cumsum(1), columns=names)
    known = bm.Knowledge(first=[second])
    posterior = bm.learn(data, bins={first: 3}, ignore=[third], knowledge=known)
    posterior.save(tmp_path / "model.json")
    for model in (posterior, bm.load(tmp_path / "model.json")):
        model.save(tmp_path / "report.html")
        call = re.search(
            r'<pre class="call">(.*?)</pre>', (tmp_path / "report.html").read_text(), re.S
        )
        exec(html.unescape(call[1]).replace("'data.csv'", "data"), again := {"data": data})
        assert again["posterior"].map.edges == [(second, first)]
        assert again["posterior"].map.score == posterior.map.score


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([f"{n}.500" for n in range(1, 31)], {"decimal": ","}),
        (["0,5", *(f"{n},500" for n in range(1, 30))], {}),
        (["NA", "north", "south", ""], {"blanks": []}),
    ],
)
def test_a_model_reads_rows_in_its_training_format(tmp_path, capsys, values, options):
    labels = ["ab"[2 * index >= len(values)] for index in range(len(values))]
    lines = [f"{value};{label}\n" for value, label in zip(values, labels, strict=True)]
    (path := tmp_path / "rows.csv").write_text("x;y\n" + "".join(lines * 10))
    bm.learn(path, **options).save(saved := tmp_path / "model.json")
    model, expected = bm.load(saved), bm.load(saved).predict(path, "y").tolist()[: len(values)]
    assert np.mean(np.equal(expected, labels)) >= 0.75
    assert model.predict(pd.DataFrame({"x": values}), "y").tolist() == expected
    path.write_text("x;y\n" + "".join(lines[1:]))
    assert model.predict(path, "y").tolist() == expected[1:]
    output = capture_output(capsys, "predict", saved, path, "--target", "y")
    assert pd.read_csv(io.StringIO(output))["y"].tolist() == expected[1:]


def test_a_cell_does_not_depend_on_other_rows_unless_the_file_format_differs(tmp_path):
    x = np.geomspace(1, 10_000, 200).round(2)
    pd.DataFrame({"x": x, "y": np.where(x > 100, "high", "low")}).to_csv(
        path := tmp_path / "rows.csv", index=False
    )
    model = bm.learn(path)
    assert model.predict(pd.DataFrame({"x": ["5,400", "3,5"]}), "y").tolist() == ["high", "low"]
    path.write_text('x,y\n"5,400",\n"3,5",\n')
    assert model.predict(path, "y").tolist() == ["high", "low"]
    path.write_text("x;y\n5,400;\n3,5;\n")
    assert model.predict(path, "y").tolist() == ["low", "low"]


def test_headers_match_in_any_case_and_spacing_and_a_near_miss_is_refused():
    table = build_labelled_table(["a", "b"]).rename(columns={"x": "blood_type"}).assign(sensor1=0)
    model = bm.learn(table)
    for name in ("Blood Type", "BLOOD_TYPE", "bloodtype"):
        rows = table.rename(columns={"blood_type": name, "sensor1": "sensor12"})
        assert model.predict(rows, "y").equals(table["y"])
        assert model.impute(rows.assign(**{name: None}))[name].equals(
            table["blood_type"].rename(name)
        )
    with pytest.raises(bm.InputError, match=r"'blod_type'.*nearest is 'blood_type'"):
        model.predict(table.rename(columns={"blood_type": "blod_type"}), "y")
    assert model.predict(table.assign(blod_type=1), "y").equals(table["y"])


def test_impute_keeps_the_label_na(tmp_path, capsys):
    (path := tmp_path / "rows.csv").write_text("region,y\n" + "EU,a\nEU,a\nNA,b\nAS,c\n" * 9)
    bm.learn(path).save(model := tmp_path / "model.json")
    assert capture_output(capsys, "impute", model, path) == path.read_text()
    assert bm.load(model).impute(path)["region"].tolist()[:4] == ["EU", "EU", "NA", "AS"]


def test_the_output_of_impute_reads_back_to_the_same_values(tmp_path, capsys):
    rows = "".join(f"1,{n + 601};+44 20;=A1\n" for n in range(30))
    (path := tmp_path / "rows.csv").write_text(f"x;phone;note\n{rows}0,5;+44 21;b\n;+44 20;b\n")
    bm.learn(path).save(model := tmp_path / "model.json")
    output = capture_output(capsys, "impute", model, path)
    assert ";+44 20;'=A1" in output
    (filled := tmp_path / "filled.csv").write_text(output)
    before, after = (load_frame(file, TableOptions())[0].astype(object) for file in (path, filled))
    assert after[:-1].equals(before[:-1]) and 0.5 < after["x"].iloc[-1] < 1.7


def test_an_estimator_warns_of_an_excluded_column():
    table = build_labelled_table(["a", "b"]).assign(price=np.arange(40) + 100, skipped=0)
    with pytest.warns(UserWarning, match="price was excluded") as caught:
        BeliefNetworkClassifier(ignore=["skipped"]).fit(table.drop(columns="y"), table["y"])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("x:y\n" + "u:a\nv:b\n" * 9, {"separator": ":"}),
        ("x,y\n" + "жук,a\nкот,b\n" * 9, {"encoding": "koi8-r"}),
        ("rare,a\nv,b\n" + "u,a\nv,b\n" * 8, {"header": False}),
    ],
)
def test_the_training_file_is_read_again_without_its_options(tmp_path, capsys, content, options):
    (path := tmp_path / "rows.csv").write_bytes(content.encode(options.get("encoding", "ascii")))
    model = bm.learn(path, **options)
    model.save(saved := tmp_path / "model.json")
    target = model.columns[1]
    assert model.predict(path, target).tolist()[1:] == ["b", *["a", "b"] * 8]
    assert capture_output(capsys, "predict", saved, path, "--target", target).count("\n") == 19
