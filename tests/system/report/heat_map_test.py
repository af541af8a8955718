"""The map of weights by layer and step keeps what has NaN, keeps models apart, and names what it cuts."""

from demo_index import write_safetensors
from saves import torch_save

NAN = float("nan")


def show_scrubbed(demo, report, run):
    demo.index(run)
    demo.run("scrub", codes=(0, 1))
    report.show(run=run)


def test_a_late_layer_with_nan_outlasts_the_cut(demo, page, report):
    weights = {f"layers.{layer}.up.weight": [NAN if layer == 190 else 1] for layer in range(200)}
    write_safetensors(demo.scratch / "run/step_1.safetensors", weights)
    show_scrubbed(demo, report, demo.scratch / "run")
    assert page.each("#layers td.not-finite", "node.ariaLabel") == ["layers_190, step 1: has NaN or infinity"]
    assert "40 layers left out: layers_159, layers_160, layers_161, layers_162, …, layers_199." in page.text("#layers")


def test_a_late_series_with_nan_outlasts_the_cut(demo, page, report):
    for name in "abcdefghij":
        for step in (1, 2):
            weights = {"fc.weight": [NAN if name == "j" else 1]}
            write_safetensors(demo.scratch / f"run/agent{name}_{step}.safetensors", weights)
    show_scrubbed(demo, report, demo.scratch / "run")
    assert page.texts("#layers h3")[-1] == "agentj.safetensors"
    assert page.text("#layers > .note") == "2 models left out: agenth.safetensors, agenti.safetensors."


def test_two_models_in_one_step_have_a_map_each(demo, page, report):
    for step in (100, 200):
        for model, weight in (("actor", 1), ("critic", 3)):
            write_safetensors(demo.scratch / f"run/step_{step}/{model}_{step}.safetensors", {"fc.weight": [weight]})
    show_scrubbed(demo, report, demo.scratch / "run")
    assert page.texts("#layers h3") == ["step/actor_*.safetensors", "step/critic_*.safetensors"]
    assert page.rows("#layers") == [["fc", "1", "1"], ["fc", "3", "3"]]


def test_the_prefix_that_all_layers_share_is_said_once(demo, page, report):
    weights = {f"base_model.model.model.layers.{layer}.q_proj.lora_A.weight": [1] for layer in range(2)}
    write_safetensors(demo.scratch / "run/step_1/adapter_model.safetensors", weights)
    show_scrubbed(demo, report, demo.scratch / "run")
    assert page.texts("#layers tbody th") == ["layers_0", "layers_1"]
    assert page.text("#layers code").endswith("model/model/")


def test_a_models_number_is_not_taken_for_the_step(demo, page, report):
    for step in range(3):
        for model, weight in (("model", 1), ("model_1", 3)):
            write_safetensors(demo.scratch / f"run/checkpoint_{step}/{model}.safetensors", {"fc.weight": [weight]})
        torch_save(demo.scratch / f"run/checkpoint_{step}/random_states_0.pkl", {"step": step})
    show_scrubbed(demo, report, demo.scratch / "run")
    assert page.rows("#layers") == [["fc", "1", "1", "1"], ["fc", "3", "3", "3"]]
