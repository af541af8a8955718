"""A training loop that resumes from `ckptdb.latest`. Usage: train.py RUN [STEP_TO_DIE_IN]"""

import os
import signal
import sys
from pathlib import Path

import ckptdb
import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp

run, fatal_steps = Path(sys.argv[1]).resolve(), sys.argv[2:]


def die_before_commit(event, arguments):
    if event == "os.rename" and Path(arguments[1]) in [run / step for step in fatal_steps]:
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(die_before_commit)
state, step = {"params": {"w": jnp.ones((8, 4))}}, 0
if path := ckptdb.latest(run):
    state, step = ocp.StandardCheckpointer().restore(Path(path, "default"), state), int(Path(path).name)
print("from", step, flush=True)

gradient = jax.grad(lambda w: (w**2).sum())
with ocp.CheckpointManager(run, options=ocp.CheckpointManagerOptions(enable_async_checkpointing=False)) as manager:
    while step < 5:
        step += 1
        state["params"]["w"] -= 0.25 * gradient(state["params"]["w"])
        manager.save(step, args=ocp.args.StandardSave(state))
print("w", float(state["params"]["w"][0, 0]))
