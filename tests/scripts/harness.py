"""The pytest plugin that tests/scripts and tests/system share: the program, and a place to run it.

A conftest.py may import it before pytest does, so it is marked PYTEST_DONT_REWRITE.
"""

import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]


class Ckptdb:
    """The program, with one index."""

    launcher = ()

    def __init__(self, program, db, environment=None):
        self.program, self.db, self.environment = program, db, environment

    def call(self, *words, codes=(0,)):
        command = [*self.launcher, self.program, *words, "--db", self.db]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode in codes, f"{command}\n{done.stdout}{done.stderr}"
        return done

    def run(self, *words, codes=(0,)):
        return self.call(*words, codes=codes).stdout

    def json(self, *words, codes=(0,)):
        return json.loads(self.run(*words, "--format", "json", codes=codes))

    def pruner(self):
        """ckptdb-prune, with the same index."""
        return Ckptdb(Path(f"{self.program}-prune"), self.db, self.environment)

    @contextmanager
    def connect(self):
        with closing(sqlite3.connect(self.db)) as db, db:
            yield db

    def rows(self, sql, *parameters):
        with self.connect() as db:
            if not sql.lstrip().startswith("SELECT"):
                db.execute("DELETE FROM _table_checksum")  # The next update would take the edit for damage.
            return db.execute(sql, parameters).fetchall()

    def column(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        return self.column(sql, *parameters)[0]

    def records(self, sql, *parameters):
        with self.connect() as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql, parameters)]

    def views(self):
        return self.column("SELECT name FROM sqlite_master WHERE type = 'view'")


def unpack(fixture, directory):
    directory.mkdir(exist_ok=True)
    subprocess.run(["cmake", "-E", "tar", "xf", TOP / f"tests/fixtures/{fixture}.tar.zst"], cwd=directory, check=True)


@contextmanager
def temporary_directory():
    """Pytest's tmp_path outlasts the run, shuts other users out, and has numbers in it that read as steps."""
    # Without the suffix, a random name such as tmpab_12 would be taken for a step too.
    with tempfile.TemporaryDirectory(suffix="x") as name:
        yield Path(name).resolve()


def pytest_addoption(parser):
    parser.addoption("--ckptdb", type=Path, default=TOP / "build/release/ckptdb", help="the program to test")


@pytest.fixture(scope="session")
def program(pytestconfig):
    return pytestconfig.getoption("ckptdb").resolve(strict=True)


@pytest.fixture
def scratch():
    with temporary_directory() as directory:
        yield directory


@pytest.fixture(scope="module")
def module_scratch():
    with temporary_directory() as directory:
        yield directory


@pytest.fixture
def ckptdb(program, scratch):
    """The program, with an index of the test's own that does not exist yet."""
    return Ckptdb(program, scratch / "index.sqlite")


@pytest.fixture(scope="module")
def module_ckptdb(program, module_scratch):
    """The program, with an index that one fixture fills and the tests of a file share."""
    return Ckptdb(program, module_scratch / "index.sqlite")
