"""A policy chooses what stays in a whole lab, and optimizer state goes only where that harms nothing."""

import json
import shutil
import subprocess

import pytest
from saves import Lab, Tensor, optimizer, state, torch_save, trainer_run, trainer_step, weights, write

LAST = '[[rule]]\npath = "**"\nkeep-last = 1\n'
OPTIMIZER = "[[rule]]\nkeep-optimizer = 1\n"


@pytest.fixture
def lab(ckptdb, scratch):
    return Lab(ckptdb, scratch / "lab")


def runs_in(paths):
    return {path.rpartition("/")[0] for path in paths}


RUNS = {"shared/base", "shared-not/base", "nlp/a/sft", "nlp/b [2]/sft"}


@pytest.mark.parametrize(
    ("match", "kept"),
    [
        ('path = "shared/**"', {"shared/base"}),
        ('path = "./shared/"', {"shared/base"}),
        ('path = "*/base"', {"shared/base", "shared-not/base"}),
        ('path = "*/sft"', set()),
        ('path = "**/sft"', {"nlp/a/sft", "nlp/b [2]/sft"}),
        ('path = ["nlp/b [2]", "shared/base/**"]', {"nlp/b [2]/sft", "shared/base"}),
        ('path = "{root}/nlp/a"', {"nlp/a/sft"}),
        ('path = "nlp/a/sft/checkpoint-10"', {"nlp/a/sft"}),
        ('label = {{ team = "nlp" }}', {"nlp/a/sft", "nlp/b [2]/sft"}),
        ('label = {{ team = "nlp", project = "a" }}', {"nlp/a/sft"}),
        ('label = {{ team = "nlp" }}\npath = "shared"', set()),
        ('owner = "{owner}"', RUNS),
        ('owner = "nobody-at-all"', set()),
    ],
)
def test_the_first_rule_that_matches_decides(lab, match, kept):
    for run in RUNS:
        trainer_run(lab / run, (10, 20))
    lab.index("--label", "{team}/{project}")
    match = match.format(root=lab.root, owner=lab.root.owner())
    assert runs_in(lab.plan(f'[[rule]]\n{match}\nkeep = "all"\n{LAST}')) == RUNS - kept


def test_what_no_rule_matches_is_kept_and_an_idle_rule_gets_a_warning(lab, scratch):
    for run in "ab":
        trainer_run(lab / run)
    policy = '[[rule]]\npath = "a"\nkeep_last = 3\n[[rule]]\npath = "a/**"\nkeep-last = 1\n[[rule]]\npath = "c"\n'
    assert lab.plan(policy) == {"a/checkpoint-10": "superseded"}
    for command in (["reclaim"], ["export", "prometheus"], ["report", "-o", "-"]):
        warnings = lab.ckptdb.call(*command, "--policy", scratch / "policy.toml").stderr
        assert [f"policy.toml:{line}:" in warnings for line in (1, 4, 7)] == [False, True, True]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("keep-lats = 1", 3),
        ("keep-last = -1", 3),
        ("keep-last = 1.5", 3),
        ("older-than = 30", 3),
        ('keep-best = "loss"', 3),
        ('keep = "some"', 3),
        ('keep = "all"\nkeep-last = 1', 4),
        ("keep-last = 1\nkeep_last = 2", 4),
        ("owner = []", 3),
        ('owner = ""', 3),
        ('label = "nlp"', 3),
        ('overrule = "everything"', 3),
        ("keep-last 1", 3),
        ("[[rules]]", 3),
    ],
)
def test_a_bad_policy_gets_an_error_with_its_line(lab, scratch, text, line):
    trainer_run(lab / "run", (10, 20))
    lab.index()
    write(scratch / "bad.toml", f'[[rule]]\npath = "**"\n{text}\n')
    done = lab.ckptdb.call("reclaim", "--policy", scratch / "bad.toml", codes=(2,))
    assert f"bad.toml:{line}:" in done.stderr
    assert not done.stdout


