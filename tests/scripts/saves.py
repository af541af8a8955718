"""Writes small saves in the formats of PyTorch and safetensors, without either library."""

import collections
import io
import json
import os
import pickle
import struct
import sys
import time
import types
import zipfile

LONG_AGO = time.time() - 100 * 86400


def torch_global(module, name):
    """Pickle saves a class by its module and name, and checks that it can find it again."""
    for known in ("torch", module):
        sys.modules.setdefault(known, types.ModuleType(known))
    setattr(sys.modules[module], name, type(name, (), {"__module__": module}))
    return getattr(sys.modules[module], name)


REBUILD = torch_global("torch._utils", "_rebuild_tensor_v2")
STORAGE = torch_global("torch", "FloatStorage")


class Storage:
    def __init__(self, values):
        self.values = values


class Tensor:
    """A vector of float32, or a scalar if it is given one number."""

    def __init__(self, values):
        self.values = values

    def __reduce__(self):
        is_scalar = not isinstance(self.values, list)
        shape, strides = ((), ()) if is_scalar else ((len(self.values),), (1,))
        storage = Storage([self.values] if is_scalar else self.values)
        return REBUILD, (storage, 0, shape, strides, False, collections.OrderedDict())


def weights(layers=2, width=4, value=0.5):
    return {f"layers.{layer}.weight": Tensor([value] * width) for layer in range(layers)}


def optimizer(updates, layers=2):
    state = {layer: {"step": Tensor(updates), "exp_avg": Tensor([0.1] * 4)} for layer in range(layers)}
    return {"state": state, "param_groups": [{"lr": 0.1, "params": list(range(layers))}]}


def state(updates=1, **more):
    return {"model": weights(), "optimizer": optimizer(updates), **more}


def write(path, content, hour=0):
    """Files are old enough to reclaim. `hour` orders them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, bytes | str):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (LONG_AGO + 3600 * hour,) * 2)


def torch_save(path, tree, hour=0):
    storages = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if not isinstance(value, Storage):
                return None
            storages.append(value.values)
            return "storage", STORAGE, str(len(storages) - 1), "cpu", len(value.values)

    pickled, archive = io.BytesIO(), io.BytesIO()
    Pickler(pickled, 2).dump(tree)
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr(zipfile.ZipInfo("archive/data.pkl"), pickled.getvalue())
        for key, values in enumerate(storages):
            members.writestr(zipfile.ZipInfo(f"archive/data/{key}"), struct.pack(f"<{len(values)}f", *values))
    write(path, archive.getvalue(), hour)


def safetensors_save(path, tensors, hour=0, **metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, tensor in tensors.items():
        values = tensor.values if isinstance(tensor.values, list) else [tensor.values]
        shape = [len(values)] if isinstance(tensor.values, list) else []
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + 4 * len(values)]}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    write(path, struct.pack("<Q", len(text)) + text + data, hour)


def trainer_step(run, step, hour, log=(), **recorded):
    directory = run / f"checkpoint-{step}"
    safetensors_save(directory / "model.safetensors", weights(), hour)
    torch_save(directory / "optimizer.pt", optimizer(step), hour)
    torch_save(directory / "training_args.bin", {"learning_rate": 0.01}, hour)
    write(directory / "trainer_state.json", {"global_step": step, "log_history": list(log), **recorded}, hour)
    return directory


def trainer_run(run, steps=(10, 20, 30, 40)):
    for hour, step in enumerate(steps):
        trainer_step(run, step, hour)


class Lab:
    """Asks ckptdb about the saves under one directory. Paths are relative to it."""

    def __init__(self, ckptdb, root):
        self.ckptdb, self.root = ckptdb, root

    def __truediv__(self, path):
        return self.root / path

    def relative(self, path):
        return path and os.path.relpath(path, self.root)

    def index(self, *options):
        self.ckptdb.run("index", self.root, *options)

    def latest(self, run="run"):
        """The name that `latest` prints, or its exit code if that is not 0."""
        done = self.ckptdb.call("latest", self.root / run, codes=(0, 1, 2, 3))
        return done.returncode or os.path.relpath(done.stdout.strip(), self.root / run)

    def reclaimed(self, *options):
        self.index()
        rows = self.ckptdb.json("reclaim", "--all-formats", *(options or ("--keep-last", "1")))
        return sorted(self.relative(row["checkpoint"]) for row in rows)

    def plan(self, policy, *options):
        """Indexes, and writes plan.json beside the root. Returns each listed path with its reason."""
        write(self.root.parent / "policy.toml", policy)
        self.index()
        files = "--policy", self.root.parent / "policy.toml", "--plan", self.root.parent / "plan.json"
        return {self.relative(row["path"]): row["reason"] for row in self.ckptdb.json("reclaim", *files, *options)}

    def prune(self, command, path="", *options, code=0):
        """Returns each path's status. `apply` takes the last plan."""
        operand = self.root.parent / "plan.json" if command == "apply" else self.root / path
        rows = self.ckptdb.pruner().json(command, operand, *options, codes=(code,))
        return {self.relative(row["path"]): row["status"] for row in rows}

    def contents(self):
        """All that `undo` must restore."""
        return {
            self.relative(path): (
                status.st_mode,
                status.st_uid,
                status.st_mtime_ns,
                path.is_file() and path.read_bytes(),
            )
            for path in self.root.rglob("*")
            for status in [path.lstat()]
        }

    def column(self, name):
        self.index()
        return {
            self.relative(path): value
            for path, value in self.ckptdb.rows(f"SELECT checkpoint, {name} FROM checkpoints")
        }

    def findings(self):
        self.index()
        return sorted(self.ckptdb.column("SELECT code FROM findings"))
