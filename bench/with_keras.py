"""Print the tensors that h5py and TensorFlow find, and the seconds and KiB that they take with all cores at work.

usage: with_keras.py ARCHIVE

h5py is what Keras reads its files with. `keras.saving.load_model` would also build each model, which takes far longer.
"""

import multiprocessing
import os
import resource
import sys
import time
import zipfile
from pathlib import Path
from typing import Any

import h5py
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


def main(archive: Path) -> None:
    start = time.perf_counter()  # Importing TensorFlow is not counted.
    files = [file for file in archive.rglob("*") if file.suffix in (".keras", ".h5", ".index")]
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        tensors = sum(pool.imap_unordered(count_tensors, files, chunksize=4))
    print(tensors, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
