"""Reading the report at desktop and phone widths."""

from dataclasses import replace
from itertools import combinations

import pytest

import bnlearn_map as bm
from bnlearn_map.data.notes import Note
from bnlearn_map.report.saving import save_study
from tests.support.models import build_model, make_binary_frame, make_study_result

NAMES = ["passenger class", "port of embarkation", "number of siblings", "Survived", "cabin deck"]
EDGES = [*((name, "Survived") for name in NAMES[:3]), ("Survived", "cabin deck")]
PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def open_model(request, open_report):
    def open_model(model):
        page = open_report(bm.Posterior(model).save)
        page.set_viewport_size(request.param)
        wait_for_frame(page)
        return page

    return open_model


@pytest.fixture
def page(open_model):
    frame = make_binary_frame(NAMES, rows=40).assign(**{NAMES[0]: list("ABCD") * 10})
    model = build_model(frame, [(EDGES, 0.6), (EDGES[1:], 0.4)])
    return open_model(replace(model, notes=[Note(NAMES[1], "missing", "Some are missing.")]))


def wait_for_frame(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def is_inside(page, inner, outer):
    one, other = (page.locator(selector).last.bounding_box() for selector in (inner, outer))
    return all(
        other[start] - 1 <= one[start] <= other[start] + other[size] - one[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_conditions_header_and_probabilities_are_in_view_together(page):
    page.select_option("#find", label="Survived")
    assert page.locator("#card th").all_inner_texts()[1:3] == ["Survived = no", "Survived = yes"]
    assert page.eval_on_selector("#card", "card => card.scrollWidth <= card.clientWidth")
    assert page.eval_on_selector("#card", "card => card.scrollTop = 10000")
    assert page.eval_on_selector("#card", "card => card.scrollTop") > 0
    assert is_inside(page, "#card th", "#card")
    assert is_inside(page, "#card tbody tr", "#card")
    assert page.eval_on_selector("#card", "x => x.getBoundingClientRect().bottom") <= 801
    page.select_option("#find", label="cabin deck")
    page.select_option("#find", label="Survived")
    assert page.eval_on_selector("#card", "card => card.scrollTop") == 0


def test_lines_with_few_rows_are_marked_and_imputation_is_stated(page):
    page.select_option("#find", label="Survived")
    for row in page.locator("#card tbody tr").all():
        count = int(row.locator("td").last.inner_text().replace("none", "0"))
        assert (row.get_attribute("class") == "sparse") == (count < 5)
    assert page.locator("#card .sparse").count() > 0
    assert "imputed" in page.inner_text("#card")
    page.select_option("#find", label="cabin deck")
    assert "imputed" not in page.inner_text("#card")


def test_a_card_lists_parents_and_children(page):
    page.select_option("#find", label="Survived")
    links = page.locator("#card li").all_inner_texts()
    supports = {link.split(" (")[0]: link.split("support ")[1] for link in links}
    assert supports["passenger class → Survived"] == "60%)"
    assert supports["Survived → cabin deck"] == "100%)"
    assert len(links) == 4


def test_labels_explain_the_ranking_and_the_arrows(page):
    assert page.locator("#top th").all_inner_texts()[1] == "Posterior of all its DAGs"
    assert "a lower rank with more DAGs" in page.inner_text("main")
    assert page.locator("#links th").all_inner_texts()[3] == "Arrow certainty"


def test_zoom_keeps_the_selected_column_in_view(page):
    page.select_option("#find", label="cabin deck")
    for _ in range(2):
        page.dispatch_event("#zoom-in", "click")
        assert is_inside(page, "#graph .node.selected", "#graph")


def test_resizing_refits_and_printing_cuts_nothing(page):
    page.set_viewport_size({"width": 600, "height": 800})
    wait_for_frame(page)
    assert is_inside(page, "#graph svg", "#graph")
    for _ in range(3):
        page.click("#zoom-in")
    assert not is_inside(page, "#graph svg", "#graph")
    page.emulate_media(media="print")
    assert is_inside(page, "#graph svg", ".explorer")


def test_space_selects_and_the_card_is_one_tab_away(page):
    page.locator("#graph .node[tabindex='0']").focus()
    page.keyboard.press("ArrowRight")
    page.evaluate("addEventListener('keydown', e => window.isPrevented = e.defaultPrevented)")
    page.keyboard.press("Space")
    assert page.evaluate("isPrevented")
    assert page.inner_text("#card h3") == "number of siblings"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "card"


def test_the_column_list_is_sorted_and_long_names_differ(open_report):
    long_names = [f"{'question ' * 12}{number}" for number in (10, 2)]
    model = build_model(make_binary_frame([*long_names, "Z", "a"]), [([], 1)])
    options = open_report(bm.Network(model).save).locator("#find option").all_inner_texts()[1:]
    assert [option.split()[-1] for option in options] == ["a", "2", "10", "Z"]


def test_a_dense_graph_is_readable_without_a_control(open_model):
    names = [f"StreamingOption{number}" for number in range(20)]
    edges = [(names[a], names[b]) for a, b in combinations(range(20), 2) if b - a <= 5]
    page = open_model(build_model(make_binary_frame(names), [(edges, 1)]))
    assert is_inside(page, "#graph svg", "#graph")
    assert page.eval_on_selector("#graph svg", "svg => 12 * svg.getScreenCTM().a") >= 10
    assert page.locator("#graph .link").count() == len(edges)
    assert page.locator("#graph .link:not([opacity='0.16'])").count() == len(names) - 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_study_comes_first_with_its_ranges(open_report):
    study, model = make_study_result(), build_model(make_binary_frame(), [([], 1)])
    fits = [""] * 7 + ["overfits", "ties", "best", "ties", *["underfits"] * 3]
    study = replace(study, table=study.table.assign(fit=fits))
    page = open_report(lambda path: save_study(study, path, model))
    assert page.inner_text("h1") == page.title() == "Prior strength study"
    assert page.locator("#ranges").bounding_box()["y"] < 200
    assert page.locator(".range").all_text_contents() == ["overfits", "ties", "underfits"]
    assert "ties with 0.25, 1." in page.inner_text("#study")
