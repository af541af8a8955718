"""The views agree with what the real libraries load from safetensors, GGUF, .npz and .eqx files."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM, EXPORTS = sys.argv[1], Path(sys.argv[2]).resolve() / "exports"
TRUTHS = [json.loads(line) for line in (EXPORTS / "truth.jsonl").read_text().splitlines()]


class Exports(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.scratch)

    def run_program(self, *arguments):
        command = [PROGRAM, *arguments, "--db", self.scratch / "index.sqlite"]
        return subprocess.run(command, capture_output=True, text=True)

    def rows(self, sql, *parameters):
        db = sqlite3.connect(self.scratch / "index.sqlite")
        self.addCleanup(db.close)
        return db.execute(sql, parameters).fetchall()

    def by_key(self, view, columns, truth):
        rows = self.rows(f"SELECT keys, {columns} FROM {view} WHERE item = ?", str(EXPORTS / truth["item"]))
        return {"/".join(json.loads(keys)): values for keys, *values in rows}

    def test_items_and_their_shapes(self):
        self.assertEqual(self.run_program("index", EXPORTS).returncode, 0)
        self.assertCountEqual(
            self.rows("SELECT item, checkpoint, format, status FROM items WHERE format != 'torch'"),
            [(str(EXPORTS / t["item"]), str(EXPORTS / t["checkpoint"]), t["format"], "complete") for t in TRUTHS],
        )
        for truth in TRUTHS:
            with self.subTest(truth["item"]):
                found = self.by_key("tensors", "shape, dtype", truth)
                self.assertEqual(
                    {key: (json.loads(shape), dtype) for key, (shape, dtype) in found.items()},
                    {key: (want["shape"], want["dtype"]) for key, want in truth["tensors"].items()},
                )

    def test_values(self):
        self.run_program("index", EXPORTS)
        self.assertEqual(self.run_program("scrub").returncode, 0)
        digests = {}
        for truth in TRUTHS:
            found = self.by_key("tensor_values", "mean, digest", truth)
            digests[truth["item"].partition("/")[0]] = {key: digest for key, (_, digest) in found.items()}
            for key, want in truth["tensors"].items():
                with self.subTest(item=truth["item"], key=key):
                    self.assertIsNotNone(found[key][1])
                    if want["mean"] is not None:
                        self.assertAlmostEqual(found[key][0], want["mean"], places=5)
        for one, other in (("single", "sharded"), ("gguf", "gguf-split"), ("npz", "npz-deflated")):
            self.assertEqual(digests[one], digests[other])
        self.assertEqual(digests["npz"]["params/Dense_1/kernel"], digests["npz"]["params/Dense_2/kernel"])

    def test_a_deep_check_finds_a_flipped_bit_in_a_zip(self):
        for folder in ("npz", "npz-deflated"):
            file = shutil.copytree(EXPORTS / folder, self.scratch / "root" / folder) / "checkpoint_100.npz"
            content = bytearray(file.read_bytes())
            content[content.index(b"params/Dense_2/kernel") - 100] ^= 1
            file.write_bytes(content)
        self.run_program("index", self.scratch / "root")
        self.assertEqual(self.run_program("check").returncode, 0)
        findings = json.loads(self.run_program("check", "--deep", "--format", "json").stdout)
        self.assertEqual([one["code"] for one in findings if "Dense_1" in one["message"]], ["corrupt_chunk"] * 2)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
