"""Pictures of graphs and studies."""

import io
import json
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.report.layout import compute_layout
from bnlearn_map.report.saving import save_study
from bnlearn_map.report.study_plot import plot_study
from tests.support.models import (
    build_model,
    make_binary_frame,
    make_special_character_model,
    make_study_result,
)


def find_groups(picture, kind):
    return ElementTree.fromstring(picture.svg).findall(f".//{{*}}g[@class='{kind}']")


def assert_is_a_picture(png):
    pixels = matplotlib.image.imread(io.BytesIO(png))
    assert 0.005 < (pixels[..., 0] < 0.99).mean() < 0.9


def test_weight_shows_strength_and_only_decided_links_have_heads():
    support = {("a", "b"): (1 + 1e-15, 0.9), ("b", "c"): (0.6, 0.2), ("a", "c"): (0.2, 0)}
    frame = make_binary_frame().assign(b=lambda frame: frame["a"])
    posterior = bm.Posterior(build_model(frame, [([("a", "b")], 1)], support=support))
    lines = {line.findtext("{*}title"): line for line in find_groups(posterior.plot(), "link")}
    strong = lines.pop("a → b: strength +1.00, support 100%")
    weak = lines.pop("b — c: strength 0.00, support 60%")
    assert not lines
    assert strong.find("{*}polygon") is not None
    assert weak.find("{*}polygon") is None
    widths = [float(line.find("{*}path").get("stroke-width")) for line in (strong, weak)]
    assert widths[0] > 1.5 * widths[1]
    assert len(find_groups(posterior.plot(0.1), "link")) == 3
    assert len(find_groups(posterior.map.plot(), "link")) == 1
    assert len(find_groups(posterior.plot(), "node")) == 4
    assert_is_a_picture(posterior.plot().png)


@pytest.mark.filterwarnings("ignore:The PNG shows")
def test_names_stay_text(tmp_path):
    posterior = bm.Posterior(make_special_character_model())
    picture = posterior.plot()
    titles = [node.findtext("{*}title") for node in find_groups(picture, "node")]
    assert sorted(titles) == sorted(" ".join(str(name).split()) for name in posterior.columns)
    assert "<script" not in picture._repr_svg_()
    picture.save(tmp_path / "a.png")
    assert_is_a_picture((tmp_path / "a.png").read_bytes())


@pytest.mark.parametrize("names", ["a", "abcdef"])
def test_a_graph_with_no_edges_is_drawn(names):
    picture = bm.Network(build_model(make_binary_frame(names), [([], 1)])).plot()
    assert len(find_groups(picture, "node")) == len(names)
    assert_is_a_picture(picture.png)


@pytest.mark.parametrize(("columns", "parents"), [(12, 1), (200, 2), (60, 60), (2000, 3)])
def test_layouts_are_layered_and_no_boxes_overlap(columns, parents):
    rng = np.random.default_rng(0)
    edges = [
        (int(parent), child)
        for child in range(1, columns - 3)
        for parent in rng.choice(child, min(parents, child), replace=False)
    ]
    sizes = rng.uniform(40, 120, columns) + 26j
    centres = np.array(compute_layout(sizes.tolist(), edges).centres)
    steps = np.array([centres[child] - centres[parent] for parent, child in edges])
    assert (steps.imag > 0).all() or (steps.real > 0).all()
    one, other = np.triu_indices(columns, 1)
    gaps, clearance = centres[one] - centres[other], (sizes[one] + sizes[other]) / 2
    assert ((abs(gaps.real) >= clearance.real) | (abs(gaps.imag) >= clearance.imag)).all()


def test_a_complete_graph_is_drawn():
    names = [f"c{number}" for number in range(40)]
    model = build_model(make_binary_frame(names), [(list(combinations(names, 2)), 1)])
    assert len(find_groups(bm.Network(model).plot(), "link")) == 780


def test_a_study_marks_the_best_strength_and_maximum_likelihood():
    study = make_study_result()
    svg = plot_study(study).svg
    assert svg == plot_study(study).svg
    for text in ("best: 0.5", "ML", "training rows, MAP network", "training rows"):
        assert f"<!-- {text} -->" in svg
    least = study.table[["likelihood", "strength", "train_map", "heldout_map", "edges"]]
    plain = replace(study, table=least[7:].assign(heldout_average=np.nan), sizes=None)
    assert_is_a_picture(plot_study(plain).png)


def test_a_study_saves_as_data(tmp_path):
    study = make_study_result()
    save_study(study, tmp_path / "a.json")
    data = json.loads((tmp_path / "a.json").read_text())
    assert (data["best"], data["table"][0]["accuracy"]) == (study.best, None)
    save_study(study, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["rows"].tolist() == [300] * 14 + [75] * 14 + [150] * 14
    with pytest.raises(bm.InputError, match="must end in"):
        save_study(study, tmp_path / "a.bif")
