"""Benchmark archives, cloned from the Orbax checkpoints in templates.tar.zst. Each is built once and kept."""

import json
import multiprocessing
import os
import random
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

STEPS_PER_RUN = 20
TEAMS = 7
LEAF = {"key_metadata": [{"key": "w"}], "value_metadata": {"value_type": "jax.Array", "write_shape": [4]}}
ONE_ARRAY = json.dumps({"tree_metadata": {"w": LEAF}})


def built(path: Path, fill: Callable[[Path], object]) -> Path:
    if not path.exists():
        unfinished = path.with_name(path.name + ".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        # A child's peak memory starts at its parent's size, so this process must stay small.
        writer = multiprocessing.get_context("fork").Process(target=fill, args=(unfinished,))
        writer.start()
        writer.join()
        if writer.exitcode != 0:
            raise SystemExit(f"cannot write {path}")
        unfinished.rename(path)
        os.sync()
    return path


def unpacked(scratch: Path, tarball: Path) -> Path:
    name = tarball.name.partition(".")[0]
    return built(scratch / name, lambda to: subprocess.check_call(["tar", "-xf", tarball, "-C", to]))


def templates(scratch: Path) -> list[Path]:
    return sorted(unpacked(scratch, Path(__file__).resolve().with_name("templates.tar.zst")).glob("*/1"))


def copy_sparsely(source: str, target: str) -> None:
    """Tensor data is never read, so it need only have its length."""
    with open(target, "wb") as out:
        if "/ocdbt.process_" in source and "/d/" in source:
            out.truncate(os.path.getsize(source))
        else:
            out.write(Path(source).read_bytes())


def steps_of(root: Path, count: int, models: list[Path]) -> list[tuple[Path, Path]]:
    """Each checkpoint's place, and the template that it takes after."""
    places = [divmod(number, STEPS_PER_RUN) for number in range(count)]
    return [
        (root / f"team{run % TEAMS}/run{run}/{1000 * (step + 1)}", models[run % len(models)]) for run, step in places
    ]


def whole(scratch: Path, count: int) -> Path:
    """Runs of whole checkpoints, as training leaves them."""

    def fill(root: Path) -> None:
        losses = random.Random(0)
        for step, template in steps_of(root, count, templates(scratch)):
            shutil.copytree(template, step, copy_function=copy_sparsely)
            (step / "metrics/metrics").write_text(json.dumps({"loss": losses.uniform(1, 5)}))

    return built(scratch / f"whole-{count}", fill)


def distinct(scratch: Path, count: int) -> Path:
    """Lone _METADATA files whose names all differ, so that the index can share nothing."""

    def fill(root: Path) -> None:
        for number, (step, template) in enumerate(steps_of(root, count, templates(scratch))):
            metadata = json.loads((template / "state/_METADATA").read_text())
            for leaf in metadata["tree_metadata"].values():
                leaf["key_metadata"][-1]["key"] += f"{number:x}"
            step.mkdir(parents=True)
            (step / "_METADATA").write_text(json.dumps(metadata))

    return built(scratch / f"distinct-{count}", fill)


def one_long_run(scratch: Path, steps: int) -> Path:
    def fill(root: Path) -> None:
        for step in range(steps):
            (root / str(step)).mkdir()
            (root / f"{step}/_METADATA").write_text(ONE_ARRAY)

    return built(scratch / f"steps-{steps}", fill)


def crowded(scratch: Path, files: int) -> Path:
    """One checkpoint among unrelated files, in one directory."""

    def fill(root: Path) -> None:
        shutil.copytree(templates(scratch)[0], root / "1", copy_function=copy_sparsely)
        for number in range(files):
            with open(root / f"sample_{number}", "wb") as out:
                out.truncate(1000)

    return built(scratch / f"crowded-{files}", fill)
