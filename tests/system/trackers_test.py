"""ckptdb reads what the real wandb, MLflow, TensorBoard, Lightning, Trainer and Hydra write, all of them offline.

Run it with the Python of tools/packages/loaders-conda.txt, as tools/test --all does.
"""

import importlib.util
import math
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from harness import TOP, temporary_directory

if not importlib.util.find_spec("wandb"):
    pytest.skip("needs the Python in build/tools/loaders-conda", allow_module_level=True)

OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_SILENT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
}


@pytest.fixture(scope="module", autouse=True)
def offline():
    with pytest.MonkeyPatch.context() as patch, temporary_directory() as home:
        for name, value in OFFLINE.items():
            patch.setenv(name, value)
        for name in ("HF_HOME", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home))
        yield
        if "wandb" in sys.modules:
            sys.modules["wandb"].teardown()


@pytest.fixture
def project(scratch, monkeypatch):
    (scratch / "project").mkdir()
    monkeypatch.chdir(scratch / "project")
    return scratch / "project"


def save(path, **recorded):
    import torch

    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"model": torch.nn.Linear(4, 4).state_dict(), **recorded}, path)


def curves_of(ckptdb):
    return {name: tuple(rest) for name, *rest in ckptdb.rows("SELECT name, point_count, last_value FROM curves")}


def test_wandb_gives_its_history_config_and_exit_but_not_its_environment(ckptdb, project, monkeypatch):
    import wandb

    monkeypatch.setattr(sys, "argv", ["train.py", "--colour=chartreuse"])
    config = {"out_dir": "checkpoints/a", "optim": {"lr": 0.1}, "api_key": "hunter2hunter2"}
    run = wandb.init(dir=project, config=config)
    run.config.update({"depth": 3})
    for step in range(1, 1501):
        run.log({"train": {"loss": 1 / step}, "odd": math.nan}, step=step)
    run.log({"weights": wandb.Histogram([1, 2, 3]), "val/loss": 0.25}, step=1500)
    run.finish(exit_code=3)
    save(project / "checkpoints/a/step_1500.pt")
    save(project / "checkpoints/b/step_1500.pt")

    ckptdb.run("index", project)
    assert ckptdb.rows("SELECT kind, experiment FROM logs") == [("wandb", str(project / "checkpoints/a"))]
    assert curves_of(ckptdb) == {"train/loss": (1500, 1 / 1500), "odd": (1500, None), "val/loss": (1, 0.25)}
    assert dict(ckptdb.rows("SELECT name, value FROM settings")) == {
        "out_dir": "checkpoints/a",
        "optim/lr": 0.1,
        "depth": 3,
        "api_key": "[redacted]",
    }
    assert ckptdb.column("SELECT value FROM metrics WHERE name = 'val/loss'") == [0.25]
    assert ckptdb.column("SELECT state FROM experiments ORDER BY name") == ["stopped", None]
    assert not re.search(b"hunter2|chartreuse", ckptdb.db.read_bytes())


@pytest.mark.parametrize("store", ["files", "database", "live database"])
def test_mlflow_gives_its_metrics_params_and_status(ckptdb, project, store):
    from mlflow import MlflowClient

    client = MlflowClient((project / "mlruns").as_uri() if store == "files" else f"sqlite:///{project}/mlflow.db")
    with closing(sqlite3.connect(project / "mlflow.db" if store == "live database" else ":memory:")) as live:
        # While this connection is open, all that follows stays in the write-ahead log.
        live.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_schema")
        run_id = client.create_run("0", run_name="first", tags={"colour": "chartreuse"}).info.run_id
        for name, value in {"lr": 3e-4, "amp": True, "optim/name": "adam"}.items():
            client.log_param(run_id, name, value)
        for step, loss in ((10, 0.5), (20, 0.25), (30, math.inf)):
            client.log_metric(run_id, "val/loss", loss, step=step)
        client.log_metric(run_id, "odd", math.nan, step=10)
        client.set_terminated(run_id, "KILLED")
        client.delete_run(client.create_run("0", run_name="first").info.run_id)
        save(project / "checkpoints/first/step_20.pt")
        before = sorted((path, path.stat().st_mtime_ns) for path in project.glob("mlflow.db*"))

        ckptdb.run("index", project)
        assert sorted((path, path.stat().st_mtime_ns) for path in project.glob("mlflow.db*")) == before

    assert curves_of(ckptdb) == {"val/loss": (3, None), "odd": (1, None)}
    assert ckptdb.rows("SELECT name, value FROM metrics") == [("val/loss", 0.25)]
    assert dict(ckptdb.rows("SELECT name, value FROM settings")) == {"lr": 3e-4, "amp": 1, "optim/name": "adam"}
    assert ckptdb.column("SELECT state FROM experiments") == ["stopped"]
    assert b"chartreuse" not in ckptdb.db.read_bytes()


