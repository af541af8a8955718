#!/usr/bin/env python3
"""The report in headless Chromium: its figures are the SQL's, it can be used, and it loads and runs nothing else."""

import json
import shutil
import sys
import tempfile
import unittest
from urllib.parse import urlencode

from browser import Browser
from demo_index import TOP, Demo

PROGRAM = sys.argv.pop(1)
MARKUP = "<img src=x onerror=alert(1)> \"'&amp;<!--<script> #a=b%20+é"
RUN_NAMES = "#runs tbody td:first-child"


def size(count):
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024:
            return f"{count:.{unit != 'B':d}f} {unit}"
        count /= 1024


def setUpModule():
    global page
    page = Browser()
    unittest.addModuleCleanup(page.close)


class Report(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.demo = Demo(PROGRAM, scratch.name)
        self.file = self.demo.scratch / "report.html"
        page.emulate()
        page.requests.clear()
        page.complaints.clear()

    def tearDown(self):
        self.assertEqual(page.complaints, [])
        self.assertEqual(set(page.requests) - {"data:,"}, {self.file.as_uri()})

    def show(self, *options):
        self.demo.run("report", "-o", self.file, *options)
        page.open(self.file.as_uri())

    def open_run(self, path):
        page.open(f"{self.file.as_uri()}#{urlencode({'run': path})}")

    def column(self, sql, *parameters):
        return [row[0] for row in self.demo.rows(sql, *parameters)]

    def follow_shared_link(self):
        page.open(page.evaluate("location.href"))

    def test_figures_equal_the_sql(self):
        demo = self.demo
        demo.index()
        demo.let_days_pass(3)
        before = demo.value("SELECT file_bytes FROM roots")
        demo.add_checkpoint()
        demo.index()
        self.show()
        total, count = demo.rows("SELECT sum(file_bytes), count(*) FROM checkpoints")[0]
        self.assertEqual(page.text("#total-space strong"), size(total))
        self.assertIn(f"+{size(total - before)} in 3 days", page.text("#total-space"))
        self.assertEqual(page.text("#total-checkpoints strong"), str(count))
        broken = demo.value("SELECT count(*) FROM checkpoints WHERE status IN ('damaged', 'unreadable')")
        self.assertEqual(page.text("#total-broken strong"), str(broken))
        for bars, key in (("roles", "role"), ("dtypes", "dtype")):
            rows = demo.rows(
                f"SELECT {key}, sum(logical_bytes), count(*) > count(logical_bytes) FROM tensors"
                f" WHERE {key} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC"
            )
            self.assertEqual(page.texts(f"#{bars} .name"), [name for name, _, _ in rows])
            sizes = ["≥ " * is_bound + size(known) for _, known, is_bound in rows]
            self.assertEqual(page.texts(f"#{bars} .number:not(.faint)"), sizes)
        messages = [message.replace("`", "") for message in self.column("SELECT message FROM problems")]
        self.assertCountEqual(page.texts("#problems li .note"), messages)
        page.click("#problems nav a", "truncated file")
        self.assertEqual(page.texts("#problems li a"), ["language/tinylm/nnx-port"])

        page.evaluate("document.querySelector('#space .chart').focus()")
        self.assertEqual(page.text("#space .tip strong"), f"{size(total)} (+{size(total - before)})")
        page.press("ArrowLeft")
        self.assertEqual(page.text("#space .tip strong"), size(before))

    def test_reclaimable_equals_what_reclaim_lists(self):
        self.demo.index()
        self.show("--keep-best", "loss:min", "--keep-every", "2000", "--older-than", "2d")
        commands = page.texts("#reclaim tbody code")
        self.assertEqual(len(commands), 4)
        listed = [json.loads(self.demo.run(*command.split()[1:], "--format", "json")) for command in commands]
        sizes = [size(sum(row["file_bytes"] for row in rows)) for rows in listed]
        self.assertEqual(page.texts("#reclaim td:nth-child(2)"), [str(len(rows)) for rows in listed])
        self.assertEqual(page.texts("#reclaim td:nth-child(3)"), sizes)
        self.assertEqual(page.text("#total-reclaimable strong"), sizes[0])

    def test_a_new_root_is_not_growth_and_an_absorbed_one_counts_once(self):
        demo = self.demo
        demo.index(demo.lab / "vision")
        demo.let_days_pass(1)
        demo.index(demo.lab / "speech")
        self.show()
        self.assertIn("No earlier scan", page.text("#total-space"))
        self.assertEqual(page.text("#freshness strong"), "24 h ago")
        demo.let_days_pass(1)
        gone = demo.lab / "vision/cifar/convnet"
        freed = demo.value("SELECT file_bytes FROM runs WHERE run = ?", str(gone))
        shutil.rmtree(gone)
        demo.index(demo.lab, demo.scratch / "absent", codes=(3,))
        self.show()
        self.assertIn(f"−{size(freed)} in 24 h", page.text("#total-space"))
        page.evaluate("document.querySelector('#space .chart').focus()")
        self.assertIn(size(demo.value("SELECT sum(file_bytes) FROM checkpoints")), page.text("#space .tip strong"))
        self.assertEqual(page.text("#freshness[data-tone=warning] strong"), "Never")

    def test_sorting_searching_and_zooming_can_be_shared(self):
        self.demo.index()
        self.show()
        self.assertEqual(page.texts(RUN_NAMES), self.column("SELECT name FROM runs ORDER BY file_bytes DESC"))
        page.click("#sort-name")
        by_name = self.column("SELECT name FROM runs ORDER BY name")
        self.assertEqual(page.texts(RUN_NAMES), by_name)
        page.press("Enter")  # The header keeps the focus.
        self.assertEqual(page.texts(RUN_NAMES), by_name[::-1])
        page.click("#sort-step")
        by_step = self.column("SELECT name FROM runs ORDER BY latest_step DESC NULLS LAST, file_bytes DESC")
        self.assertEqual(page.texts(RUN_NAMES), by_step)
        page.press("/")
        page.type("TEAM=language tiny")
        self.follow_shared_link()
        self.assertEqual(page.texts(RUN_NAMES), [name for name in by_step if "tinylm" in name])
        page.press("/")
        page.type("zzz")
        self.assertIn("No run matches", page.text("#runs"))

        page.open(self.file.as_uri())
        page.click("#map .switcher a", "team")
        areas = page.evaluate(
            "[...document.querySelectorAll('.treemap > .tile')].map((t) => (t.offsetWidth + 3) * (t.offsetHeight + 3))"
        )
        teams = self.demo.rows(
            "SELECT value, sum(file_bytes) FROM labels l JOIN runs USING (run) WHERE l.name = 'team'"
            " GROUP BY 1 ORDER BY 2 DESC"
        )
        for area, (_, held) in zip(areas, teams, strict=True):
            self.assertAlmostEqual(area / sum(areas), held / sum(dict(teams).values()), delta=0.005)
        page.click(".tile > a", "vision")
        self.follow_shared_link()
        self.assertCountEqual(page.texts(RUN_NAMES), [name for name in by_name if name.startswith("vision/")])
        page.click(".tile > a", "convnet")
        self.assertEqual(page.text("#run > header h2"), "vision/cifar/convnet")
        page.click(".back")
        self.assertEqual(page.texts("#map .crumbs a"), ["All", "vision"])

    def test_a_run_opens_to_its_checkpoints_metrics_and_tensors(self):
        self.demo.index()
        self.show()
        page.evaluate("document.querySelector('#runs a[href$=high-lr]').focus()")
        page.press("Enter")
        self.follow_shared_link()
        run = str(self.demo.lab / "language/tinylm/high-lr")
        rows = self.demo.rows("SELECT step, file_bytes FROM checkpoints WHERE run = ? ORDER BY step DESC", run)
        self.assertEqual(page.texts("#checkpoints td:first-child"), [str(step) for step, _ in rows])
        self.assertEqual(page.texts("#checkpoints td:last-child"), [size(held) for _, held in rows])

        names = self.column("SELECT DISTINCT name FROM metrics WHERE run = ? ORDER BY 1", run)
        self.assertEqual(page.texts("figcaption .name"), names)
        finite, other = self.demo.rows("SELECT count(value), count(non_finite) FROM metrics WHERE run = ?", run)[0]
        self.assertEqual((len(page.texts(".dot")), len(page.texts(".non-finite"))), (finite, other))
        page.evaluate("document.querySelector('figure:last-child .chart').focus()")
        self.assertEqual(page.text("figure:last-child .tip strong"), "NaN")
        page.press("Home")
        first = self.demo.value("SELECT value FROM metrics WHERE run = ? AND name = 'loss' ORDER BY step", run)
        self.assertAlmostEqual(float(page.text("figure:last-child .tip strong")), first, places=5)

        in_params = "SELECT count(*), sum(logical_bytes) FROM tensors WHERE checkpoint = ? AND role = 'param'"
        count, held = self.demo.rows(in_params, f"{run}/4000")[0]
        (params,) = [row for row in page.texts(".tree summary") if row.startswith("params")]
        self.assertTrue(params.startswith(f"params{count} tensors") and params.endswith(size(held)), params)
        self.assertIn("layers_{0..5}× 6", page.texts(".tree .name"))
        closed = len(page.texts(".tree .row"))
        page.click(".tree summary", "opt_state")
        self.assertGreater(len(page.texts(".tree .row")), closed)
        config = self.demo.value("SELECT json FROM documents WHERE run = ?", run)
        self.assertEqual(json.loads(page.text("#documents pre")), json.loads(config))

        self.show("--no-configs")
        self.open_run(run)
        self.assertEqual(page.texts("#documents"), [])
        self.open_run("/no/such/run")
        self.assertIn("no such run", page.text("main"))

    def test_names_and_configs_stay_text(self):
        demo = self.demo
        run = demo.lab / MARKUP / "__proto__"
        shutil.copytree(demo.lab / "language/tinylm/nnx-port/4000", run / str(2**62 + 1))
        config = {f"</script>{MARKUP}": ["/*script*/", "a,b:{c}\\", 2**63 - 1, {}, [[1, 2], []]]}
        (run / "config.json").write_text(json.dumps(config))
        demo.index()
        demo.rows("UPDATE _metric SET name = ? WHERE name = 'loss'", MARKUP)
        demo.rows("UPDATE _leaf SET path = ? || position", MARKUP)
        self.show("--title", f"</title>{MARKUP} /*data*/")
        self.assertEqual(page.text("h1"), f"</title>{MARKUP} /*data*/")
        self.assertEqual(page.texts("img, main script"), [])
        page.click("#runs a", MARKUP)
        self.assertEqual(page.text("#run > header h2"), f"{MARKUP}/__proto__")
        self.assertIn(MARKUP, page.texts("figcaption .name"))
        self.assertIn(MARKUP, page.text("#model"))
        self.assertIn(f"{2**62 + 1:,}", page.text("#checkpoints"))
        self.assertEqual(json.loads(page.texts("#documents pre")[0]), config)
        self.assertEqual(page.texts("img, main script"), [])

    def test_empty_states_say_what_is_missing(self):
        demo = self.demo
        (demo.scratch / "empty").mkdir()
        demo.run("index", demo.scratch / "empty", "--allow-empty")
        self.show()
        self.assertIn("The index has no checkpoints", page.text("#runs"))
        demo.index(demo.lab / "speech/asr")
        self.show()
        self.assertIn("No history yet", page.text("#space"))
        self.assertIn("Tensor sizes are unknown", page.text("#contents"))
        page.click("#runs a")
        self.assertIn("No metrics", page.text("#metrics"))
        self.assertTrue(page.texts(".headline strong")[3].startswith("≥ "))

    def test_every_kind_of_run_opens_and_fits_a_narrow_dark_screen(self):
        demo = self.demo
        demo.unpack("cases", demo.lab)
        demo.index(codes=(0, 3))
        page.emulate(360, 740, "dark")
        self.show()
        background = "getComputedStyle(document.body).backgroundColor"
        dark = page.evaluate(background)
        page.click("#theme")
        self.assertNotEqual(page.evaluate(background), dark)
        overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
        self.assertEqual(page.evaluate(overflow), 0)
        for run in self.column("SELECT run FROM runs"):
            page.evaluate(f"location.hash = {json.dumps(urlencode({'run': run}))}")
            page.settle()
            self.assertEqual(page.text("#run > header code"), run)
            self.assertNotRegex(page.text("main"), r"undefined|\[object|NaN [A-Z]", run)
            self.assertEqual(page.evaluate(overflow), 0, run)

    def test_20000_distinct_runs_fit_in_5_mb_and_the_page_says_what_is_left_out(self):
        demo = self.demo
        demo.index()
        demo.script(TOP / "tests/system/many_runs.sql")
        self.show()
        self.assertLess(self.file.stat().st_size, 5_000_000)
        runs, total = demo.rows("SELECT count(*), sum(file_bytes) FROM runs")[0]
        self.assertEqual(page.text("#total-space strong"), size(total))
        self.assertEqual(page.text("#runs [role=status]"), f"{runs:,} runs, {size(total)}")
        self.assertIn("tensor trees", page.text("#omissions"))
        page.click("#runs button", "Show more")
        self.assertEqual(page.texts(RUN_NAMES), self.column("SELECT name FROM runs ORDER BY file_bytes DESC LIMIT 50"))
        page.click("#runs a")
        self.assertNotIn("Left out", page.text("main"))
        self.open_run(demo.value("SELECT run FROM runs ORDER BY file_bytes"))
        self.assertIn("Left out", page.text("main"))

        self.show("--max-size", "1")
        self.assertLess(self.file.stat().st_size, 1_000_000)
        self.assertIn(f"of {runs:,} runs in the table", page.text("#omissions"))
        self.assertEqual(page.text("#total-space strong"), size(total))

    def test_a_long_run_is_thinned_without_hiding_a_nan(self):
        demo = self.demo
        demo.index()
        demo.script(TOP / "tests/system/long_run.sql")
        self.show()
        page.click("#runs a", "ppo")
        self.assertIn("Thinned to", page.text("#metrics .note"))
        self.assertEqual(page.texts("figcaption .badge"), ["NaN at 1,001,235"])


unittest.main()
