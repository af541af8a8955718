"""The pages of one experiment, and of several side by side."""

import json
import re
import shutil
from pathlib import Path

import pytest
from demo_index import write_safetensors
from saves import state, torch_save

from report.pages import size

MARKUP = "<img src=x onerror=alert(1)> \"'&amp;<!--<script> #a=b%20+é"
NAN = float("nan")


def figure(page, name):
    return f"figure:nth-child({page.texts('figcaption .name').index(name) + 1})"


def test_it_opens_to_its_checkpoints_metrics_tensors_and_configs(demo, page, report):
    demo.index()
    report.show()
    page.focus("#experiments td a[href*=high-lr]")
    page.press("Enter")
    page.reload()
    run = str(demo.lab / "language/tinylm/high-lr")
    rows = demo.rows(
        "SELECT c.step, file_bytes, value FROM checkpoints c JOIN metrics USING (checkpoint_id)"
        " WHERE c.run = ? AND name = 'loss' ORDER BY 1 DESC",
        run,
    )
    expected = [(str(step), "NaN" if loss is None else f"{loss:.4g}", size(held)) for step, held, loss in rows]
    assert [(row[0], row[3], row[-1]) for row in page.rows("#checkpoints")] == expected
    assert page.texts("#checkpoints td [data-kind=error]") == ["not good"] * 2
    assert page.text("#last-good strong") == "2,000"

    assert sorted(page.texts("figcaption .name")) == sorted(
        demo.column("SELECT DISTINCT name FROM metrics WHERE run = ?", run)
    )
    page.focus("figure .chart")
    assert page.text("figure:first-child .tip strong") == "NaN"
    page.press("Home")
    assert float(page.text("figure:first-child .tip strong")) == pytest.approx(rows[-1][2], abs=5e-6)

    closed = len(page.texts(".tree .row"))
    page.click(".tree summary", "opt_state")
    assert len(page.texts(".tree .row")) > closed
    config = json.loads(demo.value("SELECT json FROM documents WHERE run = ?", run))
    assert json.loads(page.text("#configs pre")) == config
    assert ["learning_rate", "0.01"] in page.each(".settings li", "[...node.children].map((one) => one.textContent)")
    report.show("--no-configs", run=run)
    assert page.texts("#configs") == []


def test_folded_layers_add_up(demo, page, report):
    demo.index()
    run = demo.lab / "language/tinylm/base"
    report.show(run=run)
    rows = page.each(".tree .row:not(.head)", "[node.firstChild.textContent, node.lastChild.textContent]")
    sums = "SELECT sum(logical_bytes) FROM tensors WHERE checkpoint = ? AND role = 'param' AND name GLOB ?"
    for name, pattern in (("params/", "*"), ("layers_{0..5}/× 6", "layers_*"), ("mlp/", "layers_*/mlp/*")):
        assert [name, size(demo.value(sums, f"{run}/6000", pattern))] in rows


def test_metadata_alone_gives_bounds(demo, page, report):
    demo.index()
    run = demo.lab / "speech/asr/imported"
    report.show(run=run)
    assert re.search("^≥ ", page.text("#parameters strong"))
    shown = demo.run("show", run / "40000")
    shapes = [shape for shape in page.texts(".tree .shape") if shape != "?"]
    assert shapes
    for shape in shapes:
        assert f"≥ [{shape.removeprefix('≥ ').replace(' × ', ',').replace('scalar', '')}]" in shown


