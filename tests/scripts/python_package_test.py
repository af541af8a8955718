"""The Python package, laid out as in the wheel."""

import importlib
import json
import math
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import warnings
from contextlib import closing
from pathlib import Path

import pytest
from harness import TOP


@pytest.fixture(scope="module")
def ckptdb(program, module_scratch):
    """In this file, `ckptdb` is the package."""
    package = shutil.copytree(TOP / "python/ckptdb", module_scratch / "ckptdb")
    (package / "bin").mkdir()
    (package / "bin/ckptdb").symlink_to(program)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(module_scratch)
        yield importlib.import_module("ckptdb")


@pytest.fixture(autouse=True)
def in_an_oddly_named_directory(scratch, monkeypatch):
    (scratch / " a?b#%").mkdir()
    monkeypatch.chdir(scratch / " a?b#%")


@pytest.fixture(scope="module")
def db(ckptdb, lab, module_scratch):
    ckptdb.index(lab / "speech", db=module_scratch / "other.sqlite")
    return str(module_scratch / "other.sqlite")


def test_index_takes_options_as_keywords(ckptdb, lab):
    (scan,) = ckptdb.index(lab, exclude=["language", "speech"], label="{team}", documents=False, jobs=None)
    assert (scan["status"], scan["added"]) == ("ok", 21)
    assert ckptdb.query("SELECT DISTINCT value FROM labels ORDER BY 1") == [{"value": "robotics"}, {"value": "vision"}]
    assert ckptdb.query("SELECT * FROM documents") == []


def test_every_flag_takes_true_and_false(ckptdb, lab):
    def remembered(**options):
        ckptdb.index(lab / "speech", **options)
        return ckptdb.query("SELECT options FROM roots")[0]["options"]

    options = remembered(follow_symlinks=True, documents=False, logs=False, full=True, exclude={"a"})
    assert sorted(options.split()) == ["exclude=a", "follow-symlinks=true", "no-documents=true", "no-logs=true"]
    assert not remembered(follow_symlinks=False, documents=True, logs=True, full=False, exclude=[])
    assert ckptdb.latest(lab / "language/tinylm/base", deep=False, anonymous=False)


@pytest.mark.parametrize(
    "options", [{"full": "banana"}, {"full": ""}, {"documents": "banana"}, {"no_documents": "banana"}], ids=str
)
def test_a_flag_takes_no_other_value(ckptdb, lab, options):
    with pytest.raises(ckptdb.Error, match="full|documents"):
        ckptdb.index(lab / "speech", **options)


def test_a_tilde_is_the_home_directory(ckptdb, lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab))
    assert ckptdb.latest("~/language/tinylm/base") == str(lab / "language/tinylm/base/6000")


def test_what_is_wrong_is_logged(ckptdb, lab, caplog):
    caplog.set_level("INFO", "ckptdb")
    ckptdb.latest(lab / "language/tinylm/nnx-port")
    ckptdb.show(lab / "language/tinylm/nnx-port/4000")
    logged = "".join(record.message for record in caplog.records if record.name == "ckptdb")
    assert re.search("Passed over 4000.*The file has", logged)


def test_a_misspelt_series_does_not_start_a_job_from_scratch(ckptdb, lab):
    with pytest.raises(ckptdb.Error, match="no series 'actor'"):
        ckptdb.latest(lab / "language/tinylm/nnx-port", series="actor")


def test_a_path_is_never_an_option(ckptdb, lab):
    shutil.copytree(lab / "speech", "--full")
    assert ckptdb.index("--full")[0]["added"] == 2


def test_a_partial_scan_warns(ckptdb, lab):
    with pytest.warns(ckptdb.PartialScanWarning, match="absent"):
        scans = ckptdb.index(lab / "speech", "absent")
    assert sorted(scan["status"] for scan in scans) == ["failed", "ok"]


@pytest.fixture(scope="module")
def whole(ckptdb, module_ckptdb, lab, unpacked):
    """The program, with an index of the demo archive and the sweep."""
    ckptdb.index(lab, unpacked / "sweep", db=module_ckptdb.db)
    return module_ckptdb


