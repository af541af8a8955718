"""The frameworks' own loaders resume from what `latest` prints, after a kill and after `ckptdb-prune`.

Run it with the Python of tools/packages/loaders-conda.txt, as tools/test --all does. Only that Python has pandas, so
the package's DataFrames are tested here too.
"""

import functools
import importlib
import importlib.util
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from harness import TOP, temporary_directory, unpack
from loaders.job import BEST_STEP, STEPS
from loaders.recording import Recording, contents

if not importlib.util.find_spec("lightning"):
    pytest.skip("needs the Python in build/tools/loaders-conda", allow_module_level=True)

# Orbax comes last, because DCP's ranks are forked and JAX's threads make a fork unsafe.
JOBS = [
    "trainer.Trainer",
    "accelerate.Accelerate",
    "lightning.Lightning",
    "lightning.LightningAcrossDevices",
    "dcp.Dcp",
    "orbax.Orbax",
    "orbax.OrbaxWithItems",
]
# These are in the order of the manual's snippets.
JOBS_OF_THE_MANUAL = ["trainer.Trainer", "lightning.Lightning", "orbax.Orbax"]


@pytest.fixture(scope="module", autouse=True)
def offline():
    with pytest.MonkeyPatch.context() as patch, temporary_directory() as cache:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("HF_HOME", str(cache))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("JAX_PLATFORMS", "cpu")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="module")
def trained(offline):
    """Gives the job of a name, trained once, with a recording of all that it wrote."""

    @functools.cache
    def train(name):
        module, kind = name.split(".")
        recording = Recording(directories.enter_context(temporary_directory()))
        job = getattr(importlib.import_module(f"loaders.with_{module}"), kind)(recording)
        with job.recording:
            job.train()
        assert list(job.saved) == STEPS
        return job

    with ExitStack() as directories:
        yield train


@pytest.fixture(scope="module", params=JOBS, ids=lambda name: name.partition(".")[2])
def job(request, trained):
    return trained(request.param)


@dataclass
class Verdict:
    """What the loader makes of a path: the step whose whole state it restored, or why it did not."""

    step: int = 0
    fault: str = ""


def try_resume(job, path):
    try:
        state = job.resume(path)
    except Exception as error:  # Each loader has its own ways to fail.
        return Verdict(fault=f"the loader raises {error!r:.160}")
    # The Trainer starts from step 0, or with a new optimizer, if a file is missing.
    if state["step"] not in job.saved:
        return Verdict(fault=f"the loader starts at step {state['step']}")
    if lost := [part for part, value in job.saved[state["step"]].items() if state[part] != value]:
        return Verdict(fault=f"the loader does not restore the {' and '.join(lost)}")
    return Verdict(step=state["step"])


def fault_of_latest(ckptdb, job, finished, verdicts):
    """Says what is wrong with the advice, if anything. `finished` is the newest step that was fully written, or 0."""
    done = ckptdb.call("latest", job.run, codes=(0, 1, 2, 3))
    if done.returncode in (1, 2) and not finished and not done.stdout:
        return None
    if done.returncode != 0:
        return f"exit code {done.returncode}: {done.stdout}{done.stderr}".strip()
    path = Path(done.stdout.removesuffix("\n"))
    # Most kills lead back to the same save, and loading it again is what would take the time.
    key = path, frozenset(path.parent.iterdir()), frozenset(contents(path).items())
    if key not in verdicts:
        verdicts[key] = try_resume(job, path)
    verdict = verdicts[key]
    if verdict.fault:
        return f"prints {path.name}, but {verdict.fault}"
    if verdict.step < finished:
        return f"prints {path.name} of step {verdict.step}, but step {finished} is fully written"
    return None


def test_latest_never_offers_a_killed_first_save_that_cannot_be_resumed(ckptdb, job):
    kills = (kill for kill in job.recording.replay() if not kill.finished and not job.looks_finished())
    check_kills(ckptdb, job, kills)


def test_latest_resumes_from_the_newest_save_wherever_a_later_one_is_killed(ckptdb, job):
    check_kills(ckptdb, job, (kill for kill in job.recording.replay() if kill.finished))


def check_kills(ckptdb, job, kills):
    verdicts = {}
    results = [(kill.when, fault_of_latest(ckptdb, job, kill.finished, verdicts)) for kill in kills]
    print(*(f"{'FAIL' if fault else 'ok':4} {when}" for when, fault in results), sep="\n")
    assert results
    if faults := [f"killed after {when}: {fault}" for when, fault in results if fault]:
        pytest.fail("\n".join([f"{len(faults)} of {len(results)} kills:", *faults]), pytrace=False)


def prune(ckptdb, job, *rules):
    job.recording.restore()
    ckptdb.run("index", job.run)
    plan = ckptdb.db.with_name("plan.json")
    listed = ckptdb.json("reclaim", *rules, "--older-than", "0s", "--all-formats", "--plan", plan)
    ckptdb.pruner().run("apply", plan)
    assert not any(Path(row["path"]).exists() for row in listed)
    return listed


def check_after_pruning(ckptdb, job):
    ckptdb.run("index", job.run)
    assert ckptdb.json("check") == []
    latest = Path(ckptdb.run("latest", job.run).removesuffix("\n"))
    for path in {latest, job.found_by_itself()}:
        assert try_resume(job, path) == Verdict(step=STEPS[-1])
    return latest


