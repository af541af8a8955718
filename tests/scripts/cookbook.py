"""Reads the examples of docs/queries.md, and makes the index that their results come from."""

import re
import shutil
import subprocess
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "queries.md"
TODAY = "'2026-12-20'"


def examples(language):
    """Each block of this language, with the block after it, which holds its result."""
    page = PAGE.read_text()
    found = re.findall(rf"^```{language}\n([^`]*)```\n\n```text\n([^`]*)```$", page, re.MULTILINE)
    assert len(found) == page.count(f"```{language}\n"), f"a {language} block has no result after it"
    return [(code.replace("'now'", TODAY), result) for code, result in found]


def index_demo(program, lab):
    """Indexes and scrubs a copy of the demo archive into ckptdb.sqlite beside it. One checkpoint was deleted."""
    command = [program, "index", lab, "--label", "{team}/{project}", "--db", lab.parent / "ckptdb.sqlite", "--quiet"]
    run = lab / "vision/cifar/convnet"
    shutil.copytree(run / "2500", run / "1000")
    subprocess.run(command, check=True)
    shutil.rmtree(run / "1000")
    subprocess.run(command, check=True)
    subprocess.run([program, "scrub", "--db", lab.parent / "ckptdb.sqlite", "--quiet"], check=True)


def check(code, expected, printed):
    assert printed == expected, f"\n{code}\nprints:\n{printed}\nbut {PAGE.name} shows:\n{expected}"