def test_a_policy_does_not_mix_with_keep_options(lab, scratch):
    trainer_run(lab / "run", (10, 20))
    lab.plan(LAST)
    lab.ckptdb.run("reclaim", "--policy", scratch / "policy.toml", "--keep-last", "5", codes=(2,))


def test_explain_names_the_rule_and_what_it_does(lab, scratch):
    for run in ("shared", "run"):
        trainer_run(lab / run)
    lab.plan('[[rule]]\npath = "shared"\nkeep = "all"\n[[rule]]\nkeep-last = 2\nkeep-optimizer = 1\n')

    def explained(path):
        rows = lab.ckptdb.json("explain", lab / path, "--policy", scratch / "policy.toml")
        return [row["value"].rpartition("/")[2] for row in rows if row["fact"] in ("rule", "reclaim")]

    assert explained("shared/checkpoint-10") == ["policy.toml:1", "kept"]
    assert explained("run") == ["policy.toml:4"]
    fates = [explained(f"run/checkpoint-{step}")[1] for step in (20, 30, 40)]
    assert fates == ["superseded", "optimizer", "kept"]


def test_each_owner_gets_their_own_rows_and_a_label_stands_in_for_a_missing_owner(lab):
    for user in ("one", "two"):
        trainer_run(lab / user / "run", (10, 20))
    lab.index("--label", "{owner}")
    for table in ("_checkpoint", "_run", "_experiment"):
        lab.ckptdb.rows(f"UPDATE {table} SET owner = NULL")
    (row,) = lab.ckptdb.json("reclaim", "--keep-last", "1", "--all-formats", "--owner", "two")
    paths = [lab.relative(row[name]) for name in ("path", "survivor", "experiment")]
    assert (row["owner"], paths) == ("two", ["two/run/checkpoint-10", "two/run/checkpoint-20", "two/run"])
    for view in ("runs", "experiments"):
        assert lab.ckptdb.column(f"SELECT owner FROM {view} ORDER BY 1") == ["one", "two"]


def test_only_the_newest_that_stay_keep_their_optimizer(lab):
    trainer_run(lab / "run", (10, 20, 30, 40, 50, 60))
    assert lab.plan("[[rule]]\nkeep-last = 1\nkeep-every = 20\nkeep-optimizer = 2\n") == {
        **{f"run/checkpoint-{step}": "superseded" for step in (10, 30, 50)},
        "run/checkpoint-20/optimizer.pt": "optimizer",
    }


def test_a_newer_save_of_weights_alone_does_not_count_as_resumable(lab):
    trainer_run(lab / "run")
    (lab / "run/checkpoint-40/optimizer.pt").unlink()
    assert sorted(lab.plan(OPTIMIZER)) == [f"run/checkpoint-{step}/optimizer.pt" for step in (10, 20)]


def test_a_pin_or_a_config_holds_the_optimizer_and_a_best_does_not(lab):
    trainer_run(lab / "run")
    trainer_step(lab / "run", 50, 9, best_model_checkpoint=str(lab / "run/checkpoint-10"))
    write(lab / "run/checkpoint-20/KEEP", "")
    write(lab / "queued/config.yaml", f"resume: {lab / 'run/checkpoint-30'}\n")
    (lab / "run/pin").symlink_to("checkpoint-40")
    assert list(lab.plan(OPTIMIZER)) == ["run/checkpoint-10/optimizer.pt"]


def test_an_optimizer_that_shares_its_file_stays(lab):
    for hour, step in enumerate((100, 200)):
        torch_save(lab / f"whole/step_{step}.pt", state(step), hour)
        torch_save(lab / f"ema/step_{step}/model.pt", weights(), hour)
        torch_save(lab / f"ema/step_{step}/rest.pt", {"optimizer": optimizer(step), "ema": weights()}, hour)
    assert lab.plan(OPTIMIZER) == {}


