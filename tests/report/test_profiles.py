"""The report's section on one column."""

import numpy as np
import pandas as pd
import pytest

import bnlearn_map as bm


@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_opens_on_the_target(open_report, width):
    rng = np.random.default_rng(0)
    group, weak = rng.choice(["<b>", "other"], 1500), rng.random(1500) < 0.5
    outcome = rng.random(1500) < 0.1 + 0.6 * (group == "<b>") + 0.2 * weak
    frame = pd.DataFrame({"weak": weak, "group": group, "outcome": outcome})
    page = open_report(bm.learn(frame, target="outcome").save)
    page.set_viewport_size({"width": width, "height": 700})
    first, second = page.locator("#profile li").all()
    assert "outcome = True is highest for group = <b>" in first.inner_text()
    assert "highest for weak = True" in second.inner_text()
    assert second.bounding_box()["y"] < 600
    assert "Held-out accuracy is" in page.inner_text("#profile")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.select_option("#profile-column", label="weak")
    assert "weak = True is highest for outcome = True" in page.inner_text("#profile")
    assert "Held-out" not in page.inner_text("#profile")
