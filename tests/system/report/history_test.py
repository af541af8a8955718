"""The change under each headline is that of its figure, over the period that it names."""

import shutil

from report.pages import NAMES, size


def test_a_new_root_adds_a_point_and_keeps_the_last_change(demo, page, report):
    demo.index(demo.lab / "vision")
    demo.let_days_pass(1)
    before = demo.value("SELECT file_bytes FROM roots")
    demo.add_checkpoint()
    demo.index(demo.lab / "vision")
    grown = demo.value("SELECT file_bytes FROM roots") - before
    demo.let_days_pass(1)
    demo.index(demo.lab / "speech")
    report.show()
    assert page.text("#history > header .note").startswith("3 scans")
    assert f"+{size(grown)} in 24 h" in page.text("#total-space")


def test_a_log_that_grows_changes_the_space(demo, page, report):
    demo.index()
    demo.let_days_pass(1)
    with open(demo.lab / "speech/train.out", "wb") as log:
        log.truncate(300 << 20)
    demo.index()
    report.show()
    assert page.texts("#total-space .detail")[0] == "+300.0 MiB in 24 h"
    assert page.texts("#total-checkpoints .detail")[0] == "No change in 24 h"
    assert page.texts("#changes li > span") == ["Other files", "+300.0 MiB"]


def test_a_root_that_is_scanned_weekly_has_grown_over_a_week(demo, page, report):
    roots = demo.lab / "vision", demo.lab / "speech"
    demo.index(*roots)
    demo.let_days_pass(6)
    demo.index(roots[1])
    demo.let_days_pass(1)
    demo.add_checkpoint()
    demo.index(*roots)
    report.show()
    assert page.texts("#total-checkpoints .detail")[0] == "+1 in 24 h to 7 days"
    assert " since " in page.text("#changes .name")


def test_the_experiments_of_a_missing_root_are_not_called_good(demo, page, report):
    demo.index(demo.lab / "vision", demo.lab / "robotics")
    shutil.move(demo.lab / "vision", demo.scratch / "away")
    demo.index(demo.lab / "vision", codes=(2,))
    report.show(q="good")
    assert page.texts(NAMES) == ["robotics/walker/ppo"]
    report.go(q="not seen since")
    assert sorted(page.texts(NAMES)) == ["vision/cifar/convnet", "vision/cifar/finetune"]
