"""A rescan reads only the new end of a long log, and gives what a new index would."""

import functools
import json
import math
import os
import time
from pathlib import Path

import loggers
import pytest
from harness import Ckptdb
from saves import state, torch_save

STARTED = int(time.time()) - 7200
SECRET = "hunter2-Zq8vX41mKp"
# Text that is no curve makes a log of 3,000 rows long enough for a bookmark.
PADDING = "x" * 2000
PADDING_EVENT = loggers.event(STARTED, 0, loggers.field(4, PADDING))


def rows_of(first, last, offset=0.0):
    """The rows of a later attempt have an offset, which makes them later too."""

    def values(step):
        loss = round(offset + 2 + math.sin(step), 6)
        return {"loss": loss} | ({"val_loss": round(loss + 1, 6)} if step % 10 == 0 else {})

    return [(STARTED + step + 2000 * offset, step, values(step)) for step in range(first, last + 1)]


@functools.cache
def events_of_row(when, step, values):
    return loggers.scalar_events(when, step, dict(values)) + PADDING_EVENT


def as_events(rows):
    head = loggers.event(STARTED, 0, loggers.field(3, "brain.Event:2"))
    return head + b"".join(events_of_row(when, step, tuple(values.items())) for when, step, values in rows)


def as_jsonl(rows):
    line = '{}, "api_key": "' + SECRET + '", "note": "' + PADDING + '"}}\n'
    records = ({"step": step} | ({"time": when} if when else {}) | values for when, step, values in rows)
    return "".join(line.format(json.dumps(record)[:-1]) for record in records).encode()


def as_csv(rows):
    lines = (
        f"{step},{when},{SECRET},{PADDING},{values.get('val_loss', '')},{values['loss']:.6f}\n"
        for when, step, values in rows
    )
    return ("step,time,api_key,note,val_loss,loss\n" + "".join(lines)).encode()


@functools.cache
def history_of_row(when, step, values):
    return loggers.field(2, loggers.wandb_items(dict(values) | {"step": step, "_timestamp": when, "note": PADDING}))


def as_wandb(rows):
    settings = loggers.field(4, loggers.wandb_items({"lr": 0.1, "api_key": SECRET}))
    run = loggers.field(17, loggers.field(1, "abc") + settings + loggers.field(17, loggers.field(1, STARTED)))
    return loggers.wandb_blocks([run, *(history_of_row(*row[:2], tuple(row[2].items())) for row in rows)])


KINDS = {
    "events": (f"events.out.tfevents.{STARTED}.node.1.0", as_events),
    "jsonl": ("metrics.jsonl", as_jsonl),
    "csv": ("metrics.csv", as_csv),
    "wandb": (f"wandb/offline-run-{STARTED}-abc/run-abc.wandb", as_wandb),
}
FIRST = rows_of(1, 3000)
QUERIES = (
    "SELECT * FROM curves ORDER BY name",
    "SELECT * FROM curve_points ORDER BY name, step",
    "SELECT checkpoint, name, value, non_finite FROM metrics ORDER BY 1, 2",
    "SELECT * FROM logs",
    "SELECT location, code, message FROM problems ORDER BY 1, 2",
    "SELECT code, message FROM findings ORDER BY 1, 2",
)


def bytes_read():
    """Linux adds the reads of a child that has ended to those of its parent."""
    if not Path("/proc/self/io").exists():
        pytest.skip("the kernel does not count reads")
    return int(Path("/proc/self/io").read_text().split()[1])


