"""The views agree with the arrays that real Orbax was given to save, and never claim more once the arrays are gone."""

import json
import math
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM, FIXTURES = sys.argv[1], Path(sys.argv[2]).resolve()
LINES = (Path(__file__).parents[1] / "fixtures" / "cases.jsonl").read_text(encoding="utf-8").split("\n")
TRUTHS = [json.loads(line) for line in LINES if line]
JSON_FILES = {"_METADATA", "_CHECKPOINT_METADATA", "_sharding", "_strings.json", "array_metadatas"}


class Truth(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.scratch)
        self.root = FIXTURES / "cases"
        self.index()

    def index(self):
        file = self.scratch / f"{self.root.name}.sqlite"
        subprocess.run([PROGRAM, "index", self.root, "--db", file, "--quiet"], check=True)
        self.db = sqlite3.connect(file)
        self.db.row_factory = sqlite3.Row
        self.addCleanup(self.db.close)

    def rows(self, sql, *parameters):
        return [tuple(row) for row in self.db.execute(sql, parameters)]

    def leaves(self, truth):
        found = self.db.execute("SELECT * FROM leaves WHERE item = ?", (str(self.root / truth["item"]),))
        return {tuple(json.loads(leaf["keys"])): leaf for leaf in found}

    def test_items(self):
        items = {row["item"]: row for row in self.db.execute("SELECT * FROM items")}
        self.assertCountEqual(items, [str(self.root / truth["item"]) for truth in TRUTHS])
        for truth in TRUTHS:
            with self.subTest(truth["item"]):
                item = items[str(self.root / truth["item"])]
                self.assertEqual(item["checkpoint"], str(self.root / truth["checkpoint"]))
                self.assertEqual(item["run"], str(self.root / truth["run"]))
                self.assertEqual((item["step"], item["status"]), (truth["step"], truth["status"]))
                if truth["status"] == "complete":
                    self.assertEqual(item["format"], truth["format"])
                if truth["param_count"] is not None:
                    self.assertEqual(item["param_count"], truth["param_count"])
                sql = "SELECT name, coalesce(value, non_finite) FROM metrics WHERE checkpoint = ?"
                self.assertEqual(dict(self.rows(sql, item["checkpoint"])), truth["metrics"])

    def test_leaves(self):
        for truth in (truth for truth in TRUTHS if truth["leaves"] is not None):
            with self.subTest(truth["item"]):
                found = self.leaves(truth)
                self.assertCountEqual(found, [tuple(leaf["keys"]) for leaf in truth["leaves"]])
                for want in truth["leaves"]:
                    got = found[tuple(want["keys"])]
                    described = [json.loads(got["shape"] or "null"), got["dtype"], got["stored_bytes"], got["role"]]
                    wanted = [want["shape"], want["dtype"], want["stored_bytes"], want["role"] or got["role"]]
                    self.assertEqual(described, wanted, want["keys"])

    def test_without_the_arrays_nothing_false_is_said(self):
        self.root = Path(shutil.copytree(self.root, self.scratch / "stripped", symlinks=True))
        stripped = [t for t in TRUTHS if t["leaves"] and t["format"] and (self.root / t["item"] / "_METADATA").exists()]
        for entry in [entry for truth in stripped for entry in (self.root / truth["item"]).iterdir()]:
            if entry.name not in JSON_FILES:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        self.index()
        proved = 0
        for truth in stripped:
            with self.subTest(truth["item"]):
                status = self.rows("SELECT status FROM items WHERE item = ?", str(self.root / truth["item"]))
                self.assertEqual(status, [("metadata_only",)])
                found = self.leaves(truth)
                for want in (leaf for leaf in truth["leaves"] if leaf["shape"] is not None):
                    got = found[tuple(want["keys"])]
                    self.assertIn(json.loads(got["shape"] or "null"), (None, want["shape"]))
                    self.assertIn(got["dtype"], (None, want["dtype"]))
                    self.assertLessEqual(got["min_elements"] or 0, math.prod(want["shape"]))
                    proved += got["shape"] is not None
        self.assertGreater(proved, 100)

    def test_every_byte_is_counted_once(self):
        on_disk = sum(path.stat().st_size for path in self.root.rglob("*") if path.is_file())
        self.assertEqual(self.rows("SELECT file_bytes + other_bytes FROM roots"), [(on_disk,)])

    def test_linen_and_nnx_twins_have_one_architecture_and_two_structures(self):
        sql = """SELECT count(DISTINCT architecture), count(DISTINCT structure) > 1, count(architecture) = count(*)
                 FROM items JOIN checkpoints USING (checkpoint) WHERE item LIKE '%/twin-%'"""
        self.assertEqual(self.rows(sql), [(1, 1, 1)])

    def test_structure_hashes_never_change(self):
        sql = "SELECT DISTINCT structure FROM items WHERE run = ?"
        self.assertEqual(self.rows(sql, str(self.root / "tiny")), [("0166e8d923985b1b",)])

    def test_documents_are_strict_json(self):
        documents = [text for (text,) in self.rows("SELECT json FROM documents")]
        for text in documents:
            json.loads(text, parse_constant=self.fail)
        self.assertIn('"NaN"', "".join(documents))

    def test_sharding(self):
        sql = "SELECT mesh, partition_spec, shape, write_shape FROM tensors WHERE item LIKE '%/sharded%' AND rank = 2"
        sharded = [[json.loads(column) for column in row] for row in self.rows(sql) if row[0]]
        self.assertTrue(any(shape != write_shape for _, _, shape, write_shape in sharded))
        for mesh, spec, _, _ in sharded:
            self.assertIn(math.prod(mesh.values()), (4, 8))
            self.assertLessEqual({axis for axis in spec if isinstance(axis, str)}, mesh.keys())


unittest.main(argv=sys.argv[:1])
