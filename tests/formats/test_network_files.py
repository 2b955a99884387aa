"""Loading BIF, XMLBIF and NET."""

import math
import sys

import numpy as np
import pytest

import bnlearn_map as bm
from bnlearn_map.cli.main import main

BIF = """network n {}
variable rain { type discrete [3] {none, light, heavy}; }
variable tap { type discrete [2] {on, off}; }
variable wet { type discrete [2] {yes, no}; }
probability (rain) { table 0.123456789012345, 0.376543210987655, 0.5; }
probability (tap) { table 0.25, 0.75; }
probability (wet | rain, tap) {
  (none, on) 0.5, 0.5;
  (none, off) 0.0, 1.0;
  (light, on) 0.7, 0.3;
  (light, off) 0.6, 0.4;
  (heavy, on) 1.0, 0.0;
  (heavy, off) 0.9, 0.1;
}"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "n.bif").write_text(BIF)
    return tmp_path / "n.bif"


@pytest.mark.parametrize("extension", [".bif", ".xmlbif", ".net", ".json"])
def test_answers_are_those_of_the_file_after_saving_too(path, extension):
    bm.load(path).save(path.with_name(f"copy{extension}"))
    network = bm.load(path.with_name(f"copy{extension}"))
    assert network.columns == ["rain", "tap", "wet"]
    rain = np.array([0.123456789012345, 0.376543210987655, 0.5])
    assert network.query("rain").tolist() == pytest.approx(rain, abs=1e-15)
    joint = rain * [0.0, 0.6, 0.9]
    answer = network.query("rain", {"wet": "yes", "tap": "off"})
    assert answer.tolist() == pytest.approx(joint / joint.sum(), abs=1e-15)
    assert answer["none"] < 1e-40
    assert math.isnan(network.score.total)


def test_a_loaded_network_is_sampled_fitted_compared_and_reported(path):
    network = bm.load(path)
    rows = network.sample(2000)
    assert rows.query("rain == 'none' and tap == 'off' and wet == 'yes'").empty
    assert bm.compare(bm.fit(rows, network), network).shd == 0
    interval = network.query_interval("wet")
    assert interval["upper"].tolist() == pytest.approx(interval["lower"].tolist())
    network.save(path.with_suffix(".html"))
    assert "3 columns and 2 edges was read from a file" in path.with_suffix(".html").read_text()


def test_commands_take_the_file(path, capsys):
    assert main(["query", str(path), "wet", "rain=light", "tap=on"]) == 0
    assert "70.0%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no variable"),
        (BIF.replace("0.25, 0.75", "0.25, 0.25"), "'tap' is not a probability"),
        (BIF.replace("  (light, on) 0.7, 0.3;\n", ""), "'wet' is not a probability"),
        (BIF.replace("probability (tap) { table 0.25, 0.75; }", ""), "'tap' has no table"),
        (BIF.replace("rain, tap)", "rain, hose)"), "hose"),
    ],
)
def test_an_invalid_file_is_refused(path, text, message):
    path.write_text(text)
    with pytest.raises(bm.InputError, match=message):
        bm.load(path)


def test_the_error_without_pgmpy_names_the_extra(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy", None)
    with pytest.raises(bm.InputError, match=r"bnlearn-map\[pgmpy\]"):
        bm.load(path)
