"""Opens reports in Chromium, from PATH."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The labels of the graph's rows that leave their box or run into one another.
CLASHES = """rows => rows.filter(row => {
  const box = row.querySelector('rect').getBBox();
  const labels = [...row.querySelectorAll('text')].map(text => text.getBBox()).filter(label => label.width);
  const edges = [box.x, ...labels.flatMap(label => [label.x, label.x + label.width]), box.x + box.width];
  return edges.some((edge, index) => edge < edges[index - 1]);
}).map(row => row.textContent)"""


class BrowserTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        self.assertIsNotNone(chromium, "chromium is not on PATH")
        browser = self.enterContext(sync_playwright()).chromium.launch(executable_path=chromium, args=FLAGS)
        self.addCleanup(browser.close)
        self.page = browser.new_page(viewport={"width": 1100, "height": 800})

    def open(self, ir):
        """Fails unless the page asks for nothing more, and the browser has no complaint."""
        report, events = self.folder / "report.html", []
        subprocess.run(["heddle", "report", ir, "-o", report], check=True, capture_output=True)
        for kind in ("request", "console", "dialog", "pageerror"):
            self.page.on(kind, lambda event: events.append(event))
        self.page.goto(report.as_uri(), wait_until="networkidle", timeout=10_000)
        self.assertEqual([getattr(event, "url", event) for event in events], [report.as_uri()])

    def test_the_largest_corpus_file_is_usable(self):
        self.open(max((ROOT / "target/corpus/core").glob("*.ll"), key=lambda ir: ir.stat().st_size))
        links = self.page.locator(".overview a")
        self.assertGreater(links.count(), 1)
        links.nth(1).click()
        section = self.page.locator("section:target")
        self.assertAlmostEqual(section.bounding_box()["y"], 0, delta=50)
        chart, line = (section.locator(part).bounding_box() for part in (".chart", "path.after"))
        self.assertTrue(chart["y"] < line["y"] < line["y"] + 100 < chart["y"] + chart["height"] < 800)

        for title, part in [("Control flow", ".block.divergent"), ("Live at the peak", ".live td")]:
            self.assertFalse(section.locator(part).first.is_visible())
            section.locator("summary", has_text=title).click()
            self.assertTrue(section.locator(part).first.is_visible())
        self.assertEqual(section.locator(".block").evaluate_all(CLASHES), [])
        for width in (1100, 400):
            self.page.set_viewport_size({"width": width, "height": 800})
            self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), width)

    def test_names_stay_text(self):
        self.open(ROOT / "tests/lit/report/Inputs/hostile.ll")
        self.assertEqual(self.page.locator("img, script, iframe, b").count(), 0)
        self.assertEqual(self.page.locator("h2").inner_text(), "<img src=x onerror=alert(1)>")
        self.assertIn(
            "</text></svg><script>alert(2)</script>", self.page.locator(".block title").first.text_content()
        )
        self.assertIn('"><iframe src=x>.cu:2', self.page.locator(".findings").inner_text())
        self.assertEqual(self.page.locator(".block").evaluate_all(CLASHES), [])
