"""Print the seconds that Orbax's own API takes for a checkpoint's shapes and dtypes, with all cores at work.

usage: with_orbax.py ARCHIVE
"""

import multiprocessing
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SAMPLE = 60


def count_arrays(item: Path) -> int:
    import jax
    from orbax import checkpoint

    return len(jax.tree.leaves(checkpoint.PyTreeCheckpointHandler().metadata(item).tree))


def main() -> None:
    os.environ.update(JAX_PLATFORMS="cpu", XLA_FLAGS="--xla_force_host_platform_device_count=4")
    items = sorted(Path(sys.argv[1]).resolve().glob("*/*/*/state"))
    sample = random.Random(0).sample(items, min(SAMPLE, len(items)))
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(count_arrays, sample[: 3 * cores]))  # Importing JAX is not counted.
        start = time.perf_counter()
        list(pool.map(count_arrays, sample))
        print((time.perf_counter() - start) / len(sample))


if __name__ == "__main__":
    main()