def test_names_and_configs_stay_text(demo, page, report):
    run = demo.lab / MARKUP / "__proto__"
    shutil.copytree(demo.lab / "language/tinylm/nnx-port/4000", run / str(2**62 + 1))
    config = {f"</script>{MARKUP}": ["/*script*/", "a,b:{c}\\", 2**63 - 1, {}, [[1, 2], []]]}
    (run / "config.json").write_text(json.dumps(config))
    demo.index()
    demo.rows("UPDATE _metric SET name = ? WHERE name = 'loss'", MARKUP)
    demo.rows("UPDATE _tree_leaf SET path = ? || position", MARKUP)
    report.show("--title", f"</title>{MARKUP} /*data*/")
    assert page.text("h1") == f"</title>{MARKUP} /*data*/"
    assert page.texts("img, main script") == []
    page.click("#experiments td a", MARKUP)
    assert page.text("#experiment > header h2") == f"{MARKUP}/__proto__"
    assert MARKUP in page.texts("figcaption .name")
    assert MARKUP in page.text("#model")
    assert f"{2**62 + 1:,}" in page.text("#checkpoints")
    assert json.loads(page.texts("#configs pre")[0]) == config
    assert page.texts("img, main script") == []


def test_a_long_run_keeps_its_extremes_and_draws_a_long_tail_as_one_band(demo, page, report):
    demo.index()
    demo.script(Path(__file__).with_name("long_run.sql"))
    report.show("--max-size", "1", run=demo.lab / "robotics/walker/ppo")
    assert "Thinned to" in page.text("#metrics > .note")
    assert page.text(f"{figure(page, 'a')} .range") == "lowest 0.001 at 1,007,777 · highest 9000 at 1,003,333"
    assert page.texts("figure .badge") == ["NaN at 1,001,235", "NaN from 1,002,001"]
    assert page.each(f"{figure(page, 'd')} .non-finite", "node.getAttribute('d').split('M').length - 1") == [1]
    assert len(page.texts("#metrics svg *")) < 500

    # The long run leaves a short one all its points.
    report.go(run=demo.lab / "speech/keywords/legacy")
    assert "Left out" not in page.text("main")
    report.go(run=demo.lab / "vision/cifar/convnet")
    assert not re.search("Left out|Thinned", page.text("main"))


def test_losses_come_first_and_the_page_names_what_is_left_out(demo, page, report):
    layers = {f"layer_{layer}/grad_norm": 1.5 for layer in range(224)}
    log = [{"step": step, **layers, "val_accuracy": 0.5, "train/loss": 1 / step} for step in (100, 200)]
    demo.add_experiment(demo.scratch / "wide", log)
    demo.index(demo.scratch / "wide")
    report.show(run=demo.scratch / "wide")
    names = page.texts("figcaption .name")
    assert max(names.index("train/loss"), names.index("val_accuracy")) < names.index("layer_0/grad_norm")
    assert re.search(r"^200 of 2\d\d curves. Left out: layer_1\d\d/grad_norm, ", page.text("#metrics > .note"))
    page.press("/")
    page.type("_150/")
    assert page.texts("figcaption .name") == ["layer_150/grad_norm"]


def test_metrics_that_checkpoints_copy_from_the_log_are_drawn_once(demo, page, report):
    run = demo.lab / "language/tinylm/high-lr"
    log = [{"step": 1000, "loss": 3.5354, "accuracy": 0.9}, {"step": 1500, "loss": 3.25, "accuracy": 0.95}]
    log += [{"step": step, "loss": loss} for step, loss in ((2000, 3.0351), (3000, NAN), (4000, NAN))]
    (run / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in log))
    demo.index(run)
    report.show(run=run)
    assert [len(page.texts(f"{figure(page, name)} .line")) for name in ("loss", "accuracy")] == [1, 2]


def test_each_series_is_named_and_keeps_its_colour(demo, page, report):
    run = demo.scratch / "agent"
    for step in (1000, 2000, 3000):
        shutil.copytree(demo.lab / f"language/tinylm/base/{step}", run / f"actor_{step}")
        shutil.copytree(demo.lab / f"language/tinylm/high-lr/{step}", run / f"critic_{step}")
    shutil.rmtree(run / "actor_2000/state/ocdbt.process_0")
    demo.index(run)
    demo.rows(
        "DELETE FROM _metric WHERE name = 'eval/loss'"
        " AND checkpoint_id IN (SELECT id FROM _checkpoint WHERE series = 'actor')"
    )
    report.show(run=run)
    assert [(row[0], row[2]) for row in sorted(page.rows("#series"))] == [("actor", "3,000"), ("critic", "2,000")]
    assert page.texts(f"{figure(page, 'loss')} .badge") == ["critic: NaN from 3,000"]
    assert len(page.texts(f"{figure(page, 'loss')} .bad-saves")) == 1
    colours = page.each(".swatch", "[node.parentNode.textContent.split(':')[0], node.style.color].join()")
    assert (len(set(colours)), len({colour.split(",")[1] for colour in colours})) == (2, 2)
    assert sorted(page.texts("#model h3 .name")) == sorted(["actor_3000/state", "critic_3000/state"])