def test_tensorboard_keeps_series_apart_and_purges(ckptdb, project):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(project / "tb", filename_suffix=".a") as writer:
        for step in range(1, 11):
            writer.add_scalar("lr", step, step)
            writer.add_scalars("score/f1", {"cats": 1, "dogs": 2}, step)
    with SummaryWriter(project / "tb", purge_step=6, filename_suffix=".b") as writer:
        writer.add_scalar("other", 0, 6)
    save(project / "checkpoints/step_5.pt")
    ckptdb.run("index", project)
    assert curves_of(ckptdb) == {
        "lr": (5, 5),
        "other": (1, 0),
        "score_f1_cats/score/f1": (10, 1),
        "score_f1_dogs/score/f1": (10, 2),
    }


@pytest.mark.parametrize("logger", ["TensorBoardLogger", "CSVLogger"])
@pytest.mark.parametrize("weights_only", [False, True])
def test_lightning_with_two_optimizers_gets_each_epochs_own_loss(ckptdb, project, logger, weights_only):
    import lightning
    import torch
    from lightning.pytorch import callbacks, loggers

    class Gan(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.save_hyperparameters({"max_epochs": 100})
            self.automatic_optimization = False
            self.parts = torch.nn.ModuleList(torch.nn.Linear(2, 2) for _ in range(2))

        def training_step(self, batch):
            for part, optimizer in zip(self.parts, self.optimizers(), strict=True):
                self.manual_backward(part(batch).sum())
                optimizer.step()

        def validation_step(self, _):
            self.log("val_loss", 10.0 + self.current_epoch)

        def configure_optimizers(self):
            return [torch.optim.Adam(part.parameters()) for part in self.parts]

    batches = torch.utils.data.DataLoader(torch.ones(4, 2))
    lightning.Trainer(
        max_epochs=100,
        logger=getattr(loggers, logger)("logs", name="gan"),
        callbacks=[
            callbacks.ModelCheckpoint("saves/gan", save_top_k=-1, save_weights_only=weights_only),
            callbacks.EarlyStopping("val_loss", patience=3),
        ],
        enable_progress_bar=False,
    ).fit(Gan(), batches, batches)
    ckptdb.run("index", project)
    found = ckptdb.rows("SELECT epoch, value FROM checkpoints JOIN metrics USING (checkpoint) WHERE name = 'val_loss'")
    assert sorted(found) == [(epoch, 10 + epoch) for epoch in range(4)]
    assert weights_only or ckptdb.column("SELECT outcome FROM _experiment") == [None]


def pairs_that_differ_in_one_setting(ckptdb):
    recipes = (TOP / "examples/recipes.sql").read_text().split("\n\n")
    recipe = next(one for one in recipes if "differ in one setting" in one).replace("'trial_[0-3]'", "'*'")
    with ckptdb.connect() as db:
        return {(os.path.basename(a), os.path.basename(b), setting) for a, b, setting, *_ in db.execute(recipe)}


def test_the_cookbook_finds_the_pairs_in_a_trainers_grid(ckptdb, project):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

    data = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 8
    for name, rate, decay in (("a", 0.01, 0.0), ("b", 0.01, 0.1), ("c", 0.03, 0.0), ("d", 0.03, 0.1)):
        model = GPT2LMHeadModel(GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1))
        arguments = TrainingArguments(
            f"grid/{name}",
            learning_rate=rate,
            weight_decay=decay,
            max_steps=2,
            logging_steps=1,
            report_to="tensorboard",
        )
        trainer = Trainer(model, arguments, train_dataset=data)
        trainer.train()
        trainer.save_model()
    ckptdb.run("index", project)
    assert pairs_that_differ_in_one_setting(ckptdb) == {
        ("a", "b", "weight_decay"),
        ("c", "d", "weight_decay"),
        ("a", "c", "learning_rate"),
        ("b", "d", "learning_rate"),
    }
    assert ckptdb.rows("SELECT name, state FROM experiments ORDER BY 1") == [(f"grid/{n}", "finished") for n in "abcd"]


HYDRA_JOB = """
import hydra, os, shutil
@hydra.main(config_path=".", config_name="config", version_base=None)
def main(config):
    models = hydra.core.hydra_config.HydraConfig.get().runtime.output_dir + "/kept"
    os.mkdir(models)
    shutil.copy("../epoch_1.pt", models)
main()
"""


def test_the_cookbook_finds_the_pairs_in_a_hydra_grid(ckptdb, project):
    (project / "train.py").write_text(HYDRA_JOB)
    (project / "config.yaml").write_text("optim: {lr: 0.1}\nwidth: 8\n")
    save(project.parent / "epoch_1.pt")
    subprocess.run([sys.executable, "train.py", "--multirun", "optim.lr=0.1,0.2", "width=8,16"], check=True)
    ckptdb.run("index", project)
    assert pairs_that_differ_in_one_setting(ckptdb) == {
        ("0", "1", "width"),
        ("2", "3", "width"),
        ("0", "2", "optim/lr"),
        ("1", "3", "optim/lr"),
    }
