"""The manual's examples run on the demo archive, its transcripts match a terminal, and its links lead somewhere.

With --update after the program's path, it rewrites the transcripts.
"""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

PROGRAM = Path(sys.argv[1]).resolve()
TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", TOP / "CONTRIBUTING.md", *sorted(TOP.glob("docs/*.md"))]
SETTINGS = {"TZ": "UTC", "NO_COLOR": "1", "LC_ALL": "C.UTF-8", "TERM": "xterm"}
STEPS = {"earlier": "lab/language/tinylm/base/5000", "step": "lab/language/tinylm/base/6000"}
# Those that need a bucket, a scheduler, root or a build are left to tests/system.
NEEDS_MORE = r"://|sudo |slurm|/var/|cmake|tools/|bench/|train\.py"
# The reference's examples stand alone, and these need files that the demo lacks. Other pages run the same commands.
NEEDS_FILES = r"/srv/|old-cluster|merge shards|\| man "


def in_terminal(script, directory):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 200, 112, 0, 0))
    environment = SETTINGS | STEPS | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "HOME": str(directory)}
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
    aligned = re.sub(rf"(?m)^(checkpoint|root) {{{lost}}}(?=.*\n{directory})", r"\1", without_progress)
    return aligned.replace(str(directory), "/data")


def steady(transcript):
    """Leaves out what depends on the clock, the disk or the length of the directory's name."""
    return re.sub(r"[\d.]+ (s|min|h|days)\b|\(.* on disk\) ?", "", transcript).replace(" :", ":").split()


@contextlib.contextmanager
def demo(is_indexed):
    # Without the suffix, a random name such as tmpab_12 would be taken for a step.
    with tempfile.TemporaryDirectory(dir="/tmp", suffix="x") as name:
        directory = Path(name).resolve()
        for archive in ("lab", "hub_lab", "sweep"):
            subprocess.run(
                ["cmake", "-E", "tar", "xf", TOP / f"tests/fixtures/{archive}.tar.zst"], cwd=name, check=True
            )
        for folder in ("ckptdb", "shards", "Downloads"):
            (directory / folder).mkdir()
        shutil.copy(directory / STEPS["step"] / "state/_METADATA", directory / "Downloads")
        if is_indexed:
            in_terminal("ckptdb index lab --label '{team}/{project}'; ckptdb index sweep", directory)
        yield directory


def check_examples(page):
    text = page.read_text()
    blocks = re.findall(r"^```(console|sh)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    if page.name == "commands.md":
        blocks = [
            ("sh", line) for _, block in blocks for line in block.splitlines() if not re.search(NEEDS_FILES, line)
        ]
    blocks = [(kind, block) for kind, block in blocks if "ckptdb " in block and not re.search(NEEDS_MORE, block)]
    if not blocks:
        return 0
    with demo(is_indexed=page.name != "tour.md") as directory:
        for kind, block in blocks:
            if kind == "sh":
                in_terminal(block.replace("/data/checkpoints", f"{directory}/lab"), directory)
                continue
            commands = re.findall(r"^\$ (.*)", block, re.MULTILINE)
            printed = "\n".join(f"$ {command}\n{in_terminal(command, directory)}" for command in commands)
            if steady(printed) != steady(block):
                assert "--update" in sys.argv, f"{page.name} should now show:\n{printed}"
                page.write_text(text := text.replace(block, printed))
    return len(blocks)


def check_links(page):
    for file, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), f"{page.name} links to {file}"
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert not anchor or anchor in anchors, f"{page.name} links to {file}#{anchor}"


assert sum(map(check_examples, PAGES)) >= 20
for page in PAGES:
    check_links(page)
