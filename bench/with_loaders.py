"""Print the tensors that safetensors and PyTorch find, and the seconds and KiB that they take on all cores.

usage: with_loaders.py ARCHIVE
"""

import multiprocessing
import os
import resource
import sys
import time
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch.distributed.checkpoint import FileSystemReader


def shapes_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value.shape]
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [shape for child in children for shape in shapes_in(child)]


def count_tensors(file: Path) -> int:
    """No loader reads the tensors' data."""
    if file.name == ".metadata":
        return len(FileSystemReader(file.parent).read_metadata().state_dict_metadata)
    if file.suffix != ".safetensors":
        return len(shapes_in(torch.load(file, map_location="meta", mmap=True, weights_only=True)))
    with safe_open(file, "numpy") as opened:
        return len([opened.get_slice(name).get_shape() for name in opened.offset_keys()])


def main(archive: Path) -> None:
    torch.set_num_threads(1)
    start = time.perf_counter()  # Importing PyTorch is not counted.
    files = [file for file in archive.rglob("*") if file.name.endswith((".safetensors", ".pt", ".pth", ".metadata"))]
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        tensors = sum(pool.imap_unordered(count_tensors, files, chunksize=4 if len(files) > 100 else 1))
    seconds, kib = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{tensors} {seconds:.3f} {kib} safetensors and torch.load")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
