"""The page agrees with the commands on rankings, lineage and heat maps, for fine-tunes that the real Trainer made."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import TOP

PYTHON = TOP / "build/tools/loaders-conda/bin/python"
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled", "OMP_NUM_THREADS": "1"}
TRIALS = ("diverged", "fast", "slow")

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs the Python in build/tools/loaders-conda")


@pytest.fixture(scope="module")
def demo(module_demo):
    top = module_demo.tunes = module_demo.scratch / "tunes"
    environment = os.environ | OFFLINE | {"HF_HOME": str(module_demo.scratch / "hub")}
    subprocess.run([PYTHON, Path(__file__).with_name("fine_tune.py"), top], env=environment, check=True)
    module_demo.index(top)
    module_demo.run("scrub", codes=(0, 1))
    return module_demo


@pytest.mark.parametrize("goal", ["loss:min", "eval_loss:min", "eval_loss:max", "grad_norm:min"])
def test_the_ranking_and_the_checkpoint_to_load_are_those_of_compare(demo, page, report, goal):
    metric, end = goal.split(":")
    trials = [demo.tunes / name for name in TRIALS]
    ranked = demo.json("compare", *trials, "--best", goal)
    report.show(compare=1, pick=trials, metric=metric, **({"best": end} if end == "max" else {}))
    names = [Path(row["experiment"]).name for row in ranked]
    assert page.texts("#ranking td a") == page.texts("#differences td.name a") == names
    for row, (_, best, checkpoint, *_) in zip(ranked, page.rows("#ranking"), strict=True):
        assert best == ("–" if row["best_value"] is None else f"{row['best_value']:.4g} at {row['best_step']}")
        assert checkpoint == (Path(row["checkpoint"]).name if row["checkpoint"] else "–")
    advice = " ".join(demo.run("compare", *trials, "--best", goal).split())
    assert f"{Path(page.text('#advice code')).relative_to(demo.tunes)}, whose {metric}" in advice


def test_a_diverged_trial_that_logs_zero_does_not_win(demo, page, report):
    assert '"loss": 0.0' in (demo.tunes / "diverged/checkpoint-12/trainer_state.json").read_text()
    report.show(compare=1, pick=[demo.tunes / name for name in TRIALS], metric="loss")
    assert page.texts("#ranking td a")[0] == "fast"


def test_the_layers_that_diff_finds_equal_are_marked_as_unchanged(demo, page, report):
    run = demo.tunes / "fast"
    changes = demo.json("diff", "--values", "--role", "param", run / "checkpoint-4", run / "checkpoint-8", codes=(1,))
    assert changes and all("layers_2/" in change["name"] for change in changes)
    report.show(run=run)
    page.click("#layers .switcher button", "Change")
    marks = dict(page.each("#layers tbody tr", "[node.cells[0].title, node.querySelectorAll('.unchanged').length]"))
    assert [name for name, count in marks.items() if count == 0] == ["model/layers_2"]
    assert sorted(marks.values()) == [0, 2, 2, 2, 2, 2]


def test_each_trial_says_what_it_was_made_from_and_why_a_checkpoint_is_not_good(demo, page, report):
    report.show(run=demo.tunes / "diverged")
    assert page.texts("#lineage li") == ["Made from base of tunes (model_name_or_path)"]
    reasons = demo.column("SELECT not_good_because FROM checkpoints WHERE run LIKE '%/diverged' ORDER BY step DESC")
    assert page.texts("#checkpoints .reason") == [reason.replace("`", "") for reason in reasons]
    page.click("#lineage a")
    assert page.texts("#lineage li a") == list(TRIALS)
    report.go(run=demo.tunes / "fast")
    assert "finished" in page.texts("#experiment > header .badge")
