"""An index from each released schema version opens whole, and can be updated without losing a row."""

import json
import re
import subprocess
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import TOP, unpack

ARCHIVES = sorted(file.name for file in TOP.glob("tests/fixtures/index-v*.tar.gz"))
each_release = pytest.mark.parametrize("archive", ARCHIVES)
release_1 = pytest.mark.parametrize("archive", ["index-v1.tar.gz"])
release_2 = pytest.mark.parametrize("archive", ["index-v2.tar.gz"])
before_release_3 = pytest.mark.parametrize("archive", ["index-v1.tar.gz", "index-v2.tar.gz"])

USERS_SQL = """
    CREATE TABLE Findings (note); INSERT INTO Findings VALUES ('keep');
    CREATE TABLE findings_user (note); INSERT INTO findings_user VALUES ('taken');
    CREATE INDEX experiments ON Findings (note);
    CREATE VIEW curves AS SELECT note FROM settings;
    CREATE VIEW "settings" (note) AS SELECT note || '!' FROM findings;
    CREATE TRIGGER adding INSTEAD OF INSERT ON settings BEGIN INSERT INTO findings VALUES (new.note); END;
    CREATE VIEW summary AS SELECT findings.note || ' ' || curves.note AS note FROM findings, curves;
    CREATE VIEW broken AS SELECT * FROM long_gone;
"""


def member(archive, name):
    with tarfile.open(TOP / "tests/fixtures" / archive) as files:
        return files.extractfile(name).read()


@pytest.fixture
def index(ckptdb, archive):
    ckptdb.db.write_bytes(member(archive, "index.sqlite"))
    return ckptdb


@pytest.fixture
def views(archive):
    """The columns and rows that the release saw in each view."""
    views = json.loads(member(archive, "rows.json"))
    del views["meta"]
    return {view: (then["columns"], counted(then["columns"], then["rows"])) for view, then in views.items()}


def counted(columns, rows):
    """A later release judges the runs again, and may give its reasons in other words."""
    is_prose = [name == "not_good_because" or (name == "message" and "last_good" in columns) for name in columns]
    return Counter(
        tuple(bool(value) if prose else value for value, prose in zip(row, is_prose, strict=True)) for row in rows
    )


def rows_of(index, view, columns):
    return counted(columns, (row.values() for row in index.json("query", f"SELECT {', '.join(columns)} FROM {view}")))


def test_there_is_one_for_each_release(program):
    # Release N wrote schema version N. A higher schema version is still in development, and has no fixture yet.
    release = int(re.match(r"ckptdb (\d+)\.", subprocess.check_output([program, "--version"], text=True))[1])
    assert set(ARCHIVES) == {f"index-v{n}.tar.gz" for n in range(1, release + 1)}


@each_release
def test_it_opens_whole_and_is_not_written_to(index, archive, views):
    for view, (columns, rows) in views.items():
        assert rows and rows_of(index, view, columns) == rows, view
    assert index.db.read_bytes() == member(archive, "index.sqlite")


@each_release
def test_an_update_loses_no_row(index, views, tiny):
    index.run("index", tiny)
    for view, (columns, rows) in views.items():
        assert not rows - rows_of(index, view, columns), view
    assert rows_of(index, "scans", ["scan_id"]).total() == views["scans"][1].total() + 1


@release_1
def test_stored_secrets_are_redacted_and_settings_appear(index, tiny):
    with index.connect() as db:
        db.execute("""UPDATE _json SET json = '{"db_pass":"hush' || id || '","lr":0.5}'""")
        (documents,) = db.execute("SELECT count(*) FROM documents").fetchone()

    assert rows_of(index, "documents", ["json"]) == Counter({('{"db_pass":"[redacted]","lr":0.5}',): documents})
    assert set(rows_of(index, "settings", ["name", "value"])) == {("db_pass", "[redacted]"), ("lr", 0.5)}
    index.run("index", tiny)
    assert index.db.read_bytes().count(b"hush") == 0