def test_an_optimizer_goes_from_beside_its_weights(lab):
    for hour, step in enumerate((100, 200, 300)):
        torch_save(lab / f"run/model_step_{step}.pt", weights(), hour)
        torch_save(lab / f"run/optimizer_step_{step}.pt", optimizer(step), hour)
    torch_save(lab / "run/optimizer_step_400.pt", optimizer(400), 4)
    write(lab / "queued/config.yaml", f"resume: {lab / 'run/model_step_100.pt'}\n")
    assert lab.plan(OPTIMIZER) == {"run/optimizer_step_200.pt": "optimizer"}


@pytest.mark.parametrize("stage", [2, 3])
def test_the_optimizer_files_of_zero_go_only_if_the_weights_are_elsewhere(lab, stage):
    for hour, step in enumerate((100, 200)):
        save = lab / f"run/global_step{step}"
        for rank in range(2):
            name = f"zero_pp_rank_{rank}_mp_rank_00"
            torch_save(save / f"{name}_optim_states.pt", {"optimizer_state_dict": optimizer(step)}, hour)
            module = {"module": weights() if stage == 2 else {"norm.scale": Tensor([1.0])}, "global_steps": step}
            torch_save(save / f"{name if stage == 3 else 'mp_rank_00'}_model_states.pt", module, hour)
    assert len(lab.plan(OPTIMIZER)) == (2 if stage == 2 else 0)


def test_a_stripped_step_stays_good_and_does_not_excuse_a_partial_save(lab):
    for hour, step in enumerate((100, 200, 300, 400)):
        torch_save(lab / f"run/step_{step}/model.pt", weights(), hour)
        if step != 200:
            torch_save(lab / f"run/step_{step}/optimizer.pt", optimizer(step), hour)
        if step != 400:
            torch_save(lab / f"run/step_{step}/scheduler.pt", {"last_epoch": step}, hour)
    assert lab.column("is_good") == {f"run/step_{step}": step != 400 for step in (100, 200, 300, 400)}


def test_hard_links_count_as_what_deleting_would_free(lab, scratch):
    trainer_run(lab / "a", (10, 20))
    subprocess.run(["cp", "-al", lab / "a", lab / "b"], check=True)
    step_bytes = sum(file.stat().st_size for file in (lab / "a/checkpoint-10").iterdir())
    for path, freed in [("a", 0), ("**", step_bytes)]:
        lab.plan(f'[[rule]]\npath = "{path}"\nkeep-last = 1\n')
        assert sum(row["freed_bytes"] for row in json.loads((scratch / "plan.json").read_text())["rows"]) == freed
        gauges = lab.ckptdb.run("export", "prometheus", "--policy", scratch / "policy.toml")
        assert f'ckptdb_reclaimable_bytes{{root="{lab.root}"}} {freed}\n' in gauges
    assert [row["freed_bytes"] for row in lab.ckptdb.json("du")] == [0, 0]
    (both,) = lab.ckptdb.json("du", "--by", "owner")
    assert both["freed_bytes"] * 2 == both["file_bytes"]
    assert lab.ckptdb.value("SELECT count(DISTINCT file_id) * 2 = count(*) FROM items")


def test_the_gauge_agrees_with_the_command_on_optimizer_state(lab, scratch):
    trainer_run(lab / "run")
    lab.plan("[[rule]]\nkeep-last = 3\nkeep-optimizer = 1\n")
    freed = sum(row["freed_bytes"] for row in json.loads((scratch / "plan.json").read_text())["rows"])
    gauges = lab.ckptdb.run("export", "prometheus", "--policy", scratch / "policy.toml")
    assert f'ckptdb_reclaimable_bytes{{root="{lab.root}"}} {freed}\n' in gauges
    assert f'ckptdb_reclaimable_checkpoints{{root="{lab.root}"}} 1\n' in gauges