def test_optimizer_state_in_a_series_of_its_own_does_not_hide_the_parameters(demo, page, report):
    run = demo.scratch / "split"
    for name in ("params_100", "opt_state_100", "opt_state_200"):
        shutil.copytree(demo.lab / "language/release/base-bf16/6000", run / name)
    demo.index(run)
    demo.rows("UPDATE _checkpoint SET param_count = 0, min_param_count = 0 WHERE series = 'opt_state'")
    report.show(run=run)
    assert page.texts("#parameters :is(strong, .detail)") == ["330.4 K", "In params"]


def test_the_heat_map_has_each_layers_rms_at_each_step(demo, page, report):
    run = demo.scratch / "run"
    for step, weight in ((1, 1), (2, 10), (3, NAN)):
        steady = {"layers.2.up.weight": [1, -1, 1], "layers.2.down.weight": [13**0.5]}
        write_safetensors(run / f"step_{step}.safetensors", steady | {"layers.10.up.weight": [weight, -weight]})
    demo.index(run)
    report.show(run=run)
    assert page.texts("#layers") == []
    demo.run("scrub", codes=(0, 1))
    report.show(run=run)
    assert page.rows("#layers") == [["layers_2", "2", "2", "2"], ["layers_10", "1", "10", ""]]
    cells = page.each("#layers td", "node.ariaLabel")
    assert page.each("#layers td.not-finite", "node.ariaLabel") == ["layers_10, step 3: has NaN or infinity"]
    shades = page.each("#layers td:not(.not-finite)", "getComputedStyle(node).backgroundColor")
    assert len(set(shades)) == 3
    page.click("#layers .switcher button", "Change")
    x, y, _, _ = page.box("#layers td")
    page.drag([(x + 5, y + 5)], "touch")
    assert page.text("#layers .reading") == cells[0]


def test_chosen_experiments_share_a_chart_above_the_settings_that_differ(demo, page, report):
    sweep = demo.scratch / "sweep"
    for name, rate, losses in (("a", 0.1, [3, 2, NAN]), ("b", 0.01, [3, 1, 1.5]), ("c", 0.001, [3, 2.5, 2.25])):
        log = [{"step": 100 * i, "val/loss": loss, "speed": rate} for i, loss in enumerate(losses)]
        demo.add_experiment(sweep / name, log, {"optimizer": {"lr": rate}, "width": 64, "seed": 2**60 + (name == "c")})
    demo.index(sweep)
    report.show()
    for name in "ac":
        page.click(f"#experiments input[value$='/{name}']")
    page.click("#experiments .button", "Compare 2 chosen")
    assert page.texts("#differences th") == ["Experiment", "optimizer/lr", "seed"]
    assert page.rows("#differences") == [["a", "0.1", str(2**60)], ["c", "0.001", str(2**60 + 1)]]
    page.click(".back")
    page.click("#experiments a", "Clear")
    page.click("#experiments .button", "Compare these 3")
    page.select("#metric", "val/loss")
    page.reload()
    assert len(page.texts("#curves .line")) == 3
    ranked = demo.json("compare", "--best", "val/loss:min")
    expected = [(row["experiment"][-1], f"{row['best_value']:g} at {row['best_step']}") for row in ranked]
    assert [(row[0][0], row[1]) for row in page.rows("#ranking")] == expected
    assert page.texts("#ranking .badge") == ["NaN from 200"]


