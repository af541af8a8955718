"""Every recipe in docs/queries.md gives the rows that the page shows, from ckptdb and from another SQLite client."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from cookbook import PAGE, check, examples, index_demo

program, fixtures = sys.argv[1:]

with tempfile.TemporaryDirectory() as scratch:
    index_demo(program, Path(shutil.copytree(f"{fixtures}/lab", f"{scratch}/lab", symlinks=True)))
    index = f"{scratch}/ckptdb.sqlite"

    recipes = examples("sql")
    assert len(recipes) >= 20
    sweep_index = f"{scratch}/sweep.sqlite"
    subprocess.run([program, "index", f"{fixtures}/sweep", "--db", sweep_index, "--quiet"], check=True)
    for sql, expected in recipes:
        file = sweep_index if "JOIN settings" in sql else index
        query = [program, "query", "--db", file, sql]
        check(sql, expected, subprocess.check_output(query, text=True))
        rows = [tuple(row.values()) for row in json.loads(subprocess.check_output([*query, "--format=json"]))]
        assert rows, f"the demo archive has no rows for:\n{sql}"
        with closing(sqlite3.connect(file)) as db:
            assert rows == db.execute(sql).fetchall(), sql

    compare = [program, "compare", "sweep", "--best", "eval/loss:min", "--db", sweep_index]
    printed = subprocess.check_output(compare, text=True, cwd=fixtures).replace(str(Path(fixtures).resolve()), "/data")
    assert printed in PAGE.with_name("experiments.md").read_text(), f"`compare` now prints:\n{printed}"

    # tests/system/pandas_test.py runs the other.
    ((code, expected),) = [example for example in examples("python") if "pandas" not in example[0]]
    check(code, expected, subprocess.check_output([sys.executable, "-c", code], text=True, cwd=scratch))
