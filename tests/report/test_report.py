"""The HTML report, in a headless browser."""

from dataclasses import replace

import pandas as pd
import pytest

import bnlearn_map as bm
from bnlearn_map.data.notes import Note
from bnlearn_map.report.saving import save_study
from tests.support.models import (
    SPECIAL_NAMES,
    build_model,
    make_binary_frame,
    make_special_character_model,
    make_study_result,
)


def count_visible_links(page):
    count = "links => links.filter(link => getComputedStyle(link).display !== 'none').length"
    return page.locator("#graph .link").evaluate_all(count)


def test_the_slider_filters_links(open_report):
    support = {("a", "b"): (1, 1), ("b", "c"): (0.6, 0), ("a", "d"): (0.2, 0)}
    page = open_report(
        bm.Posterior(build_model(make_binary_frame(), [([("a", "b")], 1)], support=support)).save
    )
    assert count_visible_links(page) == 2
    for percent, links in (("10", 3), ("61", 1), ("100", 1), ("60", 2)):
        page.fill("#support", percent)
        assert count_visible_links(page) == links
        assert page.locator("#links tbody tr:not(.below)").count() == links
    assert page.inner_text("#threshold") == "60%: 2 links"


def test_a_click_shows_the_columns_table(open_report):
    network = bm.Network(build_model(make_binary_frame(), [([("a", "c"), ("b", "c")], 1)]))
    page = open_report(network.save)
    assert page.locator("#support").count() == 0
    page.locator(".node", has_text="c").click()
    assert page.locator("#card th").all_inner_texts() == ["Given", "c = no", "c = yes", "Rows"]
    cells = page.locator("#card tbody tr").nth(1).locator("td").all_inner_texts()
    rows = len(make_binary_frame().query("a == 'no' and b == 'yes'"))
    assert (cells[0], cells[3]) == ("a = no\nb = yes", str(rows))
    probabilities = [float(cell.rstrip("%")) / 100 for cell in cells[1:3]]
    assert probabilities == pytest.approx(network.table("c").loc["no", "yes"].tolist(), abs=1e-3)
    page.locator(".node.selected").click()
    assert page.locator(".selected, #card table").count() == 0


def test_users_text_stays_text(open_report):
    model, markup = make_special_character_model(), SPECIAL_NAMES[1]
    model = replace(
        model,
        notes=[Note(markup, "binned", markup)],
        settings={"ignore": [markup]},
        diagnostics=model.diagnostics | {"warnings": [markup]},
        study=make_study_result(),
    )
    page = open_report(bm.Posterior(model).save)
    page.locator(".node", has_text="<script>").click()
    assert page.inner_text("#card h3") == "<script>"
    page.select_option("#find", label=markup)
    for selector in ("#card h3", ".warning", "#notes", "#links", "#top", "#columns", ".call"):
        assert markup in page.inner_text(selector)
    assert "Use <b>0.5</b>." in page.inner_text("#study")
    assert page.locator("img, b").count() == 0
    assert page.locator("script").count() == 3


def test_a_column_among_200_can_be_found_and_read(open_report):
    names = [f"column {number}" for number in range(200)]
    edges = [(names[child // 2], names[child]) for child in range(1, 200)]
    page = open_report(
        bm.Posterior(build_model(make_binary_frame(names), [(edges, 0.6), (edges[9:], 0.4)])).save
    )
    page.select_option("#find", label="column 177")
    assert "given column 88" in page.inner_text("#card")
    node, pane = (page.locator(part).bounding_box() for part in (".node.selected", "#graph"))
    assert node["height"] > 20
    assert 0 < node["x"] - pane["x"] < pane["width"]
    assert 0 < node["y"] - pane["y"] < pane["height"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_study_has_a_report_of_its_own(open_report):
    page = open_report(lambda path: save_study(make_study_result(), path))
    assert page.locator(".chart svg").is_visible()
    assert page.locator("tr.best td").all_inner_texts()[:2] == ["marginal", "0.5"]
    assert "prior_strength=0.5" in page.inner_text(".call")


def test_the_report_quotes_no_excluded_values_or_pooled_labels(tmp_path):
    rare = ["Secret", "secret", "secret.", *(f"secret {number}" for number in range(57))]
    frame = pd.DataFrame(
        {
            "job": ["cook", "nurse"] * 270 + rare,
            "ignored": ["Covert", "covert", "covert."] * 200,
            "name": ["Private", "private", *(f"private {number}" for number in range(598))],
        }
    )
    frame.to_csv(tmp_path / "table.csv", index=False)
    posterior = bm.learn(tmp_path / "table.csv", ignore=["ignored"])
    posterior.save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8").lower()
    assert "labels, which were merged" in html
    assert "(other)" in html
    assert "nurse" in html
    for value in ("secret", "covert", "private"):
        assert value not in html
