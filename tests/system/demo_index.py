"""The demo archive, and indexes of it, for the tests of the dashboards."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
DAY = 86400


class Demo:
    def __init__(self, program, scratch):
        self.program = program
        self.scratch = Path(scratch).resolve()
        self.lab = self.scratch / "lab"
        self.db = self.scratch / "ckptdb.sqlite"
        self.unpack("lab", self.scratch)

    def unpack(self, fixture, directory):
        subprocess.run(["tar", "-xf", TOP / f"tests/fixtures/{fixture}.tar.zst", "-C", directory], check=True)

    def run(self, *words, codes=(0,)):
        done = subprocess.run([self.program, *words, "--db", self.db], capture_output=True, text=True)
        assert done.returncode in codes, done
        return done.stdout

    def index(self, *roots, codes=(0,)):
        self.run("index", *(roots or [self.lab]), "--label", "{team}/{project}", "--quiet", codes=codes)

    def rows(self, sql, *parameters):
        with closing(sqlite3.connect(self.db)) as db, db:
            return db.execute(sql, parameters).fetchall()

    def script(self, file):
        with closing(sqlite3.connect(self.db)) as db:
            db.executescript(f"BEGIN; {file.read_text()} COMMIT;")

    def value(self, sql, *parameters):
        return self.rows(sql, *parameters)[0][0]

    def let_days_pass(self, days):
        self.rows("UPDATE _scan SET started_at = started_at - ?", days * DAY)
        self.rows("UPDATE _root SET scanned_at = scanned_at - ?1, succeeded_at = succeeded_at - ?1", days * DAY)

    def add_checkpoint(self, step=20000):
        run = self.lab / "vision/cifar/convnet"
        return shutil.copytree(run / "17500", run / str(step))
