"""Which directory is the experiment, which logs are its own, and what state its job is in."""

import shutil
import sqlite3
import time
from contextlib import closing

import loggers
import pytest
from saves import LONG_AGO, Lab, state, torch_save, trainer_step, weights, write

HOUR = 3600


@pytest.fixture
def lab(ckptdb, scratch):
    return Lab(ckptdb, scratch / "lab")


def rows_from(first, last, offset=0, start=LONG_AGO):
    """A row for each hundred steps, an hour apart."""
    values = {n: {"train_loss": 9.0 - n + offset, "val_loss": 10.0 - n + offset} for n in range(first, last + 1)}
    return [(start + HOUR * n, 100 * n, values[n]) for n in values]


def steps(directory, numbers=(1, 2, 3), **recorded):
    for number in numbers:
        torch_save(directory / f"step_{100 * number}.pt", {"model": weights(), **recorded}, hour=number + 0.001)


def experiments(lab, *options):
    lab.index(*options)
    return sorted(lab.ckptdb.column("SELECT name FROM experiments"))


def links(lab, *options):
    lab.index(*options)
    return [lab.relative(one) for one in lab.ckptdb.column("SELECT experiment FROM logs ORDER BY log")]


def val_losses(lab):
    lab.index()
    return dict(lab.ckptdb.rows("SELECT step, value FROM metrics WHERE name = 'val_loss'"))


def test_an_experiment_is_found_from_what_lies_around_its_saves(lab):
    steps(lab / "named/models")
    write(lab / "named/config.yaml", "lr: 1")
    steps(lab / "only/anything")
    steps(lab / "only/pretrained", [1])
    loggers.table(lab / "only/logs/metrics.csv", rows_from(1, 3))
    for run in ("actor", "deep/critic"):
        steps(lab / "job" / run)
    write(lab / "job/.hydra/config.yaml", "lr: 1")
    for run in ("a", "b"):
        steps(lab / "project" / run)
    write(lab / "project/config.yaml", "lr: 1")
    steps(lab / "bare/models")
    assert experiments(lab) == ["bare/models", "job", "named", "only", "only/pretrained", "project/a", "project/b"]

    steps(lab / "only/another")
    assert {"only/another", "only/anything"} < set(experiments(lab))
    assert {"project", "bare"} < set(experiments(lab, "--experiments", "project", "--experiments", "b*"))
    assert lab.ckptdb.value("SELECT count(*) FROM settings WHERE experiment GLOB '*/project'") == 1


def test_a_final_model_belongs_to_the_experiment_of_its_steps(lab):
    history = [{"step": 10, "eval_loss": 0.25}, {"step": 20, "eval_loss": 0.5}]
    for name, loads_best in (("best", True), ("plain", False)):
        step = trainer_step(lab / "sweep" / f"{name}_run", 20, 1, history, max_steps=20, best_global_step=10)
        write(step.parent / "config.json", {"transformers_version": "5"}, 2)
        shutil.copy(step / "model.safetensors", step.parent)
        torch_save(step.parent / "training_args.bin", {"load_best_model_at_end": loads_best}, 2)
    assert experiments(lab) == ["sweep/best_run", "sweep/plain_run"]
    query = "SELECT value FROM metrics JOIN experiments ON checkpoint = experiment WHERE metrics.name = 'eval_loss'"
    assert lab.ckptdb.column(query + " ORDER BY experiment") == [0.25, 0.5]


def test_logs_that_fit_equally_stay_unlinked_until_the_user_settles_it(lab):
    for number, name in enumerate(("alpha", "beta")):
        steps(lab / "saves" / name)
        loggers.events(lab / f"boards/board_of_{name[::-1]}", rows_from(1, 3, number), LONG_AGO)
    assert links(lab) == [None, None]
    assert "equally" in lab.ckptdb.value("SELECT evidence FROM logs")
    assert links(lab, "--link", "saves/alpha=boards/board_of_ahpla")[0] == "saves/alpha"
    assert links(lab)[0] == "saves/alpha"
    assert links(lab, "--link", "") == [None, None]


