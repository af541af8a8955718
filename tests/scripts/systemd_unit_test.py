"""The shipped units give ckptdb a temporary directory, open the index to its group, and clean up by a policy."""

import re
import shlex
import subprocess

import pytest
from harness import TOP
from saves import Lab, trainer_run

LINES = (TOP / "tools/deploy/ckptdb.service").read_text().splitlines()
SETTINGS = [line.split("=", 1) for line in LINES if "=" in line and not line.startswith("#")]


def test_the_temporary_directory_is_writable():
    variables = dict(value.split("=", 1) for name, value in SETTINGS if name == "Environment")
    assert variables["TMPDIR"] in {f"%C/{value}" for name, value in SETTINGS if name == "CacheDirectory"}


def test_the_config_puts_the_index_in_the_state_directory():
    assert 'db = "/var/lib/ckptdb/index.sqlite"' in (TOP / "tools/deploy/ckptdb.toml").read_text()


def test_the_group_may_read_the_index_until_the_administrator_chooses_otherwise(ckptdb, scratch, tiny):
    ckptdb.db = scratch / dict(SETTINGS)["StateDirectory"] / "index.sqlite"
    ckptdb.db.parent.mkdir()
    for mode in (0o640, 0o600):
        subprocess.run(shlex.split(dict(SETTINGS)["ExecStartPre"].replace("%S", str(scratch))), check=True)
        ckptdb.run("index", tiny)
        assert ckptdb.db.stat().st_mode & 0o777 == mode
        ckptdb.db.chmod(0o600)
    assert ckptdb.json("query", "SELECT count(*) AS scans FROM scans") == [{"scans": 2}]


@pytest.mark.parametrize("recipe", ["service", "script"])
def test_the_nightly_recipes_apply_the_policy_and_purge_a_week_later(ckptdb, scratch, recipe):
    lab = Lab(ckptdb, scratch / "lab")
    for run in ("shared/base", "run"):
        trainer_run(lab / run)
    if recipe == "service":
        lines = re.findall("^ExecStart=(.*)", (TOP / "tools/deploy/ckptdb-prune.service").read_text(), re.MULTILINE)
    else:
        lines = re.findall(
            "^.*ckptdb-prune .*", (TOP / "docs/nightly.md").read_text().split("## As a")[1], re.MULTILINE
        )
    script = "\n".join(lines).replace("/data/checkpoints", str(lab.root)).replace("%S/ckptdb-prune", str(scratch))
    script = re.sub(r"\S*policy\.toml", str(TOP / "tools/deploy/ckptdb-policy.toml"), script)
    environment = {"PATH": str(ckptdb.program.parent), "CKPTDB_DB": str(ckptdb.db)}

    def night():
        lab.index()
        subprocess.run(["/bin/sh", "-ec", script], env=environment, cwd=scratch, check=True)
        return list(lab.prune("list"))

    assert night() == night() == ["run/checkpoint-10", *(f"run/checkpoint-{step}/optimizer.pt" for step in (20, 30))]
    (record,) = lab.root.rglob(".ckptdb-record.json")
    record.write_text(re.sub(r'(?<="trashed_at": )\d+', lambda at: str(int(at[0]) - 7 * 86400), record.read_text()))
    assert night() == []
    assert len(list(lab.root.rglob("model.safetensors"))) == 7
