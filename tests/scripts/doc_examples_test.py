"""The manual's examples run on the demo archive, its transcripts match a terminal, and its links lead somewhere."""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest
from harness import TOP, unpack

PAGES = [TOP / "README.md", TOP / "CONTRIBUTING.md", *sorted(TOP.glob("docs/*.md"))]
SETTINGS = {"TZ": "UTC", "NO_COLOR": "1", "LC_ALL": "C.UTF-8", "TERM": "xterm"}
STEPS = {"earlier": "lab/language/tinylm/base/5000", "step": "lab/language/tinylm/base/6000"}
# Those that need a bucket, a scheduler, root, a build or ncdu are left to tests/system.
NEEDS_MORE = r"://|sudo |slurm|/var/|cmake|tools/|bench/|train\.py|\| ncdu"
# The reference's examples stand alone, and these need files that the demo lacks. Other pages run the same commands.
NEEDS_FILES = r"/srv/|/backup/|old-cluster|merge shards|\| man "


def in_terminal(program, script, directory):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 200, 112, 0, 0))
    environment = SETTINGS | STEPS | {"PATH": f"{program.parent}:{os.environ['PATH']}", "HOME": str(directory)}
    # The exit code 1 is an answer.
    command = ["bash", "-c", f"trap '[ $? = 1 ] || exit 2' ERR\n{script}\ntrue"]
    process = subprocess.Popen(command, cwd=directory, env=environment, stdout=terminal, stderr=terminal)
    os.close(terminal)
    printed = b""
    with contextlib.suppress(OSError):
        while piece := os.read(reader, 65536):
            printed += piece
    os.close(reader)
    assert process.wait() == 0, f"{script}\n{printed.decode()}"
    without_progress = re.sub(r"[^\n]*\r|\x1b\[[\d;?]*\w", "", printed.decode().replace("\r\n", "\n"))
    # A header must lose the width that the paths under it lose.
    lost = len(str(directory)) - len("/data")
    aligned = re.sub(rf"(?m)^(checkpoint|path|root) {{{lost}}}(?=.*\n{directory})", r"\1", without_progress)
    return aligned.replace(str(directory), "/data")


def steady(transcript):
    """Leaves out what depends on the clock, the disk or the length of the directory's name."""
    return re.sub(r"[\d.]+ (s|min|h|days)\b|\(.* on disk\) ?", "", transcript).replace(" :", ":").split()


def examples(page):
    blocks = re.findall(r"^```(console|sh)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    if page.name == "commands.md":
        blocks = [
            ("sh", line) for _, block in blocks for line in block.splitlines() if not re.search(NEEDS_FILES, line)
        ]
    return [(kind, block) for kind, block in blocks if "ckptdb " in block and not re.search(NEEDS_MORE, block)]


@pytest.fixture
def directory(program, page):
    """Holds what the page's examples start from."""
    # The transcripts depend on the length of this name. The suffix keeps it from being taken for a step.
    with tempfile.TemporaryDirectory(dir="/tmp", suffix="x") as name:
        directory = Path(name).resolve()
        for archive in ("lab", "hub_lab", "sweep", "tracked"):
            unpack(archive, directory)
        for folder in ("ckptdb", "shards", "Downloads"):
            (directory / folder).mkdir()
        shutil.copy(directory / STEPS["step"] / "state/_METADATA", directory / "Downloads")
        shutil.copy(TOP / "tools/deploy/ckptdb-policy.toml", directory / "lab.toml")
        if page.name != "tour.md":
            in_terminal(program, "ckptdb index lab --label '{team}/{project}'; ckptdb index sweep", directory)
        yield directory


def test_the_manual_has_examples_to_run():
    assert sum(len(examples(page)) for page in PAGES) >= 20


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_in_order_and_print_what_the_page_shows(program, page, directory, pytestconfig):
    for kind, block in examples(page):
        if kind == "sh":
            in_terminal(program, block.replace("/data/checkpoints", f"{directory}/lab"), directory)
            continue
        commands = re.findall(r"^\$ (.*)", block, re.MULTILINE)
        printed = "\n".join(f"$ {command}\n{in_terminal(program, command, directory)}" for command in commands)
        if steady(printed) != steady(block):
            assert pytestconfig.getoption("update"), f"{page.name} should now show:\n{printed}"
            page.write_text(page.read_text().replace(block, printed))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), f"{page.name} links to {file}"
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert not anchor or anchor in anchors, f"{page.name} links to {file}#{anchor}"