def test_a_name_from_the_clock_does_not_outweigh_the_times_of_another_job(lab):
    for second, pace in ((0, 1), (1, 1.3)):
        hours = {100 * n: n * pace for n in range(1, 5)}
        for step, hour in hours.items():
            torch_save(lab / f"saves/20260601_10000{second}/step_{step}.pt", {"model": weights()}, hour=hour)
        rows = [(LONG_AGO + HOUR * hour, step, {"val_loss": hour}) for step, hour in hours.items()]
        loggers.events(lab / f"logs/20260601_10000{second + 1}", rows, LONG_AGO + second)
    assert links(lab) == [None, "saves/20260601_100001"]


@pytest.mark.parametrize(("interval", "expected"), [(400, {400 * n: n for n in range(1, 7)}), (490, {})])
def test_a_row_of_wandb_without_a_step_takes_the_last_one_only_if_the_job_stood_still(lab, interval, expected):
    rows, hour = [], 0
    for step in range(1, 2401):
        hour += 1 / 400
        if step % 100 == 0:
            rows.append((LONG_AGO + HOUR * hour, len(rows), {"step": step, "loss": 1 / step}))
        if step % interval == 0:
            hour += 0.1
            rows.append((LONG_AGO + HOUR * hour, len(rows), {"val_loss": step // interval}))
        if step % 400 == 0:
            torch_save(lab / f"out/step_{step}.pt", {"model": weights()}, hour=hour)
    loggers.wandb(lab / "", "abc1defg", rows, LONG_AGO, {"out_dir": "out"})
    assert val_losses(lab) == expected
    assert lab.ckptdb.value("SELECT count(*) FROM metrics WHERE name = 'loss'") == 6
    assert lab.ckptdb.value("SELECT point_count FROM curves WHERE name = 'val_loss'") == 2400 // interval


def test_a_link_with_a_name_finds_configs_and_tables_that_no_rule_would(lab):
    steps(lab / "w/lr=1")
    loggers.table(lab / "elsewhere/lr=1/numbers.csv", rows_from(1, 3))
    write(lab / "elsewhere/lr=1/mine.yaml", "lr: 1")
    assert links(lab) == []
    assert links(lab, "--link", "w/lr={rate}=elsewhere/lr={rate}") == ["w/lr=1"]
    assert lab.ckptdb.rows("SELECT name, value FROM settings") == [("lr", 1)]
    assert "--link" in lab.ckptdb.call("index", lab.root, "--link", "a/{x}=b/{y}", codes=(2,)).stderr


@pytest.mark.parametrize("why", ["later", "earlier", "settings", "score"])
def test_a_log_that_contradicts_the_saves_is_not_theirs_however_near(lab, why):
    steps(lab / "run", args={"lr": 0.1}, **({"val_loss": 0.1234567, "global_step": 200} if why == "score" else {}))
    start = LONG_AGO + {"later": 9, "earlier": -9}.get(why, 0) * 86400
    loggers.events(lab / "run/tb", rows_from(1, 3, start=start + 900), start)
    write(lab / "run/tb/hparams.yaml", f"lr: {0.3 if why == 'settings' else 0.1}")
    assert links(lab) == [None]
    assert lab.ckptdb.rows("SELECT * FROM metrics WHERE source != checkpoint") == []
    assert lab.ckptdb.column("SELECT DISTINCT value FROM settings") == [0.1]


def test_saves_that_were_copied_in_later_keep_their_log(lab):
    for number in (1, 2, 3):
        torch_save(lab / f"run/step_{100 * number}.pt", weights(), 3.5 + number / 20)
    loggers.events(lab / "run/tb", rows_from(1, 3), LONG_AGO)
    assert val_losses(lab) == {100: 9, 200: 8, 300: 7}


def test_a_short_job_that_saved_nothing_leaves_the_curves_alone(lab):
    steps(lab / "run")
    loggers.events(lab / "run/tb", rows_from(1, 3), LONG_AGO)
    started = LONG_AGO + 3.05 * HOUR
    loggers.events(lab / "run/tb", [(started + n, n, {"train_loss": n}) for n in (1, 2, 3)], started)
    assert val_losses(lab) == {100: 9, 200: 8, 300: 7}


@pytest.mark.parametrize("log", ["logs/resnet_large", "logs/cifar/resnet", "wandb"])
def test_a_job_that_only_ran_beside_the_saves_is_not_theirs(lab, log):
    rows = [(time + 0.4 * HOUR, step, values) for time, step, values in rows_from(1, 3)]
    steps(lab / ("checkpoints" if log == "wandb" else "checkpoints/resnet"))
    if log == "wandb":
        loggers.wandb(lab.root, "abc123", rows, LONG_AGO, {"save_dir": "/scratch/another"})
    else:
        loggers.events(lab / log, rows, LONG_AGO)
    assert links(lab) == [None]


@pytest.mark.parametrize("logs", ["one for each", "overwritten", "appended", "side by side"])
def test_jobs_that_share_a_folder_never_get_each_others_values(lab, logs):
    all_rows = []
    for number, name in enumerate(("fold0", "fold1")):
        hours = 0 if logs == "side by side" else 4 * number
        for step in (1, 2, 3):
            torch_save(lab / f"run/{name}_step_{100 * step}.pt", weights(), hours + step + 0.001)
        rows = rows_from(1, 3, 100 * number, LONG_AGO + hours * HOUR)
        all_rows += rows
        loggers.table(
            lab / f"run/log_{name if logs == 'one for each' else 0}.csv", all_rows if logs == "appended" else rows
        )
    lab.index()
    query = "SELECT instr(checkpoint, 'fold1') > 0, value > 100, count(*) FROM metrics WHERE name = 'val_loss'"
    expected = {"one for each": [(0, 0, 3), (1, 1, 3)], "side by side": []}.get(logs, [(1, 1, 3)])
    assert lab.ckptdb.rows(query + " GROUP BY 1, 2") == expected


def test_an_old_save_does_not_get_a_later_attempts_value(lab):
    steps(lab / "run", [1, 2, 3, 4])
    loggers.lines(lab / "run/log.jsonl", rows_from(1, 4) + rows_from(3, 4, 0.5, LONG_AGO + 5 * HOUR), with_time=True)
    assert val_losses(lab) == {100: 9, 200: 8}


def test_a_log_that_a_shorter_rerun_overwrote_gives_old_saves_nothing(lab):
    steps(lab / "run", [1, 2, 3, 4])
    loggers.table(lab / "run/metrics.csv", rows_from(1, 2, start=LONG_AGO + 8 * HOUR))
    assert val_losses(lab) == {}


def test_best_and_last_together_show_where_the_epochs_start(lab):
    for name, epoch in (("best", 3), ("last", 5)):
        torch_save(lab / f"run/{name}.pt", {"model": weights(), "epoch": epoch}, epoch)
    loggers.table(lab / "run/log.csv", [(LONG_AGO + HOUR * (e + 1), e, {"val_loss": e}) for e in range(5)], "epoch")
    lab.index()
    assert lab.ckptdb.column("SELECT value FROM metrics WHERE name = 'val_loss' ORDER BY checkpoint") == [2, 4]


def test_a_restart_goes_on_from_an_attempt_whose_saves_are_gone(lab):
    steps(lab / "checkpoints/a", [7, 8])
    loggers.events(lab / "logs/a/version_0", rows_from(1, 6, start=LONG_AGO - 86400), LONG_AGO - 86400)
    loggers.events(lab / "logs/a/version_1", rows_from(5, 8, 0.5), LONG_AGO + 4 * HOUR)
    assert val_losses(lab) == {700: 3.5, 800: 2.5}
    query = "SELECT value FROM curve_points WHERE name = 'val_loss' ORDER BY step"
    assert lab.ckptdb.column(query) == [9, 8, 7, 6, 5.5, 4.5, 3.5, 2.5]


def test_a_restart_drops_validations_that_it_has_not_repeated_yet(lab):
    steps(lab / "run", [1, 2])
    again = [(LONG_AGO + 9 * HOUR, step, {"train_loss": 1.5}) for step in (210, 220, 230)]
    loggers.lines(lab / "run/log.jsonl", rows_from(1, 6) + again)
    lab.index()
    assert lab.ckptdb.rows("SELECT name, last_step FROM curves") == [("train_loss", 230), ("val_loss", 200)]


def test_compare_shows_the_best_save_with_its_own_settings(lab):
    torch_save(lab / "run/step_100.pt", state(100, args={"lr": 0.1}, val_loss=0.25), 1)
    torch_save(lab / "run/step_200.pt", state(200, args={"lr": 0.3}, val_loss=0.5), 2)
    lab.index()
    (row,) = lab.ckptdb.json("compare", "--best", "val_loss:min", "--setting", "lr")
    assert (row["best_value"], row["setting:lr"]) == (0.25, 0.1)


def test_compare_names_the_best_save_that_still_exists(lab):
    for name, losses in (("lost", (0.1, 0.9)), ("kept", (0.6, 0.5))):
        steps(lab / name, [2])
        write(lab / name / "metrics.csv", f"step,loss\n100,{losses[0]}\n200,{losses[1]}\n", 2)
    lab.index()
    assert [lab.relative(row["experiment"]) for row in lab.ckptdb.json("compare", "--best", "loss:min")][0] == "lost"
    assert "kept/step_200.pt" in lab.ckptdb.run("compare", "--best", "loss:min").rpartition("Load")[2]


def test_splits_and_the_runs_of_one_table_never_merge(lab):
    steps(lab / "files")
    for split, loss in (("train", 1), ("eval", 2)):
        write(lab / f"files/{split}_log.csv", f"step,loss,{split}_only\n100,{loss},0\n200,{loss},0\n", 3)
    steps(lab / "folds")
    write(lab / "folds/metrics.csv", "fold,step,loss\n0,100,1\n0,200,1\n1,100,2\n1,200,2\n", 3)
    lab.index()
    assert dict(lab.ckptdb.rows("SELECT name, last_value FROM curves WHERE name NOT GLOB '*fold'")) == {
        "train/loss": 1,
        "eval/loss": 2,
        "train_only": 0,
        "eval_only": 0,
        "fold_0/loss": 1,
        "fold_1/loss": 2,
    }


def test_a_step_that_starts_again_with_each_epoch_places_nothing(lab):
    for epoch in range(3):
        torch_save(lab / f"run/epoch_{epoch}.pt", weights(), epoch)
    write(lab / "run/log.csv", "epoch,iter,val_loss\n" + "".join(f"{e},0,\n{e},9,{5 + e}\n" for e in range(3)), 2)
    assert val_losses(lab) == {0: 5, 1: 6, 2: 7}


def test_a_diverged_trainers_zero_is_not_its_lowest_loss(lab):
    steps(lab / "run", [1])
    write(lab / "run/metrics.csv", "step,loss,grad_norm\n100,3,1\n200,0,nan\n300,0,nan\n", 1)
    lab.index()
    assert lab.ckptdb.rows("SELECT min_value, diverged_step FROM curves WHERE name = 'loss'") == [(3, 200)]


def test_configs_are_read_as_people_write_them(lab):
    steps(lab / "run", [1])
    write(lab / "run/config.yaml", "commit: 1234e56\nsteps: 1e5\n")
    write(lab / "run/args.json", '{\n  // Why not?\n  "url": "a//b", /* so */ "n": 1\n}')
    write(lab / "run/params.toml", "files = [" + ", ".join(['"a.b.c"'] * 300) + "]\n")
    lab.index()
    settings = dict(lab.ckptdb.rows("SELECT name, value FROM settings"))
    assert (settings["commit"], settings["steps"], settings["url"], settings["n"]) == ("1234e56", 1e5, "a//b", 1)
    assert settings["files"].count("a.b.c") == 300
    write(lab / "run/metrics.csv", "step,loss\n１００,1\n200,０.５\n")
    assert lab.findings() == ["corrupt_file"]


def test_the_state_says_which_jobs_died(lab):
    for name, goal, more in (("done", 300, ""), ("died", 900, ""), ("patient", 900, "patience: 2"), ("aimless", 0, "")):
        steps(lab / name)
        write(lab / name / "config.yaml", f"max_steps: {goal}\n{more}")
        loggers.table(lab / name / "metrics.csv", rows_from(1, 3))
    for name, exit_code in (("crashed", 1), ("exited", 0)):
        steps(lab / name)
        loggers.wandb(lab / name, "abc123", rows_from(1, 3), LONG_AGO, {"max_steps": 900}, exit_code=exit_code)
    trainer_step(lab / "trainer", 20, 1, max_steps=90)
    steps(lab / "live", [1])
    loggers.stamp(lab / "live/step_100.pt", time.time() - 4 * HOUR)
    loggers.events(lab / "live", rows_from(1, 3, start=time.time() - 5 * HOUR), time.time() - 5 * HOUR)
    lab.index()
    assert dict(lab.ckptdb.rows("SELECT name, state FROM experiments")) == {
        "done": "finished",
        "died": "stopped",
        "patient": None,
        "aimless": None,
        "crashed": "stopped",
        "exited": "finished",
        "trainer": "stopped",
        "live": "training",
    }
    assert {row["name"]: row["state"] for row in lab.ckptdb.json("ls")}["died"] == "stopped"
    assert f'ckptdb_experiment_states{{root="{lab.root}",state="stopped"}} 3\n' in lab.ckptdb.run(
        "export", "prometheus"
    )

    # Only a scan that has seen the job fall silent may end its training.
    lab.ckptdb.rows("UPDATE _experiment SET active_until = active_until - 2 * ? - 600", HOUR)
    lab.ckptdb.rows("UPDATE _scan SET started_at = started_at - 2 * ?", HOUR)
    lab.ckptdb.run("index", lab / "done")
    assert lab.ckptdb.value("SELECT state FROM experiments WHERE name = 'live'") == "training"
    lab.index()
    assert lab.ckptdb.value("SELECT state FROM experiments WHERE name = 'live'") is None


def test_explain_says_why_a_log_elsewhere_is_the_experiments(lab):
    steps(lab / "checkpoints/a")
    loggers.wandb(lab.root, "abc123", rows_from(1, 3), LONG_AGO, {"save_dir": "checkpoints/a"})
    facts = {row["fact"]: row for row in lab.ckptdb.json("explain", lab / "checkpoints/a/step_200.pt")}
    assert facts["log"]["value"].endswith(".wandb") and "save_dir" in facts["log"]["evidence"]
    assert (facts["state"]["value"], facts["logged_metrics"]["value"]) == ("finished", "2")


def test_explain_counts_a_logged_metric_that_the_save_records_too(lab):
    for hour, step in enumerate((100, 200)):
        torch_save(lab / f"run/step_{step}.pt", state(step, val_loss=1 / step), hour)
    write(lab / "run/metrics.csv", "step,val_loss\n100,0.01\n200,0.005\n", 1)
    facts = {row["fact"]: row["value"] for row in lab.ckptdb.json("explain", lab / "run/step_200.pt")}
    assert facts["logged_metrics"] == "1"


def test_a_database_that_is_not_mlflows_or_is_damaged_costs_a_warning(lab):
    steps(lab / "checkpoints/a")
    with closing(sqlite3.connect(lab / "mlflow.db")) as db:
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"
        db.execute(f"CREATE VIEW runs (run_uuid) AS {endless}")
    write(lab / "other/mlflow.db", "This is no database. " * 100)
    assert lab.findings() == ["corrupt_file", "unsupported"]


def test_data_sets_are_not_opened(lab):
    steps(lab / "exp/checkpoints")
    for folder in ("exp/data/logs", "exp/logs/samples", "corpus/a", "exp/train/cats", "runs/x/dump"):
        loggers.table(lab / folder / ("part.csv" if folder.startswith("runs") else "metrics.csv"), rows_from(1, 3))
    assert links(lab) == []


@pytest.mark.parametrize("depth", [1, 2])
def test_a_merge_makes_the_links_that_cross_shards(lab, scratch, depth):
    for number, name in enumerate(("one", "two", "three")):
        steps(lab / "checkpoints" / name)
        loggers.events(lab / "tb_logs" / name, rows_from(1, 3, number), LONG_AGO)
        loggers.mlflow_database(lab.root, name * 3, rows_from(1, 3, number), LONG_AGO, {"lr": number}, name)
    merged = type(lab.ckptdb)(lab.ckptdb.program, scratch / "merged.sqlite")
    shards = [type(lab.ckptdb)(lab.ckptdb.program, scratch / f"{number}.sqlite") for number in range(3)]
    for _ in range(2):
        for number, shard in enumerate(shards):
            shard.run("index", lab.root, "--shard", f"{number}/3", "--shard-depth", str(depth))
        merged.run("merge", *(shard.db for shard in shards))
        lab.index()
        for view in (
            "logs",
            "curves",
            "settings",
            "experiments",
            "(SELECT checkpoint, name, value, source FROM metrics)",
        ):
            rows = lab.ckptdb.rows(f"SELECT * FROM {view} ORDER BY 1, 2, 3")
            assert rows and merged.rows(f"SELECT * FROM {view} ORDER BY 1, 2, 3") == rows
        shutil.rmtree(lab / "tb_logs/two", ignore_errors=True)
        shutil.rmtree(lab / "checkpoints/one", ignore_errors=True)
