"""Compares the views with what PyTorch, NumPy and JAX were given to save.

usage: pytorch_test.py CKPTDB FIXTURES
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path

PROGRAM, TOP = sys.argv[1], Path(sys.argv[2], "pytorch").resolve()
EXPECTED = [json.loads(line) for line in (TOP / "expected.jsonl").read_text().splitlines()]


class PyTorchFixtures(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.index = Path(scratch.name, "index.sqlite")
        for command in (["index", TOP], ["scrub"]):
            subprocess.run([PROGRAM, *command, "--db", cls.index], check=True, capture_output=True)
        cls.db = sqlite3.connect(cls.index)
        cls.db.row_factory = sqlite3.Row
        cls.addClassCleanup(cls.db.close)

    def by_keys(self, view, item):
        rows = self.db.execute(f"SELECT * FROM {view} WHERE item = ?", (str(TOP / item),))
        return {tuple(json.loads(row["keys"])): row for row in rows}

    def column(self, item, column, where="1"):
        rows = self.db.execute(f"SELECT path, {column} FROM tensors WHERE item = ? AND {where}", (str(TOP / item),))
        return dict(map(tuple, rows))

    def test_the_items_are_those_that_were_saved_and_no_data(self):
        found = {(row["item"], row["format"]) for row in self.db.execute("SELECT * FROM items")}
        self.assertEqual(found, {(str(TOP / item["item"]), item["format"]) for item in EXPECTED})
        self.assertEqual([tuple(row) for row in self.db.execute("SELECT location, message FROM problems")], [])

    def test_each_item_is_in_its_checkpoint(self):
        query = "SELECT c.* FROM checkpoints c JOIN items i USING (checkpoint_id) WHERE i.item = ?"
        for item in EXPECTED:
            with self.subTest(item["item"]):
                row = self.db.execute(query, (str(TOP / item["item"]),)).fetchone()
                wanted = {name: item[name] for name in ("status", "step", "framework", "param_count") if name in item}
                wanted["checkpoint"] = str(TOP / item["checkpoint"])
                self.assertEqual({name: row[name] for name in wanted}, wanted)

    def test_shapes_and_dtypes(self):
        for item in (item for item in EXPECTED if item["leaves"]):
            with self.subTest(item["item"]):
                found = self.by_keys("tensors", item["item"])
                self.assertEqual(
                    {keys: (json.loads(row["shape"]), row["dtype"]) for keys, row in found.items()},
                    {tuple(leaf["keys"]): (leaf["shape"], leaf["dtype"]) for leaf in item["leaves"]},
                )

    def test_equal_values_have_one_digest_however_they_are_stored(self):
        digests = defaultdict(set)
        for item in EXPECTED:
            found = self.by_keys("tensor_values", item["item"])
            for leaf in (leaf for leaf in item["leaves"] or [] if "content" in leaf):
                with self.subTest(item["item"], keys=leaf["keys"]):
                    row = found[tuple(leaf["keys"])]
                    self.assertAlmostEqual(row["mean"], leaf["mean"], delta=1e-5 * (1 + abs(leaf["mean"])))
                    self.assertAlmostEqual(row["max_value"], leaf["max_value"], delta=1e-6 * abs(leaf["max_value"]))
                    digests[leaf["content"]].add(row["digest"])
        self.assertEqual({len(found) for found in digests.values()}, {1})
        self.assertEqual(len(set.union(*digests.values())), len(digests))

    def test_a_deep_check_finds_nothing(self):
        done = subprocess.run([PROGRAM, "check", "--deep", "--db", self.index], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_a_tied_weight_is_a_copy_and_takes_no_bytes(self):
        for form in ("zip", "legacy"):
            self.assertEqual(self.column(f"{form}-more/tied.pt", "stored_bytes", "role = 'copy'"), {"head.weight": 0})
            self.assertEqual(self.column(f"{form}-more/views.pt", "role", "role != 'param'"), {})

    def test_an_average_that_is_saved_first_does_not_make_the_model_a_copy(self):
        roles = self.column("zip-more/ema-first.pt", "role", "path LIKE '%head.bias'")
        self.assertEqual(roles, {"ema/head.bias": "ema", "model/head.bias": "param"})

    def test_a_module_says_what_its_buffers_are(self):
        roles = self.column("zip-more/module.pt", "role")
        self.assertEqual([roles[key] for key in ("conv.table", "bn.running_var")], ["other", "batch_stats"])

    def test_slots_are_named_only_where_that_is_proved(self):
        def names(item, slot):
            return list(self.column(item, "name", f"slot = '{slot}' ORDER BY position").values())

        every = ["a/weight", "a/bias", "b/weight", "b/bias", "head/weight", "head/bias"]
        self.assertEqual(names("optimizers/named.pt", "exp_avg"), every)
        self.assertEqual(names("optimizers/reversed.pt", "momentum_buffer"), ["head/bias", "head/weight", *[None] * 4])
        self.assertEqual(names("optimizers/foreign.pt", "exp_avg"), [None] * 2)
        self.assertEqual(names("folders/checkpoint-20/optimizer.pt", "exp_avg"), [None] * 6)
        self.assertCountEqual(names("dcp/step-10", "exp_avg"), every)

    def test_slices_give_a_lower_bound_and_no_shape(self):
        item = "megatron-two/iter_0001000/mp_rank_01/model_optim_rng.pt"
        row = self.by_keys("tensors", item)["model", "a.weight"]
        self.assertEqual((row["role"], row["shape"], json.loads(row["write_shape"])), ("param", None, [6, 3]))
        query = "SELECT min_param_count FROM checkpoints WHERE checkpoint = ?"
        self.assertEqual(self.db.execute(query, (str(TOP / "megatron-two/iter_0001000"),)).fetchone()[0], 60)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
