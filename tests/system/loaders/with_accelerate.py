"""Accelerate's `save_state`, with a scheduler and a registered object. The loop names its best in best.json."""

import json
import zipfile

from accelerate import Accelerator, load_checkpoint_in_model
from accelerate.utils import ProjectConfiguration
from loaders.job import LOSSES, STEPS, Job, digest, state_of
from loaders.tiny_torch import make_model, make_optimizer, take_step


class Progress:
    step = 0

    def state_dict(self):
        return {"step": self.step}

    def load_state_dict(self, state):
        self.step = state["step"]


class Loop:
    def __init__(self, run):
        project = ProjectConfiguration(project_dir=str(run), automatic_checkpoint_naming=True)
        self.accelerator, self.progress = Accelerator(cpu=True, project_config=project), Progress()
        model = make_model()
        self.parts = self.accelerator.prepare(model, *make_optimizer(model))
        self.accelerator.register_for_checkpointing(self.progress)

    def state(self):
        weights, optimizer, scheduler = (part.state_dict() for part in self.parts)
        return state_of(self.progress.step, weights=weights, optimizer=optimizer, scheduler=scheduler)


class Accelerate(Job):
    has_separate_optimizer = True

    def train(self):
        loop, best = Loop(self.run), float("inf")
        for step in range(1, STEPS[-1] + 1):
            take_step(*loop.parts)
            loop.progress.step = step
            if step in LOSSES:
                path = loop.accelerator.save_state()
                self.finish_save(loop.state())
                if LOSSES[step] < best:
                    best = LOSSES[step]
                    (self.run / "best.json").write_text(json.dumps({"checkpoint": str(path), "val_loss": best}))

    def resume(self, path):
        loop = Loop(self.run)
        loop.accelerator.load_state(str(path))
        return loop.state()

    def load_best(self, path):
        return self.resume(json.loads((self.run / "best.json").read_text())["checkpoint"])["weights"]

    def load_weights(self, path):
        model = make_model()
        load_checkpoint_in_model(model, str(path))
        return digest(model.state_dict())

    def found_by_itself(self):
        loop = Loop(self.run)
        loop.accelerator.load_state()
        return self.run / f"checkpoints/checkpoint_{STEPS.index(loop.progress.step)}"

    def newest(self):
        return self.run / f"checkpoints/checkpoint_{len(STEPS) - 1}"

    def looks_finished(self):
        # No file tells this state from a save with no registered object.
        files = sorted(self.run.glob("checkpoints/*/*"))
        names = ["model.safetensors", "optimizer.bin", "random_states_0.pkl", "scheduler.bin"]
        return [path.name for path in files] == names and zipfile.is_zipfile(files[2])
