"""docs/views.md is what the schema's comments say, and they describe exactly the columns that an index has."""

import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TOP / "tools" / "lib"))

from view_comments import load_views  # noqa: E402

program, fixtures = sys.argv[1:]

made = subprocess.check_output([sys.executable, TOP / "tools" / "view-docs"], text=True)
assert made == (TOP / "docs" / "views.md").read_text(), "run: tools/view-docs > docs/views.md"

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([program, "index", f"{fixtures}/cases/tiny", "--db", f"{scratch}/db", "--quiet"], check=True)
    with closing(sqlite3.connect(f"{scratch}/db")) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'view'")]
        actual = {name: [column[0] for column in db.execute(f"SELECT * FROM {name}").description] for name in names}
assert actual == {view.name: list(view.columns) for view in load_views()}
