"""The first page: its totals, map, changes and table."""

import shutil
from pathlib import Path

from report.case import NAMES, ReportCase, size


class Overview(ReportCase):
    def largest_first(self):
        rows = [row for row in self.demo.json("du", "--by", "experiment") if row["experiment"]]
        return [(row["experiment"].removeprefix(f"{self.demo.lab}/"), row["file_bytes"]) for row in rows]

    def test_totals_and_history_equal_the_sql(self):
        demo, page = self.demo, self.page
        demo.index()
        demo.let_days_pass(3)
        before = demo.value("SELECT file_bytes FROM roots")
        demo.add_checkpoint()
        demo.index()
        self.show()
        saved, count = demo.rows("SELECT sum(file_bytes), count(*) FROM checkpoints")[0]
        self.assertIn(f"+{size(saved - before)} in 3 days", page.text("#total-space"))
        self.assertEqual(page.text("#total-checkpoints strong"), str(count))
        page.select("#cause", "truncated_file")
        self.assertEqual(page.texts("#findings h3 a"), ["language/tinylm/nnx-port"])

        page.focus("#history .chart")
        self.assertEqual(page.text("#history .tip strong"), f"{size(saved)} (+{size(saved - before)})")
        page.press("ArrowLeft")
        self.assertEqual(page.text("#history .tip strong"), size(before))

    def test_a_new_root_is_not_growth_and_a_deleted_experiment_explains_a_fall(self):
        demo, page = self.demo, self.page
        demo.index(demo.lab / "vision")
        demo.let_days_pass(1)
        demo.index(demo.lab / "speech")
        self.show()
        self.assertIn("No earlier scan", page.text("#total-space"))
        self.assertEqual(page.text("#freshness strong"), "24 h ago")
        demo.let_days_pass(1)
        gone = demo.lab / "vision/cifar/convnet"
        freed = size(demo.value("SELECT file_bytes FROM runs WHERE run = ?", str(gone)))
        shutil.rmtree(gone)
        demo.index(demo.lab, demo.scratch / "absent", codes=(3,))
        self.show()
        self.assertIn(f"−{freed} in 24 h", page.text("#total-space"))
        for key, name in (("Experiment", "lab/vision/cifar/convnet gone"), ("team", "vision"), ("Root", "lab")):
            page.click("#changes .switcher button", key)
            self.assertEqual(page.texts("#changes li > span"), [name, f"−{freed}"])
        page.focus("#history .chart")
        self.assertIn(size(demo.value("SELECT sum(file_bytes) FROM checkpoints")), page.text("#history .tip strong"))
        self.assertEqual(page.text("#freshness[data-tone=warning] strong"), "Never")

    def test_the_map_draws_other_files_to_scale(self):
        demo, page = self.demo, self.page
        (demo.lab / "speech/data").mkdir()
        with open(demo.lab / "speech/data/corpus.tar", "wb") as corpus:
            corpus.truncate(100 << 20)
        demo.index()
        self.show(by="label:team")
        teams = [(row["label"], row["file_bytes"]) for row in demo.json("du", "--by", "label:team")]
        self.assertEqual(self.tiles(), [(name, size(held)) for name, held in teams])
        areas = page.each(".treemap > .tile", "(node.offsetWidth + 3) * (node.offsetHeight + 3)")
        for area, (_, held) in zip(areas, teams, strict=True):
            self.assertAlmostEqual(area / sum(areas), held / sum(dict(teams).values()), delta=0.005)
        self.assertEqual(self.tiles(".tile.other > a"), [("data", "100.0 MiB")])

        page.click(".tile > a", "vision")
        page.reload()
        self.assertCountEqual(page.texts(NAMES), ["vision/cifar/convnet", "vision/cifar/finetune"])
        page.click(".tile > a", "convnet")
        self.assertEqual(page.text("#experiment > header h2"), "vision/cifar/convnet")
        page.click(".back")
        self.assertEqual(page.texts("#map .crumbs a"), ["All", "vision"])

    def test_tiles_show_the_part_that_differs_and_hide_no_damage(self):
        demo, page = self.demo, self.page
        roots = [demo.scratch / f"a-long-prefix-that-both-roots-have/{name}" for name in ("east", "west")]
        for rate in range(6):
            demo.add_experiment(
                roots[0] / f"sweep_of_the_small_model_on_the_new_data_with_warmup_lr{rate}_seed0", steps=[1]
            )
        shutil.copytree(demo.lab / "language/tinylm/base/1000", roots[1] / "large/1")
        for name in ("a", "b"):
            demo.add_experiment(roots[1] / name, steps=[1])
        shutil.rmtree(roots[1] / "a/checkpoints/1/state/ocdbt.process_0")
        demo.index(*roots)
        page.emulate(320, 800)
        self.show()
        self.assertEqual(page.texts(".treemap > .tile > a .name"), ["west", "east"])
        self.go(**{"in": f"/{roots[0]}"})
        self.assertCountEqual(page.texts(".tile .name"), [f"…lr{rate}_…" for rate in range(6)])
        shutil.copytree(demo.lab / "language/tinylm/base", roots[1] / "larger", symlinks=True)
        demo.index(*roots)
        self.show()
        self.assertRegex(page.each(".tile.rest.marked > a", "node.title")[0], "^2 smaller: .*, has errors$")

    def test_sorting_can_be_shared(self):
        page = self.page
        self.demo.index()
        self.show()
        self.assertEqual(
            [(row[0], row[-3]) for row in page.rows("#experiments")],
            [(name, size(held)) for name, held in self.largest_first()],
        )
        page.click("#sort-name")
        by_name = self.column("SELECT name FROM experiments ORDER BY name")
        self.assertCountEqual(page.texts(NAMES), by_name)
        ascending = page.texts(NAMES)
        self.assertEqual((ascending[0], ascending[-1]), (by_name[0], by_name[-1]))
        page.press("Enter")  # The header keeps the focus.
        page.reload()
        self.assertEqual(page.texts(NAMES), ascending[::-1])
        page.click("#sort-step")
        self.assertEqual(page.texts(NAMES)[0], "robotics/walker/ppo")

    def test_search_takes_exact_labels_paths_and_findings(self):
        demo = self.demo
        demo.add_experiment(demo.lab / "robotics-eval/lr=0.1/with space")
        demo.index()
        self.show()
        added = ["robotics-eval/lr=0.1/with space"]
        for query, names in {
            "TEAM=robotics": ["robotics/walker/ppo"],
            "team=language high-lr": ["language/tinylm/high-lr"],
            "lr=0": added,
            f"{demo.lab}/{added[0]}/checkpoints/100/state": added,
            "vision/cifar/convnet/5000": ["vision/cifar/convnet"],
            "truncated": ["language/tinylm/nnx-port"],
            "zzz": [],
        }.items():
            self.page.each("#search", f"(node.value = {query!r}, node.dispatchEvent(new Event('input')))")
            self.page.settle()
            self.assertEqual(self.page.texts(NAMES), names, query)
        self.assertIn("No experiment matches", self.page.text("#experiments"))

    def test_empty_states_say_what_is_missing(self):
        demo, page = self.demo, self.page
        (demo.scratch / "empty").mkdir()
        demo.run("index", demo.scratch / "empty", "--allow-empty")
        self.show()
        self.assertIn("The index has no checkpoints", page.text("#experiments"))
        demo.index(demo.lab / "speech/asr")
        self.show()
        self.assertIn("No history yet", page.text("#history"))
        page.click("#experiments td a")
        self.assertIn("No metrics", page.text("#metrics"))
        self.go(run="/no/such/run")
        self.assertIn("no such experiment", page.text("main"))

    def test_20000_distinct_experiments_fit_in_5_mb_and_the_page_says_what_is_left_out(self):
        demo, page = self.demo, self.page
        demo.index()
        demo.script(Path(__file__).with_name("many_runs.sql"))
        self.show()
        self.assertLess(self.file.stat().st_size, 5_000_000)
        names, sizes = zip(*self.largest_first(), strict=True)
        count, total = len(names), sum(sizes)
        self.assertEqual(page.text("#total-space strong"), size(total))
        self.assertEqual(page.text("#experiments [role=status]"), f"{count:,} experiments, {size(total)}")
        self.assertIn("tensor trees", page.text("#omissions"))
        page.click("#experiments button", "Show more")
        self.assertEqual(page.texts(NAMES), list(names[:40]))
        page.click("#experiments td a")
        self.assertNotIn("Left out", page.text("main"))
        self.go(run=demo.lab / names[-1])
        self.assertIn("Left out", page.text("main"))

        self.show("--max-size", "1")
        self.assertLess(self.file.stat().st_size, 1_000_000)
        self.assertIn(f"of {count:,} experiments in the table", page.text("#omissions"))
        self.assertEqual(page.text("#total-space strong"), size(total))
        self.assertIn("Left out of this file", [name for name, _ in self.tiles()])
