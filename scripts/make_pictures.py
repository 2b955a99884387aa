"""Redraw the tutorial's pictures by running its code, and the README's view of the report."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import bnlearn_map as bm

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs" / "pictures"

with TemporaryDirectory() as directory:
    os.chdir(directory)
    shutil.copytree(ROOT / "datasets", "datasets")
    tutorial = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)))
    for picture in Path().glob("*.svg"):
        shutil.copy(picture, PICTURES)

    bm.learn("datasets/penguins.csv", target="body_mass_g").save("report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 705})
        page.goto(Path("report.html").resolve().as_uri())
        page.screenshot(path=PICTURES / "report.png")
    os.chdir(ROOT)