class Job:
    def __init__(self, ckptdb, root, kind):
        self.ckptdb, self.root = ckptdb, root
        self.log, self.encode = root / KINDS[kind][0], KINDS[kind][1]
        self.log.parent.mkdir(parents=True)
        self.writes = 0
        self.save(1000)
        self.save(2500)

    def save(self, step):
        path = self.root / f"checkpoints/step_{step}.pt"
        torch_save(path, state(step))
        loggers.stamp(path, STARTED + step + 0.5)

    def write(self, rows, cut=0):
        """The file keeps its inode."""
        data = self.encode(rows)
        self.log.write_bytes(data[: len(data) - cut])
        self.writes += 1
        loggers.stamp(self.log, STARTED + 6000 + self.writes)

    def scan(self):
        """Returns whether it read much less than a new index, which must have the same rows."""
        fresh = Ckptdb(self.ckptdb.program, self.ckptdb.db.with_name("fresh.sqlite"))
        fresh.db.unlink(missing_ok=True)
        costs = []
        for index in (self.ckptdb, fresh):
            before = bytes_read()
            index.run("index", self.root)
            costs.append(bytes_read() - before)
        with self.ckptdb.connect() as ours, fresh.connect() as theirs:
            for sql in QUERIES:
                assert ours.execute(sql).fetchall() == theirs.execute(sql).fetchall(), sql
        return costs[0] < costs[1] - self.log.stat().st_size / 3

    def loss(self, column):
        return self.ckptdb.value(f"SELECT {column} FROM curves WHERE name = 'loss'")


@pytest.fixture(params=KINDS)
def job(request, ckptdb, scratch):
    return Job(ckptdb, scratch / "job", request.param)


def test_appended_rows_are_all_that_is_read(job):
    job.write(FIRST, cut=3)
    assert not job.scan()
    rows = FIRST + rows_of(3001, 3400)
    job.save(3210)
    job.write(rows, cut=1000)
    assert job.scan()
    assert job.ckptdb.value("SELECT value FROM metrics WHERE step = 3210 AND name = 'val_loss'") == pytest.approx(
        3 + math.sin(3210), abs=1e-5
    )

    rows += [(STARTED + step, step, {"loss": math.nan}) for step in range(3401, 3420)]
    job.write(rows)
    assert job.scan()
    assert (job.loss("point_count"), job.loss("diverged_step")) == (3419, 3401)
    assert SECRET.encode() not in job.ckptdb.db.read_bytes()
    assert PADDING[:100].encode() not in job.ckptdb.db.read_bytes()


def test_a_restart_and_a_save_among_thinned_points_are_exact(job):
    job.write(FIRST)
    job.scan()
    job.save(1237)
    rows = FIRST + rows_of(3001, 3010)
    job.write(rows)
    job.scan()
    rows += rows_of(2713, 2800, offset=1)
    job.write(rows)
    job.scan()
    assert (job.loss("point_count"), job.loss("last_step")) == (2800, 2800)
    job.write(rows + rows_of(2801, 2900, offset=1))
    assert job.scan()


@pytest.mark.parametrize("job", ["jsonl", "events"], indirect=True)
def test_a_log_that_did_not_only_grow_is_read_anew(job):
    def with_spike(rows, value):
        """The spike lies between the places that a bookmark samples, and leaves the length as it is."""
        return [(when, step, values | {"loss": value} if step == 201 else values) for when, step, values in rows]

    job.write(with_spike(FIRST, 5.5))
    job.scan()
    job.write(with_spike(FIRST, 6.5))
    assert not job.scan()
    job.write(with_spike(FIRST[:2800], 7.5))
    assert not job.scan()
    os.rename(job.log, job.root.parent / "kept")  # The new file cannot then get the old inode.
    job.write(with_spike(FIRST, 8.5))
    assert not job.scan()
    assert job.loss("max_value") == 8.5
    job.write(rows_of(1, 3100, offset=0.5))
    assert not job.scan()


@pytest.mark.parametrize("job", ["jsonl"], indirect=True)
def test_times_survive_a_last_row_that_has_none(job):
    rows = FIRST + [(None, step, values) for _, step, values in rows_of(3001, 3010)]
    job.write(rows)
    job.scan()
    job.write(rows + rows_of(3011, 3020))
    job.scan()
    fresh = Ckptdb(job.ckptdb.program, job.ckptdb.db.with_name("fresh.sqlite"))
    assert job.ckptdb.value("SELECT curves FROM _log") == fresh.value("SELECT curves FROM _log")
