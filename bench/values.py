#!/usr/bin/env python3
"""Time `scrub` beside `check --deep`, xxhsum, and Orbax with NumPy. Run it with a Python that has Orbax.

usage: values.py CKPTDB SCRATCH [--baseline CKPTDB_1_0] [--weights DIR] [--rounds N]

It writes 3 GiB into SCRATCH once: two steps of a train state with bfloat16 weights, and two safetensors files.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from timing import Command, Cost, cost_of, in_turns, print_table

os.environ |= {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=4"}

WIDTH = 1024
LAYER = {"attention": (WIDTH, 4 * WIDTH), "wi": (WIDTH, 4 * WIDTH), "wo": (4 * WIDTH, WIDTH), "scale": (WIDTH,)}
DTYPES = {"F32": "float32", "BF16": "bfloat16"}


def write_data(scratch: Path, with_orbax: bool) -> None:
    import jax
    import numpy as np
    import orbax.checkpoint as ocp

    random = np.random.default_rng(0)
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))

    def tree(dtype: str) -> dict[str, Any]:
        def tensor(shape: tuple[int, ...]) -> Any:
            columns = jax.sharding.PartitionSpec(*[None] * (len(shape) - 1), "x")
            numbers = (random.standard_normal(shape, np.float32) / 50).astype(dtype)
            return jax.device_put(numbers, jax.sharding.NamedSharding(mesh, columns))

        return {f"block_{n}": {name: tensor(shape) for name, shape in LAYER.items()} for n in range(8)}

    if with_orbax:
        with ocp.CheckpointManager(scratch / "orbax") as manager:
            for step in (1, 2):
                state = {"params": tree("bfloat16"), "opt_state": {"mu": tree("float32"), "nu": tree("float32")}}
                manager.save(step, args=ocp.args.StandardSave(state))
    for code, dtype in DTYPES.items():
        data = random.standard_normal(1 << 22, np.float32).astype(dtype).tobytes()
        spans = [[start, start + len(data)] for start in range(0, 1 << 29, len(data))]
        entry = {"dtype": code, "shape": [2048, 2048]}
        header = json.dumps({f"layers.{n}.weight": entry | {"data_offsets": span} for n, span in enumerate(spans)})
        with (scratch / f"weights_{code}.safetensors").open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header.encode())
            file.writelines(data for _ in spans)


def summarise_with_orbax(root: Path) -> None:
    """Prints the seconds that it takes, without the imports."""
    import jax
    import numpy as np
    import orbax.checkpoint as ocp

    def summary(array: Any) -> tuple[Any, ...]:
        numbers = array.astype(np.float32, copy=False).reshape(-1)
        counts = np.count_nonzero(np.isfinite(numbers)), np.count_nonzero(numbers)
        return counts, numbers.min(), numbers.max(), numbers.mean(), numbers @ numbers, zlib.crc32(array.view(np.uint8))

    start = time.perf_counter()
    with ocp.PyTreeCheckpointer() as checkpointer, ThreadPoolExecutor(os.cpu_count()) as pool:
        for metadata in root.rglob("_METADATA"):
            leaves = checkpointer.metadata(metadata.parent).item_metadata.tree
            arguments = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), leaves)
            list(pool.map(summary, jax.tree.leaves(checkpointer.restore(metadata.parent, restore_args=arguments))))
    print(time.perf_counter() - start)


def indexed(program: Path, root: Path, index: Path) -> Path:
    index.unlink(missing_ok=True)
    cost_of([program, "index", root, "--db", index, "--quiet"])
    return index


def first_scrub(program: Path, index: Path, *options: str) -> Cost:
    return cost_of([program, "scrub", "--db", shutil.copy(index, f"{index}.scrubbed"), "--quiet", *options])


def bytes_for_each_tensor(index: Path) -> float:
    with closing(sqlite3.connect(f"{index}.scrubbed")) as db:
        used = db.execute("SELECT sum(pgsize - unused) FROM dbstat WHERE name GLOB '*_value*'").fetchone()[0]
        return float(used / db.execute("SELECT count(*) FROM tensor_values").fetchone()[0])


def compare(program: Path, baseline: Path, scratch: Path, weights: Path, rounds: int) -> None:
    index = indexed(program, weights, scratch / "orbax.sqlite")
    baseline_index = indexed(baseline, weights, scratch / "baseline.sqlite")
    deep: Command = [baseline, "check", "--deep", "--quiet", "--db", baseline_index]
    costs = in_turns({"scrub": lambda: first_scrub(program, index), "deep": lambda: cost_of(deep)}, rounds)
    peer = float(subprocess.check_output([sys.executable, __file__, "peer", weights]))
    ours = costs["scrub"].seconds
    rows = [
        ["`scrub` of the train state", f"{ours:.2f} s"],
        ["Times faster than Orbax with NumPy", f"{peer / ours:.1f}"],
        ["Time against `check --deep`", f"{ours / costs['deep'].seconds:.2f}"],
        ["Peak memory", f"{costs['scrub'].peak_mib:.0f} MiB"],
        ["Index for each tensor", f"{bytes_for_each_tensor(index):.0f} bytes"],
    ]
    for code, dtype in DTYPES.items() if shutil.which("xxhsum") else ():
        # These runs are short, so they need more rounds to be steady.
        ratio = against_xxhsum(program, scratch / f"weights_{code}.safetensors", 4 * rounds)
        rows.append([f"Time against `xxhsum -H3`: safetensors, {dtype}, one thread", f"{ratio:.2f}"])
    print_table(["Measure", "Result"], rows)


def against_xxhsum(program: Path, file: Path, rounds: int) -> float:
    index = indexed(program, file, file.with_suffix(".sqlite"))
    hashing: list[str | Path] = ["xxhsum", "-H3", "--quiet", file]
    costs = in_turns({"scrub": lambda: first_scrub(program, index, "-j1"), "xxhsum": lambda: cost_of(hashing)}, rounds)
    return costs["scrub"].seconds / costs["xxhsum"].seconds


def main() -> None:
    # JAX runs in processes of its own, since a child's peak memory counts that of its parent.
    if sys.argv[1:2] == ["peer"]:
        return summarise_with_orbax(Path(sys.argv[2]))
    if sys.argv[1:2] == ["write"]:
        return write_data(Path(sys.argv[2]), with_orbax=sys.argv[3] == "orbax")
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--baseline", type=Path, help="the program whose `check --deep` is timed (default: CKPTDB)")
    parser.add_argument("--weights", type=Path, help="Orbax checkpoints to use instead of the train state")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    scratch = given.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    weights = (given.weights or scratch / "orbax").resolve()
    if not weights.exists() or not (scratch / "weights_BF16.safetensors").exists():
        subprocess.run([sys.executable, __file__, "write", scratch, "" if weights.exists() else "orbax"], check=True)
    return compare(given.program, given.baseline or given.program, scratch, weights, given.rounds)


if __name__ == "__main__":
    main()