@before_release_3
def test_an_upgrade_leaves_no_trace_of_a_stored_secret(index, tiny):
    stored = {"cmd": "wandb login hush --resume /runs/a/100", "https://me:hush@host/a": 1, "lr": 0.5}
    redacted = {"cmd": "wandb login [redacted] --resume /runs/a/100", "https://[redacted]@host/a": 1, "lr": 0.5}
    with index.connect() as db:
        (documents,) = db.execute("SELECT count(*) FROM documents").fetchone()
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("UPDATE _json SET json = ?", [json.dumps(stored)])
        db.execute("""INSERT INTO _json VALUES (1000, 'a', '{"wandb":"hush"}')""")
        db.execute("INSERT INTO _document SELECT min(id), 0, 'secrets.json', 1000 FROM _run")
        if db.execute("PRAGMA user_version").fetchone() > (1,):
            db.execute("UPDATE _setting SET value = 'hush'")
            db.execute("INSERT INTO _config_file SELECT min(id), 'api_keys.yaml', 1000 FROM _reading")
            db.execute(
                "INSERT INTO _problem SELECT NULL, -min(id), 'a.toml', 'warning', 'bad_document', ? FROM _reading",
                ["The TOML is not valid at line 1: saw 'hush'"],
            )
        # What an earlier scan deleted lies in free pages.
        db.execute("INSERT INTO _json VALUES (1001, 'b', ?)", ["hush" * 100_000])
        db.commit()
        db.execute("DELETE FROM _json WHERE id = 1001")

    assert [json.loads(text) for (text,) in rows_of(index, "documents", ["json"]).elements()] == [redacted] * documents
    assert set(rows_of(index, "settings", ["name", "value"])) == set(redacted.items())
    assert "hush" not in str(rows_of(index, "findings", ["message"]))
    index.run("index", tiny)
    assert index.db.read_bytes().count(b"hush") == 0


@release_1
def test_what_users_made_under_a_name_that_is_now_taken_is_renamed(index, tiny):
    with index.connect() as db:
        db.executescript(USERS_SQL)
    theirs = {
        "findings_user2": [("keep",)],
        "findings_user": [("taken",)],
        "settings_user": [("keep!",)],
        "curves_user": [("keep!",)],
        "summary": [("keep keep!",)],
    }

    def expect_both():
        for name, rows in theirs.items():
            assert rows_of(index, name, ["note"]) == Counter(rows), name
        assert ("error",) in rows_of(index, "findings", ["severity"])
        assert rows_of(index, "experiments", ["experiment"])

    expect_both()
    told = index.call("index", tiny, "--quiet").stderr
    for name in ("table Findings", "view settings", "view curves", "index experiments"):
        assert f"your {name} is now called" in told
    expect_both()
    assert index.call("index", tiny, "--quiet").stderr == ""
    with index.connect() as db:
        db.execute("INSERT INTO settings_user VALUES ('more')")
        assert db.execute("SELECT count(*) FROM findings_user2").fetchall() == [(2,)]
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@release_2
@pytest.mark.parametrize("name", ["pointers", "logs", "trash", "imports"])
def test_a_table_that_has_the_name_of_a_new_view_is_renamed(index, tiny, name):
    with index.connect() as db:
        db.executescript(f"CREATE TABLE {name} (note); INSERT INTO {name} VALUES ('keep')")
    assert f"your table {name} is now called {name}_user" in index.call("index", tiny, "--quiet").stderr
    assert index.rows(f"SELECT note FROM {name}_user") == [("keep",)]


@each_release
def test_users_own_tables_and_views_outlast_an_update(index, tiny):
    with index.connect() as db:
        db.executescript("""
            CREATE TABLE notes AS SELECT checkpoint, 'mine' AS note FROM checkpoints;
            CREATE INDEX notes_by_checkpoint ON notes (checkpoint);
            CREATE VIEW noted AS SELECT checkpoint, step, note FROM checkpoints JOIN notes USING (checkpoint)""")
    before = sorted(index.rows("SELECT * FROM noted"), key=str)
    index.run("index", tiny)
    assert before and sorted(index.rows("SELECT * FROM noted"), key=str) == before
    assert index.column("SELECT name FROM sqlite_master WHERE tbl_name = 'notes'") == ["notes", "notes_by_checkpoint"]


@pytest.mark.parametrize("archive", ARCHIVES[1:])
def test_digests_and_history_outlast_a_scan_of_the_same_files(index):
    # The fixture's root moves to a directory whose name is as long, so that no row changes its size.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="ckptd", suffix="x") as top:
        index.db.write_bytes(index.db.read_bytes().replace(b"/tmp/ckptdb-fixture", top.encode()))
        digests = "SELECT checkpoint, keys, digest FROM tensor_values WHERE checkpoint LIKE '%/convnet/%' ORDER BY 1, 2"
        history = "SELECT scan_id, run, file_bytes FROM run_history"
        old_digests, old_history = index.rows(digests), set(index.rows(history))
        # Any write by SQL voids the checksum of the pages. Later releases also have one for each table.
        with index.connect() as db:
            db.execute("CREATE TABLE notes (note)")
        if index.rows("SELECT 1 FROM sqlite_master WHERE name = '_table_checksum'"):
            index.rows("DELETE FROM _table_checksum")
        unpack("lab", Path(top))
        index.run("index", f"{top}/lab/vision/cifar/convnet")
        assert old_digests and index.rows(digests) == old_digests
        assert old_history and old_history <= set(index.rows(history))
        index.run("scrub", old_digests[0][0], "--again", "0s")
        assert index.rows("SELECT DISTINCT is_changed FROM tensor_values") == [(0,)]
