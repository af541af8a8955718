"""However a project arranges, names and logs its runs, each metric, curve and setting is right or unknown."""

import random
import struct
from dataclasses import dataclass, field

import loggers
import pytest
from saves import LONG_AGO, optimizer, torch_save, weights

PROJECTS_PER_SEED = 120
NAMES = ["base", "base_v2", "wide", "low", "adam_low", "run_1", "run_2", "seed3"]

# Where the saves lie, and the directory or stem of a log that is a file.
PLACES = {
    "beside": ("runs/{name}", "runs/{name}/metrics"),
    "inside": ("exp/{name}/checkpoints", "exp/{name}/logs/metrics"),
    "above": ("outputs/{name}/models", "outputs/{name}/history"),
    "own name for saves": ("{name}/snaps_kept", "{name}/tb/metrics"),
    "parallel": ("checkpoints/{name}", "tb_logs/{name}/version_0/metrics"),
    "parallel, with a date": ("saved/{name}", "logs/{name}_20260301-120000/metrics"),
    "unnamed": ("checkpoints/{name}", "runs/Mar01_12-00-0{number}_node/metrics"),
    "one folder of tables": ("ckpts/{name}", "logs/{name}"),
    "one folder of saves": ("checkpoints", "logs/{name}/metrics"),
}
FILE_NAMES = [
    "epoch_{epoch}.pt",
    "epoch_{next_epoch}.pt",
    "model_{next_epoch}.pth",
    "checkpoint-{epoch}.pth.tar",
    "step_{step}.pt",
    "model_{step}.pt",
    "epoch={epoch}-step={step}.ckpt",
    "best.pt",
]
LOGGERS = ["events", "csv", "csv with times", "jsonl", "wandb", "wandb with a key", "mlflow files", "mlflow database"]
UNITS = ["epoch", "next_epoch", "step", "last_step", "step and epoch", "step and next_epoch", "samples"]
KEPT = ["all", "all", "last two", "best two", "every second", "each improvement"]


def as_float32(number):
    return struct.unpack("<f", struct.pack("<f", number))[0]


@dataclass
class Habits:
    """What all the runs of one project have in common."""

    place: str
    file_name: str
    logger: str
    unit: str
    kept: str
    recorded: list
    clue: str
    steps_per_epoch: int
    validations_per_epoch: int
    validates_first: bool
    saves_before_validating: bool
    run_together: bool
    is_copied: bool

    @classmethod
    def draw(cls, dice):
        recorded = [dice.choice(["", "epoch", "next_epoch"])]
        recorded += [key for key in ("step", "score", "optimizer", "args") if dice.random() < 0.3]
        return cls(
            *map(dice.choice, (list(PLACES), FILE_NAMES, LOGGERS, UNITS, KEPT)),
            recorded,
            dice.choice(["path", "name", "none"]),
            dice.choice([8, 50, 391]),
            dice.choice([1, 1, 1, 2]),
            *(dice.random() < chance for chance in (0.15, 0.15, 0.5, 0.25)),
        )


