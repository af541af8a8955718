"""The examples in docs/inspecting.md print what the page shows."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

program, fixtures = sys.argv[1:]
lab = Path(fixtures, "lab").resolve()
page = (Path(__file__).resolve().parents[2] / "docs" / "inspecting.md").read_text()
examples = re.findall(r"^```console\n\$ ckptdb (.*)\n([^`]*)```$", page, re.MULTILINE)
assert len(examples) == page.count("```console") > 0

with tempfile.TemporaryDirectory() as scratch:
    environment = os.environ | {"CKPTDB_DB": f"{scratch}/db", "TZ": "UTC"}
    subprocess.run([program, "index", lab, "--quiet"], env=environment, check=True)
    for command, shown in examples:
        done = subprocess.run(
            [program, *shlex.split(command)], env=environment, cwd=lab, capture_output=True, text=True
        )
        printed = done.stdout.replace(str(lab), "/data/lab")
        assert printed == shown, f"ckptdb {command} now prints:\n{printed}{done.stderr}"