def test_the_job_resumes_and_loads_its_best_beside_the_trash_and_after_the_purge(ckptdb, job):
    assert prune(ckptdb, job, "--keep-last", "1")
    assert job.load_best(check_after_pruning(ckptdb, job)) == job.saved[BEST_STEP]["weights"]
    ckptdb.pruner().run("purge", job.run, "--older-than", "0")
    assert job.load_best(check_after_pruning(ckptdb, job)) == job.saved[BEST_STEP]["weights"]


def test_the_weights_still_load_without_their_optimizer(ckptdb, job):
    listed = prune(ckptdb, job, "--keep-optimizer", "1")
    stripped = sorted({Path(row["checkpoint"]) for row in listed})
    check_after_pruning(ckptdb, job)
    expected = [job.saved[step]["weights"] for step in STEPS[:-1]] if job.has_separate_optimizer else []
    assert [job.load_weights(path) for path in stripped] == expected


@pytest.fixture(scope="module")
def package(program, module_scratch):
    """The Python package of the checkout, which finds the program on PATH."""
    (module_scratch / "ckptdb").symlink_to(program)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(module_scratch), prepend=os.pathsep)
        patch.syspath_prepend(TOP / "python")
        return importlib.import_module("ckptdb")


def snippet_for(name):
    section = (TOP / "docs/python.md").read_text().partition("\n## Resuming\n")[2].partition("\n## ")[0]
    return dict(zip(JOBS_OF_THE_MANUAL, re.findall(r"```python\n(.*?)```", section, re.S), strict=True))[name]


@pytest.mark.parametrize("name", JOBS_OF_THE_MANUAL)
def test_the_manuals_snippet_starts_afresh_without_a_directory(package, trained, scratch, name):
    assert trained(name).run_snippet(snippet_for(name), {"ckptdb": package, "run": scratch / "absent"})["step"] == 0


@pytest.mark.parametrize("name", JOBS_OF_THE_MANUAL)
def test_the_manuals_snippet_resumes_from_before_a_damaged_save(package, trained, name):
    job = trained(name)
    job.recording.restore()
    # Lightning has the newest step twice: under its own name, and as last.ckpt.
    for save in [job.newest(), *job.run.rglob(f"*step={STEPS[-1]}.ckpt")]:
        largest = max(filter(Path.is_file, [save, *save.rglob("*")]), key=os.path.getsize)
        os.truncate(largest, largest.stat().st_size // 2)
    assert job.run_snippet(snippet_for(name), {"ckptdb": package, "run": job.run}) == job.saved[STEPS[-2]]


@pytest.fixture(scope="module")
def runs(package, module_scratch):
    """Holds an index of a small run, its copy, a run with a damaged step, and an empty root."""
    unpack("cases", module_scratch / "cases")
    top = module_scratch / "runs"
    for name in ("a", "copy", "damaged"):
        shutil.copytree(module_scratch / "cases/tiny", top / name)
    for file in (top / "damaged/2").rglob("d/*"):
        file.unlink()
    (top / "empty").mkdir()
    scans = package.index(*top.iterdir(), db=top / "ckptdb.sqlite", dataframe=True)
    assert sorted(scans.added) == [0, 2, 2, 2]
    return top


# Each command has a call that gives rows, and one that gives none.
FRAMES = [
    ("ls", lambda ls: ls(), lambda ls: ls("empty")),
    ("du", lambda du: du(), lambda du: du("empty")),
    ("find", lambda find: find(name="*"), lambda find: find(name="absent")),
    ("check", lambda check: check(deep=True), lambda check: check("a", deep=True, cold=True, jobs=1)),
    ("compare", lambda compare: compare(), lambda compare: compare("empty")),
    ("reclaim", lambda reclaim: reclaim(keep_last=1, older_than="0s"), lambda reclaim: reclaim(plan="plan.json")),
    ("show", lambda show: show("a/1"), lambda show: show("a/1", role="ema")),
    ("diff", lambda diff: diff("a/1", "a/2", values=True), lambda diff: diff("a/1", "copy/1", values=True)),
    ("diff", lambda diff: diff("a", "damaged", values=True), lambda diff: diff("a", "copy", values=True)),
    ("query", lambda query: query("SELECT run FROM runs"), lambda query: query("SELECT run FROM runs WHERE 0")),
]


@pytest.mark.parametrize("name, some, none", FRAMES, ids=[frame[0] for frame in FRAMES])
def test_a_data_frame_has_the_rows_and_keeps_its_columns_when_empty(package, runs, monkeypatch, name, some, none):
    monkeypatch.chdir(runs)
    monkeypatch.delenv("CKPTDB_DB", raising=False)
    as_frame = functools.partial(getattr(package, name), dataframe=True)
    rows, full = some(getattr(package, name)), some(as_frame)
    assert list(full.columns) == list(rows[0])
    assert full.iloc[:, 0].tolist() == [row[full.columns[0]] for row in rows]

    with mock.patch.object(subprocess, "run", wraps=subprocess.run) as run:
        empty = none(as_frame)
    # Metrics and settings are columns only where some row has them.
    assert (len(empty), list(empty.columns)) == (0, [column for column in full.columns if ":" not in column])
    repeated = [word for call in run.call_args_list[1:] for word in call.args[0]]
    assert not {"--deep=true", "--values=true", "--plan=plan.json"} & set(repeated)
