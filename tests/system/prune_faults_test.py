"""Each call that ckptdb-prune makes on a run is killed, or fails, in turn. No byte may be lost."""

import re
import shutil
import subprocess
from collections import Counter

import pytest
from saves import Lab, optimizer, torch_save, weights

POLICY = "[[rule]]\nkeep-last = 2\nkeep-optimizer = 1\n"
CHANGES = "mkdirat,renameat2,renameat,linkat,unlinkat,write,fsync,fchown,fchmod,utimensat,flock"
READS = "openat,getdents64,read"
NOW = ("--older-than", "0")


def files_in(lab):
    """Each file's bytes by the path that it had, wherever it lies now."""
    found = {path: facts[-1] for path, facts in lab.contents().items() if facts[-1] is not False}
    return {
        re.sub(r"\.ckptdb-trash/[^/]+/", "", path): data
        for path, data in found.items()
        if "/.ckptdb-" not in path.replace("/.ckptdb-trash", "")
    }


class Sweep:
    """The run's names are no certain steps, so each row's proof rests on its siblings."""

    def __init__(self, ckptdb, scratch):
        self.lab, self.log = Lab(ckptdb, scratch / "lab"), scratch / "strace.log"
        self.reset()
        self.rows, self.whole = list(self.lab.plan(POLICY)), files_in(self.lab)
        self.kept = {path: data for path, data in self.whole.items() if not path.startswith(tuple(self.rows))}
        assert len(self.rows) == 4

    def reset(self, *commands):
        shutil.rmtree(self.lab.root, ignore_errors=True)
        for number in range(1, 5):
            save = self.lab / f"run/net_{number}"
            torch_save(save / "pytorch_model.bin", {"model": weights(), "step": 1000 + 100 * number}, number)
            for name in ("optimizer_g.pt", "optimizer_d.pt"):
                torch_save(save / name, optimizer(1000 + 100 * number), number)
        for command in commands:
            self.lab.prune(command)

    def trace(self, words, calls, lacks_flags, *options):
        # NFS and Lustre answer a rename that must not replace with EINVAL.
        nfs = ["-e", "inject=renameat2:error=EINVAL"] if lacks_flags else []
        pruner = self.lab.ckptdb.pruner()
        command = ["strace", "-y", "-o", self.log, "-e", f"trace={calls}", *nfs, *options, pruner.program, *words]
        environment = {"TMPDIR": self.log.parent, "PATH": "/usr/bin"}
        done = subprocess.run(
            [*command, "--db", pruner.db], capture_output=True, text=True, env=environment, check=False
        )
        self.printed = done.stdout
        return done.returncode

    def faults(self, before, words, fault, calls, lacks_flags=False):
        """Yields the exit code after each fault."""
        self.reset(*before)
        assert self.trace(words, calls, lacks_flags) == 0
        seen, points = Counter(), []
        for name, arguments in re.findall(r"^(\w+)\((.*)$", self.log.read_text(), re.MULTILINE):
            seen[name] += 1
            if f"<{self.lab.root}/run" in arguments and not (lacks_flags and name == "renameat2"):
                points.append((name, seen[name]))
        assert len(points) > 5
        for name, count in points:
            self.reset(*before)
            print(name, count)
            yield self.trace(words, calls, lacks_flags, "-e", f"inject={name}:{fault}:when={count}")


@pytest.fixture
def sweep(ckptdb, scratch):
    return Sweep(ckptdb, scratch)


KILL, KILL_ON_NFS = (("signal=KILL", lacks_flags, {-9, 137}) for lacks_flags in (False, True))
ERROR = "error=EIO", False, {0, 3}
FAULTS = pytest.mark.parametrize(
    ("fault", "lacks_flags", "codes"), [KILL, ERROR, KILL_ON_NFS], ids=["kill", "error", "kill on NFS"]
)


@pytest.mark.parametrize(
    ("fault", "lacks_flags", "codes", "then"),
    [(*KILL, "apply"), (*KILL, "undo"), (*ERROR, "undo"), (*KILL_ON_NFS, "apply")],
    ids=["kill, apply", "kill, undo", "error, undo", "kill on NFS, apply"],
)
def test_apply(sweep, scratch, fault, lacks_flags, codes, then):
    lab = sweep.lab
    for code in sweep.faults([], ["apply", scratch / "plan.json"], fault, CHANGES, lacks_flags):
        assert code in codes
        assert files_in(lab) == sweep.whole
        if then == "apply":
            assert lab.prune("apply") == dict.fromkeys(sweep.rows, "trashed")
            assert set(lab.prune("purge", "", "--dry-run", *NOW)) == set(sweep.rows)
        lab.prune("undo")
        assert not list(lab.root.rglob(".ckptdb-*"))
        assert files_in(lab) == sweep.whole


@FAULTS
def test_undo(sweep, fault, lacks_flags, codes):
    lab = sweep.lab
    for code in sweep.faults(["apply"], ["undo", lab.root], fault, CHANGES, lacks_flags):
        assert code in codes
        assert files_in(lab) == sweep.whole
        lab.prune("undo")
        assert not list(lab.root.rglob(".ckptdb-*"))
        assert files_in(lab) == sweep.whole


@FAULTS
def test_purge(sweep, fault, lacks_flags, codes):
    lab = sweep.lab
    for code in sweep.faults(["apply"], ["purge", lab.root, *NOW], fault, CHANGES, lacks_flags):
        assert code in codes
        left = files_in(lab)
        # What can still be put back is whole.
        for row in lab.prune("list"):
            assert all(left.get(path) == data for path, data in sweep.whole.items() if path.startswith(row))
        lab.prune("purge", "", *NOW)
        assert not list(lab.root.rglob(".ckptdb-*"))
        assert files_in(lab) == sweep.kept


@pytest.mark.parametrize("words", [["list"], ["purge", *NOW]], ids=lambda words: words[0])
def test_a_failed_read_is_never_taken_for_success(sweep, words):
    lab = sweep.lab
    for code in sweep.faults(["apply"], [words[0], lab.root, *words[1:]], "error=EIO", READS):
        assert code in (0, 3)
        assert files_in(lab).items() >= (sweep.kept if words[0] == "purge" else sweep.whole).items()
        if code == 0:
            assert all(row in sweep.printed for row in sweep.rows)
