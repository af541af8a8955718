"""An index from each released schema version opens whole, and can be updated without losing a row."""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
import unittest
from collections import Counter
from pathlib import Path

PROGRAM, FIXTURES = sys.argv[1:]
ARCHIVES = sorted((Path(__file__).parents[1] / "fixtures").glob("index-v*.tar.gz"))


def rows_of(index, view, columns):
    command = [PROGRAM, "query", "--db", index, "--format", "json", f"SELECT {', '.join(columns)} FROM {view}"]
    return Counter(tuple(row.values()) for row in json.loads(subprocess.check_output(command)))


class ReleasedIndexes(unittest.TestCase):
    def test_there_is_one_for_each_earlier_version(self):
        text = subprocess.check_output([PROGRAM, "--version"], text=True)
        version = int(re.search(r"\(schema version (\d+)\)", text)[1])
        self.assertLessEqual({f"index-v{n}.tar.gz" for n in range(1, version)}, {file.name for file in ARCHIVES})

    def test_each_opens_whole_and_updates(self):
        for archive in ARCHIVES:
            with self.subTest(archive.name), tempfile.TemporaryDirectory() as scratch, tarfile.open(archive) as files:
                index = Path(scratch, "index.sqlite")
                original = files.extractfile("index.sqlite").read()
                index.write_bytes(original)
                views = json.load(files.extractfile("rows.json"))
                del views["meta"]
                expected = {view: Counter(map(tuple, then["rows"])) for view, then in views.items()}
                self.assertEqual([view for view, rows in expected.items() if not rows], [])

                for view, then in views.items():
                    self.assertEqual(rows_of(index, view, then["columns"]), expected[view], view)
                self.assertEqual(index.read_bytes(), original)

                subprocess.run([PROGRAM, "index", f"{FIXTURES}/cases/tiny", "--db", index, "--quiet"], check=True)
                for view, then in views.items():
                    self.assertEqual(expected[view] - rows_of(index, view, then["columns"]), Counter(), view)
                self.assertEqual(sum(rows_of(index, "scans", ["scan_id"]).values()), len(views["scans"]["rows"]) + 1)


unittest.main(argv=sys.argv[:1])
