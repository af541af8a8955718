"""`latest` opens only the newest steps of a long run, unless an older one could change its answer."""

import ctypes
import math
import os
import struct

import pytest
from saves import Lab, optimizer, safetensors_save, state, torch_save, trainer_run, trainer_step, weights, write

STEPS = range(100, 1300, 100)
NEWEST = STEPS[-4:]


@pytest.fixture
def lab(ckptdb, scratch):
    lab = Lab(ckptdb, scratch / "lab")
    trainer_run(lab / "run", STEPS)
    return lab


def files_opened(directories, action):
    """Calls `action`, and returns the paths that any process opened in the directories meanwhile."""
    libc, in_open, opened = ctypes.CDLL(None), 0x20, set()
    queue = libc.inotify_init1(os.O_NONBLOCK)
    if queue < 0:
        pytest.skip("inotify is not available")
    with open(queue, "rb", buffering=0) as stream:
        watched = {libc.inotify_add_watch(queue, bytes(one), in_open): one for one in directories}
        action()
        events = stream.read() or b""
    while events:
        watch, _, _, length = struct.unpack_from("iIII", events)
        if length:
            opened.add(watched[watch] / events[16 : 16 + length].rstrip(b"\0").decode())
        events = events[16 + length :]
    return opened


def test_older_directories_are_not_opened(lab):
    opened = files_opened(list((lab / "run").iterdir()), lab.latest)
    assert {path.parent.name for path in opened} == {f"checkpoint-{step}" for step in NEWEST}
    assert lab.latest() == "checkpoint-1200"


def test_older_files_are_not_opened(lab):
    for hour, step in enumerate(STEPS):
        torch_save(lab / f"files/step_{step}.pt", state(step), hour)
    opened = files_opened([lab / "files"], lambda: lab.latest("files"))
    assert {path.name for path in opened} == {f"step_{step}.pt" for step in NEWEST}
    assert lab.latest("files") == "step_1200.pt"


def test_steps_that_were_overwritten_after_a_rollback_come_first(lab):
    trainer_step(lab / "run", 300, hour=20)
    assert lab.latest() == 2
    assert "cannot choose between" in lab.ckptdb.call("latest", lab / "run", codes=(2,)).stderr
    trainer_step(lab / "run", 400, hour=21)
    assert lab.latest() == "checkpoint-400"


def test_files_that_were_overwritten_after_a_rollback_come_first(lab):
    for hour, step in enumerate([*STEPS, 300, 400]):
        torch_save(lab / f"files/step_{step}.pt", state(step), hour)
    assert lab.latest("files") == "step_400.pt"


def test_a_tracker_may_name_an_older_step(lab):
    for hour, step in enumerate(STEPS):
        torch_save(lab / f"tracked/iter_{step:07}/mp_rank_00/model_optim_rng.pt", state(step, iteration=step), hour)
    write(lab / "tracked/latest_checkpointed_iteration.txt", "1200", hour=12)
    assert lab.latest("tracked") == "iter_0001200"
    write(lab / "tracked/latest_checkpointed_iteration.txt", "300", hour=13)
    assert lab.latest("tracked") == "iter_0000300"


def cut(directory, hour):
    write(directory / "model.safetensors", (directory / "model.safetensors").read_bytes()[:-4], hour)


def poison(directory, hour):
    safetensors_save(directory / "model.safetensors", weights(value=math.nan), hour)


def strip(directory, _hour):
    (directory / "optimizer.pt").unlink()


@pytest.mark.parametrize("count", [1, 4, 5])
@pytest.mark.parametrize("spoil", [cut, poison, strip])
def test_the_newest_good_step_is_found_behind_any_number_of_bad_ones(lab, spoil, count):
    for step in STEPS[-count:]:
        spoil(lab / f"run/checkpoint-{step}", STEPS.index(step))
    assert lab.latest() == f"checkpoint-{STEPS[-count - 1]}"


def test_slots_are_ordered_by_their_counters(lab):
    for slot, updates in enumerate([700, 800, 300, 400, 500, 600]):
        torch_save(lab / f"slots/ckpt_{slot}.pt", {"model": weights(), "optimizer": optimizer(updates)}, updates / 1e5)
    assert lab.latest("slots") == "ckpt_1.pt"


def test_the_newest_of_steps_in_quick_succession_are_not_taken_for_a_copy(lab):
    for minute, step in enumerate(STEPS):
        torch_save(lab / f"quick/step_{step:05}.pt", state(step), 2 * minute / 60)
    torch_save(lab / "quick/interrupted.pt", state(250), hour=5)
    assert "cannot choose between" in lab.ckptdb.call("latest", lab / "quick", codes=(2,)).stderr


def test_a_save_with_the_model_of_the_older_steps_is_not_foreign(lab):
    for hour, step in enumerate(STEPS):
        torch_save(lab / f"grown/step_{step}.pt", state(step, model=weights(layers=2 if step < 600 else 3)), hour)
    torch_save(lab / "grown/interrupted.pt", state(1200), hour=11.1)
    assert lab.latest("grown") == "interrupted.pt"