def test_a_score_is_ranked_from_the_top_and_leads_the_checkpoints_table(demo, page, report):
    sweep = demo.scratch / "sweep"
    for number in range(9):
        metrics = [{"a_loss": 1, "b_loss": 1, "c_loss": 1, "val/mAP": (number + score) / 20} for score in (2, 1)]
        demo.add_experiment(sweep / f"t{number}", [{"step": 100 * i + 100, **row} for i, row in enumerate(metrics)])
    demo.index(sweep)
    report.show(compare=1, pick=sorted(sweep.iterdir()), metric="val/mAP")
    assert page.texts("#ranking td a") == [f"t{number}" for number in reversed(range(9))]
    assert page.text("#advice") == f"Load {sweep}/t8/checkpoints/100, whose val/mAP is 0.5."
    dashes = "node.getAttribute('stroke-dasharray')"
    assert page.each("#ranking .swatch line", dashes)[::-1] == page.each("#curves .line", dashes)
    page.click("#ranking td a")
    page.click("#checkpoints th button", "val/mAP")
    assert [row[3] for row in page.rows("#checkpoints")] == ["0.5", "0.45"]


def test_a_link_to_a_deleted_experiment_does_not_open_the_one_above_it(demo, page, report):
    outer = demo.scratch / "outer"
    demo.add_experiment(outer)
    demo.index(outer)
    report.show(run=outer / "ablation")
    assert page.text("main h2") == "Not found"
    for path in ("checkpoints", "checkpoints/100", "checkpoints/100/state"):
        report.go(run=outer / path)
        assert page.text("#experiment > header code") == str(outer)


def test_an_experiment_whose_curves_are_cut_is_still_ranked_or_else_no_advice_is_given(demo, page, report):
    sweep = demo.scratch / "sweep"
    crowd = {f"a{letter}{other}": 1 for letter in "abcdefghijklmno" for other in "abcdefghijklmno"}
    for name, value, more in (("a", 0.1, crowd), ("b", 0.5, {})):
        demo.add_experiment(sweep / name, [{"step": step, "wer": value, "zest": value, **more} for step in (100, 200)])
    demo.index(sweep)
    report.show(compare=1, pick=[sweep / "a", sweep / "b"], metric="wer")
    assert page.text("#advice") == f"Load {sweep}/a/checkpoints/100, whose wer is 0.1."
    page.select("#metric", "zest")
    assert "cannot say which to load" in page.text("#advice")


def test_a_setting_comes_from_the_config_that_compare_takes_it_from(demo, page, report):
    sweep = demo.scratch / "sweep"
    for name, rate in (("a", 0.1), ("b", 0.5)):
        demo.add_experiment(sweep / name, config={"depth": 2, "lr": rate})
    (sweep / "a/.hydra").mkdir()
    (sweep / "a/.hydra/config.yaml").write_text("depth: 3\n")
    demo.index(sweep)
    report.show(compare=1, pick=[sweep / "a", sweep / "b"])
    names = [key.removeprefix("setting:") for key in demo.json("compare")[0] if key.startswith("setting:")]
    assert page.texts("#differences th")[1:] == names == ["lr"]


def test_the_best_value_is_shown_with_the_settings_of_the_save_that_reached_it(demo, page, report):
    sweep = demo.scratch / "sweep"
    for path, rate, loss in (("a/step_100.pt", 0.1, 0.25), ("a/step_200.pt", 0.3, 0.75), ("b/step_100.pt", 0.2, 0.5)):
        torch_save(sweep / path, state(args={"lr": rate}, val_loss=loss))
    demo.index(sweep)
    for end, rates in (("min", [0.1, 0.2]), ("max", [0.3, 0.2])):
        assert [row["setting:lr"] for row in demo.json("compare", "--best", f"val_loss:{end}")] == rates
        report.show(compare=1, pick=[sweep / "a", sweep / "b"], metric="val_loss", best=end)
        assert page.rows("#differences") == [["a", str(rates[0])], ["b", str(rates[1])]]
