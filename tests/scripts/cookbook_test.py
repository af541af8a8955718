"""Every recipe in docs/queries.md gives the rows that the page shows, from ckptdb and from another SQLite client."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from cookbook import check, examples, index_demo

program, fixtures = sys.argv[1:]

with tempfile.TemporaryDirectory() as scratch:
    index_demo(program, Path(shutil.copytree(f"{fixtures}/lab", f"{scratch}/lab", symlinks=True)))
    index = f"{scratch}/ckptdb.sqlite"

    recipes = examples("sql")
    assert len(recipes) >= 20
    with closing(sqlite3.connect(index)) as db:
        for sql, expected in recipes:
            query = [program, "query", "--db", index, sql]
            check(sql, expected, subprocess.check_output(query, text=True))
            rows = [tuple(row.values()) for row in json.loads(subprocess.check_output([*query, "--format=json"]))]
            assert rows, f"the demo archive has no rows for:\n{sql}"
            assert rows == db.execute(sql).fetchall(), sql

    # tests/system/pandas_test.py runs the other.
    ((code, expected),) = [example for example in examples("python") if "pandas" not in example[0]]
    check(code, expected, subprocess.check_output([sys.executable, "-c", code], text=True, cwd=scratch))