@dataclass
class Run:
    habits: Habits
    name: str
    number: int
    started: float
    dice: random.Random
    rows: list = field(default_factory=list)
    saves: list = field(default_factory=list)

    def log(self, time, epoch, step, **values):
        unit, _, also = self.habits.unit.partition(" and ")
        counts = {"epoch": epoch, "next_epoch": epoch + 1, "step": step, "last_step": step - 1, "samples": step * 32}
        if counts[unit] >= 0 and (not also or counts[also] >= 0):
            self.rows.append((time, counts[unit], values | ({"epoch": counts[also]} if also else {})))

    def train(self):
        habits, dice, time = self.habits, self.dice, self.started
        is_by_step = "epoch" not in habits.unit.partition(" and ")[0]
        parts = habits.validations_per_epoch if is_by_step else 1
        if habits.validates_first:
            self.log(time + 30, -1, 0, val_loss=as_float32(3 + dice.random()))
        for epoch in range(dice.randint(2, 7)):
            for part in range(1, parts + 1):
                time += dice.uniform(1400, 1600) / parts
                step = habits.steps_per_epoch * epoch + habits.steps_per_epoch * part // parts
                loss = as_float32(1 + dice.random())
                self.log(time, epoch, step, train_loss=as_float32(dice.random()), val_loss=loss)
            saved_at = time + (-40 if habits.saves_before_validating else dice.uniform(1, 20))
            self.saves.append({"epoch": epoch, "next_epoch": epoch + 1, "step": step, "loss": loss, "time": saved_at})
        if dice.random() < 0.2:
            self.saves.pop()  # The job was killed after its last validation.
        self.settings = {"lr": dice.choice([1e-4, 3e-4, 1e-3]) * (1 + self.number / 8), "batch_size": 32, "seed": 7}

    def kept_saves(self):
        saves, kept = self.saves, self.habits.kept
        if "{" not in self.habits.file_name:
            return [min(saves, key=lambda save: save["loss"])]
        return {
            "all": saves,
            "last two": saves[-2:],
            "best two": sorted(saves, key=lambda save: save["loss"])[:2],
            "every second": saves[self.number % 2 :: 2] or saves,
            "each improvement": [s for i, s in enumerate(saves) if s["loss"] <= min(t["loss"] for t in saves[: i + 1])],
        }[kept]

    def write_saves(self, directory):
        truth, recorded = {}, self.habits.recorded
        for save in self.kept_saves():
            tree = {"model": weights()}
            tree |= {"epoch": save[recorded[0]]} if recorded[0] else {}
            tree |= {"global_step": save["step"]} if "step" in recorded else {}
            tree |= {"val_loss": save["loss"]} if "score" in recorded else {}
            tree |= {"optimizer": optimizer(save["step"])} if "optimizer" in recorded else {}
            tree |= {"args": self.settings} if "args" in recorded else {}
            prefix = f"{self.name}_" if self.habits.place == "one folder of saves" else ""
            path = directory / (prefix + self.habits.file_name.format(**save))
            torch_save(path, tree)
            loggers.stamp(path, save["time"])
            truth[str(path)] = save["loss"]
        return truth

    def write(self, project):
        habits, rows = self.habits, self.rows
        saves, log = (place.format(name=self.name, number=self.number) for place in PLACES[habits.place])
        log, key = project / log, "epoch" if habits.unit.partition(" and ")[0].endswith("epoch") else "step"
        tracked = {
            "started": self.started,
            "config": self.settings | ({"save_dir": f"/old/home/{saves}"} if habits.clue == "path" else {}),
            "name": self.name if habits.clue == "name" else f"calm-sun-{self.number}",
        }
        run_id = f"{self.dice.getrandbits(64):016x}"
        match habits.logger:
            case "events":
                loggers.events(log if habits.place == "one folder of tables" else log.parent, rows, self.started)
            case "csv" | "csv with times":
                loggers.table(log.with_name(log.name + ".csv"), rows, key, habits.logger != "csv")
            case "jsonl":
                loggers.lines(log.with_name(log.name + ".jsonl"), rows, key)
            case "wandb" | "wandb with a key":
                loggers.wandb(project, run_id, rows, key=key if habits.logger != "wandb" else None, **tracked)
            case "mlflow files":
                loggers.mlflow_files(project, run_id, rows, **tracked)
            case "mlflow database":
                loggers.mlflow_database(project, run_id, rows, **tracked)
        return self.write_saves(project / saves)


def write_project(project, dice):
    """Returns the run and the validation loss of each save."""
    habits, truth = Habits.draw(dice), {}
    started = LONG_AGO + dice.uniform(0, 20 * 86400)
    for number, name in enumerate(dice.sample(NAMES, dice.randint(1, 3))):
        run = Run(habits, name, number, started, dice)
        run.train()
        truth |= {path: (run, loss) for path, loss in run.write(project).items()}
        started = started + dice.uniform(100, 400) if habits.run_together else run.rows[-1][0] + dice.uniform(60, 9000)
    if habits.is_copied:
        for path in project.rglob("*"):
            loggers.stamp(path, LONG_AGO + 25 * 86400)
    return truth


@pytest.mark.parametrize("seed", range(3))
def test_every_answer_is_right_or_unknown(ckptdb, scratch, seed):
    dice, truth = random.Random(seed), {}
    for number in range(PROJECTS_PER_SEED):
        truth |= write_project(scratch / "lab" / f"{number:03}-project", dice)
    ckptdb.run("index", scratch / "lab")

    found = dict(ckptdb.rows("SELECT checkpoint, value FROM metrics WHERE name = 'val_loss'"))
    rates = ckptdb.rows("SELECT checkpoint, value FROM checkpoints JOIN settings USING (experiment) WHERE name = 'lr'")
    lowest = ckptdb.rows(
        "SELECT checkpoint, min_value FROM checkpoints JOIN curves USING (experiment) WHERE name = 'val_loss'"
    )
    wrong = [(path, "metric") for path, value in found.items() if value != truth[path][1]]
    # A folder with the saves of several runs is one experiment, whose settings and curves are not one run's.
    alone = {path: run for path, (run, _) in truth.items() if run.habits.place != "one folder of saves"}
    wrong += [(path, "setting") for path, rate in rates if path in alone and rate != alone[path].settings["lr"]]
    for path, value in lowest:
        if path in alone and value != min(values["val_loss"] for _, _, values in alone[path].rows):
            wrong.append((path, "curve"))
    assert not wrong, "\n".join(f"{what} of {path}: {truth[path][0].habits}" for path, what in wrong)

    with_true_times = [path for path, run in alone.items() if not run.habits.is_copied]
    assert sum(path in found for path in with_true_times) > 0.8 * len(with_true_times)