@pytest.mark.parametrize(
    ("earlier", "days"),
    [
        ([(1 / 24, 2, 1)], None),
        ([(2, 1.5, 1)], 4),
        ([(2, 0.5, 1)], None),
        ([(30, 50, 1), (8, 2, 1), (3, 9, 1)], 8),
        ([(5, 2, 0.5)], None),
    ],
    ids=["too soon", "falling", "rising", "over a week", "resized"],
)
def test_the_forecast_follows_the_free_space(lab, earlier, days):
    trainer_run(lab / "run", (10,))
    for age, free, capacity in earlier:
        lab.index()
        lab.ckptdb.rows(
            """UPDATE _scan SET started_at = started_at - ? * 86400, free_bytes = round(free_bytes * ?),
               capacity_bytes = round(capacity_bytes * ?) WHERE id = (SELECT max(id) FROM _scan)""",
            *(age, free, capacity),
        )
    lab.index()
    (root,) = lab.ckptdb.records("SELECT * FROM roots")
    assert root["capacity_bytes"] == shutil.disk_usage(lab.root).total
    assert root["free_bytes"] == pytest.approx(shutil.disk_usage(lab.root).free, rel=0.1)
    assert root["days_until_full"] == (days and pytest.approx(days, rel=0.2))
    assert ("ckptdb_days_until_full{" in lab.ckptdb.run("export", "prometheus")) == bool(days)


def test_a_path_through_a_symlink_keeps_its_run_and_each_idle_path_gets_a_warning(lab, scratch):
    trainer_run(lab / "shared")
    (scratch / "link").symlink_to(lab.root)
    assert lab.plan(f'[[rule]]\npath = ["{scratch}/link/shared/**", "shraed"]\nkeep = "all"\n{LAST}') == {}
    assert "'shraed'" in lab.ckptdb.call("reclaim", "--policy", scratch / "policy.toml").stderr


def test_a_rule_that_keeps_all_of_an_owner_keeps_their_steps_in_another_run(lab, scratch):
    trainer_run(lab / "run")
    lab.plan(f'[[rule]]\nowner = "guest"\nkeep = "all"\n{LAST}')
    lab.ckptdb.rows("UPDATE _checkpoint SET owner = 'guest' WHERE step = 10")
    assert lab.ckptdb.json("reclaim", "--policy", scratch / "policy.toml") == []


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("step", {"ema_state_dict": weights()}),
        ("step", {"discriminator": weights(3)}),
        ("step", {"val_loss": 0.5}),
        ("net", {}),
    ],
    ids=["an average", "other weights", "a score", "the only counter"],
)
def test_an_optimizers_file_stays_if_it_alone_holds_something(lab, name, more):
    for number in (1, 2, 3):
        torch_save(lab / f"run/{name}_{number}/pytorch_model.bin", weights(), number)
        torch_save(lab / f"run/{name}_{number}/optimizer.pt", {"optimizer": optimizer(100 * number), **more}, number)
    assert len(lab.plan(LAST + 'overrule = "best"')) == 2
    assert lab.plan(OPTIMIZER) == {}


def test_a_pin_on_the_weights_holds_the_optimizer_beside_them(lab):
    for hour, step in enumerate((100, 200, 300, 400)):
        torch_save(lab / f"run/model_step_{step}.pt", weights(), hour)
        torch_save(lab / f"run/optimizer_step_{step}.pt", optimizer(step), hour)
    (lab / "run/pin").symlink_to("model_step_100.pt")
    (lab / "run/model_step_200.pt").chmod(0o444)
    assert list(lab.plan(OPTIMIZER)) == ["run/optimizer_step_300.pt"]


def test_deepspeeds_best_step_keeps_its_optimizer(lab):
    for hour, step in enumerate((10, 20, 30)):
        save = trainer_step(lab / "run", step, hour, best_model_checkpoint=str(lab / "run/checkpoint-10"))
        (save / "optimizer.pt").unlink()
        ranks = save / f"global_step{step}"
        torch_save(ranks / "mp_rank_00_model_states.pt", {"module": weights()}, hour)
        torch_save(ranks / "zero_pp_rank_0_mp_rank_00_optim_states.pt", {"optimizer_state_dict": optimizer(step)}, hour)
    assert runs_in(lab.plan(OPTIMIZER)) == {"run/checkpoint-20/global_step20"}
