#!/usr/bin/python3
"""The pandas example in docs/queries.md prints what the page shows. It runs on Debian's Python, which has pandas."""

import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "scripts"))

from cookbook import check, examples, index_demo  # noqa: E402

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run(["tar", "-xf", TESTS / "fixtures" / "lab.tar.zst", "-C", scratch], check=True)
    index_demo(sys.argv[1], Path(scratch, "lab"))
    ((code, expected),) = [example for example in examples("python") if "pandas" in example[0]]
    check(code, expected, subprocess.check_output([sys.executable, "-c", code], text=True, cwd=scratch))
