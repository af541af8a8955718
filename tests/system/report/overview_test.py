"""The first page: its totals, map, changes and table."""

import re
import shutil
from pathlib import Path

import pytest

from report.pages import NAMES, size


def largest_first(demo):
    rows = [row for row in demo.json("du", "--by", "experiment") if row["experiment"]]
    return [(row["experiment"].removeprefix(f"{demo.lab}/"), row["file_bytes"]) for row in rows]


def test_totals_and_history_equal_the_sql(demo, page, report):
    demo.index()
    demo.let_days_pass(3)
    before = demo.value("SELECT file_bytes FROM roots")
    demo.add_checkpoint()
    demo.index()
    report.show()
    saved, count = demo.rows("SELECT sum(file_bytes), count(*) FROM checkpoints")[0]
    assert f"+{size(saved - before)} in 3 days" in page.text("#total-space")
    assert page.text("#total-checkpoints strong") == str(count)
    page.select("#cause", "truncated_file")
    assert page.texts("#findings h3 a") == ["language/tinylm/nnx-port"]
    page.click("#total-errors")
    assert len(page.texts("#findings h3 a")) > 1

    page.focus("#history .chart")
    assert page.text("#history .tip strong") == f"{size(saved)} (+{size(saved - before)})"
    page.press("ArrowLeft")
    assert page.text("#history .tip strong") == size(before)


def test_a_new_root_is_not_growth_and_a_deleted_experiment_explains_a_fall(demo, page, report):
    demo.index(demo.lab / "vision")
    demo.let_days_pass(1)
    demo.index(demo.lab / "speech")
    report.show()
    assert "No earlier scan" in page.text("#total-space")
    assert page.text("#history > header .note").startswith("2 scans")
    assert page.text("#freshness strong") == "24 h ago"
    demo.let_days_pass(1)
    gone = demo.lab / "vision/cifar/convnet"
    freed = size(demo.value("SELECT file_bytes FROM runs WHERE run = ?", str(gone)))
    shutil.rmtree(gone)
    demo.index(demo.lab, demo.scratch / "absent", codes=(3,))
    report.show()
    assert f"−{freed} in 24 h to 2 days" in page.text("#total-space")
    for key, name in (("Experiment", "lab/vision/cifar/convnet gone"), ("team", "vision"), ("Root", "lab")):
        page.click("#changes .switcher button", key)
        assert [text.partition(" since ")[0] for text in page.texts("#changes li > span")] == [name, f"−{freed}"]
    page.focus("#history .chart")
    assert size(demo.value("SELECT sum(file_bytes) FROM checkpoints")) in page.text("#history .tip strong")
    assert page.text("#freshness[data-tone=warning] strong") == "Never"


def test_the_map_draws_other_files_to_scale(demo, page, report):
    (demo.lab / "speech/data").mkdir()
    with open(demo.lab / "speech/data/corpus.tar", "wb") as corpus:
        corpus.truncate(100 << 20)
    demo.index()
    report.show(by="label:team")
    teams = [(row["label"], row["file_bytes"]) for row in demo.json("du", "--by", "label:team")]
    assert report.tiles() == [(name, size(held)) for name, held in teams]
    areas = page.each(".treemap > .tile", "(node.offsetWidth + 3) * (node.offsetHeight + 3)")
    for area, (_, held) in zip(areas, teams, strict=True):
        assert area / sum(areas) == pytest.approx(held / sum(dict(teams).values()), abs=0.005)
    assert report.tiles(".tile.other > a") == [("data", "100.0 MiB")]

    page.click(".tile > a", "vision")
    page.reload()
    assert sorted(page.texts(NAMES)) == sorted(["vision/cifar/convnet", "vision/cifar/finetune"])
    page.click(".tile > a", "convnet")
    assert page.text("#experiment > header h2") == "vision/cifar/convnet"
    page.click(".back")
    assert page.texts("#map .crumbs a") == ["All", "vision"]


def test_tiles_show_the_part_that_differs_and_hide_no_damage(demo, page, report):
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
    report.show()
    assert page.texts(".treemap > .tile > a .name") == ["west", "east"]
    report.go(**{"in": f"/{roots[0]}"})
    assert sorted(page.texts(".tile .name")) == sorted([f"…lr{rate}_…" for rate in range(6)])
    shutil.copytree(demo.lab / "language/tinylm/base", roots[1] / "larger", symlinks=True)
    demo.index(*roots)
    report.show()
    assert re.search("^2 smaller: .*, has errors$", page.each(".tile.rest.marked > a", "node.title")[0])


def test_sorting_can_be_shared(demo, page, report):
    demo.index()
    report.show()
    assert [(row[0], row[-3]) for row in page.rows("#experiments")] == [
        (name, size(held)) for name, held in largest_first(demo)
    ]
    page.click("#sort-name")
    by_name = demo.column("SELECT name FROM experiments ORDER BY name")
    assert sorted(page.texts(NAMES)) == sorted(by_name)
    ascending = page.texts(NAMES)
    assert (ascending[0], ascending[-1]) == (by_name[0], by_name[-1])
    page.press("Enter")  # The header keeps the focus.
    page.reload()
    assert page.texts(NAMES) == ascending[::-1]
    page.click("#sort-step")
    assert page.texts(NAMES)[0] == "robotics/walker/ppo"


def test_empty_states_say_what_is_missing(demo, page, report):
    (demo.scratch / "empty").mkdir()
    demo.run("index", demo.scratch / "empty", "--allow-empty")
    report.show()
    assert "The index has no checkpoints" in page.text("#experiments")
    demo.index(demo.lab / "speech/asr")
    report.show()
    assert "No history yet" in page.text("#history")
    page.click("#experiments td a")
    assert "No metrics" in page.text("#metrics")
    report.go(run="/no/such/run")
    assert "no such experiment" in page.text("main")


def test_20000_distinct_experiments_fit_in_5_mb_and_the_page_says_what_is_left_out(demo, page, report):
    demo.index()
    demo.script(Path(__file__).with_name("many_runs.sql"))
    report.show()
    assert report.file.stat().st_size < 5_000_000
    names, sizes = zip(*largest_first(demo), strict=True)
    count, total = len(names), sum(sizes)
    assert page.text("#total-space strong") == size(total)
    assert page.text("#experiments [role=status]") == f"{count:,} experiments, {size(total)}"
    assert "tensor trees" in page.text("#omissions")
    page.click("#experiments button", "Show more")
    assert page.texts(NAMES) == list(names[:40])
    page.click("#experiments td a")
    assert "Left out" not in page.text("main")
    report.go(run=demo.lab / names[-1])
    assert "Left out" in page.text("main")

    report.show("--max-size", "1")
    assert 900_000 < report.file.stat().st_size < 1_000_000
    assert f"of {count:,} experiments in the table" in page.text("#omissions")
    assert page.text("#total-space strong") == size(total)
    assert "Left out of this file" in [name for name, _ in report.tiles()]
