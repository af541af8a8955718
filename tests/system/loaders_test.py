"""The frameworks' own loaders resume from what `latest` prints, after a kill and after `ckptdb-prune`.

Run it with the Python of tools/packages/loaders-conda.txt, as tools/test --all does.
"""

import importlib
import importlib.util
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import temporary_directory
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


@pytest.fixture(scope="module", params=JOBS, ids=lambda name: name.partition(".")[2])
def job(request, offline):
    """A job that has been trained once, with a recording of all that it wrote."""
    module, name = request.param.split(".")
    with temporary_directory() as directory:
        job = getattr(importlib.import_module(f"loaders.with_{module}"), name)(Recording(directory))
        with job.recording:
            job.train()
        assert list(job.saved) == STEPS
        yield job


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
