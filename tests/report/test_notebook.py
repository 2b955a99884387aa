"""The display of a model in a notebook."""

import bnlearn_map as bm
from tests.support.models import build_model, make_binary_frame, make_special_character_model


def test_a_posterior_shows_its_graph_and_links_and_a_network_its_graph():
    posterior = bm.Posterior(build_model(make_binary_frame(), [([("a", "b")], 0.7), ([], 0.3)]))
    assert "<td>a → b</td><td>0.00</td><td>70%</td>" in posterior._repr_html_()
    assert posterior.map.plot().svg in posterior.map._repr_html_()
    assert "<table" not in posterior.map._repr_html_()


def test_users_text_is_escaped():
    html = bm.Posterior(make_special_character_model())._repr_html_()
    assert "&lt;script&gt;" in html
    assert not any(tag in html for tag in ("<script", "<img", "<b>"))
