"""The NumPy in docs/values.md gives the digests that ckptdb gives."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

program = sys.argv[1]
page = (Path(__file__).resolve().parents[2] / "docs" / "values.md").read_text()
specification = {}
exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], specification)

random = np.random.default_rng(16)
arrays = {
    f"layer_{number}.{dtype}.weight": np.asarray(100 * random.random(shape)).astype(dtype)
    for number, shape in enumerate([(), (0, 3), (7,), (33, 5, 41), (300_001,)])
    for dtype in ("float32", "float16", "float64", "int8", "int64", "bool", "complex64")
}
arrays["fortran.weight"] = np.asfortranarray(arrays["layer_3.float16.weight"])

with tempfile.TemporaryDirectory() as scratch:
    np.savez(f"{scratch}/model_1.npz", **arrays)
    command = [program, "show", "--values", "model_1.npz", "--format", "json"]
    rows = json.loads(subprocess.check_output(command, cwd=scratch))

printed = {json.loads(row["keys"])[0]: row["digest"] for row in rows}
assert printed == {name: specification["digest"](array) for name, array in arrays.items()}, printed