BASE = "lab/language/tinylm/base"
# Each has the command line, its exit code, and the call that must give the same rows.
CALLS = [
    ("ls", 0, [], {}),
    (f"ls {BASE} --metric eval/*", 0, [BASE], {"metric": "eval/*"}),
    ("du --by dir --top 1", 0, [], {"by": "dir", "top": 1}),
    ("du lab/vision --by role", 0, ["lab/vision"], {"by": "role"}),
    ("find --dtype bf16 --latest", 0, [], {"dtype": "bf16", "latest": True}),
    (f"find lab --like {BASE}/6000", 0, ["lab"], {"like": f"~/{BASE}/6000"}),
    ("check", 1, [], {}),
    ("check sweep --deep", 1, ["sweep"], {"deep": True}),
    ("compare sweep --best eval/loss:min", 0, ["sweep"], {"best": "eval/loss:min"}),
    ("compare sweep/trial_2 sweep/trial_5", 0, ["sweep/trial_2", "~/sweep/trial_5"], {}),
    (
        "reclaim lab --keep-last 1 --keep-every 4000 --keep-best loss:min --older-than 0s",
        0,
        ["~/lab"],
        {"keep_last": 1, "keep_every": 4000, "keep_best": "loss:min", "older_than": "0s"},
    ),
    (f"explain {BASE}/4000 --keep-last 1", 0, [f"{BASE}/4000"], {"keep_last": 1}),
    (f"diff {BASE}/4000 {BASE}/6000 --values", 1, [f"{BASE}/4000", f"~/{BASE}/6000"], {"values": True}),
    (f"show {BASE}/6000 --values", 0, [f"{BASE}/6000"], {"values": True}),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("line, code, paths, options", CALLS, ids=[call[0] for call in CALLS])
def test_a_function_gives_the_rows_of_its_command(ckptdb, whole, unpacked, monkeypatch, line, code, paths, options):
    monkeypatch.chdir(unpacked)
    monkeypatch.setenv("HOME", str(unpacked))
    words = line.split()
    rows, printed = getattr(ckptdb, words[0])(*paths, db=whole.db, **options), whole.json(*words, codes=(code,))
    # A deep check dates its findings by the clock.
    for row in rows + printed if options.get("deep") else []:
        del row["first_seen_at"]
    assert rows == printed != []


@pytest.mark.filterwarnings("error")
def test_finding_nothing_is_an_answer(ckptdb, whole, caplog):
    assert ckptdb.find(name="absent", db=whole.db) == []
    assert caplog.messages == ["No checkpoint matches."]


@pytest.mark.parametrize("more", [{}, {"quiet": True}, {"print0": True}], ids=str)
def test_reclaim_returns_the_rows_of_the_plan_that_it_writes(ckptdb, whole, monkeypatch, more):
    monkeypatch.setenv("HOME", os.getcwd())
    Path("policy.toml").write_text('[[rule]]\npath = "**"\nkeep-last = 1\nolder-than = "0s"\n')
    rows = ckptdb.reclaim(policy="~/policy.toml", plan="~/plan.json", db=whole.db, **more)
    assert rows == whole.json("reclaim", "--policy", "policy.toml") != []
    plan = Path("plan.json").read_text()
    assert [row["path"] for row in rows if json.dumps(row["path"]) not in plan] == []


def test_no_function_takes_a_path_for_an_option(ckptdb, tiny):
    for name in ("-a", "--all"):
        shutil.copytree(tiny, name)
    ckptdb.index("-a", "--all")
    here = os.path.abspath("--all")
    for function in (ckptdb.ls, ckptdb.du, ckptdb.compare, ckptdb.explain):
        assert function("--all") == function(here) != []
    assert {row["run"] for row in ckptdb.find("--all", name="*")} == {here}
    assert ckptdb.diff("-a", "--all", values=True) == ckptdb.check("--all") == []
    rows = ckptdb.reclaim("--all", keep_last=1, older_than="0s", plan="-plan")
    assert [row["path"] for row in rows] == [f"{here}/1"] and Path("-plan").exists()


def test_a_partial_answer_warns_the_caller_with_the_programs_message(ckptdb, lab, caplog):
    damaged = lab / "language/tinylm/nnx-port/4000"
    with pytest.warns(ckptdb.PartialScanWarning, match="The file has") as caught:
        assert ckptdb.diff(damaged, damaged, values=True) == []
        assert ckptdb.show(damaged, values=True)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert "The file has" in caplog.text
    with warnings.catch_warnings(), pytest.raises(ckptdb.PartialScanWarning):
        warnings.simplefilter("error", ckptdb.PartialScanWarning)
        ckptdb.diff(damaged, damaged, values=True)


@pytest.mark.parametrize(
    "value", ["100", 100, 2**63 - 1, 0.1, -math.inf, "Infinity", None, "", "'; --\n\0é"], ids=ascii
)
def test_a_parameter_keeps_its_type(ckptdb, db, value):
    assert ckptdb.query("SELECT ? AS v", [value], db) == [{"v": value}]
    assert ckptdb.query("-- A comment.\nSELECT :v AS v", {"v": value}, db) == [{"v": value}]


@pytest.mark.parametrize("values, second", [((1, Path("/a/b")), "/a/b"), (range(2), 1)], ids=["path", "range"])
def test_parameters_may_be_paths_and_in_any_sequence(ckptdb, db, values, second):
    assert ckptdb.query("SELECT ?2 AS v", values, db) == [{"v": second}]


def test_bytes_are_refused_as_a_parameter(ckptdb, db):
    with pytest.raises(TypeError, match="not bytes"):
        ckptdb.query("SELECT ?", [b"a"], db)


FAILURES = {
    "^no such table: run": lambda ckptdb: ckptdb.query("SELECT * FROM run"),
    "no value is given for parameter 2": lambda ckptdb: ckptdb.query("SELECT ?, ?", [1]),
    "which the query does not have": lambda ckptdb: ckptdb.query("SELECT ?", [1, 2]),
    "must be a number": lambda ckptdb: ckptdb.query("SELECT ?", [[1]]),
    "expected a JSON object or array": lambda ckptdb: ckptdb.query("SELECT ?", "text"),
    "Argument list too long": lambda ckptdb: ckptdb.query("SELECT ?", ["a" * 3_000_000]),
    "exlcude": lambda ckptdb: ckptdb.index(".", exlcude="x"),
    "keep-lats": lambda ckptdb: ckptdb.reclaim(keep_lats=1),
    "nowhere": lambda ckptdb: ckptdb.diff("nowhere", "nowhere"),
    "absent": lambda ckptdb: ckptdb.show("absent"),
}


@pytest.mark.parametrize("message", FAILURES)
def test_a_failure_has_the_programs_message_and_exit_code(ckptdb, db, message):
    shutil.copy(db, "ckptdb.sqlite")
    with pytest.raises(ckptdb.Error, match=message) as raised:
        FAILURES[message](ckptdb)
    assert raised.value.exit_code == 2


def test_connect_needs_an_index(ckptdb):
    with pytest.raises(ckptdb.Error, match="^there is no index at"):
        ckptdb.connect()


def test_connect_only_reads(ckptdb, lab):
    ckptdb.index(lab / "speech")
    with closing(ckptdb.connect()) as connection:
        assert connection.execute("SELECT count(*) FROM checkpoints").fetchone() == (2,)
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            connection.execute("CREATE TABLE mine (a)")


def test_an_index_of_release_1_can_be_queried(ckptdb):
    with tarfile.open(TOP / "tests/fixtures/index-v1.tar.gz") as files:
        Path("ckptdb.sqlite").write_bytes(files.extractfile("index.sqlite").read())
    assert ckptdb.query("SELECT * FROM experiments")
    with pytest.raises(ckptdb.Error, match="earlier release"):
        ckptdb.connect()


def test_show_and_latest_need_no_index(ckptdb, lab):
    run = lab / "language/tinylm/high-lr"
    assert ckptdb.latest(run) == str(run / "2000")
    assert ckptdb.latest("absent") is None
    assert sum(row["elements"] for row in ckptdb.show(run / "2000", role="param")) == 330432
    assert os.listdir() == []


def test_the_command_is_the_program_of_the_same_release(ckptdb, module_scratch):
    command = [sys.executable, "-m", "ckptdb"]
    release = re.search(r'^version = "(.*)"', (TOP / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert f"ckptdb {release} " in subprocess.check_output([*command, "--version"], cwd=module_scratch, text=True)
    assert subprocess.run([*command, "latest", "absent"], cwd=module_scratch).returncode == 1


@pytest.fixture
def outside_the_wheel(scratch):
    """Runs Python with the checkout's package. PATH starts with a console script like the wheel's, and other decoys."""
    decoys = [scratch / name for name in ("script", "folder", "plain", "absent")]
    for directory in decoys[:3]:
        directory.mkdir()
    (scratch / "script/ckptdb").write_text(f"#!{sys.executable}\nfrom ckptdb.__main__ import main\nmain()\n")
    (scratch / "script/ckptdb").chmod(0o755)
    (scratch / "folder/ckptdb").mkdir()
    (scratch / "plain/ckptdb").write_bytes(b"\x7fELF")

    def run(*words, path=()):
        search = os.pathsep.join(map(str, [*decoys, *path]))
        environment = {**os.environ, "PATH": search, "PYTHONPATH": str(TOP / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True, timeout=60)

    return run


def test_outside_the_wheel_the_program_is_found_on_path(outside_the_wheel, program, scratch, tiny):
    Path("bin").mkdir()
    Path("bin/ckptdb").symlink_to(program)
    code = f"import ckptdb, os; os.chdir('/'); print(ckptdb.PROGRAM); print(ckptdb.latest({str(tiny)!r}))"
    assert outside_the_wheel("-c", code, path=["bin"]).stdout == f"{Path.cwd()}/bin/ckptdb\n{tiny}/2\n"
    assert outside_the_wheel(scratch / "script/ckptdb", "latest", tiny, path=["bin"]).stdout == f"{tiny}/2\n"


def test_a_missing_program_is_not_taken_for_a_fresh_start(outside_the_wheel):
    assert "ckptdb.Error: found no ckptdb" in outside_the_wheel("-c", "import ckptdb; ckptdb.latest('run')").stderr
    done = outside_the_wheel("-m", "ckptdb", "latest", "run")
    assert done.returncode == 2 and done.stderr.startswith("ckptdb: found no ckptdb")


def test_the_wheels_own_program_goes_before_that_on_path(ckptdb, module_scratch, program):
    Path("ckptdb").symlink_to(program)
    command = [sys.executable, "-c", "import ckptdb; print(ckptdb.PROGRAM)"]
    found = subprocess.check_output(command, cwd=module_scratch, env={**os.environ, "PATH": os.getcwd()}, text=True)
    assert found == f"{module_scratch}/ckptdb/bin/ckptdb\n"
