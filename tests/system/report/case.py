"""The base of the report's tests: a fresh copy of the demo archive, and a browser that all tests share."""

import atexit
import functools
import tempfile
import unittest
from urllib.parse import urlencode

from demo_index import Demo

from report.chromium import Chromium

NAMES = "#experiments tbody td:first-child"


def size(count, is_lower_bound=False):
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024:
            return f"{'≥ ' * bool(is_lower_bound)}{count:.{unit != 'B':d}f} {unit}"
        count /= 1024


@functools.cache
def started(kind):
    browser = kind()
    atexit.register(browser.close)
    return browser


class ReportCase(unittest.TestCase):
    """Every test also checks that the page complains of nothing, and that Chromium loads nothing but the file."""

    program = None
    browser = Chromium
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.demo = Demo(self.program, scratch.name)
        self.file = self.demo.scratch / "report.html"
        self.page = started(self.browser)
        self.page.emulate()
        self.page.requests.clear()
        self.page.complaints.clear()

    def tearDown(self):
        self.assertEqual(self.page.complaints, [])
        self.assertLessEqual(set(self.page.requests), {"data:,", self.file.as_uri()})

    def show(self, *options, **state):
        self.demo.run("report", "-o", self.file, *options)
        self.go(**state)

    def go(self, **state):
        self.page.open(self.file.as_uri() + (f"#{urlencode(state, doseq=True)}" if state else ""))

    def column(self, sql, *parameters):
        return [row[0] for row in self.demo.rows(sql, *parameters)]

    def tiles(self, selector=".treemap > .tile > a"):
        """As (name, size) pairs, largest first."""
        titles = self.page.each(selector, "node.title")
        return [tuple(title.removesuffix(", has errors").rsplit(": ", 1)) for title in titles]
