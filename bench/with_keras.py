"""Print the tensors that Keras and TensorFlow find, and the seconds and KiB that they take on all cores.

usage: with_keras.py ARCHIVE

The first line is for h5py, which only walks each of Keras's files. The second is for Keras, which builds each model.
"""

import multiprocessing
import os
import resource
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf


def count_datasets(source: Any) -> int:
    found = []

    def note(_: str, one: Any) -> None:
        if isinstance(one, h5py.Dataset):
            found.append((one.shape, one.dtype))

    with h5py.File(source) as file:
        file.visititems(note)
    return len(found)


def count_tensors(file: Path) -> int:
    """Neither loader reads the tensors' data."""
    if file.suffix == ".h5":
        return count_datasets(file)
    if file.suffix == ".keras":
        with zipfile.ZipFile(file) as archive, archive.open("model.weights.h5") as member:
            return count_datasets(member)
    reader = tf.train.load_checkpoint(str(file.with_suffix("")))
    dtypes = reader.get_variable_to_dtype_map()
    return sum(dtypes[name] != tf.string for name in reader.get_variable_to_shape_map())


def load_tensors(file: Path) -> int:
    """Keras cannot load weights alone without the code of their model."""
    if file.suffix == ".index" or file.name.endswith(".weights.h5"):
        return count_tensors(file)
    return len([one.shape for one in keras.saving.load_model(file, compile=False).variables])


def measure(archive: Path, count: Callable[[Path], int], name: str) -> None:
    start = time.perf_counter()  # Importing TensorFlow is not counted.
    files = [file for file in archive.rglob("*") if file.suffix in (".keras", ".h5", ".index")]
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        tensors = sum(pool.imap_unordered(count, files, chunksize=4))
    seconds, kib = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{tensors} {seconds:.3f} {kib} {name}", flush=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1]), count_tensors, "h5py and tf.train.load_checkpoint")
    measure(Path(sys.argv[1]), load_tensors, "keras.saving.load_model and tf.train.load_checkpoint")
