"""Lightning's ModelCheckpoint, with `save_last` and the best three by a monitored loss."""

import contextlib
import logging
import shutil
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import lightning
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from loaders.job import LOSSES, STEPS, Job, digest, state_of
from loaders.tiny_torch import loss_of, make_model, make_optimizer

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = make_model()

    def training_step(self, batch):
        return loss_of(self.model)

    def on_train_epoch_end(self):
        self.log("val_loss", LOSSES[self.global_step])

    def configure_optimizers(self):
        optimizer, scheduler = make_optimizer(self)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


class Resumed(Exception):
    """Ends a job before it can save."""


def stop(*_):
    raise Resumed


def state_of_trainer(trainer):
    parts = {
        "weights": trainer.lightning_module,
        "optimizer": trainer.optimizers[0],
        "scheduler": trainer.lr_scheduler_configs[0].scheduler,
    }
    return state_of(trainer.global_step, **{name: part.state_dict() for name, part in parts.items()})


class Lightning(Job):
    """Lightning writes each file in the temporary directory. From the run's own device, it is moved in by a rename."""

    def fit(self, watch, epochs, path=None):
        return self.drive(watch, epochs, lambda trainer, model, loader: trainer.fit(model, loader, ckpt_path=path))

    def drive(self, watch, epochs, start):
        saver = ModelCheckpoint(self.run / "checkpoints", monitor="val_loss", save_top_k=3, save_last=True)
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        with contextlib.suppress(Resumed), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            trainer = lightning.Trainer(accelerator="cpu", max_epochs=epochs, callbacks=[watch, saver], **quiet)
            start(trainer=trainer, model=Module(), loader=torch.utils.data.DataLoader(range(STEPS[0])))
        return trainer

    def staging(self):
        return contextlib.nullcontext(str(self.recording.staging))

    def train(self):
        def after_save(trainer, _):
            if trainer.global_step:
                self.finish_save(state_of_trainer(trainer))

        with self.staging() as directory, mock.patch.object(tempfile, "tempdir", directory):
            self.fit(LambdaCallback(on_train_epoch_start=after_save, on_train_end=after_save), len(STEPS))

    def start_from(self, path):
        return self.fit(LambdaCallback(on_train_batch_start=stop), len(STEPS) + 1, path)

    def resume(self, path):
        return state_of_trainer(self.start_from(path))

    def run_snippet(self, snippet, names):
        watch = LambdaCallback(on_train_batch_start=stop)
        return state_of_trainer(self.drive(watch, len(STEPS) + 1, lambda **own: exec(snippet, names | own)))

    def load_best(self, path):
        best = self.start_from(path).checkpoint_callback.best_model_path
        return digest(Module.load_from_checkpoint(best).state_dict())

    def found_by_itself(self):
        return Path(self.start_from("last").ckpt_path)

    def newest(self):
        return self.run / "checkpoints/last.ckpt"


class LightningAcrossDevices(Lightning):
    """On a cluster the run is on another device, so each file is copied in place, even over the old last.ckpt."""

    @contextlib.contextmanager
    def staging(self):
        # A recording of sendfile would not hold the data.
        no_sendfile = mock.patch.object(shutil, "_USE_CP_SENDFILE", False)
        with no_sendfile, tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
            yield directory
