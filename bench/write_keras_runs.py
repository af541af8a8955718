"""Write runs of Keras files and of TensorFlow checkpoints with the real libraries. The layers are many and narrow.

usage: write_keras_runs.py ARCHIVE CHECKPOINTS
"""

import sys
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

STEPS_PER_RUN = 10
WIDTH = 16
NAMES = ["epoch_{:02}.keras", "ckpt", "epoch_{:02}.weights.h5", "ckpt", "epoch_{:02}.h5", "ckpt"]


def make_model(depth: int) -> Any:
    tokens = keras.Input((8,), dtype="int32")
    x = keras.layers.Embedding(64, WIDTH)(tokens)
    for _ in range(depth):
        x = keras.layers.Add()([x, keras.layers.MultiHeadAttention(2, WIDTH // 2)(x, x)])
        x = keras.layers.BatchNormalization()(keras.layers.Dense(WIDTH)(x))
    model = keras.Model(tokens, x)
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    return model


def write_run(run: Path, number: int, steps: int) -> None:
    run.mkdir(parents=True)
    model = make_model(depth=4 + number % 10)
    name = NAMES[number % len(NAMES)]
    checkpoint = tf.train.Checkpoint(model=model)
    for step in range(1, steps + 1):
        model.optimizer.iterations.assign(500 * step)
        save = checkpoint.save if name == "ckpt" else model.save_weights if "weights" in name else model.save
        save(str(run / name.format(step)))


def main(archive: Path, checkpoints: int) -> None:
    for number, first in enumerate(range(0, checkpoints, STEPS_PER_RUN)):
        write_run(archive / f"team-{number % 4}" / f"run-{number}-a", number, min(STEPS_PER_RUN, checkpoints - first))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
