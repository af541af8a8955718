"""Every recipe in docs/queries.md gives the rows that the page shows, from ckptdb and from another SQLite client."""

import difflib
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]

made = subprocess.check_output([sys.executable, TOP / "tools/cookbook", sys.argv[1]], text=True)
shown = (TOP / "docs/queries.md").read_text()
assert made.count("```sql") >= 20
changes = "\n".join(difflib.unified_diff(shown.splitlines(), made.splitlines()))
assert made == shown, f"{changes}\nIf that is right, run: tools/cookbook build/release/ckptdb > docs/queries.md"
